/* Which socket is meant, from inside a container that has the host's files. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/stat.h>

#include "../support/scratch.h"
#include "share/share.h"

#define HOSTS "host/run/cgperf/socket"

static void assert_socket(const char *given, const char *expected)
{
	autofree char *path = share_socket_path(given, "host");

	assert_string_equal(path, expected);
}

static void the_hosts_socket_is_used_if_it_has_one_and_no_other_is_named(void **state)
{
	(void)state;
	unsetenv("CGPERF_SOCKET");
	assert_socket(NULL, "/run/cgperf/socket");
	scratch_write(HOSTS, "not a socket");
	assert_socket(NULL, "/run/cgperf/socket");
	scratch_remove(HOSTS);
	assert_int_equal(mknod(HOSTS, S_IFSOCK | 0600, 0), 0);
	assert_socket(NULL, HOSTS);
	assert_socket("given", "given");
	setenv("CGPERF_SOCKET", "set", 1);
	assert_socket(NULL, "set");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(the_hosts_socket_is_used_if_it_has_one_and_no_other_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
