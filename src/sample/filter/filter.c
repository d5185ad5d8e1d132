#include "sample/filter/filter.h"

#include <assert.h>

#define WITHHELD (MISSING_EVENTS | MISSING_SWITCHES)

void sample_filter(struct sample *sample, cgroup_map *map, const void *context)
{
	schema_each_list(list) {
		struct any_list *items = sample_list(sample, list);
		size_t kept = 0;

		assert(list->fields[0].type == FIELD_CGROUP && !list->fields[0].offset);
		schema_each_item(item, list, sample) {
			schema_each_field(field, list) {
				if (field->type != FIELD_CGROUP)
					continue;
				const struct cgroup_ref ref = { list, field_number(field, item),
								field == list->fields };

				field_set_number(field, item, map(context, ref));
			}
			if (field_number(list->fields, item)) {
				memmove((char *)items->at + kept++ * list->size, item, list->size);
				continue;
			}
			if (list->offset == offsetof(struct sample, cgroups))
				counts_add(&sample->unattributed,
					   &((struct account *)item)->counts);
			schema_free_strings(list, item);
		}
		items->len = kept;
	}
	sample_normalize(sample);
}

struct rooted_tree {
	const struct tree *tree;
	const struct node *root;
};

static uint64_t map_to_subtree(const void *context, struct cgroup_ref ref)
{
	const struct rooted_tree *kept = context;
	const struct node *node = tree_find(kept->tree, ref.id);

	if (node && (ref.list->detail & DETAILS_ROOTED))
		return kept->root && node_within(node, kept->root) ? ref.id : 0;
	return node ? ref.id : 0;
}

void sample_keep_subtree(struct sample *sample, const struct tree *tree, const struct node *root)
{
	sample_filter(sample, map_to_subtree, &(struct rooted_tree){ tree, root });
}

static uint64_t map_for_tenant(const void *context, struct cgroup_ref ref)
{
	(void)context;
	return ref.list->tenants ? ref.id : 0;
}

void sample_withhold(struct sample *sample)
{
	sample_filter(sample, map_for_tenant, NULL);
	schema_each_list(list)
		if (!list->tenants)
			sample->details &= ~list->detail;
	schema_each_field(field, &schema_sample)
		if (!field->tenants)
			field_clear(field, sample);
	sample->idle = sample->unattributed = (struct counts){ .missing = WITHHELD };
}

bool sample_is_withheld(const struct sample *sample)
{
	return !sample->idle.cpu_ns && sample->idle.missing == WITHHELD;
}

void sample_each_counts(struct sample *sample,
			void (*visit)(struct counts *counts, const void *context),
			const void *context)
{
	visit(&sample->idle, context);
	visit(&sample->unattributed, context);
	schema_each_list(list)
		if (list->counted)
			schema_each_item(item, list, sample)
				visit((struct counts *)(item + list->counts_offset), context);
}
