/*
 * Work of known size, for tests to measure. Linked statically so that it runs in any guest and
 * so that start-up adds little: a few dozen page faults.
 */
#include <errno.h>
#include <error.h>
#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <linux/sched.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MAX_THREADS 1024
#define MAX_COUNTERS 4096

static void require(int ok, const char *what)
{
	if (!ok)
		error(1, errno, "%s", what);
}

static uint64_t number(const char *text)
{
	char *end;
	uint64_t value = strtoull(text, &end, 10);

	if (end == text || *end || *text == '-')
		error(2, 0, "not a whole number: %s", text);
	return value;
}

static uint64_t ns_from_ms(const char *text)
{
	char *end;
	double ms = strtod(text, &end);

	if (strcmp(text, "forever") == 0)
		return UINT64_MAX;
	if (end == text || *end || !(ms >= 0 && ms < 1e12))
		error(2, 0, "not a number of milliseconds: %s", text);
	return (uint64_t)(ms * 1e6);
}

static void say(const char *line)
{
	require(puts(line) >= 0 && fflush(stdout) == 0, "stdout");
}

static void write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);

	require(fd >= 0 && write(fd, text, strlen(text)) > 0, path);
	close(fd);
}

static void join(const char *cgroup)
{
	char path[PATH_MAX + 16];

	snprintf(path, sizeof(path), "%s/cgroup.procs", cgroup);
	write_file(path, "0");
}

static void pin(uint64_t cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	require(sched_setaffinity(0, sizeof(set), &set) == 0, "sched_setaffinity");
}

static pid_t start_child(void)
{
	pid_t pid = fork();

	require(pid >= 0, "fork");
	if (pid == 0)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return pid;
}

static void reap(pid_t pid)
{
	int status;

	require(waitpid(pid, &status, 0) == pid, "waitpid");
	if (status != 0)
		error(1, 0, "a child ended with wait status %d", status);
}

static uint64_t thread_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Runs two instructions a turn. */
static void loop(uint64_t turns)
{
	if (turns == 0)
		return;
#if defined(__x86_64__)
	__asm__ volatile("1: dec %0; jnz 1b" : "+r"(turns) : : "cc");
#elif defined(__aarch64__)
	__asm__ volatile("1: subs %0, %0, #1; b.ne 1b" : "+r"(turns) : : "cc");
#else
#error "no instruction loop for this architecture"
#endif
}

/* Reading this clock also brings cpu.stat up to date, which otherwise lags by up to a tick. */
static void spin(uint64_t ns)
{
	uint64_t start = thread_ns();

	while (thread_ns() - start < ns)
		loop(2000);
}

static void touch(uint64_t pages)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);

	/* A few at a time, so that any number fits in a small guest. */
	while (pages > 0) {
		size_t batch = pages < 4096 ? pages : 4096;
		char *memory = mmap(NULL, batch * page, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		require(memory != MAP_FAILED, "mmap");
		madvise(memory, batch * page, MADV_NOHUGEPAGE);
		for (size_t i = 0; i < batch; i++)
			((volatile char *)memory)[i * page] = 1;
		munmap(memory, batch * page);
		pages -= batch;
	}
}

static void *spin_thread(void *ns)
{
	spin(*(const uint64_t *)ns);
	return NULL;
}

static void run_spin(char **args)
{
	uint64_t ns = ns_from_ms(args[0]);
	uint64_t count = args[1] ? number(args[1]) : 1;
	pthread_t threads[MAX_THREADS];

	if (count < 1 || count > MAX_THREADS)
		error(2, 0, "THREADS must be from 1 to %d", MAX_THREADS);
	for (uint64_t i = 1; i < count; i++) {
		errno = pthread_create(&threads[i], NULL, spin_thread, &ns);
		require(errno == 0, "pthread_create");
	}
	spin(ns);
	for (uint64_t i = 1; i < count; i++)
		pthread_join(threads[i], NULL);
}

static void *duty_thread(void *arguments)
{
	const uint64_t period_us = 20000;
	char **args = arguments;
	const uint64_t busy_us = period_us * number(args[0]) / 100;

	require(busy_us <= period_us && prctl(PR_SET_NAME, args[1]) == 0, "PERCENT or NAME");
	do
		spin(busy_us * 1000);
	while (usleep((useconds_t)(period_us - busy_us)) == 0);
	return NULL;
}

static void run_duty(char **args)
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, duty_thread, args);
	require(errno == 0, "pthread_create");
	pthread_join(thread, NULL);
}

