#include "backend/bpf/budget/harvest.h"

#include <assert.h>
#include <sys/param.h>

#include "backend/bpf/budget/trim.h"

_Static_assert(THREAD_BUCKETS == WAIT_BUCKETS && THREAD_BUCKET_SHIFT == FIRST_BUCKET_SHIFT &&
		       ACCOUNTS_COMM == COMM_SIZE,
	       "the two sides agree");

/* What has been taken from a slot, once one of its threads has done more than sleep. */
struct taken_activity {
	uint64_t totals[TOTAL_UTIME];
	uint32_t waits[THREAD_BUCKETS];
	/* Its latest stall's start on both clocks, so that a long one keeps the same. */
	uint64_t stall_ns, stall_time_ns;
};

/* What has been taken from a slot. It is small, since most slots are free or hold a sleeper. */
struct taken {
	uint32_t generation, changes;
	size_t index; /* where its cgroup was last found in `cgroups` */
	uint64_t sleep_ns, utime, stime;
	struct taken_activity *activity; /* or NULL */
};

/* Of one thread, or of a cgroup's. */
struct growth {
	uint64_t totals[TOTAL_COUNT];
	uint64_t waits[THREAD_BUCKETS], wait_max_ns;
	uint64_t life_utime, life_stime;
};

struct cgroup_time {
	uint64_t cgroup;
	uint64_t sleep_ns;     /* of the threads that did nothing else */
	struct growth *growth; /* of the others, or NULL */
};

struct harvest {
	struct thread_record *records;
	struct taken *taken;
	uint32_t slots;
	const struct tree *tree;
	uint64_t epoch_offset_ns;
	/* Those with threads, by id. They are kept between intervals, to be sorted seldom. */
	VEC(struct cgroup_time) cgroups;
	struct idmap added; /* those that are new in this interval */
};

struct harvest *harvest_new(struct thread_record *records, uint32_t slots, const struct tree *tree)
{
	struct harvest *harvest = xcalloc(1, sizeof(*harvest));

	harvest->records = records;
	harvest->taken = xcalloc(slots, sizeof(*harvest->taken));
	harvest->slots = slots;
	harvest->tree = tree;
	return harvest;
}

static int compare_cgroups(const void *a, const void *b)
{
	return COMPARE(((const struct cgroup_time *)a)->cgroup,
		       ((const struct cgroup_time *)b)->cgroup);
}

static void list_added_cgroups(struct harvest *harvest)
{
	const size_t before = harvest->cgroups.len;

	if (!harvest->added.len)
		return;
	idmap_each(entry, &harvest->added)
		vec_push(&harvest->cgroups, *(struct cgroup_time *)entry->value);
	idmap_free(&harvest->added, free);
	struct cgroup_time *added = harvest->cgroups.at + before;

	qsort(added, harvest->cgroups.len - before, sizeof(*added), compare_cgroups);
	/* A cgroup that has just been made has the highest id. */
	if (before && added[-1].cgroup > added[0].cgroup)
		vec_sort(&harvest->cgroups, compare_cgroups);
}

void harvest_free(struct harvest *harvest)
{
	if (!harvest)
		return;
	list_added_cgroups(harvest);
	vec_each(cgroup, &harvest->cgroups)
		free(cgroup->growth);
	vec_free(&harvest->cgroups);
	for (uint32_t slot = 0; slot < harvest->slots; slot++)
		free(harvest->taken[slot].activity);
	free(harvest->taken);
	free(harvest);
}

void harvest_set_clock(struct harvest *harvest, uint64_t scheduler_ns, uint64_t time_ns)
{
	harvest->epoch_offset_ns = time_ns - scheduler_ns;
}

/* Takes up to `ns` out of `from`, and returns how much that was. */
static uint64_t take_out(uint64_t *from, uint64_t ns)
{
	const uint64_t taken_ns = MIN(*from, ns);

	*from -= taken_ns;
	return taken_ns;
}

/*
 * The kernel's ticks split the exact time on the CPU, as they do for cpu.stat. Those that fall in
 * interrupts or reclaim are system ticks. Without a tick, the threads' whole lives give the ratio.
 */
