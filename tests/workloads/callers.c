/*
 * `callers MILLISECONDS HOW` spends that much CPU time in spin(), built without frame pointers:
 *
 *   plain   main, outer, uneven, libc's qsort, compare
 *   signal  main, outer, raise, the kernel's signal frame, on_signal
 *   thread  in a thread: outer and on as in `plain`
 *   deep    main, and then more frames of descend than are copied. These alone keep frame pointers
 *
 * outer() keeps the text of $SECRET on its stack.
 */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KEPT __attribute__((noipa))
#define FRAMED __attribute__((noipa, optimize("no-omit-frame-pointer")))

enum {
	DEPTH = 40,
	FRAME_BYTES = 1024,
};

KEPT static void spin(void)
{
	volatile uint64_t value = 1;

	for (int count = 0; count < 1000000; count++)
		value = value * value + 1;
}

KEPT static int compare(const void *left, const void *right)
{
	spin();
	return left < right;
}

/* Its frame has no fixed size. */
KEPT static void uneven(size_t count)
{
	qsort(memset(alloca(count), 0, count), count, 1, compare);
}

KEPT static void on_signal(int number)
{
	(void)number;
	spin();
}

KEPT static void *outer(void *arguments)
{
	char *const *argv = arguments;
	const clock_t end = clock() + atol(argv[1]) * (CLOCKS_PER_SEC / 1000);
	char secret[256];

	snprintf(secret, sizeof(secret), "%s", getenv("SECRET") ?: "");
	while (clock() < end) {
		if (!strcmp(argv[2], "signal"))
			raise(SIGUSR1);
		else
			uneven(2);
	}
	__asm__ volatile("" : : "r"(secret) : "memory");
	return NULL;
}

FRAMED static void descend(int depth)
{
	volatile char frame[FRAME_BYTES] = { 0 };

	if (depth > 0)
		descend(depth - 1);
	else
		spin();
	frame[0]++;
}

FRAMED int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 3)
		return EXIT_FAILURE;
	signal(SIGUSR1, on_signal);
	if (!strcmp(argv[2], "thread"))
		return pthread_create(&thread, NULL, outer, argv) || pthread_join(thread, NULL);
	if (strcmp(argv[2], "deep") != 0)
		return outer(argv) != NULL;
	while (clock() < atol(argv[1]) * (CLOCKS_PER_SEC / 1000))
		descend(DEPTH - 1);
	return EXIT_SUCCESS;
}
