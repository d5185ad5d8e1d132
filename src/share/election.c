#include "share/election.h"

#include <assert.h>
#include <errno.h>
#include <unistd.h>

#include "share/client/client.h"
#include "share/peer.h"
#include "share/server/collector.h"

#define NEVER UINT64_MAX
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

static enum step enter(struct election *election, enum election_state state, uint64_t wait_ns)
{
	election->state = state;
	election->wait_ns = wait_ns;
	return STEP_WAITING;
}

static void renew_patience(struct election *election)
{
	election->deadline_ns = clock_ns(CLOCK_MONOTONIC) + VIEWER_PATIENCE_NS;
}

static bool is_overdue(const struct election *election)
{
	return clock_ns(CLOCK_MONOTONIC) >= election->deadline_ns;
}

static void end_visit(struct election *election)
{
	if (election->visitor)
		election->visitor->ops->free(election->visitor);
	else if (election->fd >= 0)
		close(election->fd);
	election->visitor = NULL;
	election->fd = -1;
}

static void drop_source(struct election *election)
{
	if (election->source)
		election->source->ops->free(election->source);
	free(election->why_alone);
	election->source = election->collector = NULL;
	election->why_alone = NULL;
}

/* VISIT_ATTACHED once there is a visitor. */
static enum visit connect_visitor(struct election *election, struct env *wanted_env)
{
	const int fd =
		election->fd >= 0 ? election->fd : socket_connect(election->options->socket, 0);

	if (fd < 0)
		return fd == -EAGAIN ? VISIT_PENDING : VISIT_NOBODY;
	election->fd = fd;
	const enum trust trust = peer_check_collector(fd);

	if (trust == TRUST_DENIED) {
		error_set(&election->complaint,
			  "is not root's, or lacks the CAP_SYS_ADMIN to prove it, "
			  "so it is not trusted");
		return VISIT_DECLINED;
	}
	if (trust != TRUST_GRANTED)
		return trust == TRUST_PENDING ? VISIT_PENDING : VISIT_NOBODY;
	election->visitor = client_new(fd, wanted_env);
	return VISIT_ATTACHED;
}

/* Takes a visit to the collector as far as it goes without waiting. */
static enum visit continue_visit(struct election *election)
{
	const struct share_options *options = election->options;
	const bool displacing = election->state == ELECTION_DISPLACING;
	enum visit visit = VISIT_ATTACHED;

	if (!election->visitor)
		visit = connect_visitor(election, displacing ? NULL : options->wanted_env);
	if (visit == VISIT_ATTACHED && displacing)
		visit = client_ask_to_yield(election->visitor, options->wanted_env,
					    &election->complaint);
	else if (visit == VISIT_ATTACHED)
		visit = client_read_welcome(election->visitor, options, &election->complaint);
	const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (visit != VISIT_PENDING)
		return visit;
	if (now_ns >= election->deadline_ns) {
		error_set(&election->complaint, VIEWER_SILENCE);
		return VISIT_HUNG;
	}
	election->wait_ns =
		election->fd < 0 ? RETRY_NS : election->deadline_ns - now_ns + NS_PER_MS;
	return VISIT_PENDING;
}

static enum step become_viewer(struct election *election)
{
	drop_source(election);
	election->source = election->visitor;
	election->visitor = NULL;
	election->fd = -1;
	enter(election, ELECTION_VIEWER, NEVER);
	return STEP_NEW_SOURCE;
}

static void offer_counters(struct election *election, struct listener *listener)
{
	collector_listen(election->collector, listener);
	free(election->why_alone);
	election->why_alone = NULL;
	enter(election, ELECTION_COLLECTOR, NEVER);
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
		enter(election, ELECTION_STRANDED, NEVER);
	else
		enter(election, election->collector ? ELECTION_CANDIDATE : ELECTION_ALONE, NEVER);
	if (election->state == ELECTION_STRANDED && !reason)
		election->why_alone = xasprintf(
			"the collector on %s has gone; until it is back, / is the top of the whole tree",
			options->socket);
	return STEP_NEW_SOURCE;
}

