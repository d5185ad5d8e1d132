#include "model/profile/profile.h"

#include <math.h>

#include "base/hash.h"
#include "base/text.h"
#include "sample/off_cpu.h"

size_t profile_first_interval(const struct rollup *rollup, uint64_t span_ns)
{
	const struct sample *last = rollup->sample;
	uint64_t covered_ns = last->interval_ns;
	size_t first = rollup->index;

	for (; first && covered_ns < span_ns; first--) {
		const struct sample *sample = &rollup->model->intervals.at[first - 1].sample;

		if (!(sample->details & DETAIL_STACKS) ||
		    sample->detail_root != last->detail_root ||
		    !text_equal(sample->stack_event, last->stack_event))
			break;
		covered_ns += sample->interval_ns;
	}
	return first;
}

/* A sum of intervals names tasks only if every part did, and older recordings never do. */
static bool names_tasks(const struct sample *sample)
{
	bool named = !sample->stacks.len;

	vec_each(stack, &sample->stacks)
		named |= stack->pid != 0;
	return named && (sample->details & DETAIL_THREADS);
}

bool profile_wants_task(const struct query *query, const struct stack *stack)
{
	return (!query->pid || stack->pid == query->pid) &&
	       (!query->tid || stack->tid == query->tid);
}

void profile_add(struct profile *profile, const struct stack *stack)
{
	vec_push(&profile->stacks, stack);
	profile->count += stack->count;
}

void profile_gather(struct profile *profile, const struct rollup *rollup, const struct query *query)
{
	const struct model *model = rollup->model;

	profile->event = rollup->sample->stack_event ?: "-";
	for (size_t i = profile_first_interval(rollup, query->span_ns); i <= rollup->index; i++) {
		const struct sample *sample = &model->intervals.at[i].sample;

		if (query->pid && !names_tasks(sample))
			continue;
		vec_each(stack, &sample->stacks)
			if (profile_wants_task(query, stack) &&
			    table_covers(query, tree_find(&model->tree, stack->cgroup)))
				profile_add(profile, stack);
		profile->span_ns += sample->interval_ns;
		profile->lost += sample->lost_stacks;
	}
}

void profile_clear(struct profile *profile)
{
	vec_free(&profile->stacks);
	*profile = (struct profile){ 0 };
}

bool profile_is_timed(const struct profile *profile)
{
	return stack_event_is_off_cpu(profile->event);
}

double profile_share(const struct profile *profile, uint64_t count)
{
	return profile->count ? 100 * (double)count / (double)profile->count : NAN;
}

double profile_rate(const struct profile *profile, uint64_t count)
{
	return profile->span_ns ? 1e9 * (double)count / (double)profile->span_ns : NAN;
}

double profile_growth(const struct profile sides[SIDE_COUNT], const struct stack_count *count)
{
	const double before = profile_rate(&sides[SIDE_BEFORE], count->total[SIDE_BEFORE]);
	const double after = profile_rate(&sides[SIDE_AFTER], count->total[SIDE_AFTER]);

	return (after - before) / fmax(before, after);
}

void *stack_count_obtain(struct idmap *map, uint64_t seed, const char *text, size_t length,
			 size_t size)
{
	for (uint64_t id = hash_bytes(hash_mix(seed, length + 1), text, length);; id++) {
		struct stack_count *count = idmap_obtain(map, id, size);

		if (!count->text)
			*count = (struct stack_count){ .id = id, .text = text, .length = length };
		if (count->length == length && !memcmp(count->text, text, length))
			return count;
	}
}

char *stack_count_name(const struct stack_count *count, const char **object)
{
	char *rest = xstrndup(count->text, count->length);
	char *name = strsep(&rest, "\t");

	*object = rest;
	return name;
}
