#include "scratch.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

int scratch_enter(void **state)
{
	const char *parent = getenv("TMPDIR");
	char *path = xasprintf("%s/cgperf-scratch-XXXXXX", parent ? parent : "/tmp");

	*state = path;
	return mkdtemp(path) ? chdir(path) : -1;
}

int scratch_leave(void **state)
{
	autofree char *path = *state;

	scratch_remove(path);
	return chdir("/");
}

void scratch_parents(const char *path)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		autofree char *parent = xstrndup(path, (size_t)(slash - path));

		mkdir(parent, 0755);
	}
}

void scratch_directory(const char *path)
{
	scratch_parents(path);
	assert_int_equal(mkdir(path, 0755), 0);
}

void scratch_link(const char *path, const char *target)
{
	scratch_parents(path);
	assert_int_equal(symlink(target, path), 0);
}

void scratch_write(const char *path, const char *format, ...)
{
	va_list arguments;

	scratch_parents(path);
	FILE *file = fopen(path, "we");

	assert_non_null(file);
	va_start(arguments, format);
	vfprintf(file, format, arguments);
	va_end(arguments);
	assert_int_equal(fclose(file), 0);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status, (void)kind, (void)walk;
	return remove(path);
}

void scratch_remove(const char *path)
{
	assert_int_equal(nftw(path, remove_one, 16, FTW_DEPTH | FTW_PHYS), 0);
}
