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

struct gauge_files {
	const struct hierarchy *shown;
	struct disks disks;
	struct route routes[GAUGE_FORMAT_COUNT];
	char text[TEXT_SIZE];
};

/* A cgroup's open directory in one hierarchy. */
struct place {
	int fd;
	struct stat status;
	const char *path; /* below the mount */
};

static const struct hierarchy *find_home(const hierarchy_list *mounted,
					 const struct gauge_format *format)
{
	const struct hierarchy *v1 =
		format->controller ? hierarchy_find(mounted, format->controller) : NULL;

	if (!format->unified)
		return v1;
	return v1 ? NULL : hierarchy_find(mounted, "unified");
}

static bool library_reads(const struct gauge_format *format, const struct hierarchy *hierarchy)
{
	autofree char *mount = NULL;

	if (!format->controller || !strcmp(format->controller, "blkio"))
		return false;
	return !cgroup_get_subsys_mount_point(format->controller, &mount) &&
	       !strcmp(mount, hierarchy->mount);
}

struct gauge_files *gauge_files_new(const hierarchy_list *mounted, const struct hierarchy *shown,
				    const char *root)
{
	struct gauge_files *files = xcalloc(1, sizeof(*files));

	files->shown = shown;
	files->disks.root = root;
	for (int i = 0; i < GAUGE_FORMAT_COUNT; i++) {
		const struct hierarchy *home = find_home(mounted, &gauge_formats[i]);

		/* A path in a whole tree and the same one in a subtree are different cgroups. */
		if (home && hierarchy_is_whole(home) == hierarchy_is_whole(shown))
			files->routes[i] =
				(struct route){ home, library_reads(&gauge_formats[i], home) };
	}
	return files;
}

void gauge_files_free(struct gauge_files *files)
{
	disks_clear(&files->disks);
	free(files);
}

void gauge_files_refresh(struct gauge_files *files)
{
	disks_clear(&files->disks);
}

static bool place_open(struct place *place, const struct hierarchy *hierarchy,
		       const struct node *node)
{
	place->fd = hierarchy_open(hierarchy, node);
	if (place->fd < 0)
		return false;
	if (!fstat(place->fd, &place->status))
		return true;
	close(place->fd);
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
	text[length - (text[length - 1] == '\n')] = '\0';
	return true;
}

static bool still_at_path(const struct place *place, const struct hierarchy *hierarchy)
{
	struct stat now;

	return !fstatat(hierarchy->fd, place->path + 1, &now, AT_EMPTY_PATH) &&
	       now.st_ino == place->status.st_ino && now.st_dev == place->status.st_dev;
}

static bool read_text(const struct route *route, const char *controller, const struct place *place,
		      const char *file, char *text, size_t size)
{
	if (route->through_library &&
	    strlen(route->hierarchy->mount) + strlen(place->path) + NAME_MAX < FILENAME_MAX)
		return read_through_library(controller, place->path, file, text, size) &&
		       still_at_path(place, route->hierarchy);
	/* Text that nearly fills the buffer may have been cut. */
	return !file_read(place->fd, file, text, size) && strlen(text) < size - 8;
}

static bool leaves_children_out(const struct gauge_format *format, const struct place *place)
{
	uint64_t recursive;

	return format->recursive && place->status.st_nlink != LEAF_LINKS &&
	       !file_read_number(place->fd, format->recursive, &recursive) && !recursive;
}

static bool read_format(struct gauge_files *files, int index, const struct place *place)
{
	const struct gauge_format *format = &gauge_formats[index];
	const struct route *route = &files->routes[index];

	if (leaves_children_out(format, place) ||
	    !read_text(route, format->controller, place, format->file, files->text, TEXT_SIZE / 2))
		return false;
	if (!format->second_file)
		return true;
	char *end = stpcpy(strchr(files->text, '\0'), " ");

	return read_text(route, format->controller, place, format->second_file, end, TEXT_SIZE / 2);
}

static void take_figures(struct gauge_files *files, int index, const struct place *place,
			 struct figures *figures)
{
	const struct gauge_format *format = &gauge_formats[index];

	if (!read_format(files, index, place)) {
		if (format->unified && faccessat(place->fd, format->file, F_OK, 0) &&
		    errno == ENOENT && !faccessat(place->fd, "cgroup.procs", F_OK, 0))
			figures->disabled |= format->gauges;
		return;
	}
	const uint64_t now = clock_ns(CLOCK_MONOTONIC);

	for (int gauge = 0; gauge < GAUGE_COUNT; gauge++)
		if (format->gauges & GAUGE_BIT(gauge))
			figures->of[gauge] = (struct figure){ .time_ns = now,
							      .directory = place->status.st_ino };
	if (format->parse_io)
		format->parse_io(files->text, &files->disks, figures);
	else
		format->parse(files->text, (enum gauge)__builtin_ctz(format->gauges), figures);
}

static void follow_route(struct gauge_files *files, int index, const struct node *node,
			 const struct place *own, struct figures *figures)
{
	const struct hierarchy *hierarchy = files->routes[index].hierarchy;
	struct place other = { .path = own->path };

	if (hierarchy->id == files->shown->id) {
		take_figures(files, index, own, figures);
	} else if (place_open(&other, hierarchy, node)) {
		take_figures(files, index, &other, figures);
		close(other.fd);
	}
}

struct figures gauge_files_read(struct gauge_files *files, const struct node *node, uint32_t wanted)
{
	autofree char *path = node_path(node);
	struct place own = { .path = path };
	struct figures figures = { 0 };

	if (!place_open(&own, files->shown, node))
		return figures;
	for (int i = 0; i < GAUGE_FORMAT_COUNT && own.status.st_ino == node->id; i++)
		if (files->routes[i].hierarchy && (gauge_formats[i].gauges & wanted))
			follow_route(files, i, node, &own, &figures);
	close(own.fd);
	figures.found &= wanted;
	return figures;
}
