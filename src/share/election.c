#include "share/election.h"

#include <assert.h>

#include "share/peer.h"
#include "share/server/collector.h"

#define RETRY_NS (10 * NS_PER_MS)
#define REVIEW_NS (2 * NS_PER_S)
/* Time for the one that asked for the socket to bind it. */
#define GIVING_WAY_NS (200 * NS_PER_MS)

enum {
	FAILURE_LIMIT = 3
};

static bool wants_files(const struct share_options *options)
{
	return options->wanted_env->backend && !strcmp(options->wanted_env->backend, "files");
}

static bool may_collect(const struct share_options *options)
{
	return (options->offer || options->must_offer || options->allow_users) &&
	       !wants_files(options) && peer_self_is_privileged();
}

static enum step enter_state(struct election *election, enum election_state state, uint64_t wait_ns)
{
	election->state = state;
	election->wait_ns = wait_ns;
	return STEP_WAITING;
}

static bool is_overdue(const struct election *election)
{
	return clock_ns(CLOCK_MONOTONIC) >= election->handshake.deadline_ns;
}

static void drop_source(struct election *election)
{
	if (election->source)
		election->source->ops->free(election->source);
	free(election->why_alone);
	election->source = election->collector = NULL;
	election->why_alone = NULL;
}

static enum step await_reply(struct election *election)
{
	const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC),
		       deadline_ns = election->handshake.deadline_ns;

	election->wait_ns = election->handshake.fd < 0 || now_ns > deadline_ns
				    ? RETRY_NS
				    : deadline_ns - now_ns + NS_PER_MS;
	return STEP_WAITING;
}

static enum step become_viewer(struct election *election)
{
	drop_source(election);
	election->source = election->handshake.client;
	election->handshake.client = NULL;
	election->handshake.fd = -1;
	enter_state(election, ELECTION_VIEWER, ELECTION_NEVER);
	return STEP_NEW_SOURCE;
}

static void offer_counters(struct election *election, struct listener *listener)
{
	collector_listen(election->collector, listener);
	free(election->why_alone);
	election->why_alone = NULL;
	enter_state(election, ELECTION_COLLECTOR, ELECTION_NEVER);
}

/* The socket is bound before the counters open, so that those who lost wait and open none. */
static enum step become_collector(struct election *election, struct listener *listener,
				  struct error *error)
{
	struct source *local = election->options->open_local(election->options->context, error);

	if (!local) {
		listener_free(listener);
		return STEP_FAILED;
	}
	election->source = election->collector = collector_new(local, election->options);
	offer_counters(election, listener);
	return STEP_NEW_SOURCE;
}

/* `reason` may be NULL. If it `rejoins`, it is alone only for want of a collector. */
static enum step count_alone(struct election *election, const char *reason, bool rejoins,
			     struct error *error)
{
	const struct share_options *options = election->options;
	struct source *local = options->open_local(options->context, error);

	if (!local)
		return STEP_FAILED;
	election->collector = may_collect(options) ? collector_new(local, options) : NULL;
	election->source = election->collector ?: local;
	election->why_alone = reason ? xasprintf("counting alone: %s", reason) : NULL;
	if (rejoins && options->offer)
		enter_state(election, ELECTION_STRANDED, ELECTION_NEVER);
	else
		enter_state(election, election->collector ? ELECTION_CANDIDATE : ELECTION_ALONE,
			    ELECTION_NEVER);
	if (election->state == ELECTION_STRANDED && !reason)
		election->why_alone = xasprintf(
			"the collector on %s has gone; until it is back, / is the top of the whole tree",
			options->socket);
	return STEP_NEW_SOURCE;
}

static enum step leave_collector(struct election *election, bool rejoins, struct error *error)
{
	autofree char *reason = xasprintf("the collector on %s %s", election->options->socket,
					  election->handshake.complaint.message);

	drop_source(election);
	if (count_alone(election, reason, rejoins, error) == STEP_NEW_SOURCE)
		return STEP_NEW_SOURCE;
	return error_set(error, "%s (%s)", error->message, reason);
}

static int cannot_serve_users(struct error *error)
{
	return error_set(error, "--allow-users needs a collector that holds counters; "
				"run it as root, and not with the files backend");
}

static enum step cannot_be_collector(struct error *error)
{
	return error_set(error, "--allow-users needs this process to be the collector, but %s",
			 error->message);
}

static enum step step_seeking(struct election *election, struct error *error)
{
	const enum reply reply = handshake_continue(&election->handshake, false);
	struct listener *listener;
	struct error problem;

	if (reply == REPLY_PENDING)
		return await_reply(election);
	if (reply == REPLY_RECEIVED)
		return become_viewer(election);
	handshake_close(&election->handshake);
	if (reply != REPLY_NOBODY)
		return leave_collector(election, reply == REPLY_HUNG || election->has_viewed,
				       error);
	if (!may_collect(election->options))
		return count_alone(election, NULL, election->has_viewed, error);
	const enum claim claim =
		socket_claim(election->options->socket, false, &listener, &problem);

	if (claim == CLAIM_WON)
		return become_collector(election, listener, error);
	if (claim == CLAIM_FAILED || is_overdue(election))
		return count_alone(election, problem.message, election->has_viewed, error);
	return enter_state(election, ELECTION_SEEKING, RETRY_NS);
}

static enum step step_insisting(struct election *election, struct error *error)
{
	struct listener *listener;

	if (!may_collect(election->options))
		return cannot_serve_users(error);
	const enum claim claim = socket_claim(election->options->socket, true, &listener, error);

