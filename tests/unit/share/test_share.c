/* Viewers and collectors of a synthetic host, over real sockets. Needs root, as collecting does. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "../support/scratch.h"
#include "../support/sharing.h"
#include "../support/synthetic.h"
#include "base/clock.h"
#include "base/file.h"
#include "share/server/authorize.h"
#include "share/server/collector.h"

#include <cmocka.h>

static struct consumer *open_for(const char *events)
{
	const struct share_options options = host_options(events);

	return consumer_open(&options);
}

static const struct counts *counts_of(const struct sample *sample, uint64_t cgroup)
{
	const struct account_span span = accounts_of(&sample->cgroups, cgroup);

	assert_int_equal(span.len, 1);
	return &span.at->counts;
}

static void assert_alone(struct consumer *consumer, const char *reason)
{
	const struct sample *sample = consumer_next(consumer);
	const char *warning = host_warning(sample, "not_shared");

	assert_false(sample->env->shared);
	if (!warning || !strstr(warning, reason))
		fail_msg("'%s' lacks '%s'", warning ?: "", reason);
}

static void assert_gap_and_whole_tree(const struct consumer *consumer)
{
	assert_true(consumer->last.gap);
	assert_int_equal(consumer->last.changes.at[0].kind, CHANGE_RESET);
	assert_int_equal(consumer->tree.existing, HOST_SECRET);
}

static void each_viewer_gets_all_of_its_time_once_whatever_the_others_ask(void **state)
{
	struct consumer *viewers[5];
	uint64_t seed = 1;

	(void)state;
	host_spawn_collector(0);
	for (size_t i = 0; i < ARRAY_SIZE(viewers); i++)
		viewers[i] = open_for("abc");
	for (int round = 0; round < 60; round++) {
		struct consumer *viewer = viewers[synthetic_random(&seed) % ARRAY_SIZE(viewers)];
		const uint64_t before_ns = viewer->last.time_ns;
		const struct sample *sample = consumer_next(viewer);
		const uint64_t seconds = (sample->time_ns - before_ns) / NS_PER_S;

		assert_true(sample->env->shared && !sample->gap && seconds);
		assert_int_equal(sample->interval_ns, seconds * NS_PER_S);
		assert_int_equal(counts_of(sample, HOST_WEB)->events[2], seconds * 100 * HOST_WEB);
	}
	assert_int_equal(host_state()->open, 1);
}

static void events_come_in_the_viewers_order_under_its_names(void **state)
{
	const struct share_options options = host_options("c");

	(void)state;
	env_add_event(options.wanted_env, "renamed", "spelt otherwise", "b");
	options.wanted_env->events[0].name[0] = 'z';
	host_spawn_collector(0);
	const struct sample *sample = consumer_next(consumer_open(&options));

	assert_int_equal(sample->env->event_count, 2);
	assert_string_equal(sample->env->events[0].name, "z");
	assert_string_equal(sample->env->events[1].name, "renamed");
	assert_int_equal(counts_of(sample, HOST_WEB)->events[0], 100 * HOST_WEB);
	assert_int_equal(counts_of(sample, HOST_WEB)->events[1], 10 * HOST_WEB);
	assert_int_equal(counts_of(sample, HOST_WEB)->events[2], 0);
	assert_int_equal(counts_of(consumer_next(open_for("ba")), HOST_DB)->missing, 1 << 0);
	assert_int_equal(consumer_next(open_for(""))->env->event_count, 3);
}

static void a_viewer_that_wants_other_counters_counts_alone_and_says_why(void **state)
{
	const struct share_options cpus = host_options("a"), tree = host_options("a");
	const struct share_options backend = host_options("a");

	(void)state;
	cpus.wanted_env->cpus.len = 1;
	tree.wanted_env->hierarchy = xstrdup("cpu");
	backend.wanted_env->backend = xstrdup("cgroup-fd");
	host_spawn_collector(0);
	assert_alone(open_for("ax"), "does not count x");
	assert_alone(consumer_open(&cpus), "other CPUs");
	assert_alone(consumer_open(&tree), "unified hierarchy, not cpu");
	assert_alone(consumer_open(&backend), "bpf backend, not cgroup-fd");
	scratch_directory("mount");
	assert_alone(open_for("a"), "another cgroup namespace");
}

static void a_newcomer_gets_the_backlog_only_if_it_wants_it(void **state)
{
	struct share_options options = host_options("abc");

	(void)state;
	host_spawn_collector(20);
	options.wants_backlog = true;
	const struct consumer *browser = consumer_open(&options), *report = open_for("abc");

	assert_int_equal(browser->background.interval_ns, 21 * NS_PER_S);
	assert_int_equal(counts_of(&browser->background, HOST_DB)->events[0], 21 * HOST_DB);
	assert_int_equal(browser->background_samples, 1 + 20);
	assert_int_equal(report->background.interval_ns, 0);
	assert_int_equal(report->background.cgroups.len, 0);
	assert_int_equal(report->tree.existing, HOST_SECRET);
}

static void demands_are_united_and_each_gets_back_only_its_own(void **state)
{
	(void)state;
	host_spawn_collector(0);
	struct consumer *web = open_for("a"), *db = open_for("a"), *plain = open_for("a");
	uint64_t stat_cgroups[] = { HOST_WEB, HOST_DB };

	consumer_demand(web, &(struct demand){ DETAIL_THREADS, HOST_WEB, .stats = 1 << STAT_TASKS,
					       .stat_cgroups = { stat_cgroups, 1, 1 } });
	assert_int_equal(consumer_next(web)->details, 0);
	consumer_demand(db, &(struct demand){ DETAIL_CPUS, HOST_DB, .stats = 1 << STAT_CPU_LIMIT,
					      .stat_cgroups = { stat_cgroups + 1, 1, 1 } });
	consumer_next(db);
	assert_int_equal(host_state()->details, DETAIL_THREADS | DETAIL_CPUS);
	assert_int_equal(host_state()->detail_root, HOST_SHOP);
	const struct sample *sample = consumer_next(web);

	assert_int_equal(sample->details, DETAIL_THREADS);
	assert_int_equal(sample->detail_root, HOST_WEB);
	assert_int_equal(sample->threads.len, 1);
	assert_int_equal(sample->threads.at->counts.events[0], 2 * HOST_WEB);
	assert_int_equal(sample->stat_values.len, 1);
	assert_non_null(sample_stat_value(sample, HOST_WEB, STAT_TASKS));
	assert_int_equal(consumer_next(db)->cpus.len, 1);
	assert_int_equal(consumer_next(plain)->details | plain->last.stat_values.len, 0);
	consumer_close(web);
	consumer_close(db);
	for (int i = 0; i < 100 && host_state()->details; i++)
		consumer_next(plain);
	assert_int_equal(host_state()->details, 0);
}

enum {
	MANY = 20000
};

/* Returns with the consumer's request unanswered, and all but the last cgroup's files read. */
static void request_many_files(struct consumer *consumer)
{
	struct demand demand = { .stats = STAT_BIT(STAT_TASKS) };

	for (uint64_t id = 1; id <= MANY; id++)
		vec_push(&demand.stat_cgroups, id);
	host_state()->stuck_cgroup = MANY;
	host_state()->cgroups_read = 0;
	consumer_demand(consumer, &demand);
	vec_free(&demand.stat_cgroups);
	consumer->source->ops->request(consumer->source);
	for (int i = 0; i < 1000 && host_state()->cgroups_read < MANY - 1; i++)
		host_run(10);
	assert_int_equal(host_state()->cgroups_read, MANY - 1);
}