static void split_running(const struct growth *growth, uint32_t unmeasured, uint64_t *ns)
{
	const uint64_t *totals = growth->totals;
	const bool ticked = totals[TOTAL_UTIME] || totals[TOTAL_STIME];
	const double utime = (double)(ticked ? totals[TOTAL_UTIME] : growth->life_utime);
	const double stime = (double)(ticked ? totals[TOTAL_STIME] : growth->life_stime);
	uint64_t rest_ns = totals[TOTAL_RUN];

	ns[PART_STEAL] = take_out(&rest_ns, totals[TOTAL_STEAL]);
	const double user_ns = (double)rest_ns * (stime > 0 ? utime / (utime + stime) : 1);

	if (!(unmeasured & PART_BIT(PART_INTERRUPT)))
		ns[PART_INTERRUPT] = take_out(&rest_ns, totals[TOTAL_INTERRUPT]);
	ns[PART_MEMORY] += take_out(&rest_ns, totals[TOTAL_RECLAIM]);
	ns[PART_USER] = take_out(&rest_ns, (uint64_t)user_ns);
	ns[PART_KERNEL] = rest_ns;
}

static struct budget to_budget(const struct growth *growth, uint32_t unmeasured)
{
	const uint64_t *totals = growth->totals;
	struct budget budget = {
		.ns[PART_QUEUED_SELF] = totals[TOTAL_QUEUED_SELF],
		.ns[PART_QUEUED_OTHERS] = totals[TOTAL_QUEUED],
		.ns[PART_THROTTLED] = totals[TOTAL_THROTTLED],
		.ns[PART_MEMORY] = totals[TOTAL_MEMORY],
		.ns[PART_IO] = totals[TOTAL_IO],
		.ns[PART_LOCK] = totals[TOTAL_LOCK],
		.ns[PART_SLEEP] = totals[TOTAL_SLEEP],
		.frozen_ns = round_to(totals[TOTAL_FROZEN], NS_PER_US),
		.uninterruptible_ns = round_to(totals[TOTAL_UNINTERRUPTIBLE], NS_PER_US),
		.throttles = totals[TOTAL_THROTTLES],
		.wait_max_ns = round_to(growth->wait_max_ns, NS_PER_US),
	};

	split_running(growth, unmeasured, budget.ns);
	for (int part = 0; part < PART_COUNT; part++)
		budget.ns[part] = round_to(budget.ns[part], NS_PER_US);
	budget.ns[PART_SLEEP] += budget.frozen_ns + budget.uninterruptible_ns;
	memcpy(budget.waits, growth->waits, sizeof(budget.waits));
	return budget;
}

static bool is_listed_at(const struct harvest *harvest, size_t index, uint64_t id)
{
	return index < harvest->cgroups.len && harvest->cgroups.at[index].cgroup == id;
}

static struct cgroup_time *obtain_cgroup(struct harvest *harvest, struct taken *taken, uint64_t id)
{
	if (!is_listed_at(harvest, taken->index, id))
		taken->index = sample_seek(&harvest->cgroups, id);
	if (is_listed_at(harvest, taken->index, id))
		return &harvest->cgroups.at[taken->index];
	struct cgroup_time *cgroup = idmap_obtain(&harvest->added, id, sizeof(*cgroup));

	cgroup->cgroup = id;
	return cgroup;
}

static struct taken_activity *obtain_activity(struct taken *taken)
{
	if (!taken->activity)
		taken->activity = xcalloc(1, sizeof(*taken->activity));
	return taken->activity;
}

static void add_growth(struct cgroup_time *cgroup, const struct growth *more)
{
	if (!cgroup->growth)
		cgroup->growth = xcalloc(1, sizeof(*cgroup->growth));
	struct growth *sum = cgroup->growth;

	for (int total = 0; total < TOTAL_COUNT; total++)
		sum->totals[total] += more->totals[total];
	for (int bucket = 0; bucket < THREAD_BUCKETS; bucket++)
		sum->waits[bucket] += more->waits[bucket];
	sum->wait_max_ns = MAX(sum->wait_max_ns, more->wait_max_ns);
	sum->life_utime += more->life_utime;
	sum->life_stime += more->life_stime;
}

/* A copy from the ring can be older than what has been taken from the slot itself. */
static uint64_t take_total(uint64_t *taken, uint64_t value)
{
	const uint64_t grown = value - MIN(value, *taken);

	*taken += grown;
	return grown;
}

static uint32_t take_count(uint32_t *taken, uint32_t value)
{
	const uint32_t grown = (uint32_t)MAX((int32_t)(value - *taken), 0);

	*taken += grown;
	return grown;
}