static void run_nap(char **args)
{
	uint64_t naps = strcmp(args[0], "forever") ? number(args[0]) : UINT64_MAX;

	while (naps-- > 0)
		usleep((useconds_t)(ns_from_ms(args[1]) / 1000));
}

static void run_instructions(char **args)
{
	loop(number(args[0]) * 1000000 / 2);
}

static void run_touch(char **args)
{
	touch(number(args[0]));
}

static void run_pingpong(char **args)
{
	uint64_t rounds = strcmp(args[0], "forever") ? number(args[0]) : UINT64_MAX;
	int ping[2], pong[2];
	char ball = 0;

	require(pipe(ping) == 0 && pipe(pong) == 0, "pipe");
	pid_t peer = start_child();

	if (peer == 0) {
		if (args[1] && args[2])
			require(prctl(PR_SET_NAME, args[2]) == 0, "prctl");
		if (args[1])
			join(args[1]);
		close(ping[1]);
		while (read(ping[0], &ball, 1) == 1)
			require(write(pong[1], &ball, 1) == 1, "pong");
		_exit(0);
	}
	close(pong[1]);
	for (uint64_t i = 0; i < rounds; i++)
		require(write(ping[1], &ball, 1) == 1 && read(pong[0], &ball, 1) == 1, "ping");
	close(ping[1]);
	reap(peer);
}

static void run_fork(char **args)
{
	uint64_t pages = number(args[1]);

	for (uint64_t left = number(args[0]); left > 0; left--) {
		pid_t child = start_child();

		if (child == 0) {
			touch(pages);
			_exit(0);
		}
		reap(child);
	}
}

static void clone_into(const char *path, uint64_t ns)
{
	const int directory = open(path, O_RDONLY | O_DIRECTORY);
	struct clone_args into = { .flags = CLONE_INTO_CGROUP,
				   .exit_signal = SIGCHLD,
				   .cgroup = (uint64_t)directory };

	require(directory >= 0, path);
	pid_t child = (pid_t)syscall(SYS_clone3, &into, sizeof(into));

	require(child >= 0, "clone3");
	if (child == 0) {
		spin(ns);
		_exit(0);
	}
	reap(child);
	close(directory);
}

static void run_born(char **args)
{
	for (uint64_t left = number(args[1]); left > 0; left--)
		clone_into(args[0], ns_from_ms(args[2]));
}

static void run_tour(char **args)
{
	char path[PATH_MAX];

	for (uint64_t i = 0; i < number(args[1]); i++) {
		snprintf(path, sizeof(path), "%s/%ju", args[0], (uintmax_t)i);
		clone_into(path, 0);
	}
}

static void run_move(char **args)
{
	uint64_t moves = number(args[0]);

	for (uint64_t i = 0; i < moves; i++) {
		join(args[1 + i % 2 * 2]);
		spin(ns_from_ms(args[2 + i % 2 * 2]));
	}
}

static void run_shuttle(char **args)
{
	for (uint64_t i = 0; i < number(args[1]); i++) {
		const uint64_t ns = ns_from_ms(args[3 + i % 2 * 2]);
		const struct timespec stay = { (time_t)(ns / 1000000000), (long)(ns % 1000000000) };

		write_file(args[2 + i % 2 * 2], args[0]);
		nanosleep(&stay, NULL);
	}
}

static void run_in_new_cgroup(const char *path, uint64_t ns)
{
	require(mkdir(path, 0755) == 0, path);
	if (ns > 0) {
		pid_t child = start_child();

		if (child == 0) {
			join(path);
			spin(ns);
			_exit(0);
		}
		reap(child);
	}
	require(rmdir(path) == 0, path);
}

static void run_churn(char **args)
{
	uint64_t count = number(args[1]);
	char path[PATH_MAX];

	for (uint64_t i = 0; i < count; i++) {
		snprintf(path, sizeof(path), "%s/churn-%ju", args[0], (uintmax_t)i);
		run_in_new_cgroup(path, ns_from_ms(args[2]));
	}
}

static int open_counter(struct perf_event_attr attr, pid_t pid, int cpu)
{
	attr.size = sizeof(attr);
	attr.type = PERF_TYPE_HARDWARE;
	attr.config = PERF_COUNT_HW_INSTRUCTIONS;
	return (int)syscall(SYS_perf_event_open, &attr, pid, cpu, -1, 0);
}

