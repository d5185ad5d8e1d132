/* The kernel's side of the accounts: its maps, finding an entry, and finding a task's owner. */
#pragma once

#include "accounts.h"
#include "kernel.bpf.h"

/* A longer chain gets a second entry for the same key, which userspace merges. */
#define LONGEST_CHAIN 6
/* Prime, so that it does not fall in step with tasks that take turns. */
#define TIMED_EVERY 251
/* The first runs of a hook are cold, and would misstate its cost. */
#define UNTIMED_AT_FIRST 32
/* A run that takes longer was held up, as by a hypervisor, and must not stand for 250 others. */
#define LONGEST_RUN_NS 100000

const volatile struct accounts_config config = {};

/* Userspace sizes these two. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct accounts_cpu);
} cpus SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct accounts_entry);
} entries SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 512 * 1024);
} ring_events SEC(".maps");

/* NULL on a CPU that is not counted. */
static __always_inline struct accounts_cpu *counted_cpu(__u32 cpu)
{
	struct accounts_cpu *state = bpf_map_lookup_elem(&cpus, &cpu);

	return state && state->enabled ? state : NULL;
}

static __always_inline struct accounts_page *open_page(struct accounts_cpu *state)
{
	return &state->pages[state->open_page & 1];
}

static __always_inline struct accounts_entry *entry_at(__u32 index)
{
	return bpf_map_lookup_elem(&entries, &index);
}

static __always_inline void notify(enum ring_event_kind kind, __u64 id, __u64 other)
{
	struct ring_event ring_event = { kind, id, other };

	bpf_ringbuf_output(&ring_events, &ring_event, sizeof(ring_event), BPF_RB_FORCE_WAKEUP);
}

/* Makes the entry if there is none and fewer than `room` are in use. */
static __always_inline struct accounts_entry *find_entry(struct accounts_cpu *state, __u32 cpu,
							 __u64 cgroup, __u64 detail, __u32 room)
{
	const __u32 first = state->first_entry + (state->open_page & 1) * state->page_entries;
	struct accounts_entry *bucket, *entry;

	bucket = entry_at(first + accounts_hash(cgroup, detail, state->page_entries));
	if (!bucket)
		return NULL;
	for (__u32 step = 0, link = bucket->head; link && step < LONGEST_CHAIN; step++) {
		entry = entry_at(first + link - 1);
		if (!entry || (entry->cgroup == cgroup && entry->detail == detail))
			return entry;
		link = entry->next;
	}
	struct accounts_page *page = open_page(state);

	entry = page->used < room ? entry_at(first + page->used) : NULL;
	if (!entry)
		return NULL;
	entry->cgroup = cgroup;
	entry->detail = detail;
	entry->next = bucket->head;
	bucket->head = ++page->used;
	if (page->used == state->page_entries / 2)
		notify(RING_EVENT_FILLING, cpu, 0);
	return entry;
}

/* Threads and waits leave the last quarter of a page to whole cgroups. */
static __always_inline __u32 room_for_detail(const struct accounts_cpu *state)
{
	return state->page_entries / 4 * 3;
}

static __always_inline struct cgroup *v1_cgroup_of(struct task_struct *task)
{
	struct css_set *set = BPF_CORE_READ(task, cgroups);
	struct cgroup_subsys_state *css = NULL;

	bpf_probe_read_kernel(&css, sizeof(void *), &set->subsys[0] + config.subsystem);
	return BPF_CORE_READ(css, cgroup);
}

static __always_inline __u64 cgroup_id(bool typed, struct cgroup *cgroup)
{
	struct kernfs_node *node = FIELD(typed, cgroup, kn);

	return FIELD(typed, node, id);
}

static __always_inline struct cgroup *v2_cgroup_of(bool typed, struct task_struct *task)
{
	struct css_set *set = FIELD(typed, task, cgroups);

	return FIELD(typed, set, dfl_cgrp);
}

static __always_inline __u64 owner_of(bool typed, struct task_struct *task)
{
	if (!FIELD(typed, task, pid))
		return OWNER_IDLE;
	if (config.hierarchy)
		return cgroup_id(false, v1_cgroup_of(task));
	return cgroup_id(typed, v2_cgroup_of(typed, task));
}

static __always_inline bool in_hierarchy(struct cgroup *cgroup)
{
	return (__u32)cgroup->root->hierarchy_id == config.hierarchy;
}

/* Around a hook. The first returns a time if this run is to be timed, else 0. */
static __always_inline __u64 cost_begin(struct accounts_cpu *state, enum hook hook)
{
	struct hook_cost *cost = &state->hooks[hook];

	if (++cost->runs < cost->next_timed)
		return 0;
	if (!cost->next_timed) {
		cost->next_timed = UNTIMED_AT_FIRST;
		return 0;
	}
	cost->next_timed += TIMED_EVERY;
	const __u64 now = bpf_ktime_get_ns();

	return now - state->allowance.spent_ns;
}

static __always_inline void cost_end(struct accounts_cpu *state, enum hook hook, __u64 began)
{
	if (began) {
		/* Before the clock, or a flush in between could make the run negative. */
		const __u64 spent_ns = state->allowance.spent_ns;
		const __u64 ns = bpf_ktime_get_ns() - spent_ns - began;

		state->hooks[hook].timed_ns += ns < LONGEST_RUN_NS ? ns : LONGEST_RUN_NS;
		state->hooks[hook].timed_runs++;
	}
}