static struct growth take_growth(struct taken *taken, const struct thread_record *record)
{
	const __u64 *totals = record->totals;
	struct growth growth = {
		.totals[TOTAL_SLEEP] = take_total(&taken->sleep_ns, totals[TOTAL_SLEEP]),
		.totals[TOTAL_UTIME] = take_total(&taken->utime, totals[TOTAL_UTIME]),
		.totals[TOTAL_STIME] = take_total(&taken->stime, totals[TOTAL_STIME]),
		.wait_max_ns = record->wait_max_ns,
	};

	taken->changes = record->changes;
	for (int total = TOTAL_SLEEP + 1; total < TOTAL_UTIME; total++)
		if (totals[total])
			growth.totals[total] =
				take_total(&obtain_activity(taken)->totals[total], totals[total]);
	for (int bucket = 0; bucket < THREAD_BUCKETS; bucket++)
		if (taken->activity || record->waits[bucket])
			growth.waits[bucket] = take_count(&obtain_activity(taken)->waits[bucket],
							  record->waits[bucket]);
	if (growth.totals[TOTAL_RUN]) {
		growth.life_utime = record->totals[TOTAL_UTIME];
		growth.life_stime = record->totals[TOTAL_STIME];
	}
	return growth;
}

static bool only_slept(const struct growth *growth)
{
	for (int total = TOTAL_SLEEP + 1; total < TOTAL_THROTTLES; total++)
		if (growth->totals[total])
			return false;
	return true;
}

static void copy_comm(char to[COMM_SIZE], const char from[COMM_SIZE])
{
	memcpy(to, from, strnlen(from, COMM_SIZE - 1));
}

/* The record of the thread that names the process, or else the thread's own. */
static const struct thread_record *find_leader(const struct harvest *harvest,
					       const struct thread_record *record)
{
	for (uint32_t attempt = 0; record->tid != record->pid && attempt < THREAD_PROBES;
	     attempt++) {
		const struct thread_record *other =
			&harvest->records[thread_slot(record->pid, attempt, harvest->slots)];

		if (other->tid == record->pid)
			return other;
	}
	return record;
}

static bool wants_threads(const struct harvest *harvest, const struct sample *sample,
			  uint64_t cgroup)
{
	if (!(sample->details & DETAIL_THREADS) || !(sample->details & DETAIL_BUDGET))
		return false;
	const struct node *root = tree_find(harvest->tree, sample->detail_root);
	const struct node *node = tree_find(harvest->tree, cgroup);

	return root && node && node_within(node, root);
}

static void begin_generation(struct taken *taken, uint32_t generation)
{
	struct taken_activity *activity = taken->activity;

	*taken = (struct taken){ .generation = generation, .activity = activity };
	if (activity)
		*activity = (struct taken_activity){ .stall_ns = activity->stall_ns,
						     .stall_time_ns = activity->stall_time_ns };
}

static void take_record(struct harvest *harvest, struct taken *taken,
			const struct thread_record *record, struct sample *sample)
{
	if ((int32_t)(record->generation - taken->generation) < 0)
		return;
	if (record->generation != taken->generation)
		begin_generation(taken, record->generation);
	const struct growth growth = take_growth(taken, record);
	struct cgroup_time *cgroup = obtain_cgroup(harvest, taken, record->cgroup);

	if (only_slept(&growth))
		cgroup->sleep_ns += growth.totals[TOTAL_SLEEP];
	else
		add_growth(cgroup, &growth);
	if (growth.totals[TOTAL_RUN]) {
		struct busy_process *process = vec_add(&sample->processes);

		*process = (struct busy_process){ record->cgroup, record->pid,
						  .cpu_ns = growth.totals[TOTAL_RUN] };
		copy_comm(process->comm, find_leader(harvest, record)->comm);
	}
	if (wants_threads(harvest, sample, record->cgroup)) {
		struct budget_account *thread = vec_add(&sample->thread_budgets);

		thread->cgroup = record->cgroup;
		thread->key = THREAD_KEY(record->pid, record->tid);
		thread->budget = to_budget(&growth, sample->unmeasured_parts);
		copy_comm(thread->comm, record->comm);
	}
}