static void await_answer(const struct consumer *consumer, int samples_before)
{
	for (int i = 0; i < 1000 && consumer->samples == samples_before; i++)
		host_run(10);
	assert_int_equal(consumer->samples, samples_before + 1);
}

static void many_files_delay_only_the_viewer_that_wants_them(void **state)
{
	(void)state;
	host_spawn_collector(0);
	struct consumer *other = open_for("a"), *greedy = open_for("a");
	const int before = greedy->samples;
	const uint64_t began_ns = greedy->last.time_ns;

	request_many_files(greedy);
	for (int i = 0; i < 3; i++)
		assert_int_equal(consumer_next(other)->stat_values.len, 0);
	assert_int_equal(greedy->samples, before);
	host_state()->stuck_cgroup = 0;
	await_answer(greedy, before);
	assert_int_equal(host_state()->cgroups_read, MANY);
	assert_int_equal(greedy->last.stat_values.len, MANY);
	assert_int_equal(greedy->last.interval_ns, NS_PER_S);
	assert_int_equal(greedy->last.time_ns, began_ns + NS_PER_S);
	assert_int_equal(counts_of(consumer_next(greedy), HOST_WEB)->events[0], 4 * HOST_WEB);
}

static void one_stack_event_is_sampled_and_the_loser_is_told(void **state)
{
	(void)state;
	host_spawn_collector(0);
	struct consumer *late = open_for("a"), *early = open_for("a");

	consumer_demand(early, &(struct demand){ DETAIL_STACKS, HOST_WEB, .stack_event = "a" });
	consumer_next(early);
	consumer_demand(late, &(struct demand){ DETAIL_STACKS, HOST_DB, .stack_event = "b" });
	consumer_next(late);
	assert_non_null(host_warning(consumer_next(late), "stacks_busy"));
	assert_int_equal(late->last.details | late->last.stacks.len, 0);
	assert_string_equal(consumer_next(early)->stack_event, "a");
	assert_int_equal(early->last.stacks.len, 1);
	consumer_close(early);
	for (int i = 0; i < 100 && !late->last.details; i++)
		consumer_next(late);
	assert_string_equal(late->last.stack_event, "b");
}

