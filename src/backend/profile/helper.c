#include "backend/profile/helper.h"

#include <errno.h>
#include <event2/event.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

#ifdef __aarch64__
#define NATIVE_ARCH AUDIT_ARCH_AARCH64
#else
#define NATIVE_ARCH AUDIT_ARCH_X86_64
#endif

#define MEMORY_LIMIT (UINT64_C(2) << 30)

enum {
	OUTPUT_FD = 3,
	OUTPUT_LIMIT = 256 << 20,
	NOBODY = 65534,
};

struct helper {
	pid_t pid; /* 0 once it is reaped */
	int output;
	uint64_t deadline_ns;
	enum helper_state state;
};

static void die_with(pid_t parent)
{
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
		_exit(EXIT_FAILURE);
}

static void keep_only_output(int output)
{
	if (dup2(output, OUTPUT_FD) < 0)
		_exit(EXIT_FAILURE);
	closefrom(OUTPUT_FD + 1);
	/* A library's complaint must reach neither the screen nor a file that is opened later. */
	for (int fd = 0; fd < OUTPUT_FD; fd++) {
		close(fd);
		if (open("/", O_PATH) != fd)
			_exit(EXIT_FAILURE);
	}
}

static void set_limit(int resource, uint64_t most)
{
	setrlimit(resource, &(struct rlimit){ most, most });
}

void helper_limit_memory(uint64_t bytes)
{
	uint64_t pages;

	/* Unlike RLIMIT_AS, this leaves out the mapping of a huge file that is only read. */
	if (file_read_number(AT_FDCWD, "/proc/self/statm", &pages) == 0)
		set_limit(RLIMIT_DATA, pages * (uint64_t)getpagesize() + bytes);
}

/* This is fork() without the exit signal. */
static pid_t fork_quietly(void)
{
	return (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
}

/* Signals stay blocked in the child, where cgperf's handlers would make no sense. */
static pid_t spawn_job(helper_job *job, const void *argument, int output)
{
	const pid_t parent = getpid();
	sigset_t all, before;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	const pid_t pid = fork_quietly();

	if (pid == 0) {
		die_with(parent);
		keep_only_output(output);
		set_limit(RLIMIT_CORE, 0);
		set_limit(RLIMIT_FSIZE, OUTPUT_LIMIT);
		helper_limit_memory(MEMORY_LIMIT);
		prctl(PR_SET_NAME, HELPER_NAME);
		_exit(job(argument, OUTPUT_FD) ? EXIT_SUCCESS : EXIT_FAILURE);
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
	return pid;
}

struct helper *helper_start(helper_job *job, const void *argument, uint64_t timeout_ns)
{
	const int output = memfd_create(HELPER_NAME, MFD_CLOEXEC);

	if (output < 0)
		return NULL;
	const pid_t pid = spawn_job(job, argument, output);

	if (pid < 0) {
		close(output);
		return NULL;
	}
	struct helper *helper = xcalloc(1, sizeof(*helper));

	*helper = (struct helper){ pid, output, clock_ns(CLOCK_MONOTONIC) + timeout_ns,
				   HELPER_RUNNING };
	return helper;
}

static bool reap_helper(struct helper *helper)
{
	int status = -1;

	if (helper->pid && waitpid(helper->pid, &status, WNOHANG | __WCLONE) != 0) {
		helper->pid = 0;
		helper->state = status == 0 ? HELPER_DONE : HELPER_FAILED;
	}
	return !helper->pid;
}

enum helper_state helper_poll(struct helper *helper)
{
	if (!reap_helper(helper) && clock_ns(CLOCK_MONOTONIC) > helper->deadline_ns)
		helper->state = HELPER_TIMED_OUT;
	return helper->state;
}

int helper_output(const struct helper *helper)
{
	return helper->output;
}

FILE *helper_read_output(const struct helper *helper)
{
	/* Opened anew, for a position of its own. */
	autofree char *path = helper ? xasprintf("/proc/self/fd/%d", helper->output) : NULL;

	return path ? fopen(path, "re") : NULL;
}

static void on_death(evutil_socket_t pidfd, short what, void *pid)
{
	(void)what;
	waitpid((pid_t)(intptr_t)pid, NULL, WNOHANG | __WCLONE);
	close(pidfd);
}

void helper_free(struct helper *helper, struct event_base *loop)
{
	if (!helper)
		return;
	if (!reap_helper(helper)) {
		/* One that is stuck in a file system may never die, and is left to init. */
		const int pidfd = (int)syscall(SYS_pidfd_open, helper->pid, 0);

		kill(helper->pid, SIGKILL);
		if (pidfd >= 0)
			event_base_once(loop, pidfd, EV_READ, on_death,
					(void *)(intptr_t)helper->pid, NULL);
	}
	close(helper->output);
	free(helper);
}

bool helper_drop_privilege(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
	const pid_t parent = getppid();
	const bool nobody = (getgroups(0, NULL) == 0 || syscall(SYS_setgroups, 0, NULL) == 0) &&
			    syscall(SYS_setresgid, NOBODY, NOBODY, NOBODY) == 0 &&
			    syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY) == 0;
	uid_t real, effective, saved;

	if (syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    prctl(PR_SET_DUMPABLE, 0) < 0)
		_exit(EXIT_FAILURE);
	/* A change of user cancels it. */
	die_with(parent);
	/* A user who has capabilities rather than root may stay that user. */
	return nobody || (getresuid(&real, &effective, &saved) == 0 && real && effective && saved);
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOW(call)                                            \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

void helper_confine(void)
{
	struct sock_filter rules[] = {
		LOAD(arch),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, NATIVE_ARCH, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		LOAD(nr),
		ALLOW(read),
		ALLOW(pread64),
		ALLOW(write),
		ALLOW(lseek),
		ALLOW(fstat),
		ALLOW(newfstatat),
		ALLOW(statx),
		ALLOW(fcntl),
		ALLOW(close),
		ALLOW(brk),
		ALLOW(mmap),
		ALLOW(mremap),
		ALLOW(munmap),
		ALLOW(mprotect),
		ALLOW(madvise),
		ALLOW(sysinfo),
		ALLOW(clock_gettime),
		ALLOW(sigaltstack),
		ALLOW(timer_create),
		ALLOW(timer_settime),
		ALLOW(timer_delete),
		ALLOW(rt_sigaction),
		ALLOW(rt_sigprocmask),
		ALLOW(rt_sigreturn),
		ALLOW(exit_group),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
	};
	const struct sock_fprog filter = { ARRAY_SIZE(rules), rules };

	/* On a kernel without seccomp, having no privilege has to do. */
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) < 0 && errno != EINVAL)
		_exit(EXIT_FAILURE);
}

