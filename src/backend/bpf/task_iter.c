#include "backend/bpf/task_iter.h"

#include <assert.h>
#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

#include "waits.h"

/*
 * The kernel runs the program again for a task whose records overflow its buffer, by when that
 * wait is marked as charged. It stops once it has what was asked for, so asking for little leaves
 * room for any one task.
 */
enum {
	RECORDS_PER_READ = 64,
	MOST_RECORDS_PER_TASK = RINGS * TURNS + 3,
	SMALLEST_KERNEL_BUFFER = 4096
};

_Static_assert((RECORDS_PER_READ + MOST_RECORDS_PER_TASK) * sizeof(struct wait_record) <
		       SMALLEST_KERNEL_BUFFER,
	       "no task's records overflow");

int task_iter_read(int link_fd, struct sample *sample)
{
	const int fd = bpf_iter_create(link_fd);
	struct wait_record records[RECORDS_PER_READ];
	ssize_t size;

	if (fd < 0)
		return fd;
	/* EAGAIN says that a million tasks in a row had nothing to report. */
	while ((size = read(fd, records, sizeof(records))) > 0 || (size && errno == EAGAIN)) {
		assert(size < 0 || (size_t)size % sizeof(*records) == 0);
		for (ssize_t i = 0; i < size / (ssize_t)sizeof(*records); i++)
			*vec_add(&sample->waits) = (struct wait){ .cgroup = records[i].cgroup,
								  .holder = records[i].holder,
								  .wait_ns = records[i].ns };
	}
	const int result = size ? -errno : 0;

	close(fd);
	return result;
}
