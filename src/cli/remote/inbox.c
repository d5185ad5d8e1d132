#include "cli/remote/inbox.h"

#include <errno.h>
#include <event2/buffer.h>
#include <fcntl.h>
#include <libgen.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/output/output.h"
#include "cli/remote/relay.h"
#include "cli/remote/tar.h"
#include "record/store/store.h"

#define NAME_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"

enum {
	MOST_OF_ONE_NAME = 1000
};

static const char *choose_snapshot_dir(const struct options *options)
{
	const char *temporary = getenv("TMPDIR");

	if (options->snapshot_dir || !access(".", W_OK))
		return options->snapshot_dir ?: ".";
	return temporary && *temporary ? temporary : P_tmpdir;
}

int inbox_open(struct inbox *inbox, struct error *error)
{
	const struct options *options = inbox->options;

	if (options_want_screen(options) && access(choose_snapshot_dir(options), W_OK))
		return error_set(error, "cannot save snapshots in %s: %m; use --snapshot-dir",
				 choose_snapshot_dir(options));
	if (!relay_carries_output(options))
		return 0;
	if (options->command == COMMAND_RECORD) {
		inbox->recording =
			store_open_file(&(struct recorder_options){ .path = options->output,
								    .force = options->force },
					error);
		return inbox->recording ? 0 : -1;
	}
	autofree char *folder = xstrdup(options->output);

	if (!access(options->output, W_OK) || (errno == ENOENT && !access(dirname(folder), W_OK)))
		return 0;
	return error_set(error, "cannot write to %s: %m; choose another place with -o",
			 options->output);
}

static int write_output(struct inbox *inbox, const struct batch *piece, struct error *error)
{
	const char *path = inbox->options->output;

	if (inbox->recording)
		return inbox->recording->write(inbox->recording, piece, NULL, error);
	inbox->report = inbox->report ?: fopen(path, "we");
	if (!inbox->report)
		return error_set(error, "cannot write to %s: %m; choose another place with -o",
				 path);
	fwrite(piece->bytes, 1, piece->length, inbox->report);
	return output_check(inbox->report, path, error);
}

static bool is_snapshot_name(const char *name)
{
	return text_starts_with(name, "cgperf-") && strchr(name, '.') &&
	       !name[strspn(name, NAME_BYTES)];
}

static int write_snapshot(struct inbox *inbox, const char *name, const struct batch *file,
			  struct error *error)
{
	const char *directory = choose_snapshot_dir(inbox->options), *suffix = strrchr(name, '.');
	struct appender snapshot = { .fd = -1 };
	autofree char *path = NULL;

	for (int n = 1; snapshot.fd < 0 && n <= MOST_OF_ONE_NAME && (n == 1 || errno == EEXIST);
	     n++) {
		free(path);
		path = n == 1 ? xasprintf("%s/%s", directory, name)
			      : xasprintf("%s/%.*s-%d%s", directory, (int)(suffix - name), name, n,
					  suffix);
		snapshot.fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	}
	const bool failed = snapshot.fd < 0 ||
			    appender_write(&snapshot, file->bytes, file->length, path, error);

	if (failed)
		error_set(error, "cannot save %s: %m; free some space, or use --snapshot-dir",
			  path);
	else
		vec_push(&inbox->saved, xstrdup(path));
	appender_close(&snapshot, NULL, path, error);
	return failed ? -1 : 0;
}

static int refuse_stream(struct error *error)
{
	return error_set(error, "the host sent what cgperf did not ask for; "
				"check what its shell's start-up files run in the background");
}

static int write_file(struct inbox *inbox, const char *name, const struct batch *file,
		      struct error *error)
{
	if (!strcmp(name, RELAY_STDOUT)) {
		fwrite(file->bytes, 1, file->length, stdout);
		return output_check(stdout, "standard output", error);
	}
	if (!strcmp(name, RELAY_OUTPUT) && relay_carries_output(inbox->options))
		return write_output(inbox, file, error);
	if (is_snapshot_name(name) && options_want_screen(inbox->options))
		return write_snapshot(inbox, name, file, error);
	return refuse_stream(error);
}

int inbox_take(struct inbox *inbox, struct evbuffer *stream, struct error *error)
{
	char header[TAR_BLOCK], name[TAR_NAME_SIZE];
	uint64_t size = 0;

	while (evbuffer_copyout(stream, header, TAR_BLOCK) == TAR_BLOCK) {
		if (!tar_read_header(header, name, &size))
			return refuse_stream(error);
		const size_t whole = TAR_BLOCK + tar_padded(size);
		const uint8_t *bytes = evbuffer_pullup(stream, (ev_ssize_t)whole);

		if (!bytes)
			break;
		if (write_file(inbox, name, &(struct batch){ bytes + TAR_BLOCK, size, 0 }, error))
			return -1;
		evbuffer_drain(stream, whole);
	}
	return 0;
}

int inbox_close(struct inbox *inbox, int result, struct error *error)
{
	vec_each(path, &inbox->saved) {
		error_log("saved %s", *path);
		free(*path);
	}
	vec_free(&inbox->saved);
	/* The stream has brought the recording's end with it. */
	if (inbox->recording)
		inbox->recording->close(inbox->recording, NULL, error);
	if (inbox->report && fclose(inbox->report) && result >= 0)
		return error_set(error, "cannot write to %s: %m; choose another place with -o",
				 inbox->options->output);
	return result;
}