static void other_viewers_cannot_keep_moving_a_profiles_root(void **state)
{
	(void)state;
	host_spawn_collector(0);
	struct consumer *profile = open_for("a"), *other = open_for("a");

	consumer_demand(profile, &(struct demand){ DETAIL_STACKS, .detail_root = HOST_WEB });
	consumer_next(profile);
	for (uint32_t i = 1; i < 5; i++) {
		consumer_demand(other,
				&(struct demand){ i % 2 * DETAIL_CPUS, .detail_root = HOST_DB });
		consumer_next(other);
		assert_int_equal(host_state()->detail_root, HOST_SHOP);
	}
	assert_int_equal(consumer_next(profile)->stacks.len, 1);
}

static void a_patient_profile_takes_its_own_stacks_and_holds_up_nobody(void **state)
{
	(void)state;
	host_spawn_collector(0);
	struct consumer *profile = open_for("a");

	consumer_demand(profile, &(struct demand){ DETAIL_STACKS, HOST_WEB, .patient = true });
	assert_alone(profile, "symbols");
	assert_int_equal(consumer_next(profile)->stacks.len, 1);
}

static void a_viewer_takes_over_from_a_killed_collector_and_marks_the_gap(void **state)
{
	(void)state;
	const pid_t collector = host_spawn_collector(3);
	struct consumer *viewer = open_for("abc");

	consumer_demand(viewer, &(struct demand){ DETAIL_THREADS, .detail_root = HOST_WEB });
	consumer_next(viewer);
	host_kill(collector);
	assert_false(consumer_next(viewer)->env->shared);
	assert_gap_and_whole_tree(viewer);
	assert_int_equal(viewer->last.interval_ns, NS_PER_S);
	assert_int_equal(viewer->last.details, DETAIL_THREADS);
	assert_false(consumer_next(viewer)->gap);
	const int fd = socket_connect(HOST_SOCKET, 0);

	assert_true(fd >= 0);
	close(fd);
}

