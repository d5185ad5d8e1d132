/*
 * `hook OBJECT PROGRAM CPU TYPE CONFIG CONFIG CONFIG CONFIG` opens four events on a CPU, as one
 * pinned group, and attaches a program of hook.bpf.c. It then prints an empty line and, at the end
 * of its input, the counts that the program last read and those that the kernel gives.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "workload.h"

enum {
	EVENTS = 4
};

static void open_counters(int map, int cpu, long type, char *const *configs, int *fds)
{
	for (int i = 0; i < EVENTS; i++) {
		struct perf_event_attr attr = { .size = sizeof(attr),
						.type = (uint32_t)type,
						.config = (uint64_t)number(configs[i]),
						.pinned = !i,
						.disabled = !i };

		fds[i] = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, i ? fds[0] : -1, 0);
		require(fds[i] >= 0, "perf_event_open");
		require(!bpf_map_update_elem(map, &i, &fds[i], BPF_ANY), "storing a counter");
	}
	require(!ioctl(fds[0], PERF_EVENT_IOC_ENABLE, 0), "enabling the counters");
}

static void print_counts(int globals, const int *fds)
{
	int64_t shared[1 + EVENTS], value;

	require(!bpf_map_lookup_elem(globals, &(int){ 0 }, shared), "reading the globals");
	for (int i = 0; i < EVENTS; i++)
		printf("%" PRId64 " ", shared[1 + i]);
	for (int i = 0; i < EVENTS; i++) {
		require(read(fds[i], &value, sizeof(value)) == sizeof(value), "reading a counter");
		printf("%" PRId64 " ", value);
	}
}

int main(int argc, char **argv)
{
	int fds[EVENTS];

	require(argc == 5 + EVENTS, "usage: hook OBJECT PROGRAM CPU TYPE CONFIG...");
	struct bpf_object *object = bpf_object__open(argv[1]);
	const int64_t shared[1 + EVENTS] = { number(argv[3]) };

	require(object && !bpf_object__load(object), argv[1]);
	const struct bpf_program *program = bpf_object__find_program_by_name(object, argv[2]);
	const int globals = bpf_object__find_map_fd_by_name(object, ".bss");

	require(!bpf_map_update_elem(globals, &(int){ 0 }, shared, BPF_ANY), "setting the CPU");
	open_counters(bpf_object__find_map_fd_by_name(object, "counters"), (int)shared[0],
		      number(argv[4]), argv + 5, fds);
	require(program && bpf_program__attach(program), argv[2]);
	putchar('\n');
	fflush(stdout);
	while (getchar() != EOF)
		;
	print_counts(globals, fds);
	return 0;
}
