#include "cli/child.h"

#include <errno.h>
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
static int spawn(pid_t *pid, const posix_spawn_file_actions_t *actions,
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

pid_t child_spawn(char *const *argv, bool keep_stdout_clean, const struct rlimit *files,
		  struct error *error)
{
	struct rlimit raised;
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t ignored_here, blocked;
	pid_t pid = -1;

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
	const int result = spawn(&pid, &actions, &attributes, argv);

	setrlimit(RLIMIT_NOFILE, &raised);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	if (!result)
		return pid;
	errno = result;
	error_set(error, "cannot run '%.200s': %m; check its name and permissions", argv[0]);
	error->status = result == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_RUNNABLE;
	return -1;
}

int child_reap(pid_t pid, bool block)
{
	int status = 0;

	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, block ? 0 : WNOHANG)) != pid)
		return -1;
	return WIFSIGNALED(status) ? SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

static sigset_t mask_interrupt(int how)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigprocmask(how, &set, NULL);
	return set;
}

int child_hold_interrupts(struct error *error)
{
	const sigset_t set = mask_interrupt(SIG_BLOCK);
	const int fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);

	if (fd >= 0)
		return fd;
	error_set(error, "cannot watch for Ctrl-C: %m; raise the limit on open files");
	mask_interrupt(SIG_UNBLOCK);
	return -1;
}

void child_pass_interrupts(int fd, pid_t pid)
{
	struct signalfd_siginfo info;

	/* A terminal's signal comes from the kernel, and goes to the whole process group. */
	while (read(fd, &info, sizeof(info)) == sizeof(info))
		if (pid && (info.ssi_code != SI_KERNEL || getpgid(pid) != getpgrp()))
			kill(pid, SIGINT);
}

void child_release_interrupts(int fd, pid_t pid)
{
	child_pass_interrupts(fd, pid);
	close(fd);
	mask_interrupt(SIG_UNBLOCK);
}
