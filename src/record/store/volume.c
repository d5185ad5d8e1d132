#include "record/store/volume.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/param.h>
#include <unistd.h>

#include "record/store/store.h"

/* Takes over `fd`, which is -1 if the file could not be opened. */
static bool add_file(struct volume *volume, int fd)
{
	if (fd < 0)
		return false;
	struct extent *extent = vec_add(&volume->extents);

	*extent = (struct extent){ .fd = fd, .offset = volume->size };
	if (fstat(fd, &extent->status))
		return false;
	volume->size += (uint64_t)extent->status.st_size;
	return true;
}

static int is_recording(const struct dirent *entry)
{
	return !fnmatch(STORE_NAME_PATTERN, entry->d_name, 0);
}

static int add_directory(struct volume *volume, int fd, const char *name, struct error *error)
{
	struct dirent **entries;
	const int count = scandirat(fd, ".", &entries, is_recording, versionsort);
	int result = 0;

	if (count < 0)
		return error_set(error, "cannot list %s: %m; check its permissions", name);
	for (int i = 0; i < count; i++) {
		const char *file = entries[i]->d_name;

		/* A writer may just have deleted its oldest. */
		if (!result &&
		    !add_file(volume, openat(fd, file, O_RDONLY | O_NONBLOCK | O_CLOEXEC)) &&
		    errno != ENOENT)
			result = error_set(error, "cannot open %s/%s: %m; check its permissions",
					   name, file);
		free(entries[i]);
	}
	free(entries);
	if (!result && !volume->extents.len)
		return error_set(error,
				 "the directory %s has no file from cgperf serve --record; name a "
				 "recording in it",
				 name);
	return result;
}

int volume_add(struct volume *volume, int fd, const char *name, struct error *error)
{
	struct stat status;

	if (!fstat(fd, &status) && S_ISDIR(status.st_mode))
		return add_directory(volume, fd, name, error);
	if (!add_file(volume, fcntl(fd, F_DUPFD_CLOEXEC, 0)))
		return error_set(error, "cannot open %s: %m; try a copy of it", name);
	return 0;
}

void volume_clear(struct volume *volume)
{
	vec_each(extent, &volume->extents)
		close(extent->fd);
	vec_free(&volume->extents);
	volume->size = 0;
}

ssize_t volume_read(const struct volume *volume, void *bytes, size_t length, uint64_t offset)
{
	vec_each(extent, &volume->extents) {
		const uint64_t end = extent->offset + (uint64_t)extent->status.st_size;

		if (offset < end)
			return pread(extent->fd, bytes, MIN(length, end - offset),
				     (off_t)(offset - extent->offset));
	}
	return 0;
}

bool volume_holds(const struct volume *volume, const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return false;
	vec_each(extent, &volume->extents)
		if (extent->status.st_dev == status.st_dev &&
		    extent->status.st_ino == status.st_ino)
			return true;
	return false;
}
