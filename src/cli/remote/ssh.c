#include "cli/remote/ssh.h"

#include <errno.h>
#include <event2/buffer.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/remote/inbox.h"
#include "cli/remote/relay.h"
#include "cli/remote/script.h"
#include "cli/remote/static_file.h"

/* No mouse reports, the main screen, a cursor, plain arrows and keypad, and no colours. */
#define RESET_SCREEN "\033[?1000l\033[?1006l\033[?1049l\033[?25h\033[?1l\033>\033[m"

enum {
	SSH_FAILED = 255,
	SIGNAL_BASE = 128,
	SIGNALS_TO_GIVE_UP = 3,
};

struct remote {
	const struct options *options;
	struct inbox inbox;
	char *control_dir, *control_path; /* NULL when the user has a shared connection open */
	int terminal;			  /* for the screen or for sudo; -1 if there is none */
	pid_t relay, command;		  /* ssh processes; 0 unless running */
	int to_relay, from_relay;
	struct evbuffer *sending, *received;
	bool started; /* the command has been; `received` is now the relay's stream */
	int status;   /* the command's */
	int signals, last_signal;
};

/*
 * `words` ends with NULL and follows the options that every run has. `fds` are its standard three,
 * or -1 for none. Ctrl-C does not reach it, since the command is to end in its own way.
 */
static pid_t spawn_ssh(const struct remote *remote, const char *const *words, const int fds[3])
{
	static const char *const always[] = {
		"ssh", "-oRemoteCommand=none", "-oClearAllForwardings=yes",
		/* The escape character would swallow keys. In its place a dead link times out. */
		"-oEscapeChar=none", "-oServerAliveInterval=10"
	};
	VEC(const char *) argv = { 0 };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t blocked;
	pid_t pid = 0;

	for (size_t i = 0; i < ARRAY_SIZE(always); i++)
		vec_push(&argv, always[i]);
	if (remote->control_path)
		vec_push(&argv, remote->control_path);
	for (; *words; words++)
		vec_push(&argv, *words);
	vec_push(&argv, NULL);
	posix_spawn_file_actions_init(&actions);
	for (int i = 0; i < 3; i++)
		if (fds[i] < 0)
			posix_spawn_file_actions_addopen(&actions, i, "/dev/null", O_RDWR, 0);
		else
			posix_spawn_file_actions_adddup2(&actions, fds[i], i);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGINT);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &blocked);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	const int failure =
		posix_spawnp(&pid, "ssh", &actions, &attributes, (char *const *)argv.at, environ);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	vec_free(&argv);
	errno = failure;
	return failure ? 0 : pid;
}