static enum step leave_collector(struct election *election, bool rejoins, struct error *error)
{
	autofree char *reason = xasprintf("the collector on %s %s", election->options->socket,
					  election->complaint.message);

	drop_source(election);
	if (count_alone(election, reason, rejoins, error) == STEP_NEW_SOURCE)
		return STEP_NEW_SOURCE;
	error_set(error, "%s (%s)", error->message, reason);
	return STEP_FAILED;
}

static int cannot_serve_users(struct error *error)
{
	return error_set(error, "--allow-users needs a collector that holds counters; "
				"run it as root, and not with the files backend");
}

static enum step cannot_be_collector(struct error *error)
{
	error_set(error, "--allow-users needs this process to be the collector, but %s",
		  error->message);
	return STEP_FAILED;
}

static enum step step_restarting(struct election *election, struct error *error)
{
	drop_source(election);
	renew_patience(election);
	if (!election->options->allow_users && wants_files(election->options))
		return count_alone(election, NULL, false, error);
	return enter(election,
		     election->options->allow_users ? ELECTION_INSISTING : ELECTION_SEEKING, 0);
}

static enum step step_seeking(struct election *election, struct error *error)
{
	const enum visit visit = continue_visit(election);
	struct listener *listener;
	struct error problem;

	if (visit == VISIT_PENDING)
		return STEP_WAITING;
	if (visit == VISIT_ATTACHED)
		return become_viewer(election);
	end_visit(election);
	if (visit != VISIT_NOBODY)
		return leave_collector(election, visit == VISIT_HUNG || election->has_viewed,
				       error);
	if (!may_collect(election->options))
		return count_alone(election, NULL, election->has_viewed, error);
	const enum claim claim =
		socket_claim(election->options->socket, false, &listener, &problem);

	if (claim == CLAIM_WON)
		return become_collector(election, listener, error);
	if (claim == CLAIM_FAILED || is_overdue(election))
		return count_alone(election, problem.message, election->has_viewed, error);
	return enter(election, ELECTION_SEEKING, RETRY_NS);
}

static enum step step_insisting(struct election *election, struct error *error)
{
	struct listener *listener;

	if (!may_collect(election->options)) {
		cannot_serve_users(error);
		return STEP_FAILED;
	}
	const enum claim claim = socket_claim(election->options->socket, true, &listener, error);

	if (claim == CLAIM_WON)
		return become_collector(election, listener, error);
	if (claim == CLAIM_FAILED || is_overdue(election))
		return cannot_be_collector(error);
	if (claim == CLAIM_TAKEN)
		return enter(election, ELECTION_DISPLACING, 0);
	return enter(election, ELECTION_INSISTING, RETRY_NS);
}

static enum step step_displacing(struct election *election, struct error *error)
{
	const enum visit visit = continue_visit(election);
	const pid_t pid = peer_pid(election->fd);

	if (visit == VISIT_PENDING)
		return STEP_WAITING;
	end_visit(election);
	if (visit == VISIT_NOBODY)
		return enter(election, ELECTION_INSISTING, 0);
	error_set(
		error,
		"another collector (PID %d) listens on %s, and %s; stop it, or choose another --socket",
		pid, election->options->socket, election->complaint.message);
	return cannot_be_collector(error);
}

static enum step step_candidate(struct election *election, struct error *error)
{
	struct listener *listener;
	struct error ignored;

	(void)error;
	election->wait_ns = REVIEW_NS;
	if (election->collector &&
	    socket_claim(election->options->socket, false, &listener, &ignored) == CLAIM_WON)
		offer_counters(election, listener);
	return STEP_WAITING;
}

static enum step step_stranded(struct election *election, struct error *error)
{
	(void)error;
	renew_patience(election);
	return enter(election, ELECTION_REJOINING, 0);
}

