#include "backend/profile/helper.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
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
	DEATH_WAIT_MS = 50,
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

static void keep_only(int output)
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

static void limit(int resource, uint64_t most)
{
	setrlimit(resource, &(struct rlimit){ most, most });
}

static void limit_resources(void)
{
	uint64_t pages;

	limit(RLIMIT_CORE, 0);
	limit(RLIMIT_FSIZE, OUTPUT_LIMIT);
	/* Unlike RLIMIT_AS, this leaves out the mapping of a huge file that is only read. */
	if (file_read_number(AT_FDCWD, "/proc/self/statm", &pages) == 0)
		limit(RLIMIT_DATA, pages * (uint64_t)getpagesize() + MEMORY_LIMIT);
}

/* Signals stay blocked in the child, where cgperf's handlers would make no sense. */
static pid_t spawn(helper_job *job, const void *argument, int output)
{
	const pid_t parent = getpid();
	sigset_t all, before;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	/* This is fork() without the exit signal. */
	const pid_t pid = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);

	if (pid == 0) {
		die_with(parent);
		keep_only(output);
		limit_resources();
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
	const pid_t pid = spawn(job, argument, output);

	if (pid < 0) {
		close(output);
		return NULL;
	}
	struct helper *helper = xcalloc(1, sizeof(*helper));

	*helper = (struct helper){ pid, output, clock_ns(CLOCK_MONOTONIC) + timeout_ns,
				   HELPER_RUNNING };
	return helper;
}

static bool reap(struct helper *helper)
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
	if (!reap(helper) && clock_ns(CLOCK_MONOTONIC) > helper->deadline_ns)
		helper->state = HELPER_FAILED;
	return helper->state;
}

int helper_output(const struct helper *helper)
{
	return helper->output;
}

void helper_free(struct helper *helper)
{
	if (!helper)
		return;
	if (helper->pid)
		kill(helper->pid, SIGKILL);
	/* One that is stuck in a file system may never die, and is left to init. */
	for (int waited = 0; !reap(helper) && waited < DEATH_WAIT_MS; waited++)
		usleep(1000);
	close(helper->output);
	free(helper);
}

void helper_drop_privilege(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
	const pid_t parent = getppid();

	/* These fail for a user who has capabilities rather than root, and who stays that user. */
	syscall(SYS_setgroups, 0, NULL);
	syscall(SYS_setresgid, NOBODY, NOBODY, NOBODY);
	syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY);
	if (syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		_exit(EXIT_FAILURE);
	prctl(PR_SET_DUMPABLE, 0);
	/* A change of user cancels it. */
	die_with(parent);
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
		ALLOW(exit_group),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
	};

	/* On a kernel without seccomp, having no privilege has to do. */
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
	      &(struct sock_fprog){ ARRAY_SIZE(rules), rules });
}
