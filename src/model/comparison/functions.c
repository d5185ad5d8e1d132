/* Pairs the functions in the stacks of two sides. */
#include "base/text.h"
#include "model/comparison/comparison.h"
#include "model/profile/rows.h"
#include "sample/filter/subtree.h"

static int gather_side(struct comparison *comparison, enum side side, struct error *error)
{
	const struct rollup *rollup = comparison->rollups[side];
	const struct sample *sample = rollup->sample;
	const struct tree *tree = &rollup->model->tree;
	struct profile *profile = &comparison->profiles[side];
	bool sampled = comparison->roots[side].len;

	if (!(sample->details & DETAIL_STACKS))
		return error_set(
			error,
			"the side %s has no stacks, or not throughout; record with --by function",
			side_names[side]);
	vec_each(root, &comparison->roots[side])
		sampled &= rollup_details(rollup, *root, DETAIL_STACKS);
	if (!sampled)
		return error_set(
			error,
			"the side %s has no stacks of that cgroup; name one that both sides recorded",
			side_names[side]);
	*profile = (struct profile){ .event = sample->stack_event ?: "-",
				     .span_ns = sample->interval_ns,
				     .lost = sample->lost_stacks };
	vec_each(stack, &sample->stacks)
		if (comparison_covers(comparison, side, tree_find(tree, stack->cgroup),
				      comparison->self))
			profile_add(profile, stack);
	return 0;
}

/* Functions of one subtree against those of a larger one would all seem to have changed. */
static int choose_recorded_roots(struct comparison *comparison, struct error *error)
{
	const struct node *before = subtree_root(&comparison->rollups[SIDE_BEFORE]->model->tree);
	const struct node *after = subtree_root(&comparison->rollups[SIDE_AFTER]->model->tree);
	autofree char *then = node_path(before);
	autofree char *now = node_path(after);

	vec_push(&comparison->roots[SIDE_BEFORE], (struct node *)before);
	vec_push(&comparison->roots[SIDE_AFTER], (struct node *)after);
	if (before->depth != after->depth)
		return error_set(error,
				 "the sides recorded %s and %s; give a CGROUP that both have", then,
				 now);
	if (strcmp(then, now) != 0)
		sample_warn(&comparison->notes, "subtrees_differ",
			    "the recorded subtrees differ: %s before, %s after", then, now);
	return 0;
}

static int compare_labels(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return strverscmp(a->label, b->label) ?: COMPARE(a->id, b->id);
}

int comparison_match_functions(struct comparison *comparison, struct error *error)
{
	const struct profile *profiles = comparison->profiles;
	const struct rollup *after = comparison->rollups[SIDE_AFTER];
	struct table *table = &comparison->functions;

	if (!comparison->roots[SIDE_BEFORE].len && !comparison->roots[SIDE_AFTER].len &&
	    choose_recorded_roots(comparison, error))
		return -1;
	for (int side = 0; side < SIDE_COUNT; side++)
		if (gather_side(comparison, side, error))
			return -1;
	if (!text_equal(profiles[SIDE_BEFORE].event, profiles[SIDE_AFTER].event))
		return error_set(
			error,
			"%s was sampled before and %s after, which do not compare; record both on like hosts",
			profiles[SIDE_BEFORE].event, profiles[SIDE_AFTER].event);
	if (comparison->rollups[SIDE_BEFORE]->sample->cpu_count != after->sample->cpu_count)
		sample_warn(&comparison->notes, "cpus_differ",
			    "%u CPUs were counted before, and %u after; large hosts sample more "
			    "slowly, so compare shares, with -c self_pct -s self_pct",
			    comparison->rollups[SIDE_BEFORE]->sample->cpu_count,
			    after->sample->cpu_count);
	profile_table_functions(table, &(struct row){ .rollup = after, .kind = BY_FUNCTION },
				profiles);
	vec_sort(&table->rows, compare_labels);
	vec_each(row, &table->rows) {
		const size_t rank = comparison->pairs.len;

		*vec_add(&comparison->pairs) = (struct pair){ .rank = rank, .function = row };
	}
	return 0;
}
