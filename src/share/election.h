/*
 * The election: which role this process has, as a state machine. A step may open counters, but
 * waits for no other process. Call election_step() once `wait_ns` has passed, or sooner if the
 * handshake's fd is readable.
 *
 *   SEEKING    -> VIEWER, COLLECTOR, CANDIDATE, STRANDED or ALONE
 *   INSISTING  -> COLLECTOR, by way of DISPLACING if another has the socket
 *   VIEWER     -> RESTARTING when the collector goes, or SECEDING or ABANDONING
 *   COLLECTOR  -> YIELDING -> RESTARTING -> SEEKING or INSISTING
 *   CANDIDATE  -> COLLECTOR
 *   STRANDED   -> REJOINING -> VIEWER, COLLECTOR or STRANDED
 */
#pragma once

#include "share/client/handshake.h"

#define ELECTION_NEVER UINT64_MAX

enum election_state {
	ELECTION_IDLE,	     /* it holds nothing, and waits for election_elect() */
	ELECTION_RESTARTING, /* it gives the better collectors a head start */
	ELECTION_SEEKING,    /* it looks for a collector, and claims the socket if there is none */
	ELECTION_INSISTING,  /* it must be the collector, and claims the socket */
	ELECTION_DISPLACING, /* it has the collector give up the socket */
	ELECTION_VIEWER,
	ELECTION_COLLECTOR,
	ELECTION_CANDIDATE,  /* alone, until the socket is free */
	ELECTION_STRANDED,   /* alone, until a collector answers or the socket is free */
	ELECTION_REJOINING,  /* stranded, and waiting for a collector's welcome */
	ELECTION_ALONE,	     /* for good */
	ELECTION_YIELDING,   /* a collector that is about to give way */
	ELECTION_SECEDING,   /* a viewer that is about to count alone, and not to come back */
	ELECTION_ABANDONING, /* a viewer that is about to be stranded by a collector that hangs */
};

enum step {
	STEP_FAILED = -1,
	STEP_WAITING,
	STEP_NEW_SOURCE, /* `source` is another, and has not been started */
};

struct election {
	const struct share_options *options; /* its socket is not NULL */
	enum election_state state;
	struct source *source;	  /* NULL between roles */
	struct source *collector; /* the same, if it can be offered to viewers */
	char *why_alone;	  /* NULL unless the user should be told */
	bool has_viewed;	  /* so it is not content to stay alone */
	uint32_t failures;	  /* connections in a row that ended before their first answer */
	uint64_t wait_ns;	  /* until the next step, or ELECTION_NEVER */
	struct handshake handshake;
};

/* An idle one. The options outlive it. */
struct election election_new(const struct share_options *options);
/* Frees all that it holds, and leaves it idle. */
void election_clear(struct election *election);
void election_elect(struct election *election);
/* It may free the source, so do not call it from the source's sink. */
enum step election_step(struct election *election, struct error *error);

/* These may be called from the sink, and change the wait. */

/* The source is ready. Fails if it has turned out unable to take a role that it must. */
int election_confirm(struct election *election, struct error *error);
/* The source has ended. Returns what it counted after its last sample; NULL if none can follow. */
const struct sample *election_lose(struct election *election, const struct error *error);
/* Makes a viewer count alone, because the collector `complaint`. */
void election_secede(struct election *election, const char *complaint);
