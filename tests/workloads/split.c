/*
 * `split MILLISECONDS [HOW]` spends 70% of that much CPU time in one function and 30% in another.
 * HOW is `fork` (in a child), `thread` (in a thread named "worker") or `wait` (it prints a line,
 * and starts once one comes on standard input).
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
	TENTH = 100000
};

static inline __attribute__((always_inline)) void spin(uint64_t count)
{
	/* Bound by the multiplier's latency, so that the loop's alignment does not matter. */
	volatile uint64_t kept = 1;
	uint64_t value = kept;

	while (count--)
		value = value * value + 1;
	kept = value;
}

__attribute__((noipa)) static void seventy_percent(void)
{
	spin(7 * TENTH);
}

__attribute__((noipa)) static void thirty_percent(void)
{
	spin(3 * TENTH);
}

__attribute__((noipa)) static void *alternate(void *milliseconds)
{
	const clock_t end = clock() + atol(milliseconds) * (CLOCKS_PER_SEC / 1000);

	while (clock() < end) {
		seventy_percent();
		thirty_percent();
	}
	return NULL;
}

static void *work_as_thread(void *milliseconds)
{
	pthread_setname_np(pthread_self(), "worker");
	return alternate(milliseconds);
}

int main(int argc, char **argv)
{
	const char *how = argc > 2 ? argv[2] : "";
	pthread_t thread;

	if (argc < 2)
		return EXIT_FAILURE;
	if (!strcmp(how, "thread"))
		return pthread_create(&thread, NULL, work_as_thread, argv[1]) ||
		       pthread_join(thread, NULL);
	if (!strcmp(how, "fork") && fork() != 0)
		return wait(NULL) < 0;
	if (!strcmp(how, "wait") && (puts("ready") < 0 || fflush(stdout) || getchar() == EOF))
		return EXIT_FAILURE;
	alternate(argv[1]);
	return EXIT_SUCCESS;
}
