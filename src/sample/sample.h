/*
 * One interval: the changes to the tree, and raw counts for the cgroups that ran. All zeros is the
 * empty sample. A sample owns what it points to.
 *
 * - Counts are each cgroup's own, never its subtree's.
 * - cgroups + idle + unattributed add up to sample_capacity_ns().
 * - Outside the code that fills it, a sample is normal: each list is sorted by its key, and no key
 *   appears twice.
 * - Samples add, associatively. A detail survives a sum only if every part had it.
 */
#pragma once

#include "sample/budget.h"
#include "sample/cgroup/naming.h"
#include "sample/cgroup/stat.h"
#include "sample/env.h"
#include "sample/warnings.h"

/* What a source measures only on demand. */
enum detail {
	DETAIL_CPUS = 1 << 0,
	DETAIL_THREADS = 1 << 1,
	DETAIL_WAITS = 1 << 2,
	DETAIL_STACKS = 1 << 3,
	/* It brings DETAIL_WAITS, but slight holders are named only if that is demanded too. */
	DETAIL_BUDGET = 1 << 4,
	/* These two add to DETAIL_THREADS: command lines, and the processes that did not run. */
	DETAIL_COMMANDS = 1 << 5,
	DETAIL_ASLEEP = 1 << 6,
	/* These are of the subtree at detail_root, and the others of the whole tree. */
	DETAILS_ROOTED =
		DETAIL_CPUS | DETAIL_THREADS | DETAIL_STACKS | DETAIL_COMMANDS | DETAIL_ASLEEP,
	DETAILS_UNROOTED = DETAIL_WAITS | DETAIL_BUDGET,
	DETAILS_ALL = DETAILS_ROOTED | DETAILS_UNROOTED,
};

#define THREAD_KEY(pid, tid) ((uint64_t)(pid) << 32 | (uint32_t)(tid))
#define THREAD_PID(key) ((uint32_t)((key) >> 32))
#define THREAD_TID(key) ((uint32_t)(key))

struct account {
	uint64_t cgroup, key;
	char comm[COMM_SIZE]; /* threads only: the latest name, ending in NUL */
	struct counts counts;
};

typedef VEC(struct account) account_list;

/* A run of accounts inside a list. */
struct account_span {
	const struct account *at;
	size_t len;
};

enum {
	COMMAND_LIMIT = 1024 /* bytes; the rest is left out */
};

/* A process as it was at the end of the interval. */
struct process_state {
	uint64_t cgroup;
	uint32_t pid;
	char comm[COMM_SIZE];
	char state[2]; /* its main thread's, as ps writes it; "X" once it has gone */
	char *user;    /* or NULL */
};

/* It may hold secrets. */
struct command_line {
	uint64_t cgroup;
	uint32_t pid;
	char *text;
};

/* How long the tasks of `cgroup` waited for a CPU that `holder` had. Time throttled has none. */
struct wait {
	uint64_t cgroup;
	uint64_t holder; /* 0 when the CPU was idle, or its holder is not known */
	uint64_t wait_ns, preemptions;
};

/*
 * Profile samples with one call stack. `frames` is the comm, then the frames from the outermost to
 * the innermost, joined by '\n'. A frame is "FUNCTION\tOBJECT". Neither byte occurs inside a name.
 */
struct stack {
	uint64_t cgroup;
	char *frames;
	uint64_t count;
	uint32_t pid, tid; /* 0 unless threads are measured too, since they multiply the stacks */
};

/* The stack_event whose counts are microseconds spent blocked. Any other's are samples. */
#define STACK_EVENT_OFF_CPU "off-cpu"

enum change_kind {
	CHANGE_PUT,    /* the cgroup exists, under this name; its parent was put before it */
	CHANGE_REMOVE, /* only `id` is set; counts for it may still follow for a few seconds */
	CHANGE_RESET,  /* after a jump or a gap: whatever is not put again is gone */
};

struct change {
	enum change_kind kind;
	uint64_t id, parent;   /* the root's parent is 0 */
	char *name;	       /* the directory's; "" for the root */
	struct naming *naming; /* NULL if no human name is known */
};

