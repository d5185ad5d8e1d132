#include "share/election.h"

#include <assert.h>
#include <errno.h>
#include <unistd.h>

#include "share/client.h"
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

static bool wishes_files(const struct share_options *options)
{
	return options->wish->backend && !strcmp(options->wish->backend, "files");
}

static bool may_collect(const struct share_options *options)
{
	return (options->offer || options->must_offer || options->allow_users) &&
	       !wishes_files(options) && peer_self_is_privileged();
}

static enum step enter(struct part *part, enum part_state state, uint64_t wait_ns)
{
	part->state = state;
	part->wait_ns = wait_ns;
	return STEP_WAITING;
}

static void renew_patience(struct part *part)
{
	part->deadline_ns = clock_ns(CLOCK_MONOTONIC) + VIEWER_PATIENCE_NS;
}

static bool is_overdue(const struct part *part)
{
	return clock_ns(CLOCK_MONOTONIC) >= part->deadline_ns;
}

static void end_visit(struct part *part)
{
	if (part->visitor)
		part->visitor->ops->free(part->visitor);
	else if (part->fd >= 0)
		close(part->fd);
	part->visitor = NULL;
	part->fd = -1;
}

static void drop_source(struct part *part)
{
	if (part->source)
		part->source->ops->free(part->source);
	free(part->why_alone);
	part->source = part->collector = NULL;
	part->why_alone = NULL;
}

/* VISIT_ATTACHED once there is a visitor. */
static enum visit connect_visitor(struct part *part, struct setup *wish)
{
	const int fd = part->fd >= 0 ? part->fd : meeting_connect(part->options->socket, 0);

	if (fd < 0)
		return fd == -EAGAIN ? VISIT_PENDING : VISIT_NOBODY;
	part->fd = fd;
	const enum trust trust = peer_check_collector(fd);

	if (trust == TRUST_DENIED) {
		error_set(&part->complaint,
			  "is not root's, or lacks the CAP_SYS_ADMIN to prove it, "
			  "so it is not trusted");
		return VISIT_DECLINED;
	}
	if (trust != TRUST_GRANTED)
		return trust == TRUST_PENDING ? VISIT_PENDING : VISIT_NOBODY;
	part->visitor = viewer_new(fd, wish);
	return VISIT_ATTACHED;
}

/* Takes a visit to the collector as far as it goes without waiting. */
static enum visit continue_visit(struct part *part)
{
	const struct share_options *options = part->options;
	const bool displacing = part->state == PART_DISPLACING;
	enum visit visit = VISIT_ATTACHED;

	if (!part->visitor)
		visit = connect_visitor(part, displacing ? NULL : options->wish);
	if (visit == VISIT_ATTACHED && displacing)
		visit = viewer_ask_to_yield(part->visitor, options->wish, &part->complaint);
	else if (visit == VISIT_ATTACHED)
		visit = viewer_read_welcome(part->visitor, options, &part->complaint);
	const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (visit != VISIT_PENDING)
		return visit;
	if (now_ns >= part->deadline_ns) {
		error_set(&part->complaint, VIEWER_SILENCE);
		return VISIT_HUNG;
	}
	part->wait_ns = part->fd < 0 ? RETRY_NS : part->deadline_ns - now_ns + NS_PER_MS;
	return VISIT_PENDING;
}

static enum step become_viewer(struct part *part)
{
	drop_source(part);
	part->source = part->visitor;
	part->visitor = NULL;
	part->fd = -1;
	enter(part, PART_VIEWER, NEVER);
	return STEP_NEW_SOURCE;
}

static void offer_counters(struct part *part, struct listener *listener)
{
	collector_listen(part->collector, listener);
	free(part->why_alone);
	part->why_alone = NULL;
	enter(part, PART_COLLECTOR, NEVER);
}

/* The socket is bound before the counters open, so that those who lost wait and open none. */
static enum step become_collector(struct part *part, struct listener *listener, struct error *error)
{
	struct source *local = part->options->open_local(part->options->context, error);

