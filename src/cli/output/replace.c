#include "cli/output/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

static bool is_open_as(int fd, const struct stat *file)
{
	struct stat status;

	return !fstat(fd, &status) && status.st_dev == file->st_dev &&
	       status.st_ino == file->st_ino;
}

bool replace_applies(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return errno == ENOENT;
	return S_ISREG(status.st_mode) && !is_open_as(STDOUT_FILENO, &status) &&
	       !is_open_as(STDERR_FILENO, &status);
}

static char *draft_template(const char *path)
{
	const char *slash = strrchr(path, '/');

	return xasprintf("%.*s.cgperf-XXXXXX", slash ? (int)(slash + 1 - path) : 0, path);
}

char *replace_prepare(const char *path)
{
	char *target = realpath(path, NULL) ?: xstrdup(path);
	autofree char *draft = draft_template(target);
	const int fd = mkostemp(draft, O_CLOEXEC);

	if (fd < 0) {
		free(target);
		return NULL;
	}
	close(fd);
	unlink(draft);
	return target;
}

static int copy_permissions(int fd, const char *path)
{
	const mode_t mask = umask(0);
	struct stat former;

	umask(mask);
	if (lstat(path, &former) || !S_ISREG(former.st_mode))
		return fchmod(fd, DEFFILEMODE & ~mask);
	/* Only root can give a file away. */
	if (fchown(fd, former.st_uid, former.st_gid) && errno != EPERM && errno != EINVAL)
		return -1;
	return fchmod(fd, former.st_mode & DEFFILEMODE);
}

int replace_file(const char *path, void (*fill)(FILE *stream, const void *context),
		 const void *context)
{
	autofree char *draft = draft_template(path);
	const int fd = mkostemp(draft, O_CLOEXEC);

	if (fd < 0)
		return -1;
	FILE *stream = alloc_check(fdopen(fd, "w"));

	fill(stream, context);
	const bool written = !fflush(stream) && !ferror(stream) && !copy_permissions(fd, path);

	if (!fclose(stream) && written && !rename(draft, path))
		return 0;
	const int cause = errno;

	unlink(draft);
	errno = cause;
	return -1;
}
