#include "backend/cgroup/mounts/hierarchy.h"

#include <errno.h>
#include <fcntl.h>
#include <libcgroup.h>
#include <limits.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

/* Fails for a mount that another one hides, since its magic number is then the other's. */
static bool open_mount(struct hierarchy *hierarchy, const char *name, const char *mount, long magic)
{
	const int fd = open(mount, DIRECTORY_FLAGS);
	struct statfs filesystem;
	struct stat status;

	if (fd < 0)
		return false;
	if (fstatfs(fd, &filesystem) || filesystem.f_type != magic || fstat(fd, &status)) {
		close(fd);
		return false;
	}
	*hierarchy = (struct hierarchy){
		.name = xstrdup(name),
		.mount = xstrdup(mount),
		.fd = fd,
		.root_id = status.st_ino,
		.device = status.st_dev,
	};
	return true;
}

static void close_mount(struct hierarchy *hierarchy)
{
	free(hierarchy->name);
	free(hierarchy->mount);
	close(hierarchy->fd);
}

/* libcgroup knows mounts by their controllers, so it misses a v2 mount that has none. */
static void add_unified(hierarchy_list *mounted)
{
	FILE *table = setmntent("/proc/self/mounts", "re");

	if (!table)
		return;
	for (const struct mntent *entry; (entry = getmntent(table));) {
		struct hierarchy offered;

		if (strcmp(entry->mnt_type, "cgroup2") != 0 ||
		    !open_mount(&offered, "unified", entry->mnt_dir, CGROUP2_SUPER_MAGIC))
			continue;
		/* Of several mounts the first is kept, unless a later one shows the whole tree. */
		if (!mounted->len) {
			vec_push(mounted, offered);
		} else if (hierarchy_is_whole(&offered) && !hierarchy_is_whole(mounted->at)) {
			close_mount(mounted->at);
			*mounted->at = offered;
		} else {
			close_mount(&offered);
		}
	}
	endmntent(table);
}

static uint32_t kernel_number(const char *controller)
{
	struct controller_data data;
	void *handle = NULL;
	uint32_t number = 0;

	for (int result = cgroup_get_all_controller_begin(&handle, &data); !result && !number;
	     result = cgroup_get_all_controller_next(&handle, &data))
		if (!strcmp(data.name, controller))
			number = (uint32_t)data.hierarchy;
	cgroup_get_all_controller_end(&handle);
	return number;
}

static void add_controllers(hierarchy_list *mounted)
{
	struct cgroup_mount_point point;
	void *handle = NULL;

	for (int result = cgroup_get_controller_begin(&handle, &point); !result;
	     result = cgroup_get_controller_next(&handle, &point)) {
		/* It is 0 for a controller on v2, and for a hierarchy that only has a name. */
		const uint32_t number = kernel_number(point.name);
		struct hierarchy found;

		if (number && open_mount(&found, point.name, point.path, CGROUP_SUPER_MAGIC)) {
			found.id = number;
			vec_push(mounted, found);
		}
	}
	cgroup_get_controller_end(&handle);
}

int hierarchy_list_mounted(hierarchy_list *mounted, struct error *error)
{
	*mounted = (hierarchy_list){ 0 };
	add_unified(mounted);
	if (!cgroup_init())
		add_controllers(mounted);
	if (mounted->len)
		return 0;
	return error_set(error, "no cgroup filesystem is mounted where this user can read it; "
				"run `mount -t cgroup2 none /sys/fs/cgroup`");
}

void hierarchy_list_free(hierarchy_list *mounted)
{
	vec_each(hierarchy, mounted)
		close_mount(hierarchy);
	vec_free(mounted);
}

const struct hierarchy *hierarchy_find(const hierarchy_list *mounted, const char *name)
{
	vec_each(hierarchy, mounted)
		if (!strcmp(hierarchy->name, name))
			return hierarchy;
	return NULL;
}

bool hierarchy_is_whole(const struct hierarchy *hierarchy)
{
	/* Only the true root of a v1 tree has the one, and only that of v2 lacks the other. */
	if (hierarchy->id)
		return !faccessat(hierarchy->fd, "release_agent", F_OK, 0);
	return faccessat(hierarchy->fd, "cgroup.events", F_OK, 0) != 0;
}

bool hierarchy_has_cpu_file(const hierarchy_list *mounted, const struct hierarchy *hierarchy)
{
	const struct hierarchy *cpuacct = hierarchy_find(mounted, "cpuacct");

	return !hierarchy->id || (cpuacct && cpuacct->id == hierarchy->id);
}

/* Opens as many whole components as the kernel takes at once, and moves past them. */
static int open_part(int directory, char **path)
{
	const char *part = *path;
	char *cut = strnlen(part, PATH_MAX) < PATH_MAX ? NULL : memrchr(part, '/', PATH_MAX);

	if (cut)
		*cut = '\0';
	*path = cut ? cut + 1 : NULL;
	const int fd = openat(directory, *part ? part : ".", DIRECTORY_FLAGS | O_NOFOLLOW);

	return fd < 0 ? -errno : fd;
}

int hierarchy_open(const struct hierarchy *hierarchy, const struct node *node)
{
	autofree char *path = node_path(node);
	char *rest = path + 1;
	int fd = open_part(hierarchy->fd, &rest);

	while (rest && fd >= 0) {
		const int above = fd;

		fd = open_part(above, &rest);
		close(above);
	}
	return fd;
}

int hierarchy_open_same(const struct hierarchy *hierarchy, const struct node *node)
{
	const int fd = hierarchy_open(hierarchy, node);
	struct stat status = { 0 };

	if (fd < 0 || (!fstat(fd, &status) && status.st_dev == hierarchy->device &&
		       status.st_ino == node->id))
		return fd;
	close(fd);
	return status.st_dev == hierarchy->device ? -ENOENT : -EXDEV;
}

const struct hierarchy *hierarchy_of_perf_events(const hierarchy_list *mounted)
{
	const struct hierarchy *own = hierarchy_find(mounted, "perf_event");

	return own ? own : hierarchy_find(mounted, "unified");
}
