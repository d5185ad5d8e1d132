#include "sample/sample.h"

#include <stdarg.h>
#include <stdio.h>

void sample_drop_changes(struct sample *sample)
{
	vec_each(change, &sample->changes) {
		free(change->name);
		naming_free(change->naming);
	}
	vec_free(&sample->changes);
}

void sample_keep_details(struct sample *sample, uint32_t keep)
{
	sample->details &= keep;
	if (!(sample->details & DETAIL_CPUS))
		vec_free(&sample->tables[TABLE_CPUS]);
	if (!(sample->details & DETAIL_THREADS))
		vec_free(&sample->tables[TABLE_THREADS]);
	if (!(sample->details & DETAIL_WAITS))
		vec_free(&sample->waits);
	if (!(sample->details & DETAIL_STACKS)) {
		vec_each(stack, &sample->stacks)
			free(stack->frames);
		vec_free(&sample->stacks);
		free(sample->stack_event);
		sample->stack_event = NULL;
		sample->lost_stacks = 0;
	}
	if (!(sample->details & ~DETAIL_WAITS))
		sample->detail_root = 0;
}

void sample_clear(struct sample *sample)
{
	env_unref(sample->env);
	sample_drop_changes(sample);
	sample_keep_details(sample, 0);
	vec_free(&sample->tables[TABLE_CGROUPS]);
	vec_free(&sample->stat_values);
	vec_each(warning, &sample->warnings) {
		free(warning->code);
		free(warning->message);
	}
	vec_free(&sample->warnings);
	*sample = (struct sample){ 0 };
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

void sample_warn(struct sample *sample, const char *code, const char *format, ...)
{
	struct warning *slot = NULL;
	va_list arguments;
	char *message;

	va_start(arguments, format);
	message = xvasprintf(format, arguments);
	va_end(arguments);
	vec_each(warning, &sample->warnings)
		if (!strcmp(warning->code, code))
			slot = warning;
	if (!slot) {
		slot = vec_add(&sample->warnings);
		slot->code = xstrdup(code);
	}
	free(slot->message);
	slot->message = message;
}

void sample_copy_warnings(struct sample *sample, const struct sample *from)
{
	vec_each(warning, &from->warnings)
		sample_warn(sample, warning->code, "%s", warning->message);
}

const char *sample_warning(const struct sample *sample, const char *code)
{
	vec_each(warning, &sample->warnings)
		if (!strcmp(warning->code, code))
			return warning->message;
	return NULL;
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

struct account_span sample_accounts(const struct sample *sample, enum account_table table,
				    uint64_t cgroup)
{
	const account_list *list = &sample->tables[table];
	const size_t first = sample_seek(list, cgroup);
	size_t end = first;

	while (end < list->len && list->at[end].cgroup == cgroup)
		end++;
	return (struct account_span){ end > first ? &list->at[first] : NULL, end - first };
}

const struct stat_value *sample_stat_value(const struct sample *sample, uint64_t cgroup,
					   enum cgroup_stat_id stat)
{
	for (size_t i = sample_seek(&sample->stat_values, cgroup);
	     i < sample->stat_values.len && sample->stat_values.at[i].cgroup == cgroup; i++)
		if (sample->stat_values.at[i].stat == stat)
			return &sample->stat_values.at[i];
	return NULL;
}

size_t sample_bytes(const struct sample *sample)
{
	const size_t short_string = 64;
	size_t bytes = sample->changes.cap * (sizeof(struct change) + short_string) +
		       sample->waits.cap * sizeof(struct wait) +
		       sample->stat_values.cap * sizeof(struct stat_value) +
		       sample->stacks.cap * sizeof(struct stack);

	for (int table = 0; table < TABLE_COUNT; table++)
		bytes += sample->tables[table].cap * sizeof(struct account);
	vec_each(stack, &sample->stacks)
		bytes += strlen(stack->frames);
	vec_each(warning, &sample->warnings)
		bytes += short_string + strlen(warning->message);
	return bytes;
}