static void pausing_lets_go_of_counters_and_socket_at_once(void **state)
{
	(void)state;
	struct consumer *first = open_for("abc");

	consumer_next(first);
	first->source->ops->pause(first->source, true);
	assert_int_equal(host_state()->open, 0);
	assert_int_equal(access(HOST_SOCKET, F_OK), -1);
	host_spawn_collector(0);
	first->source->ops->pause(first->source, false);
	assert_true(consumer_next(first)->env->shared);
	assert_gap_and_whole_tree(first);
}

static void a_stopped_collector_is_left_and_rejoined_when_it_runs_again(void **state)
{
	(void)state;
	const pid_t collector = host_spawn_collector(0);
	struct consumer *viewer = open_for("abc");

	kill(collector, SIGSTOP);
	assert_alone(viewer, "does not answer");
	assert_gap_and_whole_tree(viewer);
	kill(collector, SIGCONT);
	for (int i = 0; i < 300 && !consumer_next(viewer)->env->shared; i++)
		host_run(50);
	assert_true(viewer->last.env->shared);
	assert_int_equal(host_state()->open, 1);
}

/* Connections to it succeed, and nothing ever answers them. */
static struct listener *listen_in_silence(void)
{
	struct listener *listener;
	struct error error;

	assert_int_equal(socket_claim(HOST_SOCKET, false, &listener, &error), CLAIM_WON);
	return listener;
}

/* Had the loop waited for the welcome, it would have given up by now, and opened counters. */
static void the_loop_runs_on_while_an_election_waits_for_a_welcome(void **state)
{
	(void)state;
	const pid_t collector = host_spawn_collector(0);
	struct consumer *viewer = open_for("abc");

	host_kill(collector);
	struct listener *listener = listen_in_silence();

	host_run(300);
	assert_int_equal(poll(&(struct pollfd){ listener_fd(listener), POLLIN, 0 }, 1, 0), 1);
	assert_int_equal(host_state()->open, 0);
	listener_free(listener);
	assert_null(host_warning(consumer_next(viewer), "not_shared"));
	assert_gap_and_whole_tree(viewer);
}

static void the_loop_runs_on_while_another_holds_the_lock_and_a_pause_ends_the_wait(void **state)
{
	(void)state;
	struct consumer *own = open_for("abc");
	const int lock = open(HOST_SOCKET ".lock", O_RDONLY);

	assert_int_equal(flock(lock, LOCK_EX), 0);
	for (int i = 0; i < 2; i++) {
		own->source->ops->pause(own->source, true);
		own->source->ops->pause(own->source, false);
		host_run(100);
		assert_int_equal(host_state()->open, 0);
	}
	close(lock);
	assert_null(host_warning(consumer_next(own), "not_shared"));
	assert_int_equal(access(HOST_SOCKET, F_OK), 0);
}

static void a_slow_viewer_loses_nothing_to_a_storm_of_cgroups(void **state)
{
	(void)state;
	host_spawn_collector(0);
	struct consumer *slow = open_for("a"), *fast = open_for("a");

	host_state()->churn = 500;
	for (int i = 0; i < 9; i++)
		consumer_next(fast);
	assert_int_equal(consumer_next(slow)->cgroups.len, HOST_SECRET + 10 * 500);
	assert_false(slow->last.gap);
}

static int connect_and_send(const char *text)
{
	const int fd = socket_connect(HOST_SOCKET, NS_PER_S);

	assert_true(fd >= 0);
	send(fd, text, strlen(text), MSG_NOSIGNAL | MSG_DONTWAIT);
	return fd;
}

/* Runs a collector in this process meanwhile. The last bytes, if it closed the connection. */
static bool drain(int fd, char *tail, size_t size)
{
	ssize_t got;

	host_run(2);
	while ((got = recv(fd, tail, size - 1, MSG_DONTWAIT)) > 0)
		tail[got] = '\0';
	return !got || errno != EAGAIN;
}