/* As a shell gives it; -1 while it runs, with WNOHANG. */
static int reap_ssh(pid_t *pid, int flags)
{
	int status = 0;

	if (!*pid || TEMP_FAILURE_RETRY(waitpid(*pid, &status, flags)) != *pid)
		return -1;
	*pid = 0;
	return WIFSIGNALED(status) ? SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

static int start_relay(struct remote *remote, struct error *error)
{
	const char *host = remote->options->ssh;
	pid_t check = spawn_ssh(remote, (const char *[]){ "-Ocheck", "--", host, NULL },
				(int[]){ -1, -1, -1 });
	const bool shared = reap_ssh(&check, 0) == 0;
	char directory[] = P_tmpdir "/cgperf-ssh.XXXXXX";
	int input[2], output[2];

	if ((!shared && !mkdtemp(directory)) || pipe2(input, O_CLOEXEC) || pipe2(output, O_CLOEXEC))
		return error_set(error, "cannot prepare for ssh: %m; make " P_tmpdir " writable");
	if (!shared) {
		remote->control_dir = xstrdup(directory);
		remote->control_path = xasprintf("-oControlPath=%s/socket", directory);
	}
	remote->to_relay = input[1];
	remote->from_relay = output[0];
	fcntl(remote->to_relay, F_SETFL, O_NONBLOCK);
	remote->relay = spawn_ssh(remote,
				  (const char *[]){ "-T", "-oControlMaster=auto",
						    "-oControlPersist=no", "--", host, "sh", NULL },
				  (int[]){ input[0], output[1], STDERR_FILENO });
	if (!remote->relay)
		error_set(error, "cannot run ssh: %m; install OpenSSH's client");
	close(input[0]);
	close(output[1]);
	autofree char *script = script_make(remote->options, remote->terminal >= 0);

	evbuffer_add(remote->sending, script, strlen(script));
	return remote->relay ? 0 : -1;
}

static int send_static_file(struct remote *remote, const char *system, struct error *error)
{
	const int fd = static_file_open(remote->options->ssh, system, error);

	if (fd < 0)
		return -1;
	const off_t size = lseek(fd, 0, SEEK_END);

	evbuffer_add_printf(remote->sending, "%jd\n", (intmax_t)size);
	if (lseek(fd, 0, SEEK_SET) || evbuffer_add_file(remote->sending, fd, 0, size))
		return error_set(error, "cannot read the static file: %m; build it again");
	return 0;
}

static bool reads_stdin(const struct options *options)
{
	return options->child || text_equal(options->files[0], "-") ||
	       text_equal(options->files[1], "-");
}

static int start_command(struct remote *remote, enum privilege privilege, const char *directory,
			 struct error *error)
{
	const struct options *options = remote->options;
	const bool tty = options_want_screen(options) || privilege == PRIVILEGE_PASSWORD;
	autofree char *path = script_quote(directory);
	autofree char *command = xasprintf("exec sh %s/" SCRIPT_COMMAND, path);
	const int on_tty[] = { remote->terminal,
			       isatty(STDOUT_FILENO) ? STDOUT_FILENO : remote->terminal,
			       STDERR_FILENO };
	const int plain[] = { reads_stdin(options) ? STDIN_FILENO : -1, STDOUT_FILENO,
			      STDERR_FILENO };

	if (privilege == PRIVILEGE_NO_SUDO)
		error_log("warning: %s has no sudo, so cgperf runs without root; log in as root",
			  options->ssh);
	if (privilege == PRIVILEGE_NO_TERMINAL)
		error_log(
			"warning: sudo on %s wants a password, so cgperf runs without root; run this in a terminal",
			options->ssh);
	remote->started = true;
	remote->command =
		spawn_ssh(remote,
			  (const char *[]){ tty ? "-tt" : "-T", "-q", "-oControlMaster=no", "--",
					    options->ssh, command, NULL },
			  tty ? on_tty : plain);
	return remote->command ? 0 : error_set(error, "cannot run ssh: %m; try again");
}

/* Other lines are what the login shell's start-up files have printed. */
static int answer_script(struct remote *remote, struct error *error)
{
	while (!remote->started) {
		autofree char *line = evbuffer_readln(remote->received, NULL, EVBUFFER_EOL_LF);

		if (!line)
			return 0;
		if (text_starts_with(line, SCRIPT_NEEDS) &&
		    send_static_file(remote, line + strlen(SCRIPT_NEEDS), error))
			return -1;
		if (text_starts_with(line, SCRIPT_READY) && line[strlen(SCRIPT_READY)] &&
		    start_command(remote, line[strlen(SCRIPT_READY)],
				  line + strlen(SCRIPT_READY) + 1, error))
			return -1;
	}
	return inbox_take(&remote->inbox, remote->received, error);
}

static void end_relay(struct remote *remote)
{
	if (remote->to_relay >= 0)
		close(remote->to_relay);
	remote->to_relay = -1;
}

static void handle_signal(struct remote *remote, int fd)
{
	struct signalfd_siginfo info;

	if (read(fd, &info, sizeof(info)) != sizeof(info))
		return;
	if (info.ssi_signo == SIGCHLD) {
		const int status = reap_ssh(&remote->command, WNOHANG);

		if (status >= 0) {
			remote->status = status;
			end_relay(remote);
		}
		return;
	}
	remote->last_signal = (int)info.ssi_signo;
	remote->signals++;
	if (remote->command && remote->signals < SIGNALS_TO_GIVE_UP)
		evbuffer_add(remote->sending, &(char){ (char)info.ssi_signo }, 1);
	else
		kill(remote->relay, SIGTERM);
}

/* Under nohup, a hang-up is to stay ignored. */
static int watch_signals(void)
{
	struct sigaction hangup;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGCHLD);
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return signalfd(-1, &set, SFD_CLOEXEC);
}

