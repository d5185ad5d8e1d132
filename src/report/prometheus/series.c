#include "report/prometheus/series.h"

#include <search.h>

static int compare_labels(const void *a, const void *b)
{
	return strcmp(((const struct roster_entry *)a)->labels,
		      ((const struct roster_entry *)b)->labels);
}

static void discard(struct roster *roster, struct roster_entry *entry)
{
	tdelete(entry, &roster->index, compare_labels);
	roster->text_bytes -= strlen(entry->labels);
	free(entry->labels);
	free(entry);
}

void roster_clear(struct roster *roster)
{
	vec_each(entry, &roster->entries)
		discard(roster, *entry);
	vec_free(&roster->entries);
	*roster = (struct roster){ 0 };
}

struct roster_entry *roster_find(const struct roster *roster, const char *labels)
{
	const struct roster_entry wanted = { .labels = (char *)labels };
	struct roster_entry *const *found = tfind(&wanted, &roster->index, compare_labels);

	return found ? *found : NULL;
}

bool roster_has_room(const struct roster *roster, size_t label_bytes, bool lasted)
{
	return roster->entries.len < ROSTER_LIMIT &&
	       roster->text_bytes + label_bytes <= ROSTER_TEXT_LIMIT &&
	       (lasted || roster->lingering < ROSTER_STORM);
}

struct roster_entry *roster_add(struct roster *roster, const char *labels, bool lingering)
{
	struct roster_entry *entry = xcalloc(1, sizeof(*entry));

	entry->labels = xstrdup(labels);
	entry->used_ns = roster->now_ns;
	alloc_check(tsearch(entry, &roster->index, compare_labels));
	roster->text_bytes += strlen(labels);
	roster->lingering += lingering;
	return vec_push(&roster->entries, entry);
}

void roster_sweep(struct roster *roster)
{
	const bool crowded = roster->entries.len > ROSTER_LIMIT / 2 ||
			     roster->text_bytes > ROSTER_TEXT_LIMIT / 2;
	size_t kept = 0;

	roster->lingering = 0;
	vec_each(each, &roster->entries) {
		struct roster_entry *entry = *each;
		const uint64_t unused_ns = roster->now_ns - entry->used_ns;

		if (!entry->holders && unused_ns > (crowded ? LINGER_NS : 2 * LINGER_NS)) {
			discard(roster, entry);
			continue;
		}
		roster->lingering += !entry->inhabited && unused_ns <= LINGER_NS;
		entry->inhabited = false;
		roster->entries.at[kept++] = entry;
	}
	roster->entries.len = kept;
}

bool roster_shows(const struct roster *roster, const struct roster_entry *entry)
{
	return !entry->unmeasured && roster->now_ns - entry->used_ns <= LINGER_NS;
}
