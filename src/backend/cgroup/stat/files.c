/*
 * Controllers' files are read through libcgroup, except where it would be wrong:
 *
 * - It reports a failed read as the end of the file. For the I/O files, which are summed and may
 *   be empty, that would be a zero or a partial sum.
 * - It finds files by controller, and pressure files have none.
 * - It knows no v2 mount without controllers, and only one mount of each controller.
 * - It cuts a path at FILENAME_MAX without saying so.
 *
 * Those are read from the directory's fd. It also opens by path, which by then may be another
 * cgroup's, so what it read counts only if the path still leads to the same directory afterwards.
 */
#include "backend/cgroup/stat/files.h"

#include <errno.h>
#include <libcgroup.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backend/cgroup/stat/formats.h"
#include "base/clock.h"
#include "base/file.h"

enum {
	TEXT_SIZE = 1 << 20 /* half for each of two files: v1's I/O figures for 3,000 disks fit */
};

struct route {
	const struct hierarchy *hierarchy; /* NULL if this host has no such file */
	bool through_library;
};

struct stat_files {
	const struct hierarchy *shown;
	struct disks disks;
	const struct hierarchy *io; /* NULL if there is none */
	struct route routes[STAT_FORMAT_COUNT];
	char text[TEXT_SIZE];
};

/* A cgroup's open directory in one hierarchy. */
struct cgroup_dir {
	int fd;
	struct stat status;
	const char *path; /* below the mount */
};

static const struct hierarchy *find_home(const hierarchy_list *mounted,
					 const struct stat_format *format)
{
	const struct hierarchy *v1 =
		format->controller ? hierarchy_find(mounted, format->controller) : NULL;

	if (!format->unified)
		return v1;
	return v1 ? NULL : hierarchy_find(mounted, "unified");
}

static bool library_reads(const struct stat_format *format, const struct hierarchy *hierarchy)
{
	autofree char *mount = NULL;

	if (!format->controller || !strcmp(format->controller, "blkio"))
		return false;
	return !cgroup_get_subsys_mount_point(format->controller, &mount) &&
	       !strcmp(mount, hierarchy->mount);
}

struct stat_files *stat_files_new(const hierarchy_list *mounted, const struct hierarchy *shown,
				  const char *root)
{
	struct stat_files *files = xcalloc(1, sizeof(*files));

	files->shown = shown;
	files->disks.root = root;
	for (int i = 0; i < STAT_FORMAT_COUNT; i++) {
		const struct hierarchy *home = find_home(mounted, &stat_formats[i]);

		/* A path in a whole tree and the same one in a subtree are different cgroups. */
		if (home && hierarchy_is_whole(home) == hierarchy_is_whole(shown))
			files->routes[i] =
				(struct route){ home, library_reads(&stat_formats[i], home) };
		if (stat_formats[i].parse_io && files->routes[i].hierarchy)
			files->io = home;
	}
	return files;
}

void stat_files_free(struct stat_files *files)
{
	disks_clear(&files->disks);
	free(files);
}

void stat_files_refresh(struct stat_files *files)
{
	disks_clear(&files->disks);
}

static bool open_dir(struct cgroup_dir *dir, const struct hierarchy *hierarchy,
		     const struct node *node)
{
	dir->fd = hierarchy_open(hierarchy, node);
	if (dir->fd < 0)
		return false;
	if (!fstat(dir->fd, &dir->status))
		return true;
	close(dir->fd);
	return false;
}

static bool read_through_library(const char *controller, const char *path, const char *file,
				 char *text, size_t size)
{
	void *handle = NULL;
	size_t length = 0;
	int result =
		cgroup_read_value_begin(controller, path, (char *)file, &handle, text, (int)size);

	while (!result && (length += strlen(text + length)) < size - 1)
		result = cgroup_read_value_next(&handle, text + length, (int)(size - length));
	if (handle)
		cgroup_read_value_end(&handle);
	if (result != ECGEOF || !length)
		return false;
	if (text[length - 1] == '\n')
		text[length - 1] = '\0';
	return true;
}

static bool still_at_path(const struct cgroup_dir *dir, const struct hierarchy *hierarchy)
{
	struct stat now;

	return !fstatat(hierarchy->fd, dir->path + 1, &now, AT_EMPTY_PATH) &&
	       now.st_ino == dir->status.st_ino && now.st_dev == dir->status.st_dev;
}

static bool read_text(const struct route *route, const char *controller,
		      const struct cgroup_dir *dir, const char *file, char *text, size_t size)
{
	if (route->through_library &&
	    strlen(route->hierarchy->mount) + strlen(dir->path) + NAME_MAX < FILENAME_MAX)
		return read_through_library(controller, dir->path, file, text, size) &&
		       still_at_path(dir, route->hierarchy);
	/* Text that nearly fills the buffer may have been cut. */
	return !file_read(dir->fd, file, text, size) && strlen(text) < size - 8;
}

