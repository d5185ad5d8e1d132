#include "cli/live/child.h"

#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <spawn.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/vec.h"

enum {
	SIGNAL_BASE = 128
};

/* posix_spawnp(), unlike execvp(), leaves a script without a "#!" line to its caller. */
static int spawn_script_too(pid_t *pid, const posix_spawn_file_actions_t *actions,
			    const posix_spawnattr_t *attributes, char *const *argv)
{
	static char *const shell[] = { "/bin/sh", "-c", "exec \"$@\"", "sh" };
	int result = posix_spawnp(pid, argv[0], actions, attributes, argv, environ);
	VEC(char *) words = { 0 };

	if (result != ENOEXEC)
		return result;
	for (size_t i = 0; i < ARRAY_SIZE(shell); i++)
		vec_push(&words, shell[i]);
	do
		vec_push(&words, *argv);
	while (*argv++);
	result = posix_spawn(pid, shell[0], actions, attributes, words.at, environ);
	vec_free(&words);
	return result;
}

static int spawn_child(struct child *child, char *const *argv, bool keep_stdout_clean,
		       const struct rlimit *files, struct error *error)
{
	struct rlimit raised;
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t ignored_here, blocked;

	sigemptyset(&ignored_here);
	sigaddset(&ignored_here, SIGPIPE);
	sigaddset(&ignored_here, SIGXFSZ);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &ignored_here);
	sigemptyset(&blocked);
	posix_spawnattr_setsigmask(&attributes, &blocked);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	if (keep_stdout_clean)
		posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
	getrlimit(RLIMIT_NOFILE, &raised);
	setrlimit(RLIMIT_NOFILE, files);
	const int result = spawn_script_too(&child->pid, &actions, &attributes, argv);

	setrlimit(RLIMIT_NOFILE, &raised);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	if (!result)
		return 0;
	child->pid = 0;
	errno = result;
	error_set(error, "cannot run '%.200s': %m; check its name and permissions", argv[0]);
	error->status = result == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_RUNNABLE;
	return -1;
}

static sigset_t mask_interrupt(int how)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigprocmask(how, &set, NULL);
	return set;
}

static void pass_interrupts(evutil_socket_t fd, short what UNUSED, void *context)
{
	const struct child *child = context;
	struct signalfd_siginfo info;

	/* A terminal's signal comes from the kernel, and goes to the whole process group. */
	while (read(fd, &info, sizeof(info)) == sizeof(info))
		if (child->pid && (info.ssi_code != SI_KERNEL || getpgid(child->pid) != getpgrp()))
			kill(child->pid, SIGINT);
}

int child_start(struct child *child, struct event_base *loop, const struct options *options,
		bool keep_stdout_clean, struct error *error)
{
	const sigset_t set = mask_interrupt(SIG_BLOCK);
	const int fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);

	if (fd < 0) {
		error_set(error, "cannot watch for Ctrl-C: %m; raise the limit on open files");
		mask_interrupt(SIG_UNBLOCK);
		return -1;
	}
	child->interrupts =
		alloc_check(event_new(loop, fd, EV_READ | EV_PERSIST, pass_interrupts, child));
	event_add(child->interrupts, NULL);
	return spawn_child(child, options->child, keep_stdout_clean, &options->files_limit, error);
}

void child_release_interrupts(struct child *child)
{
	if (!child->interrupts)
		return;
	const int fd = event_get_fd(child->interrupts);

	event_free(child->interrupts);
	child->interrupts = NULL;
	pass_interrupts(fd, EV_READ, child);
	close(fd);
	mask_interrupt(SIG_UNBLOCK);
}

int child_reap(struct child *child, bool block)
{
	int status = 0;

	if (!child->pid ||
	    TEMP_FAILURE_RETRY(waitpid(child->pid, &status, block ? 0 : WNOHANG)) != child->pid)
		return -1;
	child->pid = 0;
	child_release_interrupts(child);
	return WIFSIGNALED(status) ? SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}