bool harvest_slot(struct harvest *harvest, uint32_t slot, bool any, struct sample *sample)
{
	volatile struct thread_record *shared = &harvest->records[slot];
	struct taken *taken = &harvest->taken[slot];
	const uint32_t generation = shared->generation;
	const uint64_t cgroup = shared->cgroup, sleep_ns = shared->totals[TOTAL_SLEEP];

	if (generation != taken->generation && !any)
		return false;
	if (generation == taken->generation && shared->changes == taken->changes &&
	    !wants_threads(harvest, sample, cgroup)) {
		obtain_cgroup(harvest, taken, cgroup)->sleep_ns +=
			take_total(&taken->sleep_ns, sleep_ns);
		return true;
	}
	struct thread_record copy = *shared;

	copy.wait_max_ns = __atomic_exchange_n(&shared->wait_max_ns, 0, __ATOMIC_ACQ_REL);
	/* Otherwise it has just exited, and its totals are in the ring. */
	if (shared->tid && shared->generation == generation)
		take_record(harvest, taken, &copy, sample);
	return true;
}

static int compare_held_times(const void *a, const void *b)
{
	return COMPARE(((const struct held_time *)b)->ns, ((const struct held_time *)a)->ns);
}

static void take_stall(struct harvest *harvest, struct wait_event event, struct sample *sample)
{
	static const enum budget_part causes[TOTAL_COUNT] = {
		[TOTAL_MEMORY] = PART_MEMORY,
		[TOTAL_IO] = PART_IO,
		[TOTAL_LOCK] = PART_LOCK,
		[TOTAL_QUEUED] = PART_QUEUED_OTHERS,
		[TOTAL_QUEUED_SELF] = PART_QUEUED_SELF,
		[TOTAL_THROTTLED] = PART_THROTTLED,
	};
	struct taken_activity *taken = obtain_activity(&harvest->taken[event.head.slot]);
	struct stall *stall = vec_add(&sample->stalls);

	if (event.start_ns != taken->stall_ns) {
		taken->stall_ns = event.start_ns;
		taken->stall_time_ns =
			round_to(event.start_ns + harvest->epoch_offset_ns, NS_PER_MS);
	}
	*stall = (struct stall){ .cgroup = event.cgroup,
				 .start_ns = taken->stall_time_ns,
				 .tid = event.tid,
				 .pid = event.pid,
				 .cause = causes[event.cause],
				 .duration_ns = round_to(event.duration_ns, NS_PER_US) };
	copy_comm(stall->comm, event.comm);
	qsort(event.holders, event.count, sizeof(*event.holders), compare_held_times);
	for (uint32_t i = 0; i < MIN(event.count, STALL_HOLDERS); i++) {
		const uint64_t ns = round_to(event.holders[i].ns, NS_PER_US);

		if (ns)
			stall->holders[i] = (struct stall_holder){ event.holders[i].owner, ns };
	}
}

void harvest_event(struct harvest *harvest, const struct thread_event *event, struct sample *sample)
{
	const struct wait_event *wait = (const struct wait_event *)event;

	assert(event->slot < harvest->slots);
	if (event->kind == THREAD_EVENT_RECORD) {
		/* The ring does not keep its alignment. */
		struct thread_record record;

		memcpy(&record, event + 1, sizeof(record));
		take_record(harvest, &harvest->taken[event->slot], &record, sample);
		return;
	}
	assert(wait->count <= WAIT_HOLDERS);
	if (event->kind == THREAD_EVENT_STALL) {
		take_stall(harvest, *wait, sample);
		return;
	}
	for (uint32_t i = 0; i < wait->count; i++)
		vec_push(&sample->waits, ((struct wait){ wait->cgroup, wait->holders[i].owner,
							 .wait_ns = wait->holders[i].ns }));
}

void harvest_finish(struct harvest *harvest, struct sample *sample)
{
	size_t kept = 0;

	list_added_cgroups(harvest);
	vec_each(cgroup, &harvest->cgroups) {
		if (cgroup->growth) {
			cgroup->growth->totals[TOTAL_SLEEP] += cgroup->sleep_ns;
			vec_push(&sample->budgets,
				 ((struct budget_account){
					 cgroup->cgroup,
					 .budget = to_budget(cgroup->growth,
							     sample->unmeasured_parts) }));
		} else if (cgroup->sleep_ns) {
			vec_push(&sample->sleepers,
				 ((struct sleeper){ cgroup->cgroup,
						    round_to(cgroup->sleep_ns, NS_PER_US) }));
		} else {
			continue;
		}
		free(cgroup->growth);
		harvest->cgroups.at[kept++] = (struct cgroup_time){ .cgroup = cgroup->cgroup };
	}
	harvest->cgroups.len = kept;
}
