#include "backend/profile/off_cpu/stack_reader.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

#include "backend/profile/helper.h"

#define TIMEOUT_NS (2 * NS_PER_S)

struct stack_reader {
	record_list samples;
	size_t taken;
	struct helper *helper; /* NULL if none could be made */
};

/* The helper's output for each sample. The bytes go straight into the pool. */
struct stack_read {
	uint64_t time_ns;
	int64_t result; /* a size, or -errno */
};

static int64_t read_stack(const struct record *sample)
{
	const struct stack_copy *copy = sample->sample.stack;
	const struct iovec local = { copy->bytes, copy->size };
	const struct iovec remote = { (void *)copy->registers[REGISTER_SP], copy->size };
	const ssize_t size = process_vm_readv((pid_t)sample->tid, &local, 1, &remote, 1, 0);

	return size < 0 ? -errno : size;
}

static bool read_stacks(const void *argument, int output)
{
	const struct stack_reader *reader = argument;

	vec_each(sample, &reader->samples) {
		struct stack_read done = { .result = (*sample)->sample.stack ? read_stack(*sample)
									     : 0 };

		done.time_ns = clock_ns(CLOCK_MONOTONIC);
		if (write(output, &done, sizeof(done)) != sizeof(done))
			return false;
	}
	return true;
}

struct stack_reader *stack_reader_start(record_list samples, struct stack_pool *pool)
{
	struct stack_reader *reader = xcalloc(1, sizeof(*reader));

	reader->samples = samples;
	stack_pool_inherit(pool, true);
	reader->helper = helper_start(read_stacks, reader, TIMEOUT_NS);
	stack_pool_inherit(pool, false);
	return reader;
}

void stack_reader_free(struct stack_reader *reader, struct event_base *loop)
{
	if (!reader)
		return;
	helper_free(reader->helper, loop);
	while (reader->taken < reader->samples.len)
		record_free(reader->samples.at[reader->taken++]);
	vec_free(&reader->samples);
	free(reader);
}

bool stack_reader_is_done(struct stack_reader *reader)
{
	return !reader->helper || helper_poll(reader->helper) != HELPER_RUNNING;
}

struct record *stack_reader_take(struct stack_reader *reader, uint64_t *read_ns, bool *refused)
{
	const off_t offset = (off_t)(reader->taken * sizeof(struct stack_read));
	struct record *sample = reader->samples.at[reader->taken++];
	struct stack_read done;

	if (!reader->helper ||
	    pread(helper_output(reader->helper), &done, sizeof(done), offset) != sizeof(done))
		done = (struct stack_read){ clock_ns(CLOCK_MONOTONIC), -ETIMEDOUT };
	*read_ns = done.time_ns;
	*refused |= done.result < 0 && done.result != -ESRCH && done.result != -EFAULT;
	if (done.result > 0) {
		sample->sample.stack->size = (size_t)done.result;
	} else {
		stack_copy_free(sample->sample.stack);
		sample->sample.stack = NULL;
	}
	return sample;
}
