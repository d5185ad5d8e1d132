#include "backend/bpf/drain.h"

#include <sys/param.h>

_Static_assert(ACCOUNTS_EVENTS == EVENT_LIMIT && ACCOUNTS_COMM == COMM_SIZE, "the two sides agree");
_Static_assert(offsetof(struct raw_counts, events) == offsetof(struct counts, events),
	       "and so do their plain numbers");

static struct counts to_counts(const struct raw_counts *raw, const struct drain *drain)
{
	const struct slot_map *map = &drain->map;
	struct counts counts = {
		.missing = raw->counted_ns ? map->missing : 0,
		.domains = raw->cpu_ns > drain->noticeable_ns ? drain->domain : 0,
	};

	memcpy(&counts, raw, offsetof(struct counts, events));
	if (!map->listed)
		counts.counted_ns = 0;
	for (uint32_t slots = map->slots; slots; slots &= slots - 1)
		counts.events[__builtin_ctz(slots)] =
			raw->events[map->counters[__builtin_ctz(slots)]];
	for (uint32_t groups = map->groups; groups; groups &= groups - 1)
		counts.events[__builtin_ctz(groups)] = raw->counted_ns;
	return counts;
}

static struct account *add_account(account_list *list, const struct accounts_entry *entry,
				   uint64_t key)
{
	struct account *account = vec_add(list);

	account->cgroup = entry->cgroup;
	account->key = key;
	return account;
}

struct dated_name {
	uint64_t named_ns;
	char comm[COMM_SIZE];
};

/*
 * Pages are emptied by CPU, not in order of time, and a new process often changes CPU as it execs.
 * The last account of a thread names it, so each gets the newest name so far.
 */
static void name_account(const struct drain *drain, struct account *thread, const char *comm,
			 uint64_t named_ns)
{
	struct dated_name *newest =
		idmap_obtain(&drain->totals->names, thread->key, sizeof(*newest));

	if (comm[0] && named_ns >= newest->named_ns) {
		*newest = (struct dated_name){ .named_ns = named_ns };
		memcpy(newest->comm, comm, strnlen(comm, COMM_SIZE - 1));
	}
	memcpy(thread->comm, newest->comm, COMM_SIZE);
}

static void take_thread(const struct drain *drain, const struct accounts_entry *entry,
			const struct counts *counts)
{
	const uint32_t pid = THREAD_PID(entry->detail);
	struct account *thread = add_account(&drain->sample->threads, entry, entry->detail);

	thread->counts = *counts;
	if (!entry->detail)
		return;
	name_account(drain, thread, entry->comm, entry->named_ns);
	if (pid == THREAD_TID(entry->detail))
		return;
	/* An empty account names the process, whose main thread may not have run. */
	thread = add_account(&drain->sample->threads, entry, THREAD_KEY(pid, pid));
	name_account(drain, thread, entry->leader_comm, entry->named_ns);
}

static uint64_t take_entry(const struct drain *drain, const struct accounts_entry *entry)
{
	const struct counts counts = to_counts(&entry->raw, drain);

	if (entry->detail & DETAIL_WAIT) {
		vec_push(&drain->sample->waits,
			 ((struct wait){ entry->cgroup, entry->detail & ~DETAIL_WAIT, counts.cpu_ns,
					 counts.switches }));
		return 0;
	}
	if (entry->cgroup == OWNER_UNKNOWN) {
		counts_add(&drain->sample->unattributed, &counts);
		drain->totals->unsplit = true;
		return counts.cpu_ns;
	}
	if (!counts.cpu_ns)
		return 0;
	add_account(&drain->sample->cgroups, entry, 0)->counts = counts;
	if (drain->sample->details & DETAIL_CPUS)
		add_account(&drain->sample->cpus, entry, drain->cpu)->counts = counts;
	if (drain->sample->details & DETAIL_THREADS)
		take_thread(drain, entry, &counts);
	return counts.cpu_ns;
}

static uint64_t take_totals(const struct drain *drain, const struct accounts_page *page)
{
	struct counts idle = to_counts(&page->idle, drain);
	const struct counts unattributed = to_counts(&page->unattributed, drain);

	/* Nothing says which of the idle counts belong to those samples, so none are kept. */
	if (drain->slept_ns)
		idle = (struct counts){ .cpu_ns = idle.cpu_ns - MIN(idle.cpu_ns, drain->slept_ns),
					.switches = idle.switches };
	counts_add(&drain->sample->idle, &idle);
	counts_add(&drain->sample->unattributed, &unattributed);
	drain->totals->skipped += page->skipped;
	drain->totals->overflows += page->overflows;
	return idle.cpu_ns + unattributed.cpu_ns;
}

static void add_raw_counts(struct raw_counts *sum, const struct raw_counts *more)
{
	sum->cpu_ns += more->cpu_ns;
	sum->counted_ns += more->counted_ns;
	for (int i = 0; i < ACCOUNTS_EVENTS; i++)
		sum->events[i] += more->events[i];
}

static struct accounts_entry *page_entries(const struct accounts *accounts, uint32_t cpu,
					   uint32_t page)
{
	return accounts->entries + accounts->cpus[cpu].first_entry +
	       (size_t)page * accounts->cpus[cpu].page_entries;
}

struct counts drain_sum(const struct accounts *accounts, uint32_t page, const struct drain *drain,
			uint64_t *busy_ns)
{
	const struct accounts_page *closed =
		(struct accounts_page *)&accounts->cpus[drain->cpu].pages[page];
	const struct accounts_entry *entries = page_entries(accounts, drain->cpu, page);
	struct raw_counts sum = closed->unattributed;

	for (uint32_t i = 0; i < closed->used; i++)
		if (!(entries[i].detail & DETAIL_WAIT))
			add_raw_counts(&sum, &entries[i].raw);
	*busy_ns = sum.counted_ns;
	add_raw_counts(&sum, &closed->idle);
	return to_counts(&sum, drain);
}

uint64_t drain_page(const struct accounts *accounts, uint32_t page, const struct drain *drain)
{
	struct accounts_cpu *state = (struct accounts_cpu *)&accounts->cpus[drain->cpu];
	struct accounts_page *closed = &state->pages[page];
	struct accounts_entry *entries = page_entries(accounts, drain->cpu, page);
	uint64_t cpu_ns = take_totals(drain, closed);

	for (uint32_t i = 0; i < closed->used; i++) {
		struct accounts_entry *entry = &entries[i];

		cpu_ns += take_entry(drain, entry);
		entries[accounts_hash(entry->cgroup, entry->detail, state->page_entries)].head = 0;
		entry->raw = (struct raw_counts){ 0 };
		entry->comm[0] = entry->leader_comm[0] = '\0';
	}
	*closed = (struct accounts_page){ 0 };
	return cpu_ns;
}
