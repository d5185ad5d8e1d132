/* Adding samples, and the sorting and merging that keeps them normal. */
#include "sample/sample.h"

/* How to order, and to merge, the items of one of a sample's lists. */
struct list_kind {
	size_t size;
	int (*compare)(const void *a, const void *b);
	/* Takes over whatever `later` owns. */
	void (*merge)(void *sum, void *later);
};

static int compare_accounts(const void *left, const void *right)
{
	const struct account *a = left, *b = right;

	return COMPARE(a->cgroup, b->cgroup) ?: COMPARE(a->key, b->key);
}

static void merge_accounts(void *left, void *right)
{
	struct account *sum = left;
	const struct account *later = right;

	counts_add(&sum->counts, &later->counts);
	if (later->comm[0])
		memcpy(sum->comm, later->comm, sizeof(sum->comm));
}

static int compare_waits(const void *left, const void *right)
{
	const struct wait *a = left, *b = right;

	return COMPARE(a->cgroup, b->cgroup) ?: COMPARE(a->holder, b->holder);
}

static void merge_waits(void *left, void *right)
{
	struct wait *sum = left;
	const struct wait *later = right;

	sum->wait_ns += later->wait_ns;
	sum->preemptions += later->preemptions;
}

static int compare_stat_values(const void *left, const void *right)
{
	const struct stat_value *a = left, *b = right;

	return COMPARE(a->cgroup, b->cgroup) ?: COMPARE(a->stat, b->stat);
}

static void merge_stat_values(void *left, void *right)
{
	struct stat_value *sum = left;
	const struct stat_value *later = right;

	sum->value = later->value + (stat_is_flow(sum->stat) ? sum->value : 0);
	sum->span_ns += later->span_ns;
}

static int compare_stacks(const void *left, const void *right)
{
	const struct stack *a = left, *b = right;

	return COMPARE(a->cgroup, b->cgroup) ?: strcmp(a->frames, b->frames);
}

static void merge_stacks(void *left, void *right)
{
	struct stack *sum = left, *later = right;

	sum->count += later->count;
	free(later->frames);
}

static const struct list_kind accounts = { sizeof(struct account), compare_accounts,
					   merge_accounts };
static const struct list_kind waits = { sizeof(struct wait), compare_waits, merge_waits };
static const struct list_kind stat_values = { sizeof(struct stat_value), compare_stat_values,
					      merge_stat_values };
static const struct list_kind stacks = { sizeof(struct stack), compare_stacks, merge_stacks };

/* Sorts addresses, which are cheaper to move than items, and whose order breaks ties stably. */
static int compare_addresses(const void *left, const void *right, void *context)
{
	const struct list_kind *kind = context;
	const char *a = *(char *const *)left, *b = *(char *const *)right;

	return kind->compare(a, b) ?: COMPARE(a, b);
}

static bool is_normal(const struct list_kind *kind, const char *items, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (kind->compare(items + (i - 1) * kind->size, items + i * kind->size) >= 0)
			return false;
	return true;
}

static void *normalize(const struct list_kind *kind, void *items, size_t *len, size_t *cap)
{
	if (is_normal(kind, items, *len))
		return items;
	char **order = xreallocarray(NULL, *len, sizeof(*order));
	size_t distinct = 1;

	for (size_t i = 0; i < *len; i++)
		order[i] = (char *)items + i * kind->size;
	qsort_r(order, *len, sizeof(*order), compare_addresses, (void *)kind);
	for (size_t i = 1; i < *len; i++) {
		if (kind->compare(order[distinct - 1], order[i]))
			order[distinct++] = order[i];
		else
			kind->merge(order[distinct - 1], order[i]);
	}
	char *normal = xreallocarray(NULL, distinct, kind->size);

	for (size_t i = 0; i < distinct; i++)
		memcpy(normal + i * kind->size, order[i], kind->size);
	free(order);
	free(items);
	*len = *cap = distinct;
	return normal;
}

#define NORMALIZE(kind, list) ((list)->at = normalize(kind, (list)->at, &(list)->len, &(list)->cap))

void sample_normalize(struct sample *sample)
{
	for (int table = 0; table < TABLE_COUNT; table++)
		NORMALIZE(&accounts, &sample->tables[table]);
	NORMALIZE(&waits, &sample->waits);
	NORMALIZE(&stat_values, &sample->stat_values);
	NORMALIZE(&stacks, &sample->stacks);
}

#define APPEND(list, more)                                    \
	do {                                                  \
		vec_reserve(list, (list)->len + (more)->len); \
		vec_each(item, more)                          \
			(list)->at[(list)->len++] = *item;    \
	} while (0)

/* A sample without an interval measured nothing, so it takes nothing away from the other. */
static void add_coverage(struct sample *sum, const struct sample *later)
{
	if (!sum->interval_ns) {
		sum->absent = later->absent;
		sum->blind_depth = later->blind_depth;
		sum->details = later->details;
		sum->detail_root = later->detail_root;
		sum->cpu_count = later->cpu_count;
	} else if (later->interval_ns) {
		sum->absent &= later->absent;
		if (!sum->blind_depth ||
		    (later->blind_depth && later->blind_depth < sum->blind_depth))
			sum->blind_depth = later->blind_depth;
		sum->details &= later->details;
		if (sum->detail_root != later->detail_root)
			sum->details &= DETAIL_WAITS;
		if (sum->stack_event && later->stack_event &&
		    strcmp(sum->stack_event, later->stack_event) != 0)
			sum->details &= ~DETAIL_STACKS;
		if (later->cpu_count > sum->cpu_count)
			sum->cpu_count = later->cpu_count;
	}
}

static void add_lists(struct sample *sum, const struct sample *later)
{
	vec_each(change, &later->changes)
		sample_change(sum, change);
	for (int table = 0; table < TABLE_COUNT; table++)
		APPEND(&sum->tables[table], &later->tables[table]);
	APPEND(&sum->waits, &later->waits);
	APPEND(&sum->stat_values, &later->stat_values);
	vec_each(stack, &later->stacks)
		vec_push(&sum->stacks,
			 ((struct stack){ stack->cgroup, xstrdup(stack->frames), stack->count }));
	sample_copy_warnings(sum, later);
}

uint64_t sample_capacity_ns(const struct sample *sample)
{
	return sample->cpu_count * sample->interval_ns - sample->offline_ns;
}

void sample_add(struct sample *sum, const struct sample *later)
{
	if (!later->env)
		return;
	const uint64_t capacity_ns = sample_capacity_ns(sum) + sample_capacity_ns(later);
	struct env *earlier = sum->env;

	sum->env = env_ref(later->env);
	env_unref(earlier);
	add_coverage(sum, later);
	sum->time_ns = later->time_ns;
	sum->interval_ns += later->interval_ns;
	sum->offline_ns = sum->cpu_count * sum->interval_ns - capacity_ns;
	sum->gap |= later->gap;
	counts_add(&sum->idle, &later->idle);
	counts_add(&sum->unattributed, &later->unattributed);
	sum->steal_ns += later->steal_ns;
	sum->cost_ns += later->cost_ns;
	sum->lost_changes += later->lost_changes;
	sum->lost_stacks += later->lost_stacks;
	if (!sum->stack_event)
		sum->stack_event = xstrdup(later->stack_event);
	add_lists(sum, later);
	sample_keep_details(sum, sum->details);
	sample_normalize(sum);
}
