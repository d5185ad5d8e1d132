/*
 * Blocks in known places, and prints the microseconds that its own clock saw pass in each.
 *
 *	blocker cycle N		N times, sleeps 200 ms and then waits 100 ms for a lock
 *	blocker stuck N		N threads wait for a pipe that is never written
 *	blocker chatter N	two threads wake each other without pause, while a third does as in
 *`cycle` blocker sync N		writes a file and syncs it, N times
 */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define NAMED __attribute__((noipa))

struct shared {
	pthread_mutex_t lock;
	sem_t go, held, ping, pong;
	int pipe[2];
};

/* On the clock, less the time on a CPU and in its queue. */
static long read_blocked_us(void)
{
	FILE *file = fopen("/proc/thread-self/schedstat", "r");
	struct timespec now, ran;
	long queued_ns;

	if (!file || fscanf(file, "%*d %ld", &queued_ns) != 1)
		exit(EXIT_FAILURE);
	clock_gettime(CLOCK_MONOTONIC, &now);
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &ran);
	fclose(file);
	return (now.tv_sec - ran.tv_sec) * 1000000 + (now.tv_nsec - ran.tv_nsec - queued_ns) / 1000;
}

static NAMED long take_nap(void)
{
	const long before = read_blocked_us();

	usleep(200000);
	return read_blocked_us() - before;
}

static NAMED long take_lock(struct shared *shared)
{
	const long before = read_blocked_us();

	pthread_mutex_lock(&shared->lock);
	pthread_mutex_unlock(&shared->lock);
	return read_blocked_us() - before;
}

static void *hold_lock(void *argument)
{
	struct shared *shared = argument;

	while (sem_wait(&shared->go) == 0) {
		pthread_mutex_lock(&shared->lock);
		sem_post(&shared->held);
		usleep(100000);
		pthread_mutex_unlock(&shared->lock);
	}
	return NULL;
}

static NAMED void *wait_for_pipe(void *argument)
{
	const struct shared *shared = argument;
	char byte;

	return read(shared->pipe[0], &byte, 1) == 1 ? argument : NULL;
}

static NAMED void *answer_pings(void *argument)
{
	struct shared *shared = argument;

	while (sem_wait(&shared->ping) == 0)
		sem_post(&shared->pong);
	return NULL;
}

static NAMED void *send_pings(void *argument)
{
	struct shared *shared = argument;

	do
		sem_post(&shared->ping);
	while (sem_wait(&shared->pong) == 0);
	return NULL;
}

static NAMED void sync_file(int count)
{
	const int fd = open("synced", O_WRONLY | O_CREAT, 0600);
	static const char bytes[1 << 16];

	while (count--)
		if (pwrite(fd, bytes, sizeof(bytes), 0) < 0 || fsync(fd) < 0)
			exit(EXIT_FAILURE);
}

static void start_thread(void *(*function)(void *), struct shared *shared)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, shared))
		exit(EXIT_FAILURE);
}

static void run_cycles(struct shared *shared, int count)
{
	long nap_us = 0, lock_us = 0;

	start_thread(hold_lock, shared);
	while (count--) {
		nap_us += take_nap();
		sem_post(&shared->go);
		sem_wait(&shared->held);
		lock_us += take_lock(shared);
	}
	printf("take_nap %ld\ntake_lock %ld\n", nap_us, lock_us);
}

int main(int argc, char **argv)
{
	static struct shared shared = { .lock = PTHREAD_MUTEX_INITIALIZER };

	if (argc != 3 || pipe(shared.pipe) < 0)
		return EXIT_FAILURE;
	const int count = atoi(argv[2]);

	sem_init(&shared.go, 0, 0);
	sem_init(&shared.held, 0, 0);
	sem_init(&shared.ping, 0, 0);
	sem_init(&shared.pong, 0, 0);
	if (!strcmp(argv[1], "sync")) {
		sync_file(count);
	} else if (!strcmp(argv[1], "stuck")) {
		for (int i = 0; i < count; i++)
			start_thread(wait_for_pipe, &shared);
		pause();
	} else {
		if (!strcmp(argv[1], "chatter")) {
			start_thread(answer_pings, &shared);
			start_thread(send_pings, &shared);
		}
		run_cycles(&shared, count);
	}
	return EXIT_SUCCESS;
}