/* Returns when the relay's session has ended. */
static int exchange(struct remote *remote, int signals, struct error *error)
{
	for (;;) {
		const bool sends = evbuffer_get_length(remote->sending);
		struct pollfd fds[] = { { signals, POLLIN, 0 },
					{ sends ? remote->to_relay : -1, POLLOUT, 0 },
					{ remote->from_relay, POLLIN, 0 } };

		poll(fds, ARRAY_SIZE(fds), -1);
		if (fds[1].revents && evbuffer_write(remote->sending, remote->to_relay) < 0 &&
		    errno != EAGAIN)
			end_relay(remote);
		if (fds[0].revents)
			handle_signal(remote, signals);
		if (fds[2].revents && evbuffer_read(remote->received, remote->from_relay, -1) <= 0)
			return 0;
		if (answer_script(remote, error))
			return -1;
	}
}

/* Ending the relay hangs the command up, so both come to an end. */
static int finish(struct remote *remote, int result, struct error *error)
{
	const char *host = remote->options->ssh;

	end_relay(remote);
	close(remote->from_relay);
	if (remote->command)
		remote->status = reap_ssh(&remote->command, 0);
	const int relay = reap_ssh(&remote->relay, 0);

	if (remote->status == SSH_FAILED && options_want_screen(remote->options))
		dprintf(STDOUT_FILENO, RESET_SCREEN);
	if (result)
		return -1;
	if (remote->started && (remote->status != SSH_FAILED || !relay))
		return remote->status;
	if (remote->last_signal)
		return SIGNAL_BASE + remote->last_signal;
	if (remote->started)
		return error_set(error, "the connection to %s was lost; what had arrived is kept",
				 host);
	return error_set(error, "cannot start on %s; check that `ssh %s` gives a shell", host,
			 host);
}

int ssh_run(const struct options *options, struct error *error)
{
	const bool screen = options_want_screen(options);
	struct remote remote = {
		.options = options,
		.inbox.options = options,
		.terminal = -1,
		.to_relay = -1,
		.from_relay = -1,
	};

	if (options->command == COMMAND_RECORD && options->output &&
	    !relay_carries_output(options) && isatty(STDOUT_FILENO))
		return error_usage(error,
				   "a recording is not for a terminal; give -o a file, or a pipe");
	if (screen && reads_stdin(options))
		return error_usage(error, "the recording is already here; leave --ssh out");
	/* A job in the background would be stopped as soon as ssh took the terminal. */
	if (!reads_stdin(options) || isatty(STDIN_FILENO))
		remote.terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
	if (!screen && remote.terminal >= 0 && tcgetpgrp(remote.terminal) != getpgrp()) {
		close(remote.terminal);
		remote.terminal = -1;
	}
	if (screen && remote.terminal < 0)
		return error_set(error,
				 "there is no terminal to read keys from; use -b for reports");
	if (relay_check(options, error) || inbox_open(&remote.inbox, error))
		return -1;
	const int signals = watch_signals();

	remote.sending = alloc_check(evbuffer_new());
	remote.received = alloc_check(evbuffer_new());
	int result = start_relay(&remote, error) ?: exchange(&remote, signals, error);

	result = finish(&remote, result, error);
	if (remote.control_dir)
		rmdir(remote.control_dir);
	free(remote.control_dir);
	free(remote.control_path);
	evbuffer_free(remote.sending);
	evbuffer_free(remote.received);
	close(signals);
	close(remote.terminal);
	return inbox_close(&remote.inbox, result, error);
}