static void run_hold(char **args)
{
	const struct perf_event_attr held = { .pinned = 1, .disabled = 1 };
	uint64_t cpus = args[1] ? 1 : (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
	uint64_t first = args[1] ? number(args[1]) : 0;
	uint64_t count = number(args[0]) * cpus;
	int fds[MAX_COUNTERS], received;
	sigset_t signals;

	if (count > MAX_COUNTERS)
		error(2, 0, "at most %d counters in all", MAX_COUNTERS);
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	for (uint64_t i = 0; i < count; i++) {
		fds[i] = open_counter(held, -1, (int)(first + i % cpus));
		require(fds[i] >= 0, "perf_event_open");
	}
	say("opened");
	while (sigwait(&signals, &received) == 0 && received == SIGUSR1) {
		for (uint64_t i = 0; i < count; i++)
			require(ioctl(fds[i], PERF_EVENT_IOC_ENABLE, 0) == 0, "enable");
		say("enabled");
	}
}

/* Some hypervisors let a counter open and leave it at zero. */
static void run_has_pmu(char **args)
{
	int fd = open_counter((struct perf_event_attr){ .exclude_kernel = 1 }, 0, -1);
	uint64_t count = 0;

	(void)args;
	loop(1000000);
	exit(fd >= 0 && read(fd, &count, sizeof(count)) == sizeof(count) && count > 0 ? 0 : 1);
}

static const struct command {
	const char *name, *arguments;
	int least, most;
	void (*run)(char **args);
	const char *help;
} commands[] = {
	{ "spin", "MS|forever [THREADS]", 1, 2, run_spin, "use that much CPU time in each thread" },
	{ "duty", "PERCENT NAME", 2, 2, run_duty, "a thread called NAME wants that much of a CPU" },
	{ "nap", "COUNT|forever MS", 2, 2, run_nap,
	  "sleep that long each time, and do nothing else" },
	{ "instructions", "MILLIONS", 1, 1, run_instructions, "run exactly that many" },
	{ "touch", "PAGES", 1, 1, run_touch, "take one page fault for each" },
	{ "pingpong", "ROUNDS|forever [DIR [NAME]]", 1, 3, run_pingpong,
	  "with a child (in DIR, called NAME): two switches a round on one CPU" },
	{ "fork", "COUNT PAGES", 2, 2, run_fork, "children, one at a time, that each touch PAGES" },
	{ "move", "MOVES DIR MS DIR MS", 5, 5, run_move, "join each in turn, and spin there" },
	{ "shuttle", "ID MOVES FILE MS FILE MS", 6, 6, run_shuttle,
	  "write ID to each cgroup.procs or cgroup.threads in turn, and sleep" },
	{ "born", "DIR COUNT MS", 3, 3, run_born,
	  "children, one at a time, cloned into DIR to spin" },
	{ "tour", "DIR COUNT", 2, 2, run_tour, "a child in each DIR/N in turn, which only exits" },
	{ "churn", "DIR COUNT MS", 3, 3, run_churn,
	  "make DIR/churn-N, spin there in a child unless MS is 0, remove it" },
	{ "hold", "COUNTERS [CPU]", 1, 2, run_hold,
	  "pinned, on every CPU: says 'opened', then 'enabled' after SIGUSR1" },
	{ "has-pmu", "", 0, 0, run_has_pmu, "succeed if instructions are counted" },
	{ 0 },
};

static _Noreturn void usage(void)
{
	fputs("usage: work [--cgroup DIR] [--cpu N] [--comm NAME] [--fifo] [--wait] COMMAND\n"
	      "Options act in order. --wait says 'ready', then waits for input or its end.\n",
	      stderr);
	for (const struct command *each = commands; each->name; each++)
		fprintf(stderr, "  %-12s %-27s %s\n", each->name, each->arguments, each->help);
	exit(2);
}

static void apply_option(int option)
{
	switch (option) {
	case 'g':
		join(optarg);
		break;
	case 'c':
		pin(number(optarg));
		break;
	case 'n':
		require(prctl(PR_SET_NAME, optarg) == 0, "prctl");
		break;
	case 'f':
		require(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }) == 0, "fifo");
		break;
	case 'w':
		say("ready");
		require(getchar() != EOF || feof(stdin), "stdin");
		break;
	default:
		usage();
	}
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "cgroup", required_argument, NULL, 'g' }, { "cpu", required_argument, NULL, 'c' },
		{ "comm", required_argument, NULL, 'n' },   { "fifo", no_argument, NULL, 'f' },
		{ "wait", no_argument, NULL, 'w' },	    { 0 },
	};

	for (int option; (option = getopt_long(argc, argv, "+", options, NULL)) != -1;)
		apply_option(option);
	int given = argc - optind - 1;

	for (const struct command *each = commands; each->name; each++) {
		if (given >= each->least && given <= each->most &&
		    strcmp(each->name, argv[optind]) == 0) {
			each->run(argv + optind + 1);
			return 0;
		}
	}
	usage();
}
