#include "backend/cgroup/names/host.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"

/* Parsed JSON can take fifty times the size of its text. */
enum {
	SYSTEM_FILE_LIMIT = 4 << 20,
	USER_FILE_LIMIT = 512 << 10,
	USER_ALLOWANCE = 1 << 20, /* a user can make any number of cgroups, each with its file */
	LISTING_LIMIT = 20000,
};

static int open_below(struct host_dir base, const char *path, int flags)
{
	/* In the root, an absolute link such as a moved /var/lib/docker means what the host means.
	 */
	const struct open_how how = {
		.flags = (unsigned int)(flags | O_CLOEXEC),
		.resolve = base.untrusted ? RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV
					  : RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};

	return (int)syscall(SYS_openat2, base.fd, path, &how, sizeof(how));
}

int host_open_directory(struct host_dir base, const char *path)
{
	return open_below(base, path, O_PATH | O_DIRECTORY);
}

static int open_regular(struct host_dir base, const char *path, int flags, size_t *size)
{
	const off_t limit = base.untrusted ? USER_FILE_LIMIT : SYSTEM_FILE_LIMIT;
	const int fd = open_below(base, path, flags | O_NOFOLLOW);
	struct stat status;

	if (fd < 0)
		return -1;
	if (fstat(fd, &status) || !S_ISREG(status.st_mode) || status.st_size > limit) {
		close(fd);
		return -1;
	}
	*size = (size_t)status.st_size;
	return fd;
}

static bool charge_allowance(struct host_dir base, size_t size)
{
	if (!base.spent)
		return true;
	if (*base.spent + size > USER_ALLOWANCE)
		return false;
	*base.spent += size;
	return true;
}

char *host_read_bytes(struct host_dir base, const char *path, size_t *size)
{
	/* Merely opening a device or a FIFO has effects, so look first. */
	int fd = open_regular(base, path, O_PATH, size);

	if (fd < 0)
		return NULL;
	close(fd);
	if (!charge_allowance(base, *size))
		return NULL;
	fd = open_regular(base, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, size);
	if (fd < 0)
		return NULL;
	char *text = xcalloc(*size + 1, 1);
	const bool whole = read(fd, text, *size) == (ssize_t)*size;

	close(fd);
	if (whole)
		return text;
	free(text);
	return NULL;
}

char *host_read(struct host_dir base, const char *path)
{
	size_t size;

	return host_read_bytes(base, path, &size);
}

json_t *host_read_json(struct host_dir base, const char *path)
{
	autofree char *text = host_read(base, path);

	return text ? json_loads(text, JSON_DECODE_INT_AS_REAL, NULL) : NULL;
}

char *host_read_link(struct host_dir base, const char *directory, const char *name)
{
	const int fd = host_open_directory(base, directory);
	char target[NAME_MAX + 1];

	if (fd < 0)
		return NULL;
	const ssize_t length = readlinkat(fd, name, target, sizeof(target));

	close(fd);
	return length > 0 && length <= NAME_MAX ? xstrndup(target, (size_t)length) : NULL;
}

void host_list(struct host_dir base, const char *path,
	       void (*visit)(const char *name, json_t *into), json_t *into)
{
	const int fd = open_below(base, path, O_RDONLY | O_DIRECTORY);
	const struct dirent *entry;

	if (fd < 0)
		return;
	DIR *directory = alloc_check(fdopendir(fd));

	for (int seen = 0; seen < LISTING_LIMIT && (entry = readdir(directory)); seen++)
		visit(entry->d_name, into);
	closedir(directory);
}

const char *host_string(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text && *text ? text : NULL;
}
