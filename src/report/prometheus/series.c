#include "report/prometheus/series.h"

#include <search.h>

static int compare_labels(const void *a, const void *b)
{
	return strcmp(((const struct series *)a)->labels, ((const struct series *)b)->labels);
}

static void free_series(struct series_set *set, struct series *entry)
{
	tdelete(entry, &set->index, compare_labels);
	set->text_bytes -= strlen(entry->labels);
	free(entry->labels);
	free(entry);
}

void series_clear(struct series_set *set)
{
	vec_each(entry, &set->entries)
		free_series(set, *entry);
	vec_free(&set->entries);
	*set = (struct series_set){ 0 };
}

struct series *series_find(const struct series_set *set, const char *labels)
{
	const struct series wanted = { .labels = (char *)labels };
	struct series *const *found = tfind(&wanted, &set->index, compare_labels);

	return found ? *found : NULL;
}

bool series_has_room(const struct series_set *set, size_t label_bytes, bool lasted)
{
	return set->entries.len < SERIES_LIMIT &&
	       set->text_bytes + label_bytes <= SERIES_TEXT_LIMIT &&
	       (lasted || set->lingering < SERIES_STORM);
}

struct series *series_add(struct series_set *set, const char *labels, bool lingering)
{
	struct series *entry = xcalloc(1, sizeof(*entry));

	entry->labels = xstrdup(labels);
	entry->used_ns = set->now_ns;
	alloc_check(tsearch(entry, &set->index, compare_labels));
	set->text_bytes += strlen(labels);
	set->lingering += lingering;
	return vec_push(&set->entries, entry);
}

void series_sweep(struct series_set *set)
{
	const bool crowded =
		set->entries.len > SERIES_LIMIT / 2 || set->text_bytes > SERIES_TEXT_LIMIT / 2;
	size_t kept = 0;

	set->lingering = 0;
	vec_each(each, &set->entries) {
		struct series *entry = *each;
		const uint64_t unused_ns = set->now_ns - entry->used_ns;

		if (!entry->holders && unused_ns > (crowded ? LINGER_NS : 2 * LINGER_NS)) {
			free_series(set, entry);
			continue;
		}
		set->lingering += !entry->inhabited && unused_ns <= LINGER_NS;
		entry->inhabited = false;
		set->entries.at[kept++] = entry;
	}
	set->entries.len = kept;
}

bool series_shows(const struct series_set *set, const struct series *entry)
{
	return !entry->unmeasured && set->now_ns - entry->used_ns <= LINGER_NS;
}
