#include "sample/demand.h"
#include "base/text.h"

void demand_clear(struct demand *demand)
{
	free((char *)demand->stack_event);
	vec_free(&demand->gauged);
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

void demand_add_gauges(struct demand *demand, const struct demand *more)
{
	id_list *ids = &demand->gauged;
	size_t distinct = 0;

	demand->groups |= more->groups;
	if (!more->gauges || !more->gauged.len)
		return;
	demand->gauges |= more->gauges;
	vec_each(id, &more->gauged)
		vec_push(ids, *id);
	vec_sort(ids, compare_ids);
	vec_each(id, ids)
		if (!distinct || ids->at[distinct - 1] != *id)
			ids->at[distinct++] = *id;
	ids->len = distinct;
}

void demand_copy_gauges(struct demand *demand, const struct demand *from)
{
	demand->gauges = demand->groups = 0;
	demand->gauged.len = 0;
	demand_add_gauges(demand, from);
}

void demand_copy(struct demand *demand, const struct demand *from)
{
	demand_copy_details(demand, from);
	demand_copy_gauges(demand, from);
}

bool demand_same_event(const struct demand *a, const struct demand *b)
{
	return text_equal(a->stack_event, b->stack_event);
}

bool demand_same_details(const struct demand *a, const struct demand *b)
{
	return a->details == b->details && a->detail_root == b->detail_root &&
	       a->patient == b->patient && demand_same_event(a, b);
}

bool demand_same_gauges(const struct demand *a, const struct demand *b)
{
	const size_t bytes = a->gauged.len * sizeof(uint64_t);

	return a->gauges == b->gauges && a->groups == b->groups && a->gauged.len == b->gauged.len &&
	       (!bytes || !memcmp(a->gauged.at, b->gauged.at, bytes));
}
