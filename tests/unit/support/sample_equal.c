#include "sample_equal.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define SAME(member) assert_int_equal(a->member, b->member)
#define SAME_TEXT(member) same_text(a->member, b->member)

static void same_text(const char *a, const char *b)
{
	assert_int_equal(!a, !b);
	if (a && b)
		assert_string_equal(a, b);
}

static void same_env(const struct env *a, const struct env *b)
{
	SAME_TEXT(host);
	SAME_TEXT(boot_id);
	SAME_TEXT(kernel);
	SAME_TEXT(cpu_model);
	SAME_TEXT(backend);
	SAME_TEXT(hierarchy);
	SAME_TEXT(mount);
	SAME_TEXT(cache_level);
	SAME_TEXT(references_level);
	SAME_TEXT(family);
	SAME(shared);
	SAME(members.len);
	SAME(cpus.len);
	SAME(event_count);
	for (size_t i = 0; i < a->cpus.len; i++) {
		SAME(cpus.at[i].id);
		SAME(cpus.at[i].node);
		SAME(cpus.at[i].domain);
		SAME_TEXT(cpus.at[i].core_type);
	}
	for (size_t i = 0; i < a->members.len; i++) {
		SAME_TEXT(members.at[i].spec);
		SAME(members.at[i].slot);
		SAME(members.at[i].group);
	}
	for (int i = 0; i < a->event_count; i++) {
		SAME_TEXT(events[i].name);
		SAME_TEXT(events[i].spec);
		SAME_TEXT(events[i].encoding);
	}
}

static void same_counts(const struct counts *a, const struct counts *b)
{
	SAME(cpu_ns);
	SAME(counted_ns);
	SAME(switches);
	SAME(missing);
	SAME(domains);
	assert_memory_equal(a->events, b->events, sizeof(a->events));
}

static void same_accounts(const account_list *a, const account_list *b)
{
	SAME(len);
	for (size_t i = 0; i < a->len; i++) {
		SAME(at[i].cgroup);
		SAME(at[i].key);
		SAME_TEXT(at[i].comm);
		same_counts(&a->at[i].counts, &b->at[i].counts);
	}
}

static void same_lists(const struct sample *a, const struct sample *b)
{
	same_accounts(&a->cgroups, &b->cgroups);
	same_accounts(&a->cpus, &b->cpus);
	same_accounts(&a->threads, &b->threads);
	SAME(waits.len);
	SAME(stat_values.len);
	SAME(stacks.len);
	for (size_t i = 0; i < a->waits.len; i++)
		assert_memory_equal(&a->waits.at[i], &b->waits.at[i], sizeof(struct wait));
	for (size_t i = 0; i < a->stat_values.len; i++) {
		SAME(stat_values.at[i].cgroup);
		SAME(stat_values.at[i].stat);
		SAME(stat_values.at[i].value);
		SAME(stat_values.at[i].span_ns);
	}
	for (size_t i = 0; i < a->stacks.len; i++) {
		SAME(stacks.at[i].cgroup);
		SAME_TEXT(stacks.at[i].frames);
		SAME(stacks.at[i].count);
	}
}

void assert_same_figures(const struct sample *a, const struct sample *b)
{
	same_env(a->env, b->env);
	SAME(time_ns);
	SAME(interval_ns);
	SAME(cpu_count);
	SAME(absent);
	SAME(blind_depth);
	SAME(details);
	SAME(detail_root);
	SAME(offline_ns);
	SAME(steal_ns);
	SAME(cost_ns);
	SAME(lost_changes);
	SAME(lost_stacks);
	SAME_TEXT(stack_event);
	same_counts(&a->idle, &b->idle);
	same_counts(&a->unattributed, &b->unattributed);
	same_lists(a, b);
}

static void same_change(const struct change *a, const struct change *b)
{
	SAME(kind);
	SAME(id);
	SAME(parent);
	SAME_TEXT(name);
	assert_int_equal(!a->naming, !b->naming);
	if (!a->naming || !b->naming)
		return;
	SAME_TEXT(naming->title);
	for (int label = 0; label < LABEL_COUNT; label++)
		SAME_TEXT(naming->labels[label]);
}

void assert_same_sample(const struct sample *a, const struct sample *b)
{
	assert_same_figures(a, b);
	SAME(gap);
	SAME(changes.len);
	SAME(warnings.len);
	for (size_t i = 0; i < a->changes.len; i++)
		same_change(&a->changes.at[i], &b->changes.at[i]);
	for (size_t i = 0; i < a->warnings.len; i++) {
		SAME_TEXT(warnings.at[i].code);
		SAME_TEXT(warnings.at[i].message);
	}
}
