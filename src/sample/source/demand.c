#include "sample/source/demand.h"
#include "base/text.h"

void demand_clear(struct demand *demand)
{
	free((char *)demand->stack_event);
	vec_free(&demand->stat_cgroups);
	*demand = (struct demand){ 0 };
}

void demand_copy_details(struct demand *demand, const struct demand *from)
{
	char *event = xstrdup(from->stack_event);

	free((char *)demand->stack_event);
	demand->stack_event = event;
	demand->details = from->details;
	demand->detail_root = from->detail_root;
	demand->patient = from->patient;
	demand->last = from->last;
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

void demand_copy_stats(struct demand *demand, const struct demand *from)
{
	id_list *ids = &demand->stat_cgroups;
	size_t distinct = 0;

	demand->groups = from->groups;
	demand->stats = from->stat_cgroups.len ? from->stats : 0;
	ids->len = 0;
	if (!demand->stats)
		return;
	vec_each(id, &from->stat_cgroups)
		vec_push(ids, *id);
	vec_sort(ids, compare_ids);
	vec_each(id, ids)
		if (!distinct || ids->at[distinct - 1] != *id)
			ids->at[distinct++] = *id;
	ids->len = distinct;
}

void demand_copy(struct demand *demand, const struct demand *from)
{
	demand_copy_details(demand, from);
	demand_copy_stats(demand, from);
}

bool demand_same_details(const struct demand *a, const struct demand *b)
{
	return a->details == b->details && a->detail_root == b->detail_root &&
	       a->patient == b->patient && text_equal(a->stack_event, b->stack_event);
}

bool demand_same_stats(const struct demand *a, const struct demand *b)
{
	const size_t bytes = a->stat_cgroups.len * sizeof(uint64_t);

	return a->stats == b->stats && a->groups == b->groups &&
	       a->stat_cgroups.len == b->stat_cgroups.len &&
	       (!bytes || !memcmp(a->stat_cgroups.at, b->stat_cgroups.at, bytes));
}
