#include "backend/pmu/plausible.h"

#include "base/clock.h"

#define SHORTEST_JUDGED_NS (NS_PER_MS / 10)
/* A hypervisor can take this much in one piece, while a task seems to run and nothing counts. */
#define LONGEST_STEAL_NS (50 * NS_PER_MS)
#define LEAST_GHZ_WITH_STEAL 0.001
#define LEAST_GHZ 0.05
#define LEAST_IPC 0.01
/* No event of any core comes near this many in a nanosecond. */
#define MOST_PER_NS 128

enum plausibility counts_judge(const struct events *events, uint32_t slots, const uint64_t *counts,
			       uint64_t busy_ns, uint64_t span_ns)
{
	const uint32_t cycles = events_counting(events, EVENT_CYCLES);
	const uint32_t instructions = events_counting(events, EVENT_INSTRUCTIONS);
	const uint32_t must_advance = (cycles | instructions) & ~events_filtered(events);
	const uint64_t sure_ns = busy_ns > LONGEST_STEAL_NS ? busy_ns - LONGEST_STEAL_NS : 0;
	const double least_cycles =
		LEAST_GHZ_WITH_STEAL * (double)busy_ns + LEAST_GHZ * (double)sure_ns;
	const bool long_enough = busy_ns >= SHORTEST_JUDGED_NS;

	slots &= events_hardware(events);
	for (int slot = 0; slot < SLOT_LIMIT; slot++) {
		const double least = least_cycles * (cycles >> slot & 1 ? 1 : LEAST_IPC);

		if (!(slots >> slot & 1))
			continue;
		if (counts[slot] / MOST_PER_NS > span_ns + NS_PER_MS)
			return COUNTS_FALSE;
		if (long_enough && must_advance >> slot & 1 && (double)counts[slot] < least)
			return COUNTS_FALSE;
	}
	/* Where nothing must advance, only a jump can show, and there was none. */
	return long_enough && (slots & must_advance || !must_advance) ? COUNTS_PLAUSIBLE
								      : COUNTS_UNJUDGED;
}

void counts_warn_false(struct sample *sample, uint32_t cpus, uint32_t example)
{
	sample_warn(sample, "counters_implausible",
		    "false counts on %u of %u CPUs, such as CPU %u: what ran there shows none",
		    cpus, sample->cpu_count, example);
}
