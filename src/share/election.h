/*
 * The election: which part this process plays, as a state machine. A step may open counters, but
 * waits for no other process. Call part_step() whenever the wait that part_wait() gives is over.
 *
 *   SEEKING    -> VIEWER, COLLECTOR, CANDIDATE, STRANDED or ALONE
 *   INSISTING  -> COLLECTOR, by way of DISPLACING if another has the socket
 *   VIEWER     -> RESTARTING when the collector goes, or SECEDING or ABANDONING
 *   COLLECTOR  -> YIELDING -> RESTARTING -> SEEKING or INSISTING
 *   CANDIDATE  -> COLLECTOR
 *   STRANDED   -> REJOINING -> VIEWER, COLLECTOR or STRANDED
 */
#pragma once

#include "share/share.h"

enum part_state {
	PART_IDLE,	 /* it holds nothing, and waits for part_elect() */
	PART_RESTARTING, /* it gives the better collectors a head start */
	PART_SEEKING,	 /* it looks for a collector, and claims the socket if there is none */
	PART_INSISTING,	 /* it must be the collector, and claims the socket */
	PART_DISPLACING, /* it has the collector give up the socket */
	PART_VIEWER,
	PART_COLLECTOR,
	PART_CANDIDATE,	 /* alone, until the socket is free */
	PART_STRANDED,	 /* alone, until a collector answers or the socket is free */
	PART_REJOINING,	 /* stranded, and waiting for a collector's welcome */
	PART_ALONE,	 /* for good */
	PART_YIELDING,	 /* a collector that is about to give way */
	PART_SECEDING,	 /* a viewer that is about to count alone, and not to come back */
	PART_ABANDONING, /* a viewer that is about to be stranded by a collector that hangs */
	PART_STATE_COUNT,
};

enum step {
	STEP_FAILED = -1,
	STEP_WAITING,
	STEP_NEW_SOURCE, /* `source` is another, and has not been started */
};

struct part {
	const struct share_options *options; /* its socket is not NULL */
	enum part_state state;
	struct source *source;	  /* NULL between parts */
	struct source *collector; /* the same, if it can be offered to viewers */
	char *why_alone;	  /* NULL unless the user should be told */
	bool has_viewed;
	uint32_t failures; /* connections in a row that ended before their first answer */
	/* The rest is private. */
	uint64_t wait_ns, deadline_ns;
	int fd; /* of a collector that is being visited, or -1; `visitor` owns it, if there is one
		 */
	struct source *visitor;
	struct error complaint; /* continues the words "the collector" */
};

/* An idle one. The options outlive it. */
struct part part_new(const struct share_options *options);
/* Frees all that it holds, and leaves it idle. */
void part_clear(struct part *part);
void part_elect(struct part *part);
/* It may free the source, so do not call it from the source's sink. */
enum step part_step(struct part *part, struct error *error);
/* The time until the next step, or UINT64_MAX. It is due sooner if `fd`, unless -1, is readable. */
uint64_t part_wait(const struct part *part, int *fd);

/* These may be called from the sink, and change the wait. */

/* The source is ready. Fails if it has turned out unable to play a part that it must. */
int part_confirm(struct part *part, struct error *error);
/* The source has ended. Returns what it counted after its last sample; NULL if none can follow. */
const struct sample *part_lose(struct part *part, const struct error *error);
/* Makes a viewer count alone, because the collector `complaint`. */
void part_secede(struct part *part, const char *complaint);
