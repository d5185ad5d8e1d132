/* What the selftest's loops must show if cgperf's figures are right. */
#include <ctype.h>
#include <math.h>

#include "cli/doctor/doctor.h"

/* What real memory does to the time of a load, to IPC and to MPKI, at the very least. */
#define LEAST_FACTOR 2.0
#define LEAST_MPKI_RISE 1.0
#define CLOCK_TOLERANCE 0.1
#define LEAST_GHZ 0.2
#define MOST_GHZ 7.0
/* Misses for each load. Page walks and prefetches add some to those of a ring that does not fit. */
#define MOST_RESIDENT_MISSES 0.1
#define LEAST_CHASED_MISSES 0.5
#define MOST_CHASED_MISSES 4.0

static enum answer passed_if(bool right)
{
	return right ? ANSWER_PASSED : ANSWER_FAILED;
}

/* Says so, unless `reason` is NULL. */
static bool skip_check(struct findings *findings, const char *subject, const char *reason)
{
	if (reason)
		findings_add(findings, subject, ANSWER_UNCHECKED, "not checked: %s", reason);
	return reason != NULL;
}

static const char *why_absent(const struct loop_results *loops, double figure)
{
	return isnan(figure) ? loops->why_not : NULL;
}

static const char *why_no_memory_effect(const struct loop_results *loops, double figure)
{
	if (isnan(figure) || loops->chased.load_ns >= LEAST_FACTOR * loops->resident.load_ns)
		return why_absent(loops, figure);
	return "memory is as fast as the cache here, as it is under an emulator; run it on real "
	       "hardware";
}

static bool time_agrees(const struct loop_result *loop)
{
	return loop->cpu_ns >= (1 - CLOCK_TOLERANCE) * loop->clock_ns &&
	       loop->cpu_ns <= (1 + CLOCK_TOLERANCE) * loop->clock_ns + loop->steal_ns;
}

/* Too many misses are wrong whatever the memory is like; too few only if it is real. */
static void check_misses(struct findings *findings, const struct loop_results *loops)
{
	const double resident = loops->resident.misses, chased = loops->chased.misses;
	const bool too_many = !isnan(resident + chased) &&
			      (resident > MOST_RESIDENT_MISSES || chased > MOST_CHASED_MISSES);

	if (too_many ||
	    !skip_check(findings, "a miss a load", why_no_memory_effect(loops, resident + chased)))
		findings_add(findings, "a miss a load",
			     passed_if(!too_many && chased >= LEAST_CHASED_MISSES),
			     "%.2f a load in the chase, and %.2f in the resident loop", chased,
			     resident);
}

static const char *why_no_label_check(const struct loop_results *loops)
{
	const char *reason = why_no_memory_effect(loops, loops->chased.misses);

	if (reason)
		return reason;
	if (!loops->label)
		return "the event's cache is not known";
	if (!loops->level_count)
		return "the kernel gives no sizes of caches that a ring could tell apart";
	for (int i = 0; i < loops->level_count; i++) {
		if (isnan(loops->levels[i].misses))
			return loops->why_not;
		if (LEAST_FACTOR * loops->levels[i].load_ns > loops->chased.load_ns)
			return "by the clock, a ring that should fit in the cache did not stay there; "
			       "run it when the host is quieter";
	}
	return NULL;
}

/* A ring misses in the labelled cache exactly if it takes a later one to hold it. */
static void check_label(struct findings *findings, const struct loop_results *loops)
{
	if (skip_check(findings, "cache's label", why_no_label_check(loops)))
		return;
	const int labelled = isdigit(loops->label[1]) ? loops->label[1] - '0' : CACHE_LEVELS;
	const struct loop_result *loop = loops->levels;
	bool right = true;

	for (int i = 0; right && i < loops->level_count; i++) {
		loop = &loops->levels[i];
		right = (loop->misses >= LEAST_CHASED_MISSES) == (loop->level > labelled);
	}
	findings_add(findings, "cache's label", passed_if(right),
		     "%s, with %.2f misses a load in a ring that only L%d holds", loops->label,
		     loop->misses, loop->level);
}

/*
 * The resident loop makes many times as many loads as the chase, so any of its counts that went to
 * the other thread would multiply that one's instructions a load.
 */
static bool keeps_its_own(const struct loop_result *beside, const struct loop_result *alone)
{
	const double change = beside->instructions / alone->instructions;

	return time_agrees(beside) && !(change < 1 / LEAST_FACTOR || change > LEAST_FACTOR);
}

static void check_split(struct findings *findings, const struct loop_results *loops)
{
	const struct loop_result *resident = &loops->resident_beside,
				 *chased = &loops->chased_beside;
	autofree char *counts = isnan(resident->instructions + chased->instructions)
					? xstrdup("")
					: xasprintf(", at %.1f and %.1f instructions a load",
						    resident->instructions, chased->instructions);

	findings_add(findings, "two tasks apart",
		     passed_if(keeps_its_own(resident, &loops->resident) &&
			       keeps_its_own(chased, &loops->chased)),
		     "%.0f ms of %.0f and %.0f ms of %.0f on one CPU%s", resident->cpu_ns / 1e6,
		     resident->clock_ns / 1e6, chased->cpu_ns / 1e6, chased->clock_ns / 1e6,
		     counts);
}

void doctor_check_loops(struct findings *findings, const struct loop_results *loops)
{
	const struct loop_result both = {
		.clock_ns = loops->resident.clock_ns + loops->chased.clock_ns,
		.cpu_ns = loops->resident.cpu_ns + loops->chased.cpu_ns,
		.steal_ns = loops->resident.steal_ns + loops->chased.steal_ns
	};

	findings_add(findings, "CPU time agrees", passed_if(time_agrees(&both)),
		     "%.0f ms, and %.0f ms by the thread's clock", both.cpu_ns / 1e6,
		     both.clock_ns / 1e6);
	check_split(findings, loops);
	const double one = loops->resident.ghz, other = loops->chased.ghz;

	if (!skip_check(findings, "plausible clock", why_absent(loops, one + other)))
		findings_add(
			findings, "plausible clock",
			passed_if(fmin(one, other) >= LEAST_GHZ && fmax(one, other) <= MOST_GHZ),
			"%.2f GHz, then %.2f GHz", one, other);
	const struct loop_result *resident = &loops->resident, *chased = &loops->chased;

	if (!skip_check(findings, "IPC falls",
			why_no_memory_effect(loops, resident->ipc + chased->ipc)))
		findings_add(findings, "IPC falls",
			     passed_if(LEAST_FACTOR * chased->ipc <= resident->ipc),
			     "from %.2f to %.2f", resident->ipc, chased->ipc);
	if (!skip_check(findings, "MPKI rises",
			why_no_memory_effect(loops, resident->mpki + chased->mpki)))
		findings_add(
			findings, "MPKI rises",
			passed_if(chased->mpki >= LEAST_FACTOR * resident->mpki + LEAST_MPKI_RISE),
			"from %.1f to %.1f", resident->mpki, chased->mpki);
	check_misses(findings, loops);
	check_label(findings, loops);
}