	if (claim == CLAIM_WON)
		return become_collector(election, listener, error);
	if (claim == CLAIM_FAILED || is_overdue(election))
		return cannot_be_collector(error);
	if (claim == CLAIM_TAKEN)
		return enter_state(election, ELECTION_DISPLACING, 0);
	return enter_state(election, ELECTION_INSISTING, RETRY_NS);
}

static enum step step_displacing(struct election *election, struct error *error)
{
	const enum reply reply = handshake_continue(&election->handshake, true);
	const pid_t pid = peer_pid(election->handshake.fd);

	if (reply == REPLY_PENDING)
		return await_reply(election);
	handshake_close(&election->handshake);
	if (reply == REPLY_NOBODY)
		return enter_state(election, ELECTION_INSISTING, 0);
	error_set(
		error,
		"another collector (PID %d) listens on %s, and %s; stop it, or choose another --socket",
		pid, election->options->socket, election->handshake.complaint.message);
	return cannot_be_collector(error);
}

static enum step step_candidate(struct election *election)
{
	struct listener *listener;
	struct error ignored;

	election->wait_ns = REVIEW_NS;
	if (election->collector &&
	    socket_claim(election->options->socket, false, &listener, &ignored) == CLAIM_WON)
		offer_counters(election, listener);
	return STEP_WAITING;
}

static enum step step_rejoining(struct election *election)
{
	const enum reply reply = handshake_continue(&election->handshake, false);

	if (reply == REPLY_PENDING)
		return await_reply(election);
	if (reply == REPLY_RECEIVED)
		return become_viewer(election);
	handshake_close(&election->handshake);
	enter_state(election, ELECTION_STRANDED, REVIEW_NS);
	return step_candidate(election);
}

struct election election_new(const struct share_options *options)
{
	return (struct election){ .options = options,
				  .wait_ns = ELECTION_NEVER,
				  .handshake = { options, .fd = -1 } };
}

void election_clear(struct election *election)
{
	handshake_close(&election->handshake);
	drop_source(election);
	election->failures = 0;
	enter_state(election, ELECTION_IDLE, ELECTION_NEVER);
}

void election_elect(struct election *election)
{
	if (election->state == ELECTION_IDLE)
		enter_state(election, ELECTION_RESTARTING, 0);
}

enum step election_step(struct election *election, struct error *error)
{
	const struct share_options *options = election->options;
	const uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + VIEWER_PATIENCE_NS;

	switch (election->state) {
	case ELECTION_RESTARTING:
		drop_source(election);
		election->handshake.deadline_ns = deadline_ns;
		if (!options->allow_users && wants_files(options))
			return count_alone(election, NULL, false, error);
		return enter_state(election,
				   options->allow_users ? ELECTION_INSISTING : ELECTION_SEEKING, 0);
	case ELECTION_SEEKING:
		return step_seeking(election, error);
	case ELECTION_INSISTING:
		return step_insisting(election, error);
	case ELECTION_DISPLACING:
		return step_displacing(election, error);
	case ELECTION_CANDIDATE:
		return step_candidate(election);
	case ELECTION_STRANDED:
		election->handshake.deadline_ns = deadline_ns;
		return enter_state(election, ELECTION_REJOINING, 0);
	case ELECTION_REJOINING:
		return step_rejoining(election);
	case ELECTION_YIELDING:
		drop_source(election);
		return enter_state(election, ELECTION_RESTARTING, GIVING_WAY_NS);
	default:
		/* The other states have no step: only the calls below leave them. */
		assert(election->state == ELECTION_SECEDING ||
		       election->state == ELECTION_ABANDONING);
		return leave_collector(election, election->state == ELECTION_ABANDONING, error);
	}
}

int election_confirm(struct election *election, struct error *error)
{
	election->has_viewed |= election->state == ELECTION_VIEWER;
	if (election->collector && collector_state(election->collector) == COLLECTOR_UNFIT) {
		election->collector = NULL;
		if (election->state != ELECTION_STRANDED)
			enter_state(election, ELECTION_ALONE, ELECTION_NEVER);
		if (election->options->allow_users)
			return cannot_serve_users(error);
	}
	if (election->state == ELECTION_CANDIDATE || election->state == ELECTION_STRANDED)
		election->wait_ns = REVIEW_NS;
	return 0;
}

const struct sample *election_lose(struct election *election, const struct error *error)
{
	if (election->collector && collector_state(election->collector) == COLLECTOR_GAVE_WAY) {
		enter_state(election, ELECTION_YIELDING, 0);
		return collector_remains(election->collector);
	}
	if (election->state == ELECTION_SECEDING)
		return client_remains(election->source);
	if (election->state != ELECTION_VIEWER)
		return NULL;
	election->handshake.complaint = *error;
	/* Those who would be the better collector get a head start. */
	const uint64_t delay_ms = election->options->must_offer	   ? 0
				  : may_collect(election->options) ? 20
								   : 100;

	if (client_gave_up(election->source))
		enter_state(election, ELECTION_ABANDONING, 0);
	else if (++election->failures >= FAILURE_LIMIT)
		enter_state(election, ELECTION_SECEDING, 0);
	else
		enter_state(election, ELECTION_RESTARTING, delay_ms * NS_PER_MS);
	return client_remains(election->source);
}

void election_secede(struct election *election, const char *complaint)
{
	assert(election->state == ELECTION_VIEWER);
	error_set(&election->handshake.complaint, "%s", complaint);
	enter_state(election, ELECTION_SECEDING, 0);
}
