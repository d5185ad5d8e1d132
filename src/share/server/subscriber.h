/*
 * One consumer of the collector's samples: what it demands, and the sum that it has yet to be
 * given. That sum holds only what this consumer demanded and may see, whatever the others demand.
 */
#pragma once

#include "sample/cgroup/tree.h"
#include "share/server/acl.h"

enum rank {
	RANK_OWN, /* the collector's own command */
	RANK_ROOT,
	RANK_USER,
	RANK_COUNT,
};

/* The details for one of the collector's intervals. */
struct interval_demand {
	struct demand demand;
	bool outvoted; /* stacks are being taken with another event than this subscriber's */
};

/* What the subscriber's reader of cgroup files has yet to do. */
enum sweep {
	SWEEP_NONE,
	SWEEP_STARTING,	 /* the first read of new flows */
	SWEEP_ANSWERING, /* the stat values for an answer, whose interval has ended */
};

struct subscriber {
	enum rank rank;
	struct acl *acl; /* owned; NULL unless it is a user's */
	/* `pending` has grown. If `answered`, it ends where a request asked, and must be taken. */
	void (*notify)(struct subscriber *subscriber, bool answered);
	struct sample pending;
	struct demand wanted;
	struct interval_demand running,
		next;		   /* they differ only while the local source owes a sample */
	uint32_t requests;	   /* that no interval has been ended for yet */
	bool answering;		   /* the sample that the local source owes answers one */
	uint64_t due_ns;	   /* no request of its own is served sooner */
	struct stat_reader *files; /* NULL until it demands a stat; the mux's to free */
	enum sweep sweep;
	struct sample stat_values; /* not yet in `pending` */
	struct sample later; /* the intervals that end while an answer waits for its stat values */
};

typedef VEC(struct subscriber *) subscriber_list;

void subscriber_clear(struct subscriber *subscriber);
/* Adds its share of one interval to `pending`. `tree` already has the sample's changes. */
void subscriber_take(struct subscriber *subscriber, const struct sample *sample,
		     const struct tree *tree);
/* Has `files` start the flows that it wants, unless it is busy with an answer. */
void subscriber_want_files(struct subscriber *subscriber);
/* Holds back the answer that ends with `sample`, until subscriber_sweep() has added its stat
 * values. */
void subscriber_start_sweep(struct subscriber *subscriber, const struct sample *sample);
/* Reads files for a few milliseconds. It may call notify(). */
void subscriber_sweep(struct subscriber *subscriber);
/* Ends it, complete or not, and leaves all that was counted in `pending`. */
void subscriber_end_sweep(struct subscriber *subscriber);
/* Replaces the sample with what the subscriber may see of it. */
void subscriber_restrict(struct subscriber *subscriber, struct sample *sample);
/*
 * Replaces the details of `united` with those that serve every subscriber's `next`, and marks the
 * subscribers that lose. Its stack event stays for as long as any subscriber wants it.
 */
void subscribers_unite(const subscriber_list *subscribers, const struct tree *tree,
		       struct demand *united);
