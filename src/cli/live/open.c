#include "cli/live/open.h"

#include <event2/event.h>
#include <malloc.h>

#include "share/share.h"

/* glibc keeps what a burst of cgroups or a closed view has freed, unless it is asked not to. */
static void return_memory(evutil_socket_t fd UNUSED, short what, void *loop)
{
	const struct timeval period = { .tv_sec = 5 };

	if (what)
		malloc_trim(0);
	event_base_once(loop, -1, EV_TIMEOUT, return_memory, loop, &period);
}

struct event_base *open_event_loop(struct error *error)
{
	struct event_config *config = alloc_check(event_config_new());

	event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_IGNORE_ENV |
					      EVENT_BASE_FLAG_NO_CACHE_TIME);
	struct event_base *loop = event_base_new_with_config(config);

	event_config_free(config);
	if (loop)
		return_memory(-1, 0, loop);
	else
		error_set(error, "cannot start: too few file descriptors; raise `ulimit -n`");
	return loop;
}

static struct source *open_local(void *context, struct error *error)
{
	return live_open(context, error);
}

struct source *open_live_source(const struct options *options, struct sharing_role role,
				struct error *error)
{
	if (options->no_share)
		return live_open(&options->live, error);
	const char *events = options->live.events;
	const struct share_options share = {
		.socket = options->socket,
		.offer = role.offer,
		.must_offer = role.must_offer,
		.allow_users = options->allow_users,
		.wants_backlog = role.wants_backlog,
		.adds_events = events && events[strspn(events, " \t\r\n")] == '+',
		.gives_max_cost = options->live.max_cost_given,
		.host_root = options->live.host_root,
		.cgroup = options->display.cgroup,
		.wanted_env = live_wanted_env(&options->live, error),
		.open_local = open_local,
		.context = (void *)&options->live,
	};
	struct source *source = share.wanted_env ? share_open(&share, error) : NULL;

	env_unref(share.wanted_env);
	return source;
}