static void a_viewer_that_never_reads_is_dropped_and_stalls_nobody(void **state)
{
	(void)state;
	struct consumer *own = open_for("abc");
	const int stuck = connect_and_send("{\"ask\":\"start\"}\n");
	struct pollfd closed = { stuck, POLLRDHUP, 0 };

	host_run(50);
	host_state()->churn = 10000;
	for (int i = 0; i < 30 && !poll(&closed, 1, 0); i++)
		assert_int_equal(consumer_next(own)->cgroups.len, HOST_SECRET + 10000);
	assert_true(closed.revents & POLLRDHUP);
	close(stuck);
}

static void a_bad_request_ends_only_that_connection(void **state)
{
	static const char *const cases[][2] = {
		{ "hello\n", "refusal" },
		{ "{\"ask\":\"everything\"}\n", "no known kind" },
		{ "{\"ask\":\"sample\"}\n", "first request" },
		{ "{\"ask\":\"start\"}\n{\"ask\":\"start\"}\n", "first request" },
		{ "{\"ask\":\"start\"}\n{\"ask\":\"demand\",\"gauged\":[-1.5]}\n", "malformed" },
	};
	struct consumer *own = open_for("abc");

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const int fd = connect_and_send(cases[i][0]);
		char tail[8192] = "";

		for (int turn = 0; turn < 5000 && !drain(fd, tail, sizeof(tail));)
			turn++;
		assert_non_null(strstr(tail, cases[i][1]));
		close(fd);
		assert_false(consumer_next(own)->gap);
	}
}

static void an_endless_request_is_cut_off(void **state)
{
	static const char bytes[1 << 16] = { 0 };
	size_t total = 0;

	(void)state;
	host_spawn_collector(0);
	const int fd = connect_and_send("{");

	while (total < 64 << 20 &&
	       (send(fd, bytes, sizeof(bytes), MSG_NOSIGNAL) > 0 || errno == EAGAIN))
		total += sizeof(bytes);
	assert_true(errno == EPIPE || errno == ECONNRESET);
	assert_true(total < 64 << 20);
	close(fd);
}

static void viewers_past_the_limit_count_alone(void **state)
{
	int fds[ROOT_VIEWER_LIMIT];

	(void)state;
	host_spawn_collector(0);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = connect_and_send("");
	assert_alone(open_for("a"), "too many viewers");
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		close(fds[i]);
}

static void a_stale_socket_is_replaced_by_one_for_root_alone(void **state)
{
	struct stat status;

	(void)state;
	host_kill(host_spawn_collector(0));
	assert_int_equal(access(HOST_SOCKET, F_OK), 0);
	host_spawn_collector(0);
	assert_true(consumer_next(open_for("a"))->env->shared);
	assert_int_equal(stat(HOST_SOCKET, &status), 0);
	assert_int_equal(status.st_mode & 0777, 0600);
}

static void nothing_else_is_unlinked_or_written_through(void **state)
{
	static const char *const cases[][2] = {
		{ "file/socket", "not a socket" },	{ "link/socket", "not a socket" },
		{ "lock/socket", "socket.lock" },	{ "linked/socket", "symbolic link" },
		{ "absent/run/socket", "cannot make" }, { "real/", "names a directory" },
	};
	struct share_options options = host_options("a");
	char text[16];

	(void)state;
	scratch_write("file/socket", "precious");
	scratch_link("link/socket", "../victim");
	scratch_link("lock/socket.lock", "../victim");
	scratch_directory("real");
	scratch_link("linked", "real");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		options.socket = cases[i][0];
		assert_alone(consumer_open(&options), cases[i][1]);
	}
	file_read(AT_FDCWD, "file/socket", text, sizeof(text));
	assert_string_equal(text, "precious");
	assert_true(readlink("link/socket", text, sizeof(text)) > 0);
	assert_int_equal(access("victim", F_OK), -1);
	assert_int_equal(rmdir("real"), 0);
}

