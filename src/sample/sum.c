/* Adding samples, and the sorting and merging that keeps them normal. */
#include <sys/param.h>

#include "sample/schema.h"

/* Sorts addresses, which are cheaper to move than items, and whose order breaks ties stably. */
static int compare_addresses(const void *left, const void *right, void *list)
{
	const char *a = *(char *const *)left, *b = *(char *const *)right;

	return schema_compare(list, a, b) ?: COMPARE(a, b);
}

static bool is_normal(const struct schema *list, const char *items, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (schema_compare(list, items + (i - 1) * list->size, items + i * list->size) >= 0)
			return false;
	return true;
}

static void normalize_list(const struct schema *list, struct any_list *items)
{
	char **order = xreallocarray(NULL, items->len, sizeof(*order));
	size_t distinct = 1;

	for (size_t i = 0; i < items->len; i++)
		order[i] = (char *)items->at + i * list->size;
	qsort_r(order, items->len, sizeof(*order), compare_addresses, (void *)list);
	for (size_t i = 1; i < items->len; i++) {
		if (schema_compare(list, order[distinct - 1], order[i])) {
			order[distinct++] = order[i];
			continue;
		}
		schema_merge(list, order[distinct - 1], order[i]);
		schema_free_strings(list, order[i]);
	}
	char *normal = xreallocarray(NULL, distinct, list->size);

	for (size_t i = 0; i < distinct; i++)
		memcpy(normal + i * list->size, order[i], list->size);
	free(order);
	free(items->at);
	*items = (struct any_list){ normal, distinct, distinct };
}

static uint64_t number_at(const struct schema *list, const struct any_list *items, size_t index,
			  size_t offset)
{
	return *(const uint64_t *)((const char *)items->at + index * list->size + offset);
}

static int compare_falling(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)b, *(const uint64_t *)a);
}

/* Drops all but each cgroup's largest entries. Of equals, the first stay. */
static void keep_largest(const struct schema *list, struct any_list *items)
{
	VEC(uint64_t) ranks = { 0 };
	size_t length = 0;

	for (size_t first = 0, end = 0; first < items->len; first = end) {
		const uint64_t cgroup = number_at(list, items, first, 0);

		ranks.len = 0;
		do {
			vec_push(&ranks, number_at(list, items, end, list->rank_offset));
			end++;
		} while (end < items->len && number_at(list, items, end, 0) == cgroup);
		vec_sort(&ranks, compare_falling);
		const size_t kept = MIN(ranks.len, list->kept);
		const uint64_t least = ranks.at[kept - 1];
		size_t ties = 0;

		for (size_t i = 0; i < kept; i++)
			ties += ranks.at[i] == least;
		for (size_t i = first; i < end; i++) {
			const uint64_t rank = number_at(list, items, i, list->rank_offset);
			char *item = (char *)items->at + i * list->size;

			if (rank < least || (rank == least && !ties)) {
				schema_free_strings(list, item);
				continue;
			}
			ties -= rank == least;
			memmove((char *)items->at + length++ * list->size, item, list->size);
		}
	}
	items->len = length;
	vec_free(&ranks);
}

void sample_normalize(struct sample *sample)
{
	schema_each_list(list) {
		struct any_list *items = sample_list(sample, list);

		if (!is_normal(list, items->at, items->len))
			normalize_list(list, items);
		if (list->kept)
			keep_largest(list, items);
	}
}

static void append_list(const struct schema *list, struct any_list *items,
			const struct any_list *more)
{
	if (!more->len)
		return;
	if (items->cap < items->len + more->len) {
		items->cap = items->len + more->len;
		items->at = xreallocarray(items->at, items->cap, list->size);
	}
	char *copies = (char *)items->at + items->len * list->size;

	memcpy(copies, more->at, more->len * list->size);
	if (schema_has_strings(list))
		for (size_t i = 0; i < more->len; i++)
			schema_copy_strings(list, copies + i * list->size);
	items->len += more->len;
}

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
			sum->details &= DETAILS_UNROOTED;
		if (sum->stack_event && later->stack_event &&
		    strcmp(sum->stack_event, later->stack_event) != 0)
			sum->details &= ~DETAIL_STACKS;
		if (later->cpu_count > sum->cpu_count)
			sum->cpu_count = later->cpu_count;
	}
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
	schema_merge(&schema_sample, sum, later);
	sum->offline_ns = sum->cpu_count * sum->interval_ns - capacity_ns;
	counts_add(&sum->idle, &later->idle);
	counts_add(&sum->unattributed, &later->unattributed);
	if (!sum->stack_event)
		sum->stack_event = xstrdup(later->stack_event);
	vec_each(change, &later->changes)
		sample_change(sum, change);
	schema_each_list(list)
		append_list(list, sample_list(sum, list), sample_list(later, list));
	sample_copy_warnings(sum, later);
	sample_keep_details(sum, sum->details);
	sample_normalize(sum);
}