/* Holds for the sample that carries it: a lasting one is repeated in each. */
struct sample {
	struct env *env;
	uint64_t time_ns;     /* the end of the interval, since the epoch */
	uint64_t interval_ns; /* 0 in a sample that only describes the tree */
	bool gap; /* some time before or inside it was not observed, and is not in interval_ns */
	uint32_t cpu_count;   /* CPUs counted */
	uint64_t absent;      /* bits of counts.missing that were measured on no CPU at all */
	uint32_t blind_depth; /* unless 0, cgroups this deep or deeper count in an ancestor */
	uint32_t details;
	uint64_t detail_root;
	uint32_t unmeasured_parts; /* PART_BIT()s that the kernel could not tell from the others */
	struct counts idle, unattributed;
	uint64_t offline_ns;	    /* of cpu_count x interval_ns, when fewer were counted */
	uint64_t steal_ns;	    /* taken from the counted CPUs by a hypervisor */
	uint64_t cost_ns;	    /* cgperf's own CPU time, hooks included */
	uint64_t lost_changes;	    /* changes to the tree that the kernel could not queue */
	uint64_t lost_stacks;	    /* profile samples that were dropped */
	char *stack_event;	    /* what `stacks` sampled */
	VEC(struct change) changes; /* in the order in which they happened */
	account_list cgroups;	    /* by cgroup; the key is 0 */
	account_list cpus;	    /* by cgroup, then CPU */
	account_list threads;	    /* by cgroup, then THREAD_KEY(); 0 is what could not be split */
	VEC(struct wait) waits;	    /* by cgroup, then holder */
	budget_list budgets;	    /* by cgroup; the key is 0 */
	VEC(struct sleeper) sleepers;		  /* by cgroup; they add to `budgets` */
	budget_list thread_budgets;		  /* by cgroup, then THREAD_KEY() */
	VEC(struct stall) stalls;		  /* by cgroup, then start */
	VEC(struct busy_process) processes;	  /* by cgroup, then pid */
	VEC(struct process_state) process_states; /* by cgroup, then pid */
	VEC(struct command_line) commands;	  /* by cgroup, then pid */
	stat_value_list stat_values;		  /* by cgroup, then stat */
	/* These two are read unasked, to explain lost time, and only while it is being lost. */
	stat_value_list budget_stats; /* by cgroup, then stat */
	disk_io_list disks;	      /* by cgroup, then device */
	VEC(struct stack) stacks;     /* by cgroup, frames and task */
	VEC(struct warning) warnings; /* in the order raised, one for each code */
};

/* Frees the contents and leaves the empty sample. */
void sample_clear(struct sample *sample);
/* Adds a later sample of a compatible env. Adding to the empty sample makes a copy. */
void sample_add(struct sample *sum, const struct sample *later);
/* The CPU time that the counted CPUs had to give. */
uint64_t sample_capacity_ns(const struct sample *sample);
/* Sorts the lists and merges the entries that share a key, taking the last as the latest. */
void sample_normalize(struct sample *sample);
/* When its interval began, since the epoch. */
uint64_t sample_start_ns(const struct sample *sample);
/* A shallow copy without the lists that the schema has. It borrows the rest. */
struct sample sample_without_lists(const struct sample *sample);
/* The number of entries in those lists. */
size_t sample_entries(const struct sample *sample);
/* Drops the details that are not in `keep`. */
void sample_keep_details(struct sample *sample, uint32_t keep);
/* Drops all that was measured, and leaves a sample that only describes the tree. */
void sample_drop_counts(struct sample *sample);
/* Appends a change, copying `name` and `naming`. */
void sample_change(struct sample *sample, const struct change *change);
void sample_drop_changes(struct sample *sample);
/* The id of the tree's root, if its changes put that; else 0. */
uint64_t sample_described_root(const struct sample *sample);
struct account_span accounts_of(const account_list *list, uint64_t cgroup);
/* The index of the first of `cgroup`'s entries in a list whose items start with a cgroup id. */
#define sample_seek(list, cgroup) \
	sample_lower_bound((list)->at, (list)->len, sizeof(*(list)->at), cgroup)
size_t sample_lower_bound(const void *items, size_t count, size_t size, uint64_t cgroup);
/* NULL if it was not read. */
const struct stat_value *sample_stat_value(const struct sample *sample, uint64_t cgroup,
					   enum cgroup_stat_id stat);
/* The same, but that it also looks in `budget_stats`. */
const struct stat_value *sample_budget_stat(const struct sample *sample, uint64_t cgroup,
					    enum cgroup_stat_id stat);
/* A STAT_BIT() for each stat of which it has a value. Budgets bring OOM kills. */
uint32_t sample_stats(const struct sample *sample);
/* The heap memory that it holds, roughly. */
size_t sample_bytes(const struct sample *sample);
