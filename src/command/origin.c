#include "command/origin.h"

#include <event2/event.h>

#include "share/share.h"

struct event_base *origin_loop(struct error *error)
{
	struct event_config *config = alloc_check(event_config_new());

	event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_IGNORE_ENV |
					      EVENT_BASE_FLAG_NO_CACHE_TIME);
	struct event_base *loop = event_base_new_with_config(config);

	event_config_free(config);
	if (!loop)
		error_set(error, "cannot start: too few file descriptors; raise `ulimit -n`");
	return loop;
}

static struct source *open_local(void *context, struct error *error)
{
	return live_open(context, error);
}

struct source *origin_open(const struct options *options, struct origin_role role,
			   struct error *error)
{
	if (options->no_share)
		return live_open(&options->live, error);
	const struct share_options share = {
		.socket = options->socket,
		.offer = role.offer,
		.must_offer = role.must_offer,
		.allow_users = options->allow_users,
		.wants_past = role.wants_past,
		.wish = live_wish(&options->live, error),
		.open_local = open_local,
		.context = (void *)&options->live,
	};
	struct source *source = share.wish ? share_open(&share, error) : NULL;

	setup_unref(share.wish);
	return source;
}
