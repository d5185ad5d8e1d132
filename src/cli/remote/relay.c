#include "cli/remote/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/remote/tar.h"

#define SIGNALS "signals"
#define SIGNALS_DRAFT ".signals"
#define LONGEST_WAIT_NS (60 * NS_PER_S)

enum {
	CHUNK = 64 << 10,
	RETRY_US = 2000,
	GRACE_S = 5
};

enum input {
	INPUT_USER,
	INPUT_OUTPUT,
	INPUT_STDOUT,
	INPUT_SAVED,
	INPUT_COUNT
};

/* Open at both ends, so that it neither waits for the command nor ends with it. */
static int make_fifo(const char *name)
{
	return mkfifo(name, 0600) ? -1 : open(name, O_RDWR | O_NONBLOCK | O_CLOEXEC);
}

static void send_fifo(int fd, const char *name)
{
	char bytes[CHUNK];
	const ssize_t length = read(fd, bytes, sizeof(bytes));

	if (length > 0)
		tar_write(stdout, name, bytes, (size_t)length);
}

static void send_file(const char *name)
{
	struct stat status;

	if (lstat(name, &status) || !S_ISREG(status.st_mode) || !status.st_size)
		return;
	const int fd = open(name, O_RDONLY | O_CLOEXEC);
	void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (bytes == MAP_FAILED) {
		error_log("cannot bring %s back: %m", name);
	} else {
		tar_write(stdout, name, bytes, (size_t)status.st_size);
		munmap(bytes, (size_t)status.st_size);
	}
	if (fd >= 0)
		close(fd);
}

static void send_saved_files(int watch)
{
	_Alignas(struct inotify_event) char events[sizeof(struct inotify_event) + NAME_MAX + 1];
	const ssize_t length = read(watch, events, sizeof(events));

	for (ssize_t at = 0; at < length;) {
		const struct inotify_event *event = (const struct inotify_event *)&events[at];

		if (event->len)
			send_file(event->name);
		at += (ssize_t)(sizeof(*event) + event->len);
	}
}

static bool pass_signal(int signals)
{
	char number;

	return read(STDIN_FILENO, &number, 1) == 1 && write(signals, &number, 1) == 1;
}

static int serve_directory(struct error *error)
{
	struct pollfd inputs[INPUT_COUNT] = {
		[INPUT_USER] = { STDIN_FILENO, POLLIN, 0 },
		[INPUT_OUTPUT] = { make_fifo(RELAY_OUTPUT), POLLIN, 0 },
		[INPUT_STDOUT] = { make_fifo(RELAY_STDOUT), POLLIN, 0 },
		[INPUT_SAVED] = { inotify_init1(IN_CLOEXEC), POLLIN, 0 },
	};
	const int signals = make_fifo(SIGNALS_DRAFT);

	/* The command starts when it finds SIGNALS, so that name comes last. */
	if (inputs[INPUT_OUTPUT].fd < 0 || inputs[INPUT_STDOUT].fd < 0 ||
	    inputs[INPUT_SAVED].fd < 0 ||
	    inotify_add_watch(inputs[INPUT_SAVED].fd, ".", IN_CLOSE_WRITE) < 0 ||
	    rename(SIGNALS_DRAFT, SIGNALS))
		return error_set(
			error,
			"cannot watch for files to bring back: %m; raise the host's fs.inotify limits");
	/* Once the user's input has ended, only what is already waiting is sent. */
	while (!ferror(stdout) &&
	       TEMP_FAILURE_RETRY(poll(inputs, INPUT_COUNT, inputs[INPUT_USER].fd < 0 ? 0 : -1)) >
		       0) {
		if (inputs[INPUT_USER].revents && !pass_signal(signals)) {
			inputs[INPUT_USER].fd = -1;
			close(signals);
		}
		if (inputs[INPUT_OUTPUT].revents)
			send_fifo(inputs[INPUT_OUTPUT].fd, RELAY_OUTPUT);
		if (inputs[INPUT_STDOUT].revents)
			send_fifo(inputs[INPUT_STDOUT].fd, RELAY_STDOUT);
		if (inputs[INPUT_SAVED].revents)
			send_saved_files(inputs[INPUT_SAVED].fd);
	}
	return 0;
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
			struct FTW *place UNUSED)
{
	return remove(path);
}

int relay_run(const char *directory, struct error *error)
{
	if (mkdir(directory, 0700))
		return error_set(error, "cannot make %s: %m; give the relay a place to write",
				 directory);
	autofree char *made = realpath(directory, NULL);

	if (!made || chdir(made))
		return error_set(error, "cannot enter %s: %m; check the umask", directory);
	const int result = serve_directory(error);

	nftw(made, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
	return result;
}

bool relay_carries_output(const struct options *options)
{
	return options->output && !text_equal(options->output, "-") &&
	       !text_equal(options->output, "/dev/stdout");
}

int relay_check(const struct options *options, struct error *error)
{
	if (options->command == COMMAND_RECORD && options->max_size)
		return error_usage(
			error,
			"--max-size cannot take back what another host has sent; use --duration");
	if (options->format == FORMAT_OPENMETRICS && relay_carries_output(options) &&
	    options->command == COMMAND_BROWSE && options_want_many(options))
		return error_usage(
			error,
			"a file of OpenMetrics cannot be kept up to date from another host; ask for one report, or run `cgperf serve` there");
	return 0;
}

static void *raise_signals(void *fifo)
{
	char number;

	while (read(fileno(fifo), &number, 1) == 1)
		kill(getpid(), number);
	kill(getpid(), SIGHUP);
	/* containerd keeps a terminal open that nobody reads, and the last screen would never
	 * drain. */
	sleep(GRACE_S);
	kill(getpid(), SIGKILL);
	return NULL;
}

int relay_join(struct options *options, struct error *error)
{
	autofree char *path = xasprintf("%s/" SIGNALS, options->relay);
	const uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + LONGEST_WAIT_NS;
	sigset_t all, former;
	pthread_t thread;

	if (relay_check(options, error))
		return -1;
	while (access(path, F_OK) && clock_ns(CLOCK_MONOTONIC) < deadline)
		usleep(RETRY_US);
	const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0 || fcntl(fd, F_SETFL, 0))
		return error_set(error, "the second session did not start: %m; try again");
	FILE *fifo = alloc_check(fdopen(fd, "r"));

	signal(SIGHUP, SIG_DFL);
	/* The thread inherits the mask, and so leaves every signal to the event loop. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &former);
	errno = pthread_create(&thread, NULL, raise_signals, fifo);
	pthread_sigmask(SIG_SETMASK, &former, NULL);
	if (errno)
		return error_set(error, "cannot start a thread: %m; raise the limit on processes");
	pthread_detach(thread);
	if (relay_carries_output(options))
		options->output =
			vec_push(&options->joined, xasprintf("%s/" RELAY_OUTPUT, options->relay));
	return 0;
}
