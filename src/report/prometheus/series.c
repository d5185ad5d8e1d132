#include "report/prometheus/series.h"

#include <search.h>

static int compare_labels(const void *a, const void *b)
{
	return strcmp(((const struct series *)a)->labels, ((const struct series *)b)->labels);
}

static void discard(struct series_set *series_set, struct series *entry)
{
	tdelete(entry, &series_set->index, compare_labels);
	series_set->text_bytes -= strlen(entry->labels);
	free(entry->labels);
	free(entry);
}

void series_clear(struct series_set *series_set)
{
	vec_each(entry, &series_set->entries)
		discard(series_set, *entry);
	vec_free(&series_set->entries);
	*series_set = (struct series_set){ 0 };
}

struct series *series_find(const struct series_set *series_set, const char *labels)
{
	const struct series wanted = { .labels = (char *)labels };
	struct series *const *found = tfind(&wanted, &series_set->index, compare_labels);

	return found ? *found : NULL;
}

bool series_has_room(const struct series_set *series_set, size_t label_bytes, bool lasted)
{
	return series_set->entries.len < SERIES_LIMIT &&
	       series_set->text_bytes + label_bytes <= SERIES_TEXT_LIMIT &&
	       (lasted || series_set->lingering < SERIES_STORM);
}

struct series *series_add(struct series_set *series_set, const char *labels, bool lingering)
{
	struct series *entry = xcalloc(1, sizeof(*entry));

	entry->labels = xstrdup(labels);
	entry->used_ns = series_set->now_ns;
	alloc_check(tsearch(entry, &series_set->index, compare_labels));
	series_set->text_bytes += strlen(labels);
	series_set->lingering += lingering;
	return vec_push(&series_set->entries, entry);
}

void series_sweep(struct series_set *series_set)
{
	const bool crowded = series_set->entries.len > SERIES_LIMIT / 2 ||
			     series_set->text_bytes > SERIES_TEXT_LIMIT / 2;
	size_t kept = 0;

	series_set->lingering = 0;
	vec_each(each, &series_set->entries) {
		struct series *entry = *each;
		const uint64_t unused_ns = series_set->now_ns - entry->used_ns;

		if (!entry->holders && unused_ns > (crowded ? LINGER_NS : 2 * LINGER_NS)) {
			discard(series_set, entry);
			continue;
		}
		series_set->lingering += !entry->inhabited && unused_ns <= LINGER_NS;
		entry->inhabited = false;
		series_set->entries.at[kept++] = entry;
	}
	series_set->entries.len = kept;
}

bool series_shows(const struct series_set *series_set, const struct series *entry)
{
	return !entry->unmeasured && series_set->now_ns - entry->used_ns <= LINGER_NS;
}
