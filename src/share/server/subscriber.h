/*
 * One consumer of the collector's samples: what it demands, and the sum that it has yet to be
 * given. That sum holds only what this consumer demanded and may see, whatever the others demand.
 */
#pragma once

#include "sample/tree.h"
#include "share/server/acl.h"

enum rank {
	RANK_OWN, /* the collector's own command */
	RANK_ROOT,
	RANK_USER,
	RANK_COUNT,
};

/* The details for one of the collector's intervals. */
struct focus {
	struct demand demand;
	bool outvoted; /* stacks are being taken with another event than this seat's */
};

/* What the seat's reader of cgroup files has yet to do. */
enum sweep {
	SWEEP_NONE,
	SWEEP_STARTING,	 /* the first reading of new flows */
	SWEEP_ANSWERING, /* the readings for an answer, whose interval has ended */
};

struct seat {
	enum rank rank;
	struct scope *scope; /* owned; NULL unless it is a user's */
	/* `pending` has grown. If `answered`, it ends where a request asked, and must be taken. */
	void (*notify)(struct seat *seat, bool answered);
	struct sample pending;
	struct demand wanted;
	struct focus running, next; /* they differ only while the local source owes a sample */
	uint32_t requests;	    /* that no interval has been ended for yet */
	bool answering;		    /* the sample that the local source owes answers one */
	uint64_t due_ns;	    /* no request of its own is served sooner */
	struct gauge_reader *files; /* NULL until it demands a gauge; the hub's to free */
	enum sweep sweep;
	struct sample readings; /* not yet in `pending` */
	struct sample later;	/* the intervals that end while an answer waits for its readings */
};

typedef VEC(struct seat *) seat_list;

void seat_clear(struct seat *seat);
/* Adds its share of one interval to `pending`. `tree` already has the sample's changes. */
void seat_take(struct seat *seat, const struct sample *sample, const struct tree *tree);
/* Has `files` start the flows that it wants, unless it is busy with an answer. */
void seat_want_files(struct seat *seat);
/* Holds back the answer that ends with `sample`, until seat_sweep() has added its readings. */
void seat_start_sweep(struct seat *seat, const struct sample *sample);
/* Reads files for a few milliseconds. It may call notify(). */
void seat_sweep(struct seat *seat);
/* Ends it, complete or not, and leaves all that was counted in `pending`. */
void seat_end_sweep(struct seat *seat);
/* Replaces the sample with what the seat may see of it. */
void seat_restrict(struct seat *seat, struct sample *sample);
/*
 * Replaces the details of `united` with those that serve every seat's `next`, and marks the seats
 * that lose. Its stack event stays for as long as any seat wants it.
 */
void seats_unite(const seat_list *seats, const struct tree *tree, struct demand *united);
