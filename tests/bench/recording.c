/*
 * Measures a synthetic recording of 200 running cgroups, among 1,000, with four events at 1 s.
 * `recording write FILE [SECONDS]` prints its size; `recording read FILE` prints the time and
 * memory to open it and to seek, in a process that has done nothing else.
 */
#include <event2/event.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../unit/support/synthetic.h"
#include "base/clock.h"
#include "base/file.h"
#include "record/replay.h"
#include "record/writer.h"

enum {
	SEEKS = 50
};

static const struct synthetic_plan plan = {
	.seed = 1, .existing = 1000, .running = 200, .cpus = 256, .events = 4
};

static double ms_since(uint64_t start_ns)
{
	return (double)(clock_ns(CLOCK_MONOTONIC) - start_ns) / NS_PER_MS;
}

static int measure_writing(const char *path, uint64_t seconds, struct error *error)
{
	struct recorder *recorder =
		recorder_open(&(struct recorder_options){ .path = path, .force = true }, error);
	struct synthetic *host = synthetic_new(&plan);
	const uint64_t start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	struct sample sample = { 0 };
	struct stat status;
	int result = recorder ? 0 : -1;

	for (uint64_t i = 0; i <= seconds && !result; i++) {
		synthetic_next(host, &sample);
		result = recorder_write(recorder, &sample, error);
	}
	sample_clear(&sample);
	synthetic_free(host);
	if (recorder_close(recorder, error) || result)
		return -1;
	if (stat(path, &status))
		return error_set(error, "cannot find %s again: %m", path);
	printf("samples %" PRIu64 "\nfile_bytes %jd\n", seconds, (intmax_t)status.st_size);
	printf("bytes_per_running_cgroup %.1f\n",
	       (double)status.st_size / (double)(seconds * plan.running));
	printf("write_cpu_ms_per_sample %.2f\n",
	       (double)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns) / NS_PER_MS /
		       (double)seconds);
	return 0;
}

struct watcher {
	struct sink sink;
	uint64_t time_ns;
};

static void on_sample(struct sink *sink, const struct sample *sample)
{
	container_of(sink, struct watcher, sink)->time_ns = sample->time_ns;
}

static void on_ready(struct sink *sink)
{
	(void)sink;
}

static void on_end(struct sink *sink, const struct error *error)
{
	(void)sink;
	exit(error ? error_print(error) : STATUS_FAILED);
}

/* Each seek includes its minute of background. Returns the slowest, or -1 if one went astray. */
static double measure_seeks(struct source *source, struct event_base *loop,
			    const struct watcher *watcher)
{
	uint64_t seed = 1;
	double slowest_ms = 0;

	for (int i = 0; i < SEEKS; i++) {
		const uint64_t span_ns = source->last_ns - source->first_ns;
		const uint64_t time_ns =
			source->last_ns - (i ? synthetic_random(&seed) % span_ns : 0);
		const uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);

		source->ops->seek(source, time_ns);
		event_base_dispatch(loop);
		const double ms = ms_since(start_ns);

		slowest_ms = MAX(slowest_ms, ms);
		if (watcher->time_ns - time_ns > 2 * NS_PER_S)
			return -1;
	}
	return slowest_ms;
}

static void evict(const char *path)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);

	fdatasync(fd);
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	close(fd);
}

static int measure_reading(const char *path, const char *cache, struct error *error)
{
	const uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
	struct reader *reader = reader_open(path, error);
	struct source *source = reader ? recording_source_new(reader) : NULL;
	struct watcher watcher = { { on_sample, on_ready, on_end }, 0 };

	if (!source)
		return -1;
	struct event_base *loop = alloc_check(event_base_new());

	source->ops->start(source, loop, &watcher.sink);
	event_base_dispatch(loop);
	printf("%s_open_ms %.0f\n", cache, ms_since(start_ns));
	const double slowest_ms = measure_seeks(source, loop, &watcher);

	source->ops->free(source);
	event_base_free(loop);
	if (slowest_ms < 0)
		return error_set(error, "a seek ended at the wrong sample");
	printf("%s_slowest_seek_ms %.0f\n", cache, slowest_ms);
	return 0;
}

/* getrusage() would give the peak of whatever this process was before its exec, if higher. */
static int print_peak_memory(struct error *error)
{
	static const char key[] = "VmHWM:";
	char status[4096];
	const char *line = file_read(AT_FDCWD, "/proc/self/status", status, sizeof(status))
				   ? NULL
				   : strstr(status, key);

	if (!line)
		return error_set(error, "cannot read this process's peak memory");
	printf("peak_rss_mib %.1f\n", strtod(line + strlen(key), NULL) / 1024);
	return 0;
}

int main(int argc, char **argv)
{
	struct error error;

	if (argc >= 3 && !strcmp(argv[1], "write"))
		return measure_writing(argv[2], argc > 3 ? strtoull(argv[3], NULL, 10) : 86400,
				       &error)
			       ? error_print(&error)
			       : 0;
	if (argc != 3 || strcmp(argv[1], "read") != 0) {
		fputs("usage: recording write FILE [SECONDS] | recording read FILE\n", stderr);
		return STATUS_USAGE;
	}
	evict(argv[2]);
	if (measure_reading(argv[2], "uncached", &error) ||
	    measure_reading(argv[2], "cached", &error))
		return error_print(&error);
	return print_peak_memory(&error) ? error_print(&error) : 0;
}