static bool leaves_children_out(const struct stat_format *format, const struct cgroup_dir *dir)
{
	uint64_t recursive;

	if (dir->status.st_nlink == LEAF_LINKS)
		return false;
	return format->own_only ||
	       (format->recursive && !file_read_number(dir->fd, format->recursive, &recursive) &&
		!recursive);
}

static bool read_format(struct stat_files *files, int index, const struct cgroup_dir *dir)
{
	const struct stat_format *format = &stat_formats[index];
	const struct route *route = &files->routes[index];

	if (leaves_children_out(format, dir) ||
	    !read_text(route, format->controller, dir, format->file, files->text, TEXT_SIZE / 2))
		return false;
	if (!format->second_file)
		return true;
	char *end = stpcpy(strchr(files->text, '\0'), " ");

	return read_text(route, format->controller, dir, format->second_file, end, TEXT_SIZE / 2);
}

static void take_values(struct stat_files *files, int index, const struct cgroup_dir *dir,
			struct stat_set *values)
{
	const struct stat_format *format = &stat_formats[index];

	values->files += format->second_file ? 2 : 1;
	if (!read_format(files, index, dir)) {
		if (format->unified && faccessat(dir->fd, format->file, F_OK, 0) &&
		    errno == ENOENT && !faccessat(dir->fd, "cgroup.procs", F_OK, 0))
			values->disabled |= format->stats;
		return;
	}
	const uint64_t now = clock_ns(CLOCK_MONOTONIC);

	for (int stat = 0; stat < STAT_COUNT; stat++)
		if (format->stats & STAT_BIT(stat))
			values->of[stat] = (struct stat_field){ .value = values->of[stat].value,
								.time_ns = now,
								.directory = dir->status.st_ino };
	if (format->parse_io)
		format->parse_io(files->text, &files->disks, values);
	else
		format->parse(files->text, (enum cgroup_stat_id)__builtin_ctz(format->stats),
			      values);
}

static void follow_route(struct stat_files *files, int index, const struct node *node,
			 const struct cgroup_dir *own, struct stat_set *values)
{
	const struct hierarchy *hierarchy = files->routes[index].hierarchy;
	struct cgroup_dir other = { .path = own->path };

	if (hierarchy->id == files->shown->id) {
		take_values(files, index, own, values);
	} else if (open_dir(&other, hierarchy, node)) {
		take_values(files, index, &other, values);
		close(other.fd);
	}
}

struct stat_set stat_files_read(struct stat_files *files, const struct node *node, uint32_t wanted)
{
	autofree char *path = node_path(node);
	struct cgroup_dir own = { .path = path };
	struct stat_set values = { 0 };

	if (!open_dir(&own, files->shown, node))
		return values;
	for (int i = 0; i < STAT_FORMAT_COUNT && own.status.st_ino == node->id; i++)
		if (files->routes[i].hierarchy && (stat_formats[i].stats & wanted))
			follow_route(files, i, node, &own, &values);
	close(own.fd);
	values.found &= wanted;
	return values;
}

bool stat_files_io_is_shown(const struct stat_files *files)
{
	return files->io && files->io->id == files->shown->id;
}

int stat_files_read_disks(struct stat_files *files, const struct node *node, bool limits,
			  disk_io_list *disks)
{
	const struct route route = { .hierarchy = files->io };
	struct cgroup_dir dir = { 0 };
	int count = 0;

	if (!files->io || !open_dir(&dir, files->io, node))
		return 0;
	bool good = !stat_files_io_is_shown(files) || dir.status.st_ino == node->id;

	for (const struct disk_format *format = disk_formats; good && format->file; format++) {
		if (format->unified != !files->io->id || (format->limits && !limits))
			continue;
		count++;
		if (read_text(&route, NULL, &dir, format->file, files->text, TEXT_SIZE))
			disk_format_parse(format, files->text, disks);
		else
			good = format->limits;
	}
	close(dir.fd);
	vec_each(disk, disks) {
		disk->cgroup = node->id;
		snprintf(disk->name, sizeof(disk->name), "%s",
			 disks_name(&files->disks, disk->device));
	}
	return good ? count : 0;
}

/* A device that goes takes its share of a total with it, which growth elsewhere could hide. */
bool stat_grew(enum cgroup_stat_id stat, const struct stat_field *before,
	       const struct stat_field *now, uint64_t *growth)
{
	const bool fell = now->value < before->value;

	*growth = fell ? 0 : now->value - before->value;
	/* That total includes the memory in use, so it falls when memory is freed. */
	return now->directory == before->directory && now->devices >= before->devices &&
	       (!fell || stat == STAT_MEMORY_CHARGED_BYTES);
}
