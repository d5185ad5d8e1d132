#include "model/profile/baseline_stacks.h"

#include "base/text.h"

struct kept_stack {
	const struct stack *stack;
	bool own; /* rather than of a cgroup below */
};

/* The stacks of one path, or of all the replicas of one workload. */
struct stack_group {
	VEC(struct kept_stack) stacks;
	struct idmap replicas; /* by the hash of their paths */
};

static uint64_t hash_path(const struct node *node)
{
	autofree char *path = node_path(node);

	return text_hash(path, strlen(path));
}

static void add_to_group(struct idmap *groups, uint64_t key, uint64_t replica,
			 const struct stack *first, const struct stack *end, bool own)
{
	struct stack_group *group = idmap_obtain(groups, key, sizeof(*group));

	idmap_put(&group->replicas, replica, group);
	for (; first < end; first++)
		vec_push(&group->stacks, ((struct kept_stack){ first, own }));
}

/* Those are the stacks of one cgroup. They count in each above it. */
static void group_stacks(struct baseline_stacks *kept, const struct node *owner,
			 const struct stack *first, const struct stack *end)
{
	for (const struct node *node = owner; node; node = node->parent) {
		const char *workload = node_label(node, LABEL_WORKLOAD);
		const uint64_t path = hash_path(node);

		add_to_group(&kept->by_path, path, path, first, end, node == owner);
		if (workload && node->parent &&
		    !text_equal(workload, node_label(node->parent, LABEL_WORKLOAD)))
			add_to_group(&kept->by_workload, text_hash(workload, strlen(workload)),
				     path, first, end, node == owner);
	}
}

void baseline_stacks_fill(struct baseline_stacks *kept, const struct rollup *rollup,
			  uint64_t span_ns)
{
	const struct model *model = rollup->model;
	const struct node *root =
		tree_find(&model->tree, rollup->sample->detail_root) ?: model->tree.root;

	if (!rollup_details(rollup, root, DETAIL_STACKS))
		return;
	kept->root = node_path(root);
	for (size_t i = profile_first_interval(rollup, span_ns); i <= rollup->index; i++)
		sample_add(&kept->sample, &model->intervals.at[i].sample);
	const struct stack *stacks = kept->sample.stacks.at;

	for (size_t first = 0, end = 0; first < kept->sample.stacks.len; first = end) {
		while (end < kept->sample.stacks.len && stacks[end].cgroup == stacks[first].cgroup)
			end++;
		group_stacks(kept, tree_find(&model->tree, stacks[first].cgroup), stacks + first,
			     stacks + end);
	}
}

static void free_group(void *pointer)
{
	struct stack_group *group = pointer;

	vec_free(&group->stacks);
	idmap_free(&group->replicas, NULL);
	free(group);
}

void baseline_stacks_clear(struct baseline_stacks *kept)
{
	sample_clear(&kept->sample);
	free(kept->root);
	idmap_free(&kept->by_path, free_group);
	idmap_free(&kept->by_workload, free_group);
}

static bool was_sampled(const struct baseline_stacks *kept, const struct node *node)
{
	autofree char *path = node_path(node);
	const size_t length = strlen(kept->root);

	return length == 1 ||
	       (!strncmp(path, kept->root, length) && (!path[length] || path[length] == '/'));
}

void baseline_stacks_find(const struct baseline_stacks *kept, struct profile *profile,
			  const char *event, const struct query *query)
{
	const char *workload = node_label(query->root, LABEL_WORKLOAD);

	if (!kept->root || !text_equal(event, kept->sample.stack_event) ||
	    (query->pid && !(kept->sample.details & DETAIL_THREADS)))
		return;
	const bool sampled = was_sampled(kept, query->root);
	const struct stack_group *group =
		sampled ? idmap_get(&kept->by_path, hash_path(query->root)) : NULL;

	if (!group && workload)
		group = idmap_get(&kept->by_workload, text_hash(workload, strlen(workload)));
	if (group)
		vec_each(each, &group->stacks)
			if ((each->own || !query->self) && profile_wants_task(query, each->stack))
				profile_add(profile, each->stack);
	/* A process with no samples then may as well have been another, before a restart. */
	if (!profile->count && (!sampled || query->pid))
		return;
	profile->event = event;
	/* Over that much time, rates are the mean replica's. */
	profile->span_ns = kept->sample.interval_ns * (group ? group->replicas.len : 1);
}
