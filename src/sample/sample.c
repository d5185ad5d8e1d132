#include "sample/sample.h"

#include <stdio.h>
#include <sys/param.h>

#include "sample/schema.h"

void sample_drop_changes(struct sample *sample)
{
	vec_each(change, &sample->changes) {
		free(change->name);
		naming_free(change->naming);
	}
	vec_free(&sample->changes);
}

static void free_list(struct sample *sample, const struct schema *list)
{
	if (sample_list(sample, list)->len && schema_has_strings(list))
		schema_each_item(item, list, sample)
			schema_free_strings(list, item);
	free(sample_list(sample, list)->at);
	*sample_list(sample, list) = (struct any_list){ 0 };
}

void sample_keep_details(struct sample *sample, uint32_t keep)
{
	if (keep & sample->details & DETAIL_BUDGET)
		keep |= DETAIL_WAITS;
	sample->details &= keep;
	schema_each_list(list)
		if (list->detail & ~sample->details)
			free_list(sample, list);
	schema_each_field(field, &schema_sample)
		if (field->detail && !(field->detail & sample->details))
			field_clear(field, sample);
}

void sample_drop_counts(struct sample *sample)
{
	schema_each_list(list)
		free_list(sample, list);
	schema_each_field(field, &schema_sample)
		if (field->merge == MERGE_ADD || field->merge == MERGE_OR)
			field_clear(field, sample);
	sample->idle = sample->unattributed = (struct counts){ 0 };
	sample->offline_ns = 0;
}

void sample_clear(struct sample *sample)
{
	env_unref(sample->env);
	sample_drop_changes(sample);
	schema_free_strings(&schema_sample, sample);
	schema_each_list(list)
		free_list(sample, list);
	vec_each(warning, &sample->warnings)
		schema_free_strings(&schema_warnings, warning);
	vec_free(&sample->warnings);
	*sample = (struct sample){ 0 };
}

uint64_t sample_start_ns(const struct sample *sample)
{
	return sample->time_ns - MIN(sample->interval_ns, sample->time_ns);
}

struct sample sample_without_lists(const struct sample *sample)
{
	struct sample bare = *sample;

	schema_each_list(list)
		*sample_list(&bare, list) = (struct any_list){ 0 };
	return bare;
}

size_t sample_entries(const struct sample *sample)
{
	size_t entries = 0;

	schema_each_list(list)
		entries += sample_list(sample, list)->len;
	return entries;
}

void sample_change(struct sample *sample, const struct change *change)
{
	struct change copy = *change;

	copy.name = xstrdup(change->name);
	copy.naming = naming_copy(change->naming);
	vec_push(&sample->changes, copy);
}

uint64_t sample_described_root(const struct sample *sample)
{
	vec_each(change, &sample->changes)
		if (change->kind == CHANGE_PUT && !change->parent)
			return change->id;
	return 0;
}

size_t sample_lower_bound(const void *items, size_t count, size_t size, uint64_t cgroup)
{
	size_t low = 0;

	while (low < count) {
		const size_t middle = low + (count - low) / 2;

		if (*(const uint64_t *)((const char *)items + middle * size) < cgroup)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

struct account_span accounts_of(const account_list *list, uint64_t cgroup)
{
	const size_t first = sample_seek(list, cgroup);
	size_t end = first;

	while (end < list->len && list->at[end].cgroup == cgroup)
		end++;
	return (struct account_span){ end > first ? &list->at[first] : NULL, end - first };
}

static const struct stat_value *find_stat(const stat_value_list *list, uint64_t cgroup,
					  enum cgroup_stat_id stat)
{
	for (size_t i = sample_seek(list, cgroup); i < list->len && list->at[i].cgroup == cgroup;
	     i++)
		if (list->at[i].stat == stat)
			return &list->at[i];
	return NULL;
}

const struct stat_value *sample_stat_value(const struct sample *sample, uint64_t cgroup,
					   enum cgroup_stat_id stat)
{
	return find_stat(&sample->stat_values, cgroup, stat);
}

/* Either may have been read for only part of a sum, so the larger flow is the more complete. */
const struct stat_value *sample_budget_stat(const struct sample *sample, uint64_t cgroup,
					    enum cgroup_stat_id stat)
{
	const struct stat_value *asked = sample_stat_value(sample, cgroup, stat);
	const struct stat_value *unasked = find_stat(&sample->budget_stats, cgroup, stat);

	if (asked && unasked && stat_is_flow(stat) && unasked->value > asked->value)
		return unasked;
	return asked ?: unasked;
}

uint32_t sample_stats(const struct sample *sample)
{
	uint32_t stats = sample->details & DETAIL_BUDGET ? STAT_BIT(STAT_OOM_KILLS) : 0;

	vec_each(value, &sample->stat_values)
		stats |= STAT_BIT(value->stat);
	return stats;
}

size_t sample_bytes(const struct sample *sample)
{
	const size_t short_string = 64;
	size_t bytes = sample->changes.cap * (sizeof(struct change) + short_string);

	schema_each_list(list)
		bytes += sample_list(sample, list)->cap * list->size +
			 schema_string_bytes(list, sample);
	vec_each(warning, &sample->warnings)
		bytes += short_string + strlen(warning->message);
	return bytes;
}