static void a_path_longer_than_a_socket_address_works(void **state)
{
	autofree char *path = xasprintf("%0200d/socket", 0);
	struct share_options options = host_options("a");

	(void)state;
	options.socket = path;
	assert_null(host_warning(consumer_next(consumer_open(&options)), "not_shared"));
	assert_int_equal(access(path, F_OK), 0);
}

static void a_collector_that_is_not_root_is_not_trusted(void **state)
{
	const struct sockaddr_un address = { AF_UNIX, HOST_SOCKET };
	const int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	(void)state;
	scratch_directory("run");
	assert_int_equal(bind(fd, (const struct sockaddr *)&address, sizeof(address)), 0);
	assert_int_equal(seteuid(65534), 0);
	const int listening = listen(fd, 1);

	assert_int_equal(seteuid(0) | listening, 0);
	assert_alone(open_for("a"), "not root's");
	close(fd);
}

static void one_shot_commands_and_the_files_backend_offer_nothing(void **state)
{
	struct share_options options = host_options("a");

	(void)state;
	options.offer = false;
	assert_null(host_warning(consumer_next(consumer_open(&options)), "not_shared"));
	assert_int_equal(access("run", F_OK), -1);
	host_state()->files = true;
	consumer_next(open_for("a"));
	assert_int_equal(access(HOST_SOCKET, F_OK), -1);
}

static void serving_users_fails_unless_it_is_the_collector(void **state)
{
	struct share_options options = host_options("a");

	(void)state;
	options.allow_users = options.must_offer = true;
	host_state()->files = true;
	assert_non_null(strstr(consumer_open(&options)->error.message, "holds counters"));
	host_state()->files = false;
	autofree char *holder = xasprintf("another collector (PID %d)", host_spawn_collector(0));

	assert_non_null(strstr(consumer_open(&options)->error.message, holder));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(each_viewer_gets_all_of_its_time_once_whatever_the_others_ask),
		host_test(events_come_in_the_viewers_order_under_its_names),
		host_test(a_viewer_that_wants_other_counters_counts_alone_and_says_why),
		host_test(a_newcomer_gets_the_backlog_only_if_it_wants_it),
		host_test(demands_are_united_and_each_gets_back_only_its_own),
		host_test(many_files_delay_only_the_viewer_that_wants_them),
		host_test(one_stack_event_is_sampled_and_the_loser_is_told),
		host_test(other_viewers_cannot_keep_moving_a_profiles_root),
		host_test(a_patient_profile_takes_its_own_stacks_and_holds_up_nobody),
		host_test(a_viewer_takes_over_from_a_killed_collector_and_marks_the_gap),
		host_test(pausing_lets_go_of_counters_and_socket_at_once),
		host_test(a_stopped_collector_is_left_and_rejoined_when_it_runs_again),
		host_test(the_loop_runs_on_while_an_election_waits_for_a_welcome),
		host_test(the_loop_runs_on_while_another_holds_the_lock_and_a_pause_ends_the_wait),
		host_test(a_slow_viewer_loses_nothing_to_a_storm_of_cgroups),
		host_test(a_viewer_that_never_reads_is_dropped_and_stalls_nobody),
		host_test(a_bad_request_ends_only_that_connection),
		host_test(an_endless_request_is_cut_off),
		host_test(viewers_past_the_limit_count_alone),
		host_test(a_stale_socket_is_replaced_by_one_for_root_alone),
		host_test(nothing_else_is_unlinked_or_written_through),
		host_test(a_path_longer_than_a_socket_address_works),
		host_test(a_collector_that_is_not_root_is_not_trusted),
		host_test(one_shot_commands_and_the_files_backend_offer_nothing),
		host_test(serving_users_fails_unless_it_is_the_collector),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