	if (!local) {
		listener_free(listener);
		return STEP_FAILED;
	}
	part->source = part->collector = collector_new(local, part->options);
	offer_counters(part, listener);
	return STEP_NEW_SOURCE;
}

/* `reason` may be NULL. If it `rejoins`, it is alone only for want of a collector. */
static enum step count_alone(struct part *part, const char *reason, bool rejoins,
			     struct error *error)
{
	const struct share_options *options = part->options;
	struct source *local = options->open_local(options->context, error);

	if (!local)
		return STEP_FAILED;
	part->collector = may_collect(options) ? collector_new(local, options) : NULL;
	part->source = part->collector ?: local;
	part->why_alone = reason ? xasprintf("counting alone: %s", reason) : NULL;
	if (rejoins && options->offer)
		enter(part, PART_STRANDED, NEVER);
	else
		enter(part, part->collector ? PART_CANDIDATE : PART_ALONE, NEVER);
	if (part->state == PART_STRANDED && !reason)
		part->why_alone = xasprintf(
			"the collector on %s has gone; until it is back, / is the top of the whole tree",
			options->socket);
	return STEP_NEW_SOURCE;
}

static enum step leave_collector(struct part *part, bool rejoins, struct error *error)
{
	autofree char *reason =
		xasprintf("the collector on %s %s", part->options->socket, part->complaint.message);

	drop_source(part);
	if (count_alone(part, reason, rejoins, error) == STEP_NEW_SOURCE)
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

static enum step step_restarting(struct part *part, struct error *error)
{
	drop_source(part);
	renew_patience(part);
	if (!part->options->allow_users && wishes_files(part->options))
		return count_alone(part, NULL, false, error);
	return enter(part, part->options->allow_users ? PART_INSISTING : PART_SEEKING, 0);
}

static enum step step_seeking(struct part *part, struct error *error)
{
	const enum visit visit = continue_visit(part);
	struct listener *listener;
	struct error problem;

	if (visit == VISIT_PENDING)
		return STEP_WAITING;
	if (visit == VISIT_ATTACHED)
		return become_viewer(part);
	end_visit(part);
	if (visit != VISIT_NOBODY)
		return leave_collector(part, visit == VISIT_HUNG || part->has_viewed, error);
	if (!may_collect(part->options))
		return count_alone(part, NULL, part->has_viewed, error);
	const enum claim claim = meeting_claim(part->options->socket, false, &listener, &problem);

	if (claim == CLAIM_WON)
		return become_collector(part, listener, error);
	if (claim == CLAIM_FAILED || is_overdue(part))
		return count_alone(part, problem.message, part->has_viewed, error);
	return enter(part, PART_SEEKING, RETRY_NS);
}

static enum step step_insisting(struct part *part, struct error *error)
{
	struct listener *listener;

	if (!may_collect(part->options)) {
		cannot_serve_users(error);
		return STEP_FAILED;
	}
	const enum claim claim = meeting_claim(part->options->socket, true, &listener, error);

	if (claim == CLAIM_WON)
		return become_collector(part, listener, error);
	if (claim == CLAIM_FAILED || is_overdue(part))
		return cannot_be_collector(error);
	if (claim == CLAIM_TAKEN)
		return enter(part, PART_DISPLACING, 0);
	return enter(part, PART_INSISTING, RETRY_NS);
}

static enum step step_displacing(struct part *part, struct error *error)
{
	const enum visit visit = continue_visit(part);
	const pid_t pid = peer_pid(part->fd);

	if (visit == VISIT_PENDING)
		return STEP_WAITING;
	end_visit(part);
	if (visit == VISIT_NOBODY)
		return enter(part, PART_INSISTING, 0);
	error_set(
		error,
		"another collector (PID %d) listens on %s, and %s; stop it, or choose another --socket",
		pid, part->options->socket, part->complaint.message);
	return cannot_be_collector(error);
}

static enum step step_candidate(struct part *part, struct error *error)
{
	struct listener *listener;
	struct error ignored;

