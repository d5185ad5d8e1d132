#include "sample/metric/metrics.h"

#include <assert.h>
#include <math.h>

#include "base/text.h"
#include "sample/metric/formula.h"
#include "sample/schema.h"

_Static_assert(NUMBER_COUNT <= 64, "a formula has a bit for each number");

/* Where in a struct counts one group has all of a formula's events. */
struct metric_slots {
	bool found;
	int group; /* the slot with its time; -1 for the listed events */
	uint32_t slots[FORMULA_EVENTS];
	uint64_t missing; /* the bits that would make it absent */
};

struct bound_metric {
	struct formula formula;
	const char *specs[FORMULA_EVENTS]; /* what is counted for each of its events */
	struct metric_slots listed, grouped;
	bool is_share;
};

struct metrics {
	struct env *env;
	struct bound_metric bound[];
};

const struct metric *metric_row(int id)
{
	const int number = id - (int)metric_table_size;

	assert(id >= 0);
	if (number < 0)
		return &metric_table[id];
	return number < NUMBER_COUNT ? &schema_numbers[number].column : NULL;
}

int metric_find(const char *key)
{
	int id = 0;

	while (!text_equal(metric_table[id].key, key)) {
		id++;
		assert((size_t)id < metric_table_size);
	}
	return id;
}

int metric_of_rate(int event)
{
	return event < 0 ? -1 : (int)metric_table_size + NUMBER_COUNT + 2 * event;
}

int metric_of_ratio(int event)
{
	return event < 0 ? -1 : metric_of_rate(event) + 1;
}

static int find_listed_spec(const struct env *env, const char *spec)
{
	for (int event = 0; event < env->event_count; event++)
		if (!strcmp(env->events[event].spec, spec))
			return event;
	return -1;
}

static struct metric_slots find_slots_in_group(const struct bound_metric *bound,
					       const struct env *env, uint32_t group)
{
	struct metric_slots slots = { .group = (int)group };
	int found = 0;

	for (int i = 0; i < bound->formula.event_count; i++)
		vec_each(member, &env->members) {
			if (member->group != group || !text_equal(member->spec, bound->specs[i]))
				continue;
			slots.slots[i] = member->slot;
			slots.missing |= MISSING_MEMBER(member->slot);
			found++;
			break;
		}
	slots.found = found && found == bound->formula.event_count;
	return slots;
}

/* `own_event` is the listed event that the word "event" stands for. */
static void bind_metric(struct bound_metric *bound, const struct env *env,
			const struct metric_formula *formula, int own_event)
{
	bound->listed = (struct metric_slots){ .found = true, .group = -1 };
	formula_parse(&bound->formula, formula->text);
	for (int i = 0; i < bound->formula.event_count; i++) {
		const char *word = bound->formula.events[i];
		int event;

		if (formula->families) {
			event = find_listed_spec(env, word);
			bound->specs[i] = word;
		} else {
			event = strcmp(word, "event") ? env_find_event(env, word) : own_event;
			bound->specs[i] = event < 0 ? NULL : env->events[event].spec;
		}
		bound->listed.found &= event >= 0;
		bound->listed.slots[i] = (uint32_t)event;
		bound->listed.missing |= event < 0 ? 0 : UINT64_C(1) << event;
	}
	vec_each(member, &env->members)
		if (!bound->grouped.found)
			bound->grouped = find_slots_in_group(bound, env, member->group);
	for (int number = 0; number < NUMBER_COUNT; number++) {
		if (!(bound->formula.numbers >> number & 1))
			continue;
		bound->listed.missing |= schema_numbers[number].missing;
		bound->grouped.missing |= schema_numbers[number].missing;
		if (!env_has_number(env, number))
			bound->listed.found = bound->grouped.found = false;
	}
}

/*
 * The kernel's two generic events are of one cache, and two that the user chose are taken to be,
 * unless their levels are known.
 */
static bool counts_one_cache(const struct env *env, const struct bound_metric *miss_pct)
{
	if (env->cache_level && env->references_level)
		return text_equal(env->cache_level, env->references_level);
	return text_starts_with(miss_pct->specs[0], EVENT_MISSES) ==
	       text_starts_with(miss_pct->specs[1], EVENT_REFERENCES);
}

struct metrics *metrics_new(const struct env *env)
{
	static const struct metric_formula rate = { NULL, "event / seconds" };
	static const struct metric_formula ratio = { NULL, "1000 * (event / instructions)" };
	const size_t count = (size_t)metric_of_rate(env->event_count);
	struct metrics *metrics = xcalloc(1, sizeof(*metrics) + count * sizeof(metrics->bound[0]));

	metrics->env = env_copy(env);
	env = metrics->env;
	for (int id = 0; metric_row(id); id++) {
		const struct metric_formula *formula =
			metric_formula_for(metric_row(id), env->family);

		if (formula)
			bind_metric(&metrics->bound[id], env, formula, -1);
		metrics->bound[id].is_share = metric_row(id)->is_share;
	}
	for (int event = 0; event < env->event_count; event++) {
		bind_metric(&metrics->bound[metric_of_rate(event)], env, &rate, event);
		bind_metric(&metrics->bound[metric_of_ratio(event)], env, &ratio, event);
	}
	struct bound_metric *miss_pct = &metrics->bound[METRIC_MISS_PCT];

	if (miss_pct->listed.found && !counts_one_cache(env, miss_pct))
		miss_pct->listed.found = miss_pct->grouped.found = false;
	/* Only the backends that count events count switches. */
	metrics->bound[METRIC_SWITCHES_PER_S].listed.found = env->event_count;
	return metrics;
}

void metrics_free(struct metrics *metrics)
{
	if (metrics)
		env_unref(metrics->env);
	free(metrics);
}

