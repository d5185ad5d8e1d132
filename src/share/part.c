#include "share/part.h"

#include <unistd.h>

#include "share/collector.h"
#include "share/peer.h"
#include "share/viewer.h"

#define RETRY_US 10000
#define GLANCE_NS (50 * NS_PER_MS)

static bool wishes_files(const struct share_options *options)
{
	return options->wish->backend && !strcmp(options->wish->backend, "files");
}

bool part_may_collect(const struct share_options *options)
{
	return (options->offer || options->must_offer || options->allow_users) &&
	       !wishes_files(options) && peer_self_is_privileged();
}

void part_clear(struct part *part)
{
	if (part->source)
		part->source->ops->free(part->source);
	free(part->why_alone);
	*part = (struct part){ 0 };
}

/* `reason` may be NULL. */
static int count_alone(struct part *part, const struct share_options *options, const char *reason,
		       struct error *error)
{
	struct source *local = options->open_local(options->context, error);

	if (!local)
		return -1;
	part->kind = part_may_collect(options) ? PART_CANDIDATE : PART_ALONE;
	part->source = part->kind == PART_ALONE ? local : collector_new(local, options);
	part->why_alone = reason ? xasprintf("counting alone: %s", reason) : NULL;
	return 0;
}

int part_secede(struct part *part, const struct share_options *options, const char *complaint,
		struct error *error)
{
	autofree char *reason = xasprintf("the collector on %s %s", options->socket, complaint);

	if (count_alone(part, options, reason, error))
		return error_set(error, "%s (%s)", error->message, reason);
	return 0;
}

static void promote(struct part *part, struct listener *listener)
{
	collector_listen(part->source, listener);
	free(part->why_alone);
	*part = (struct part){ .kind = PART_COLLECTOR, .source = part->source };
}

/* The socket is bound before the counters open, so that those who lost wait and open none. */
static int collect(struct part *part, const struct share_options *options,
		   struct listener *listener, struct error *error)
{
	struct source *local = options->open_local(options->context, error);

	if (!local) {
		listener_free(listener);
		return -1;
	}
	part->source = collector_new(local, options);
	promote(part, listener);
	return 0;
}

static int cannot_serve_users(struct error *error)
{
	return error_set(error, "--allow-users needs a collector that holds counters; "
				"run it as root, and not with the files backend");
}

/* Whether a claim that failed is worth making again. If not, `error` says why. */
static bool clear_socket(enum claim claim, const struct share_options *options, struct error *error)
{
	if (claim == CLAIM_CONTESTED)
		usleep(RETRY_US);
	return claim == CLAIM_CONTESTED ||
	       (claim == CLAIM_TAKEN && !viewer_displace(options, error));
}

static int insist(struct part *part, const struct share_options *options, struct error *error)
{
	const uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + VIEWER_PATIENCE_NS;
	struct listener *listener;
	enum claim claim;

	if (!part_may_collect(options))
		return cannot_serve_users(error);
	do
		claim = meeting_claim(options->socket, true, &listener, error);
	while (clock_ns(CLOCK_MONOTONIC) < deadline_ns && clear_socket(claim, options, error));
	if (claim != CLAIM_WON)
		return error_set(error,
				 "--allow-users needs this process to be the collector, but %s",
				 error->message);
	return collect(part, options, listener, error);
}

/* Returns 1 if another process got to the socket first, and `problem` says so. */
static int attempt(struct part *part, const struct share_options *options, struct error *problem,
		   struct error *error)
{
	const enum visit visit = viewer_open(options, options->wants_past, VIEWER_PATIENCE_NS,
					     &part->source, problem);
	struct listener *listener;

	if (visit == VISIT_ATTACHED) {
		part->kind = PART_VIEWER;
		return 0;
	}
	part->rejoins = visit == VISIT_HUNG;
	if (visit != VISIT_NOBODY)
		return part_secede(part, options, problem->message, error);
	if (!part_may_collect(options))
		return count_alone(part, options, NULL, error);
	const enum claim claim = meeting_claim(options->socket, false, &listener, problem);

	if (claim == CLAIM_WON)
		return collect(part, options, listener, error);
	return claim == CLAIM_FAILED ? count_alone(part, options, problem->message, error) : 1;
}

int part_choose(struct part *part, const struct share_options *options, struct error *error)
{
	const uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + VIEWER_PATIENCE_NS;
	struct error problem;
	int result;

	if (options->allow_users)
		return insist(part, options, error);
	if (wishes_files(options))
		return count_alone(part, options, NULL, error);
	while ((result = attempt(part, options, &problem, error)) > 0) {
		if (clock_ns(CLOCK_MONOTONIC) > deadline_ns)
			return count_alone(part, options, problem.message, error);
		usleep(RETRY_US);
	}
	return result;
}

void part_await_collector(struct part *part, const struct share_options *options)
{
	if (part->kind != PART_ALONE || !options->offer)
		return;
	part->rejoins = true;
	if (!part->why_alone)
		part->why_alone = xasprintf(
			"the collector on %s has gone; until it is back, / is the top of the whole tree",
			options->socket);
}

void part_claim(struct part *part, const struct share_options *options)
{
	struct listener *listener;
	struct error ignored;

	if (part->kind == PART_CANDIDATE &&
	    meeting_claim(options->socket, false, &listener, &ignored) == CLAIM_WON)
		promote(part, listener);
}

bool part_rejoin(struct part *part, const struct share_options *options)
{
	struct source *viewer;
	struct error ignored;

	if (viewer_open(options, false, GLANCE_NS, &viewer, &ignored) != VISIT_ATTACHED)
		return false;
	part_clear(part);
	*part = (struct part){ .kind = PART_VIEWER, .source = viewer };
	return true;
}

int part_confirm(struct part *part, const struct share_options *options, struct error *error)
{
	if ((part->kind != PART_COLLECTOR && part->kind != PART_CANDIDATE) ||
	    !collector_is_unfit(part->source))
		return 0;
	part->kind = PART_ALONE;
	return options->allow_users ? cannot_serve_users(error) : 0;
}