	(void)error;
	part->wait_ns = REVIEW_NS;
	if (part->collector &&
	    meeting_claim(part->options->socket, false, &listener, &ignored) == CLAIM_WON)
		offer_counters(part, listener);
	return STEP_WAITING;
}

static enum step step_stranded(struct part *part, struct error *error)
{
	(void)error;
	renew_patience(part);
	return enter(part, PART_REJOINING, 0);
}

static enum step step_rejoining(struct part *part, struct error *error)
{
	const enum visit visit = continue_visit(part);

	if (visit == VISIT_PENDING)
		return STEP_WAITING;
	if (visit == VISIT_ATTACHED)
		return become_viewer(part);
	end_visit(part);
	enter(part, PART_STRANDED, REVIEW_NS);
	return step_candidate(part, error);
}

static enum step step_yielding(struct part *part, struct error *error)
{
	(void)error;
	drop_source(part);
	return enter(part, PART_RESTARTING, GIVING_WAY_NS);
}

static enum step step_seceding(struct part *part, struct error *error)
{
	return leave_collector(part, part->state == PART_ABANDONING, error);
}

/* A state without a step is left only by the calls below. */
static enum step (*const steps[PART_STATE_COUNT])(struct part *part, struct error *error) = {
	[PART_RESTARTING] = step_restarting, [PART_SEEKING] = step_seeking,
	[PART_INSISTING] = step_insisting,   [PART_DISPLACING] = step_displacing,
	[PART_CANDIDATE] = step_candidate,   [PART_STRANDED] = step_stranded,
	[PART_REJOINING] = step_rejoining,   [PART_YIELDING] = step_yielding,
	[PART_SECEDING] = step_seceding,     [PART_ABANDONING] = step_seceding,
};

struct part part_new(const struct share_options *options)
{
	return (struct part){ .options = options, .wait_ns = NEVER, .fd = -1 };
}

void part_clear(struct part *part)
{
	end_visit(part);
	drop_source(part);
	part->failures = 0;
	enter(part, PART_IDLE, NEVER);
}

void part_elect(struct part *part)
{
	if (part->state == PART_IDLE)
		enter(part, PART_RESTARTING, 0);
}

enum step part_step(struct part *part, struct error *error)
{
	assert(steps[part->state]);
	return steps[part->state](part, error);
}

uint64_t part_wait(const struct part *part, int *fd)
{
	*fd = part->fd;
	return part->wait_ns;
}

int part_confirm(struct part *part, struct error *error)
{
	part->has_viewed |= part->state == PART_VIEWER;
	if (part->collector && collector_is_unfit(part->collector)) {
		part->collector = NULL;
		if (part->state != PART_STRANDED)
			enter(part, PART_ALONE, NEVER);
		if (part->options->allow_users)
			return cannot_serve_users(error);
	}
	if (part->state == PART_CANDIDATE || part->state == PART_STRANDED)
		part->wait_ns = REVIEW_NS;
	return 0;
}

/* Those who would be the better collector get a head start. */
static uint64_t restart_delay_ns(const struct share_options *options)
{
	if (options->must_offer)
		return 0;
	return (may_collect(options) ? 20 : 100) * NS_PER_MS;
}

const struct sample *part_lose(struct part *part, const struct error *error)
{
	if (part->collector && collector_gave_way(part->collector)) {
		enter(part, PART_YIELDING, 0);
		return collector_remains(part->collector);
	}
	if (part->state == PART_SECEDING)
		return viewer_remains(part->source);
	if (part->state != PART_VIEWER)
		return NULL;
	part->complaint = *error;
	if (viewer_gave_up(part->source))
		enter(part, PART_ABANDONING, 0);
	else if (++part->failures >= FAILURE_LIMIT)
		enter(part, PART_SECEDING, 0);
	else
		enter(part, PART_RESTARTING, restart_delay_ns(part->options));
	return viewer_remains(part->source);
}

void part_secede(struct part *part, const char *complaint)
{
	assert(part->state == PART_VIEWER);
	error_set(&part->complaint, "%s", complaint);
	enter(part, PART_SECEDING, 0);
}
