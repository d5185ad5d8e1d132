#include "backend/profile/symbols/locate.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

enum {
	CGROUP_MATE_LIMIT = 4,
	START_TIME_FIELD = 22,
};

static int open_root(uint32_t pid)
{
	autofree char *path = xasprintf("/proc/%u/root", pid);

	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static void add_root(fd_list *roots, int fd)
{
	if (fd >= 0)
		vec_push(roots, fd);
}

static void add_cgroup_roots(fd_list *roots, const struct hierarchy *hierarchy,
			     const struct node *node)
{
	struct hierarchy reopened = *hierarchy;
	char pids[256];

	reopened.fd = open(hierarchy->mount, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	const int directory = hierarchy_open(&reopened, node);
	char *next = file_read(directory, "cgroup.procs", pids, sizeof(pids)) == 0 ? pids : NULL;

	for (int count = 0; next && *next && count < CGROUP_MATE_LIMIT; count++)
		add_root(roots, open_root((uint32_t)strtoul(next, &next, 10)));
	close(directory);
	close(reopened.fd);
}

fd_list locate_roots(const struct dso_user *user, const struct hierarchy *hierarchy,
		     const struct node *node)
{
	fd_list roots = { 0 };

	add_root(&roots, open_root(user->pid));
	if (!roots.len && node)
		add_cgroup_roots(&roots, hierarchy, node);
	for (int at = 0; at < ANCESTOR_COUNT; at++)
		add_root(&roots, open_root(user->ancestors[at]));
	add_root(&roots, open("/", O_PATH | O_DIRECTORY | O_CLOEXEC));
	return roots;
}

/* An O_PATH fd, so that no device or pipe is opened. Links cannot lead out of the root. */
static int find_in_root(int root, const char *path, uint64_t flags)
{
	const struct open_how how = { .flags = O_PATH | O_CLOEXEC | flags,
				      .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };

	return (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
}

static bool is_inode_of(int fd, const struct stat *status, const struct region *region)
{
	struct statfs system;

	if (status->st_dev == region->device)
		return status->st_ino == region->inode;
	if (fstatfs(fd, &system) < 0)
		return false;
	/* These two give stat() a device of their own; overlayfs may put the layer in the inode. */
	if (system.f_type == OVERLAYFS_SUPER_MAGIC)
		return (uint32_t)status->st_ino == (uint32_t)region->inode;
	return system.f_type == BTRFS_SUPER_MAGIC && status->st_ino == region->inode;
}

/* Closes `found`. */
static int open_found(int found, const struct region *region)
{
	autofree char *path = xasprintf("/proc/self/fd/%d", found);
	struct stat status;
	int fd = -1;

	if (found < 0)
		return -1;
	if (fstat(found, &status) == 0 && S_ISREG(status.st_mode) &&
	    (!region || is_inode_of(found, &status, region)))
		fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	close(found);
	return fd;
}

int locate_mapped(const struct dso_user *user)
{
	const struct region *region = &user->region;
	autofree char *mapped = xasprintf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, user->pid,
					  region->start, region->end);
	autofree char *program = xasprintf("/proc/%u/exe", user->pid);
	const int fd = open_found(open(mapped, O_PATH | O_CLOEXEC), region);

	/* map_files takes more privilege, and the exact range, which mprotect() can change. */
	return fd >= 0 ? fd : open_found(open(program, O_PATH | O_CLOEXEC), region);
}

int locate_path(const fd_list *roots, const char *path, const struct region *region)
{
	vec_each(root, roots) {
		const int fd = open_found(find_in_root(*root, path, 0), region);

		if (fd >= 0)
			return fd;
	}
	return -1;
}

/* The last number on a line of /proc/PID/status: the innermost pid, or the file system uid. */
static int64_t read_status_number(uint32_t pid, const char *key)
{
	autofree char *path = xasprintf("/proc/%u/status", pid);
	autofree char *line = file_find_line(AT_FDCWD, path, text_starts_with, key);
	const char *last = line ? strrchr(line, '\t') : NULL;

	return last ? strtoll(last, NULL, 10) : -1;
}

/* In seconds since the epoch, rounded down; or -1. */
static int64_t read_start_time(uint32_t pid)
{
	autofree char *path = xasprintf("/proc/%u/stat", pid);
	char text[1024];
	const char *field =
		file_read(AT_FDCWD, path, text, sizeof(text)) ? NULL : strrchr(text, ')');

	for (int number = 2; field && number < START_TIME_FIELD; number++)
		field = strchr(field + 1, ' ');
	if (!field)
		return -1;
	/* In a time namespace either term can be negative, and has then wrapped around. */
	const uint64_t boot_ns = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME);
	const uint64_t tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);

	return (int64_t)((boot_ns + strtoull(field, NULL, 10) * tick_ns) / NS_PER_S);
}

int locate_jit_map(uint32_t pid)
{
	const int64_t inner = read_status_number(pid, "NSpid:");
	autofree char *path = xasprintf("tmp/perf-%" PRId64 ".map", inner < 0 ? pid : inner);
	const int root = open_root(pid), found = find_in_root(root, path, O_NOFOLLOW);
	struct stat status;

	close(root);
	/* Anyone can write to /tmp, and an earlier process with this pid may have left its map. */
	if (fstat(found, &status) == 0 && status.st_nlink == 1 &&
	    (status.st_uid == 0 || status.st_uid == read_status_number(pid, "Uid:")) &&
	    status.st_mtime >= read_start_time(pid) - 1)
		return open_found(found, NULL);
	close(found);
	return -1;
}