char *helper_run_confined(helper_job *job, const void *argument, size_t limit)
{
	const pid_t parent = getpid();
	const int output = memfd_create(HELPER_NAME, MFD_CLOEXEC);
	const pid_t pid = output < 0 ? -1 : fork_quietly();
	char *text = xcalloc(limit + 1, 1);
	int status;

	if (pid == 0) {
		die_with(parent);
		close(OUTPUT_FD);
		helper_confine();
		_exit(job(argument, output) ? EXIT_SUCCESS : EXIT_FAILURE);
	}
	if (pid < 0 || waitpid(pid, &status, __WCLONE) < 0 || status != 0 ||
	    pread(output, text, limit, 0) <= 0) {
		free(text);
		text = NULL;
	}
	close(output);
	return text;
}

void helper_start_ticker(struct helper_ticker *ticker, void (*handler)(int, siginfo_t *, void *),
			 void *context)
{
	const struct timespec tick = { .tv_nsec = HELPER_TICK_NS };
	/* A jump from the handler need not restore the signal mask, which takes a system call. */
	const struct sigaction action = { .sa_sigaction = handler,
					  .sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART };
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL,
				  .sigev_signo = SIGVTALRM,
				  .sigev_value.sival_ptr = context };
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGVTALRM);
	sigaction(SIGVTALRM, &action, NULL);
	sigprocmask(SIG_UNBLOCK, &signals, NULL);
	ticker->running = timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &ticker->timer) == 0;
	if (ticker->running)
		timer_settime(ticker->timer, 0, &(struct itimerspec){ tick, tick }, NULL);
}

void helper_stop_ticker(struct helper_ticker *ticker)
{
	if (ticker->running)
		timer_delete(ticker->timer);
	ticker->running = false;
}