static enum step step_rejoining(struct election *election, struct error *error)
{
	const enum visit visit = continue_visit(election);

	if (visit == VISIT_PENDING)
		return STEP_WAITING;
	if (visit == VISIT_ATTACHED)
		return become_viewer(election);
	end_visit(election);
	enter(election, ELECTION_STRANDED, REVIEW_NS);
	return step_candidate(election, error);
}

static enum step step_yielding(struct election *election, struct error *error)
{
	(void)error;
	drop_source(election);
	return enter(election, ELECTION_RESTARTING, GIVING_WAY_NS);
}

static enum step step_seceding(struct election *election, struct error *error)
{
	return leave_collector(election, election->state == ELECTION_ABANDONING, error);
}

/* A state without a step is left only by the calls below. */
static enum step (*const steps[ELECTION_STATE_COUNT])(struct election *election,
						      struct error *error) = {
	[ELECTION_RESTARTING] = step_restarting, [ELECTION_SEEKING] = step_seeking,
	[ELECTION_INSISTING] = step_insisting,	 [ELECTION_DISPLACING] = step_displacing,
	[ELECTION_CANDIDATE] = step_candidate,	 [ELECTION_STRANDED] = step_stranded,
	[ELECTION_REJOINING] = step_rejoining,	 [ELECTION_YIELDING] = step_yielding,
	[ELECTION_SECEDING] = step_seceding,	 [ELECTION_ABANDONING] = step_seceding,
};

struct election election_new(const struct share_options *options)
{
	return (struct election){ .options = options, .wait_ns = NEVER, .fd = -1 };
}

void election_clear(struct election *election)
{
	end_visit(election);
	drop_source(election);
	election->failures = 0;
	enter(election, ELECTION_IDLE, NEVER);
}

void election_elect(struct election *election)
{
	if (election->state == ELECTION_IDLE)
		enter(election, ELECTION_RESTARTING, 0);
}

enum step election_step(struct election *election, struct error *error)
{
	assert(steps[election->state]);
	return steps[election->state](election, error);
}

uint64_t election_wait(const struct election *election, int *fd)
{
	*fd = election->fd;
	return election->wait_ns;
}

int election_confirm(struct election *election, struct error *error)
{
	election->has_viewed |= election->state == ELECTION_VIEWER;
	if (election->collector && collector_is_unfit(election->collector)) {
		election->collector = NULL;
		if (election->state != ELECTION_STRANDED)
			enter(election, ELECTION_ALONE, NEVER);
		if (election->options->allow_users)
			return cannot_serve_users(error);
	}
	if (election->state == ELECTION_CANDIDATE || election->state == ELECTION_STRANDED)
		election->wait_ns = REVIEW_NS;
	return 0;
}

/* Those who would be the better collector get a head start. */
static uint64_t restart_delay_ns(const struct share_options *options)
{
	if (options->must_offer)
		return 0;
	return (may_collect(options) ? 20 : 100) * NS_PER_MS;
}

const struct sample *election_lose(struct election *election, const struct error *error)
{
	if (election->collector && collector_gave_way(election->collector)) {
		enter(election, ELECTION_YIELDING, 0);
		return collector_remains(election->collector);
	}
	if (election->state == ELECTION_SECEDING)
		return client_remains(election->source);
	if (election->state != ELECTION_VIEWER)
		return NULL;
	election->complaint = *error;
	if (client_gave_up(election->source))
		enter(election, ELECTION_ABANDONING, 0);
	else if (++election->failures >= FAILURE_LIMIT)
		enter(election, ELECTION_SECEDING, 0);
	else
		enter(election, ELECTION_RESTARTING, restart_delay_ns(election->options));
	return client_remains(election->source);
}

void election_secede(struct election *election, const char *complaint)
{
	assert(election->state == ELECTION_VIEWER);
	error_set(&election->complaint, "%s", complaint);
	enter(election, ELECTION_SECEDING, 0);
}