static uint64_t counted_time(const struct counts *counts, const struct metric_slots *slots)
{
	return slots->group < 0 ? counts->counted_ns : counts->events[slots->group];
}

static bool is_whole(const struct metric_input *input, const struct metric_slots *slots)
{
	return slots->found && !((input->counts->missing | input->absent) & slots->missing);
}

/* Of the two places that may have its events, the one that covers more time; or NULL. */
static const struct metric_slots *choose_slots(const struct metric_input *input,
					       const struct bound_metric *bound)
{
	const struct counts *counts = input->counts;
	const bool listed = is_whole(input, &bound->listed);

	if (is_whole(input, &bound->grouped) &&
	    counted_time(counts, &bound->grouped) > (listed ? counts->counted_ns : 0))
		return &bound->grouped;
	/* What did not run has counts of zero. */
	if (listed && (counts->counted_ns || !counts->cpu_ns || !bound->formula.event_count))
		return &bound->listed;
	return NULL;
}

double metric_value(const struct metric_input *input, int id)
{
	if (id < 0 || !input->interval_ns)
		return NAN;
	const struct bound_metric *bound = &input->metrics->bound[id];
	const struct metric_slots *slots = choose_slots(input, bound);
	const struct counts *counts = input->counts;
	double operands[OPERAND_COUNT];

	if (!slots)
		return NAN;
	for (int i = 0; i < bound->formula.event_count; i++)
		operands[i] = (double)counts->events[slots->slots[i]];
	for (int i = 0; i < NUMBER_COUNT; i++)
		operands[OPERAND_NUMBERS + i] = (double)*counts_number(counts, i);
	const uint64_t counted_ns = counted_time(counts, slots);

	operands[OPERAND_COUNTED_NS] = (double)counted_ns;
	operands[OPERAND_SECONDS] = (double)input->interval_ns / 1e9;
	if (bound->formula.event_count && counted_ns < counts->cpu_ns)
		operands[OPERAND_SECONDS] *= (double)counted_ns / (double)counts->cpu_ns;
	const double value = formula_evaluate(&bound->formula, operands);

	if (bound->is_share && !isnan(value))
		return fmin(fmax(value, 0), 100);
	return value;
}

bool metric_counted(const struct metrics *metrics, int id)
{
	return id >= 0 && (metrics->bound[id].listed.found || metrics->bound[id].grouped.found);
}

bool metric_absent(const struct metric_input *input, int id)
{
	if (id < 0)
		return true;
	const struct bound_metric *bound = &input->metrics->bound[id];

	if (bound->listed.found && !(input->absent & bound->listed.missing))
		return false;
	return !bound->grouped.found || (input->absent & bound->grouped.missing) ||
	       !counted_time(input->counts, &bound->grouped);
}

uint32_t metric_groups(const struct metrics *metrics, int id)
{
	if (id < 0 || metrics->bound[id].listed.found || !metrics->bound[id].grouped.found)
		return 0;
	return 1U << metrics->bound[id].grouped.group;
}

const char *metric_first_event(const struct metrics *metrics, int id)
{
	return metric_counted(metrics, id) ? metrics->bound[id].specs[0] : NULL;
}

bool metric_alike(const struct metrics *one, int one_id, const struct metrics *other, int other_id)
{
	if (one_id < 0 || other_id < 0)
		return false;
	const struct bound_metric *a = &one->bound[one_id], *b = &other->bound[other_id];

	if (a->formula.event_count != b->formula.event_count)
		return false;
	for (int i = 0; i < a->formula.event_count; i++) {
		/* The generic events stand for another cache on another CPU. */
		const bool of_cache = text_starts_with(a->formula.events[i], "cache-");

		if (!text_equal(a->specs[i], b->specs[i]) ||
		    (of_cache && !text_equal(one->env->cache_level, other->env->cache_level)))
			return false;
	}
	return true;
}

bool metric_has_number(const struct metric_input *input, int number)
{
	return input->interval_ns && env_has_number(input->metrics->env, number) &&
	       !((input->counts->missing | input->absent) & schema_numbers[number].missing);
}

struct event_count metric_member_count(const struct metric_input *input, const char *spec)
{
	const struct counts *counts = input->counts;
	struct event_count best = { 0 };

	vec_each(member, &input->metrics->env->members)
		if (input->interval_ns && counts->events[member->group] > best.counted_ns &&
		    !((counts->missing | input->absent) & MISSING_MEMBER(member->slot)) &&
		    !strcmp(member->spec, spec))
			best = (struct event_count){ true, counts->events[member->slot],
						     counts->events[member->group] };
	return best;
}

struct event_count metric_listed_count(const struct metric_input *input, int event)
{
	const struct counts *counts = input->counts;

	if (event < 0 || !input->interval_ns)
		return (struct event_count){ 0 };
	if (counts_have_event(counts, input->absent, event))
		return (struct event_count){ true, counts->events[event], counts->counted_ns };
	/* Its parent has the list's count, to which one from another turn would not add up. */
	if (!((counts->missing | input->absent) >> event & 1))
		return (struct event_count){ 0 };
	return metric_member_count(input, input->metrics->env->events[event].spec);
}

bool metric_took_turns(const struct metric_input *input, uint32_t group)
{
	const struct env *env = input->metrics->env;

	vec_each(member, &env->members)
		if (member->group == group && input->counts->events[group] &&
		    !(input->absent & MISSING_MEMBER(member->slot)) &&
		    !counts_have_event(input->counts, input->absent,
				       find_listed_spec(env, member->spec)))
			return true;
	return false;
}

const char *metric_member_name(const struct env *env, const struct env_member *member)
{
	const int listed = find_listed_spec(env, member->spec);

	return listed < 0 ? member->spec : env->events[listed].name;
}
