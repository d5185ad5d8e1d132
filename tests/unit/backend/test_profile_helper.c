#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/profile/helper.h"
#include "base/clock.h"

#include <cmocka.h>

#define LONG_NS (30 * NS_PER_S)

static void free_and_reap(struct helper *helper)
{
	struct event_base *loop = event_base_new();

	helper_free(helper, loop);
	event_base_dispatch(loop);
	event_base_free(loop);
}

static enum helper_state run(helper_job *job, const void *argument, uint64_t timeout_ns)
{
	struct helper *helper = helper_start(job, argument, timeout_ns);
	enum helper_state state;

	while ((state = helper_poll(helper)) == HELPER_RUNNING)
		usleep(1000);
	free_and_reap(helper);
	return state;
}

static bool crash(const void *argument, int output)
{
	(void)argument;
	(void)output;
	__builtin_trap();
}

static bool hang(const void *argument, int output)
{
	const pid_t self = getpid();

	(void)argument;
	helper_drop_privilege();
	return write(output, &self, sizeof(self)) > 0 && pause();
}

static bool lacks_fd(const void *argument, int output)
{
	(void)output;
	return fcntl(*(const int *)argument, F_GETFD) < 0 && write(STDERR_FILENO, "x", 1) < 0;
}

static bool is_powerless(const void *argument, int output)
{
	(void)argument;
	helper_drop_privilege();
	if (geteuid() == 0 || chroot("/") == 0)
		return false;
	helper_confine();
	return open("/", O_RDONLY) < 0 && socket(AF_UNIX, SOCK_STREAM, 0) < 0 &&
	       write(output, "x", 1) == 1;
}

static void test_a_crash_or_a_hang_is_a_failure_and_leaves_no_process(void **state)
{
	(void)state;
	assert_int_equal(run(crash, NULL, LONG_NS), HELPER_FAILED);
	assert_int_equal(run(hang, NULL, 20 * NS_PER_MS), HELPER_TIMED_OUT);
	assert_int_equal(waitpid(-1, NULL, WNOHANG | __WALL), -1);
	assert_int_equal(errno, ECHILD);
}

static void test_it_holds_none_of_our_fds(void **state)
{
	const int fd = fcntl(STDERR_FILENO, F_DUPFD, 100);

	(void)state;
	assert_int_equal(run(lacks_fd, &fd, LONG_NS), HELPER_DONE);
	close(fd);
}

static void test_once_confined_it_can_only_write_its_result(void **state)
{
	(void)state;
	assert_int_equal(run(is_powerless, NULL, LONG_NS), HELPER_DONE);
}

static void test_waiting_for_a_command_does_not_see_it(void **state)
{
	struct helper *helper = helper_start(hang, NULL, LONG_NS);

	(void)state;
	assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
	assert_int_equal(errno, ECHILD);
	free_and_reap(helper);
}

static void abandon_a_helper(int report)
{
	struct helper *helper = helper_start(hang, NULL, LONG_NS);
	pid_t pid;

	while (pread(helper_output(helper), &pid, sizeof(pid), 0) != sizeof(pid))
		usleep(1000);
	_exit(write(report, &pid, sizeof(pid)) < 0);
}

static void test_it_dies_with_its_parent(void **state)
{
	int ends[2], status;
	pid_t orphan;

	(void)state;
	assert_int_equal(pipe(ends), 0);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	const pid_t parent = fork();

	if (parent == 0)
		abandon_a_helper(ends[1]);
	assert_int_equal(read(ends[0], &orphan, sizeof(orphan)), sizeof(orphan));
	assert_int_equal(waitpid(parent, NULL, 0), parent);
	assert_int_equal(waitpid(orphan, &status, __WALL), orphan);
	assert_int_equal(WTERMSIG(status), SIGKILL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_crash_or_a_hang_is_a_failure_and_leaves_no_process),
		cmocka_unit_test(test_it_holds_none_of_our_fds),
		cmocka_unit_test(test_once_confined_it_can_only_write_its_result),
		cmocka_unit_test(test_waiting_for_a_command_does_not_see_it),
		cmocka_unit_test(test_it_dies_with_its_parent),
	};

	/* A helper that outlived its kill would leave a wait here for ever. */
	alarm(60);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
