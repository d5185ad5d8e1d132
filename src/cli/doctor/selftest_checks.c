/* What the selftest's laps must show if cgperf's figures are right. */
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
static bool skipped(struct chart *chart, const char *subject, const char *reason)
{
	if (reason)
		chart_add(chart, subject, ANSWER_UNCHECKED, "not checked: %s", reason);
	return reason != NULL;
}

static const char *why_absent(const struct laps *laps, double figure)
{
	return isnan(figure) ? laps->why_not : NULL;
}

static const char *why_no_memory_effect(const struct laps *laps, double figure)
{
	if (isnan(figure) || laps->chased.load_ns >= LEAST_FACTOR * laps->resident.load_ns)
		return why_absent(laps, figure);
	return "memory is as fast as the cache here, as it is under an emulator; run it on real "
	       "hardware";
}

static bool time_agrees(const struct lap *lap)
{
	return lap->cpu_ns >= (1 - CLOCK_TOLERANCE) * lap->clock_ns &&
	       lap->cpu_ns <= (1 + CLOCK_TOLERANCE) * lap->clock_ns + lap->steal_ns;
}

static void judge_time(struct chart *chart, const struct lap *resident, const struct lap *chased)
{
	const struct lap both = { .clock_ns = resident->clock_ns + chased->clock_ns,
				  .cpu_ns = resident->cpu_ns + chased->cpu_ns,
				  .steal_ns = resident->steal_ns + chased->steal_ns };

	chart_add(chart, "CPU time agrees", passed_if(time_agrees(&both)),
		  "%.0f ms, and %.0f ms by the thread's clock", both.cpu_ns / 1e6,
		  both.clock_ns / 1e6);
}

static void judge_clock(struct chart *chart, const struct laps *laps)
{
	const double one = laps->resident.ghz, other = laps->chased.ghz;

	if (!skipped(chart, "plausible clock", why_absent(laps, one + other)))
		chart_add(chart, "plausible clock",
			  passed_if(fmin(one, other) >= LEAST_GHZ && fmax(one, other) <= MOST_GHZ),
			  "%.2f GHz, then %.2f GHz", one, other);
}

static void judge_ratios(struct chart *chart, const struct laps *laps)
{
	const struct lap *resident = &laps->resident, *chased = &laps->chased;

	if (!skipped(chart, "IPC falls", why_no_memory_effect(laps, resident->ipc + chased->ipc)))
		chart_add(chart, "IPC falls",
			  passed_if(LEAST_FACTOR * chased->ipc <= resident->ipc),
			  "from %.2f to %.2f", resident->ipc, chased->ipc);
	if (!skipped(chart, "MPKI rises",
		     why_no_memory_effect(laps, resident->mpki + chased->mpki)))
		chart_add(
			chart, "MPKI rises",
			passed_if(chased->mpki >= LEAST_FACTOR * resident->mpki + LEAST_MPKI_RISE),
			"from %.1f to %.1f", resident->mpki, chased->mpki);
}

/* Too many misses are wrong whatever the memory is like; too few only if it is real. */
static void judge_misses(struct chart *chart, const struct laps *laps)
{
	const double resident = laps->resident.misses, chased = laps->chased.misses;
	const bool too_many = !isnan(resident + chased) &&
			      (resident > MOST_RESIDENT_MISSES || chased > MOST_CHASED_MISSES);

	if (too_many ||
	    !skipped(chart, "a miss a load", why_no_memory_effect(laps, resident + chased)))
		chart_add(chart, "a miss a load",
			  passed_if(!too_many && chased >= LEAST_CHASED_MISSES),
			  "%.2f a load in the chase, and %.2f in the resident loop", chased,
			  resident);
}

static const char *why_no_label_check(const struct laps *laps)
{
	const char *reason = why_no_memory_effect(laps, laps->chased.misses);

	if (reason)
		return reason;
	if (!laps->label)
		return "the event's cache is not known";
	if (!laps->level_count)
		return "the kernel gives no sizes of caches that a ring could tell apart";
	for (int i = 0; i < laps->level_count; i++) {
		if (isnan(laps->levels[i].misses))
			return laps->why_not;
		if (LEAST_FACTOR * laps->levels[i].load_ns > laps->chased.load_ns)
			return "by the clock, a ring that should fit in the cache did not stay there; "
			       "run it when the host is quieter";
	}
	return NULL;
}

/* A ring misses in the labelled cache exactly if it takes a later one to hold it. */
static void judge_label(struct chart *chart, const struct laps *laps)
{
	if (skipped(chart, "cache's label", why_no_label_check(laps)))
		return;
	const int labelled = isdigit(laps->label[1]) ? laps->label[1] - '0' : CACHE_LEVELS;
	const struct lap *lap = laps->levels;
	bool right = true;

	for (int i = 0; right && i < laps->level_count; i++) {
		lap = &laps->levels[i];
		right = (lap->misses >= LEAST_CHASED_MISSES) == (lap->level > labelled);
	}
	chart_add(chart, "cache's label", passed_if(right),
		  "%s, with %.2f misses a load in a ring that only L%d holds", laps->label,
		  lap->misses, lap->level);
}

/*
 * The resident loop makes many times as many loads as the chase, so any of its counts that went to
 * the other thread would multiply that one's instructions a load.
 */
static bool keeps_its_own(const struct lap *beside, const struct lap *alone)
{
	const double change = beside->instructions / alone->instructions;

	return time_agrees(beside) && !(change < 1 / LEAST_FACTOR || change > LEAST_FACTOR);
}

static void judge_split(struct chart *chart, const struct laps *laps)
{
	const struct lap *resident = &laps->resident_beside, *chased = &laps->chased_beside;
	autofree char *counts = isnan(resident->instructions + chased->instructions)
					? xstrdup("")
					: xasprintf(", at %.1f and %.1f instructions a load",
						    resident->instructions, chased->instructions);

	chart_add(chart, "two tasks apart",
		  passed_if(keeps_its_own(resident, &laps->resident) &&
			    keeps_its_own(chased, &laps->chased)),
		  "%.0f ms of %.0f and %.0f ms of %.0f on one CPU%s", resident->cpu_ns / 1e6,
		  resident->clock_ns / 1e6, chased->cpu_ns / 1e6, chased->clock_ns / 1e6, counts);
}

void doctor_judge(struct chart *chart, const struct laps *laps)
{
	judge_time(chart, &laps->resident, &laps->chased);
	judge_split(chart, laps);
	judge_clock(chart, laps);
	judge_ratios(chart, laps);
	judge_misses(chart, laps);
	judge_label(chart, laps);
}
