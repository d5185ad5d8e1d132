/*
 * A directory of numbered recordings. A file counts as ours, and may be deleted, only if its name,
 * its owner and its first bytes all say so.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/store/store.h"

enum {
	FILES_LEAST = 8, /* so that dropping one loses little */
	FILE_SIZE_MOST = 64 << 20,
};

struct old_file {
	char *name;
	uint64_t size;
};

struct directory_store {
	struct store store;
	char *path;
	DIR *directory;
	uint64_t max_size, file_size, old_size, number;
	VEC(struct old_file) old; /* oldest first */
	char *name;		  /* of `file` */
	struct appender file;
};

static bool is_ours(const struct directory_store *store, const char *name, uint64_t *size)
{
	const int fd = openat(dirfd(store->directory), name,
			      O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	uint8_t head[FRAME_HEADER_SIZE];
	struct stat status;

	if (fd < 0)
		return false;
	const bool owned =
		!fstat(fd, &status) && S_ISREG(status.st_mode) && status.st_uid == geteuid();
	const ssize_t length = owned ? read(fd, head, sizeof(head)) : -1;

	close(fd);
	*size = owned ? (uint64_t)status.st_size : 0;
	return length >= 0 && frame_header_begins(head, (size_t)length);
}

static void add_old_file(struct directory_store *store, const char *name, uint64_t size)
{
	vec_push(&store->old, ((struct old_file){ xstrdup(name), size }));
	store->old_size += size;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct old_file *)a)->name, ((const struct old_file *)b)->name);
}

static bool file_is_due(const struct directory_store *store)
{
	return store->file.fd < 0 || store->file.size >= store->file_size;
}

static int make_room(struct store *base, size_t length, struct error *error)
{
	struct directory_store *store = container_of(base, struct directory_store, store);

	while (store->max_size && store->old.len &&
	       store->old_size + store->file.size + length + 2 * FRAME_HEADER_SIZE >
		       store->max_size) {
		struct old_file *oldest = store->old.at;
		uint64_t size;

		if (is_ours(store, oldest->name, &size) &&
		    unlinkat(dirfd(store->directory), oldest->name, 0))
			return error_set(
				error, "cannot delete %s/%s: %m; check the directory's permissions",
				store->path, oldest->name);
		store->old_size -= oldest->size;
		free(oldest->name);
		memmove(oldest, oldest + 1, --store->old.len * sizeof(*oldest));
	}
	return file_is_due(store);
}

static int end_file(struct directory_store *store, const uint8_t *end, struct error *error)
{
	if (store->file.size)
		add_old_file(store, store->name, store->file.size + FRAME_HEADER_SIZE);
	else if (store->file.fd >= 0)
		unlinkat(dirfd(store->directory), store->name, 0);
	free(store->name);
	store->name = NULL;
	return appender_close(&store->file, end, store->path, error);
}

static int write_batch(struct store *base, const struct batch *batch,
		       const uint8_t end[FRAME_HEADER_SIZE], struct error *error)
{
	struct directory_store *store = container_of(base, struct directory_store, store);

	if (file_is_due(store)) {
		const time_t seconds = (time_t)(batch->time_ns / NS_PER_S);
		char stamp[sizeof("YYYYMMDDTHHMMSSZ")];
		struct tm utc;

		if (end_file(store, end, error))
			return -1;
		strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &utc));
		/* The number, not the time, gives the order: the clock may be set back. */
		store->name = xasprintf("cgperf-%08" PRIu64 "-%s.cgperf", ++store->number, stamp);
		store->file.fd = openat(dirfd(store->directory), store->name,
					O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		if (store->file.fd < 0)
			return error_set(
				error,
				"cannot create %s/%s: %m; check the directory and its free space",
				store->path, store->name);
	}
	return appender_write(&store->file, batch->bytes, batch->length, store->path, error);
}

static int close_store(struct store *base, const uint8_t *end, struct error *error)
{
	struct directory_store *store = container_of(base, struct directory_store, store);
	const int result = end_file(store, end, error);

	if (store->directory)
		closedir(store->directory);
	vec_each(old, &store->old)
		free(old->name);
	vec_free(&store->old);
	free(store->path);
	free(store);
	return result;
}

static int lock_directory(struct directory_store *store, struct error *error)
{
	if ((mkdir(store->path, 0700) && errno != EEXIST) ||
	    !(store->directory = opendir(store->path)) ||
	    faccessat(dirfd(store->directory), ".", W_OK, AT_EACCESS))
		return error_set(error,
				 "cannot record in %s: %m; name a directory that you can write to",
				 store->path);
	if (flock(dirfd(store->directory), LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return error_set(error,
				 "another cgperf records in %s; stop it, or name another directory",
				 store->path);
	for (const struct dirent *entry; (entry = readdir(store->directory));) {
		uint64_t size;

		if (fnmatch(STORE_NAME_PATTERN, entry->d_name, 0))
			continue;
		const uint64_t number = strtoull(entry->d_name + strlen("cgperf-"), NULL, 10);

		if (!is_ours(store, entry->d_name, &size))
			continue;
		store->number = MAX(store->number, number);
		add_old_file(store, entry->d_name, size);
	}
	vec_sort(&store->old, compare_names);
	return 0;
}

struct store *store_open_directory(const struct recorder_options *options, struct error *error)
{
	struct directory_store *store = xcalloc(1, sizeof(*store));
	const uint64_t share = options->max_size ? options->max_size / FILES_LEAST : UINT64_MAX;

	*store = (struct directory_store){
		.store = { make_room, write_batch, close_store, -1 },
		.path = xstrdup(options->path),
		.max_size = options->max_size,
		.file_size = MIN(share, FILE_SIZE_MOST),
		.file.fd = -1,
	};
	if (!lock_directory(store, error))
		return &store->store;
	close_store(&store->store, NULL, error);
	return NULL;
}
