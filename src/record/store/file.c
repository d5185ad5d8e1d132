/*
 * One file. To keep it bounded, once it holds a third of the limit each batch also goes to a spare
 * file without a name. When the two reach the limit together, the spare is renamed over the file.
 * Nothing is ever copied, and a spare vanishes with the process.
 */
#include <errno.h>
#include <event2/util.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record/store/store.h"

#define OPEN_FLAGS (O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NOCTTY)

struct file_store {
	struct store store;
	char *path;
	char *folder; /* NULL unless we made the file */
	uint64_t max_size;
	struct appender file, spare;
	bool sparing;	/* the spare has begun */
	bool replacing; /* the old file is still there, since no sample has come yet */
};

static int open_spare(struct file_store *store, struct error *error)
{
	store->sparing = false;
	store->spare =
		(struct appender){ open(store->folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600), 0 };
	if (store->spare.fd >= 0)
		return 0;
	return error_set(
		error,
		"--max-size needs a temporary file beside %s: %m; record to a local file system",
		store->path);
}

static bool is_in_place(const struct file_store *store)
{
	struct stat named, ours;

	return !lstat(store->path, &named) && !fstat(store->file.fd, &ours) &&
	       named.st_dev == ours.st_dev && named.st_ino == ours.st_ino;
}

static int drop_oldest(struct file_store *store, struct error *error)
{
	const bool replace = is_in_place(store);
	uint64_t random;

	/* A link cannot replace a file, so the spare first takes a name that nobody can have
	 * guessed. */
	evutil_secure_rng_get_bytes(&random, sizeof(random));
	autofree char *passing = xasprintf("%s/.cgperf-%016" PRIx64 ".next", store->folder, random);
	autofree char *spare = xasprintf("/proc/self/fd/%d", store->spare.fd);
	const bool linked = !linkat(AT_FDCWD, spare, AT_FDCWD, replace ? passing : store->path,
				    AT_SYMLINK_FOLLOW);

	if (!linked || (replace && rename(passing, store->path))) {
		error_set(error,
			  "cannot drop the oldest samples of %s: %s; the recording ends here",
			  store->path, strerror(errno));
		if (linked)
			unlink(passing);
		return -1;
	}
	close(store->file.fd);
	store->file = store->spare;
	return open_spare(store, error);
}

static int open_new(struct file_store *store, struct error *error)
{
	store->file.fd = open(store->path, OPEN_FLAGS | O_CREAT | O_EXCL, 0600);
	if (store->file.fd >= 0)
		return 0;
	return error_set(
		error, "cannot create %s: %m; give -o a file in a directory that you can write to",
		store->path);
}

static bool spare_is_due(const struct file_store *store)
{
	return store->max_size && !store->sparing && store->file.size >= store->max_size / 3;
}

static int make_room(struct store *base, size_t length, struct error *error)
{
	struct file_store *store = container_of(base, struct file_store, store);
	const uint64_t needed =
		store->file.size + store->spare.size + 2 * length + FRAME_HEADER_SIZE;

	if (store->sparing && needed > store->max_size && drop_oldest(store, error))
		return -1;
	return spare_is_due(store);
}

static int write_batch(struct store *base, const struct batch *batch,
		       const uint8_t end[FRAME_HEADER_SIZE], struct error *error)
{
	struct file_store *store = container_of(base, struct file_store, store);

	(void)end;
	if (store->replacing) {
		/* Unlinked, not emptied: its mode, owner and other links must not carry over. */
		store->replacing = false;
		if (unlink(store->path) && errno != ENOENT)
			return error_set(error, "cannot replace %s: %m; choose another name",
					 store->path);
		if (open_new(store, error))
			return -1;
	}
	store->sparing |= spare_is_due(store);
	if (appender_write(&store->file, batch->bytes, batch->length, store->path, error))
		return -1;
	if (!store->sparing)
		return 0;
	return appender_write(&store->spare, batch->bytes, batch->length, store->path, error);
}

static int close_store(struct store *base, const uint8_t *end, struct error *error)
{
	struct file_store *store = container_of(base, struct file_store, store);

	/* A file without a sample would only stand in the way of the next attempt. */
	if (store->folder && !store->file.size && is_in_place(store))
		unlink(store->path);
	appender_close(&store->spare, NULL, store->path, error);
	const int result = appender_close(&store->file, end, store->path, error);

	free(store->path);
	free(store->folder);
	free(store);
	return result;
}

/* Takes over `fd`, which is stdout, a named pipe or a device. */
static int use_stream(struct file_store *store, int fd, struct error *error)
{
	store->file.fd = store->store.stream = fd;
	if (fd < 0)
		return error_set(error, "cannot write to %s: %m; give -o another file",
				 store->path);
	if (isatty(fd))
		return error_usage(error,
				   "a recording is not for a terminal; give -o a file, or a pipe");
	if (store->max_size)
		return error_usage(error,
				   "--max-size cannot take back what went to %s; give -o a file",
				   store->path);
	return 0;
}

static int create_file(struct file_store *store, bool force, struct error *error)
{
	const char *path = store->path;
	autofree char *copy = xstrdup(path);
	struct stat status;
	const bool exists = !lstat(path, &status);

	if (exists && (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode)))
		return use_stream(store, open(path, OPEN_FLAGS), error);
	store->folder = xstrdup(dirname(copy));
	if (store->max_size && !access(store->folder, W_OK) && open_spare(store, error))
		return -1;
	if (!exists)
		return open_new(store, error);
	if (S_ISLNK(status.st_mode))
		return error_set(
			error,
			"%s is a symbolic link, which is never followed; name the file itself",
			path);
	if (!S_ISREG(status.st_mode))
		return error_set(error, "%s is %s; give -o a file", path,
				 S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
	if (!force)
		return error_set(
			error, "%s exists; choose another name, or replace it with --force", path);
	if (access(store->folder, W_OK))
		return error_set(error, "cannot replace %s: %m; choose another name", path);
	store->replacing = true;
	return 0;
}

struct store *store_open_file(const struct recorder_options *options, struct error *error)
{
	struct file_store *store = xcalloc(1, sizeof(*store));
	const bool to_stdout = !strcmp(options->path, "-");

	*store = (struct file_store){
		.store = { make_room, write_batch, close_store, -1 },
		.path = xstrdup(to_stdout ? "stdout" : options->path),
		.max_size = options->max_size,
		.file.fd = -1,
		.spare.fd = -1,
	};
	const int given = to_stdout ? STDOUT_FILENO : options->fd;

	if (!(given ? use_stream(store, fcntl(given, F_DUPFD_CLOEXEC, 0), error)
		    : create_file(store, options->force, error)))
		return &store->store;
	close_store(&store->store, NULL, error);
	return NULL;
}
