/*
 * What cost a cgroup most time, judged from its budget, and who is behind that. Nobody is named on
 * slight grounds: a wrong culprit is worse than none. docs/reference/budget.md has the rules.
 */
#pragma once

#include "model/analysis/window.h"

/* From the least to the most in need of attention: the verdict column sorts in this order. */
#define VERDICTS(VERDICT)                                   \
	VERDICT(VERDICT_UNKNOWN, "unknown")                 \
	VERDICT(VERDICT_NONE, "none")                       \
	VERDICT(VERDICT_SELF, "self")                       \
	VERDICT(VERDICT_STEAL, "steal")                     \
	VERDICT(VERDICT_INTERRUPTS, "interrupts")           \
	VERDICT(VERDICT_LOCK, "lock")                       \
	VERDICT(VERDICT_IO, "io")                           \
	VERDICT(VERDICT_THROTTLED, "throttled")             \
	VERDICT(VERDICT_CACHE_NEIGHBOUR, "cache_neighbour") \
	VERDICT(VERDICT_CPU_NEIGHBOUR, "cpu_neighbour")     \
	VERDICT(VERDICT_MEMORY, "memory")                   \
	VERDICT(VERDICT_FROZEN, "frozen")                   \
	VERDICT(VERDICT_OOM_KILLED, "oom_killed")

#define VERDICT_ID(id, name) id,
enum verdict {
	VERDICTS(VERDICT_ID) VERDICT_COUNT
};

extern const char *const verdict_names[VERDICT_COUNT];
/* What the screen says in their place. */
extern const char *const verdict_titles[VERDICT_COUNT];

/* How long a stall is remembered. */
#define STALL_MEMORY_NS (30 * NS_PER_S)

/* How a culprit is known. */
enum basis {
	BASIS_MEASURED,	   /* it held the CPU during the waits */
	BASIS_APPORTIONED, /* it loaded the same device or limit */
	BASIS_CORRELATED,  /* it was busy when the IPC was low */
};

extern const char *const basis_names[];

struct culprit {
	const struct node *node; /* NULL for none */
	bool self;		 /* its own tasks, and not the cgroups below it */
	enum basis basis;
	double pct;	   /* of the wait, of the load or of the limit; or the correlation x 100 */
	uint64_t since_ns; /* when it joined in, if the victim was at work before that; or 0 */
	size_t onset; /* the interval in which it did, even if that is too long to give a time */
};

enum limit_kind {
	LIMIT_NONE,
	LIMIT_CPU,
	LIMIT_CPUSET,
	LIMIT_MEMORY_HIGH,
	LIMIT_MEMORY_MAX,
	LIMIT_IO,
};

/* The files of cgroup v2; NULL for none. */
extern const char *const limit_names[];

struct limit {
	enum limit_kind kind;
	const struct node *node;
	double value;	  /* CPUs, bytes, or either a second; NaN if it was not read */
	const char *unit; /* of an I/O limit: its key in io.max */
};

/* It lasts as long as its rollup. */
struct cause {
	enum verdict verdict;
	struct window window;
	enum budget_part part; /* the loss that the verdict is about, or PART_COUNT */
	struct stall stall;    /* the longest, if the verdict rests on stalls alone; else zeros */
	size_t stall_count;
	uint64_t since_ns; /* since the epoch; 0 if history does not reach back so far */
	struct culprit culprit;
	struct culprit usual; /* one that held the CPU for longer, and yet is not the culprit */
	struct limit limit;
	const char *device;	    /* that it waited for, if that is known */
	const struct node *subject; /* what was frozen, or had a process killed */
	double amount; /* kills; or the percent stolen or frozen, or by which instructions slowed */
	bool thorough, cache_checked;
	bool hog; /* in a ranking: it waits for a CPU, but holds up another with far longer turns */
	bool thawed; /* it was frozen for a time, and is not known to be still */
};

/*
 * The sample must have DETAIL_BUDGET. Searches of the whole history are slow. Unless `thorough`,
 * it does not say since when, and seeks cache suspects only if the IPC or misses are marked.
 */
struct cause cause_find(const struct rollup *rollup, const struct node *node, bool self,
			bool thorough);
/* A word or two, or the name of a neighbour; "" if nothing is wrong. */
const char *cause_label(const struct cause *cause);
/* The same for a loss alone. */
const char *cause_part_label(enum budget_part part);
/* Allocated sentences, which quote untrusted names. */
char *cause_evidence(const struct cause *cause);
char *cause_advice(const struct cause *cause);
/* Allocated: "a, b" for the processes of a cgroup that were busiest in the window, or NULL. */
char *culprit_processes(const struct window *window, const struct culprit *culprit);

/* Whether it is long enough, and of a kind, to make a verdict alone. */
bool stall_is_long(const struct stall *stall);

/* Another cgroup, whose own tasks had the CPU while the window's waited. */
struct holder {
	const struct node *node;
	double wait_ns;
	/* Of those that may be to blame: */
	size_t onset; /* the interval in which it joined in, or 0 if it was there all along */
	double pct;   /* of the wait since then */
};

typedef VEC(struct holder) holder_list;

/* Longest first. The caller frees the list. */
holder_list holders_list(const struct window *window);

/* For the files that make up the analysis: */

/* Each fills in the culprit or the limit, if there is one. */
/* False if those who held the CPU are known for too little of the wait. */
bool culprit_find_holder(struct cause *cause);
void culprit_find_memory_user(struct cause *cause);
void culprit_find_disk_user(struct cause *cause);
void limit_find_cpu(struct cause *cause);
void limit_find_cpuset(struct cause *cause);
void limit_find_memory(struct cause *cause);
/* Whether `one` keeps a CPU far longer at each turn than `other`, as a hog does beside a client. */
bool holder_has_longer_turns(const struct window *window, const struct node *one,
			     const struct node *other);
/* Whether half of its I/O is to read back what was reclaimed from it. */
bool disks_are_thrashing(const struct window *window);

/* How a CPU limit bites. What is not known is NaN. */
struct quota_use {
	double cpus;	     /* that the limited cgroup used, on average */
	double threads;	     /* stopped together */
	double period_ns;    /* the limit's */
	double spent_ns;     /* into a period, when they were stopped */
	double periods_pct;  /* in which they were */
	double advised_cpus; /* an estimate of the limit that would not stop them */
};

/* The cause must have a LIMIT_CPU. */
struct quota_use limit_quota_use(const struct cause *cause);
