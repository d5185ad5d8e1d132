#include "backend/validate.h"

#include <inttypes.h>

#include "backend/pmu/events.h"
#include "sample/filter/filter.h"

#define COST_WINDOW_NS (NS_PER_S / 2)
#define COST_LIMIT_PCT 1.0
/* An event that has never counted is read for this long, in each such period. */
#define STUCK_TRIAL_NS NS_PER_S
#define STUCK_PERIOD_NS (60 * NS_PER_S)

static void validate_owners(const struct backend_context *context, struct sample *sample)
{
	const uint64_t unattributed_ns = sample->unattributed.cpu_ns;

	sample_keep_subtree(sample, context->tree, tree_find(context->tree, sample->detail_root));
	const uint64_t unknown_ns = sample->unattributed.cpu_ns - unattributed_ns;

	if (!hierarchy_is_whole(context->hierarchy))
		sample_warn(sample, "partial_tree",
			    "only a subtree is visible here; the rest of the host is unattributed");
	else if (unknown_ns > NS_PER_MS)
		sample_warn(sample, "unattributed",
			    "%" PRIu64 " ms of CPU time ran in cgroups that could not be named",
			    unknown_ns / NS_PER_MS);
	if (sample->lost_changes)
		sample_warn(sample, "lost_changes",
			    "%" PRIu64
			    " changes to the tree were missed; their cgroups are unattributed",
			    sample->lost_changes);
}

static void set_missing(struct counts *counts, const void *bit)
{
	counts->missing |= *(const uint64_t *)bit;
}

/* The time that a slot's count covers. */
static uint64_t covered_time(const struct env *env, const struct counts *counts, int slot)
{
	vec_each(member, &env->members)
		if ((int)member->slot == slot)
			return counts->events[member->group];
	return counts->counted_ns;
}

/* Some hypervisors and CPUs open a counter and never advance it. */
static void validate_counters(struct validator *validator, const struct events *events,
			      struct sample *sample)
{
	/* The events that a sound PMU cannot leave at zero for ever. */
	uint32_t expected = ~events_listed(events) & ~events_may_stay_zero(events);
	const uint32_t must_count =
		(events_named(events, EVENT_CYCLES) | events_named(events, EVENT_INSTRUCTIONS)) &
		~events_filtered(events);
	struct counts busy = sample->unattributed;

	for (const char *const *name = default_events; *name; name++)
		expected |= events_named(events, *name);
	expected &= events_hardware(events);
	vec_each(account, &sample->cgroups)
		counts_add(&busy, &account->counts);
	/* Downwards, so that the warning names a listed event if one is stuck. */
	for (int slot = SLOT_LIMIT - 1; slot >= 0; slot--) {
		const uint32_t bit = 1U << slot;
		uint64_t missing = counts_missing_bit(slot, events->count);
		const bool covered = covered_time(sample->env, &busy, slot);

		if (!(expected & bit))
			continue;
		if (busy.events[slot] || sample->idle.events[slot]) {
			validator->have_counted |= bit;
			validator->stuck &= ~bit;
		} else if (covered && !((busy.missing | sample->absent) & missing)) {
			validator->stuck |= bit & (must_count | ~validator->have_counted);
		}
		if (!(validator->stuck & bit) || (slot >= events->count && !covered))
			continue;
		sample->absent |= missing;
		sample_each_counts(sample, set_missing, &missing);
		sample_warn(sample, "counter_stuck",
			    "%s opened but stays at zero, so it is not shown",
			    events->at[slot].spec);
	}
	const uint32_t dead = validator->stuck & ~validator->have_counted;

	validator->stuck_ns = dead && validator->stuck_ns < STUCK_PERIOD_NS
				      ? validator->stuck_ns + sample->interval_ns
				      : 0;
	validator->unread = validator->stuck_ns >= STUCK_TRIAL_NS ? dead : 0;
}

/* A ratio of a user-mode count to a whole one, say, is not the figure that its title promises. */
static void validate_modes(const struct events *events, struct sample *sample)
{
	static const char *const ratios[][2] = { { EVENT_INSTRUCTIONS, EVENT_CYCLES },
						 { EVENT_MISSES, EVENT_REFERENCES },
						 { EVENT_MISSES, EVENT_INSTRUCTIONS } };

	for (size_t i = 0; i < ARRAY_SIZE(ratios); i++) {
		const int above = env_find_event(sample->env, ratios[i][0]);
		const int below = env_find_event(sample->env, ratios[i][1]);

		if (above >= 0 && below >= 0 && !events_same_mode(events, above, below))
			sample_warn(sample, "mixed_modes",
				    "%s and %s count different modes, so their ratio misleads",
				    sample->env->events[above].spec,
				    sample->env->events[below].spec);
	}
}

static const char *cost_advice(const struct sample *sample)
{
	if (sample->details & DETAIL_STACKS)
		return " while it profiles";
	if (sample->details & DETAIL_BUDGET && !(sample->details & DETAIL_THREADS))
		return "; --no-budget is cheaper, but drops LOST%";
	if (sample->details & (DETAIL_THREADS | DETAIL_WAITS))
		return " while it follows threads or waits";
	return sample->env->event_count > 2 ? "; use fewer events, -C or a longer delay"
					    : "; use -C or a longer delay";
}

void validate_sample(struct validator *validator, const struct backend_context *context,
		     struct sample *sample)
{
	sample_keep_details(sample, sample->details);
	validate_owners(context, sample);
	if (context->events) {
		validate_counters(validator, context->events, sample);
		validate_modes(context->events, sample);
	}
	validator->cost_ns += sample->cost_ns;
	validator->host_ns += sample->interval_ns * sample->cpu_count;
	validator->window_ns += sample->interval_ns;
	if (validator->window_ns >= COST_WINDOW_NS && validator->host_ns) {
		validator->cost_pct = 100 * (double)validator->cost_ns / (double)validator->host_ns;
		validator->cost_ns = validator->host_ns = validator->window_ns = 0;
	}
	if (validator->cost_pct > COST_LIMIT_PCT)
		sample_warn(sample, "high_cost", "cgperf costs %.1f%% of the host%s",
			    validator->cost_pct, cost_advice(sample));
}
