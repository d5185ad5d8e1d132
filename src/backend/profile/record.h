/* Something that happened to a task, from a ring buffer or a synthesis. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

#include "backend/profile/unwind/stack_copy.h"
#include "base/clock.h"
#include "sample/sample.h"

enum record_kind {
	RECORD_SAMPLE,
	RECORD_FORK,
	RECORD_EXEC, /* the process has a new name, one thread and nothing mapped */
	RECORD_COMM,
	RECORD_MAP, /* of executable memory */
	RECORD_EXIT,
	RECORD_GAP, /* from here on, records may be missing */
};

struct region {
	uint64_t start, end, offset;
	uint64_t device, inode;
	uint64_t mapped_ns; /* a time at which it was there */
};

struct record {
	enum record_kind kind;
	uint32_t size; /* of `data`, in bytes */
	uint32_t pid, tid;
	uint64_t time_ns; /* CLOCK_MONOTONIC, like every time in the profiler */
	uint64_t order;	  /* among records of one time */
	union {
		struct {
			uint64_t cgroup, weight;
			uint64_t block; /* unless 0, it is the stack of this block, and has no
					   weight */
			struct stack_copy *stack; /* NULL if none was taken */
			char comm[COMM_SIZE];	  /* empty until it is played */
		} sample;
		struct {
			uint32_t pid, tid;
		} parent;
		struct region region;
		uint64_t gap_end_ns;
	};
	uint64_t data[]; /* a call chain as the kernel gives it; or a comm or path, ending in NUL */
};

typedef VEC(struct record *) record_list;

static inline struct record *record_new(struct record head, const void *data, size_t size)
{
	struct record *record = xcalloc(1, sizeof(*record) + size + 1);

	*record = head;
	record->size = (uint32_t)size;
	memcpy(record->data, data, size);
	return record;
}

static inline struct record *record_with_text(struct record head, const char *text)
{
	return record_new(head, text, strlen(text));
}

/* A gap from that time until now. */
static inline struct record *record_gap(uint64_t time_ns)
{
	const uint64_t now = clock_ns(CLOCK_MONOTONIC);

	return record_with_text(
		(struct record){ .kind = RECORD_GAP, .time_ns = time_ns, .gap_end_ns = now }, "");
}

static inline const char *record_text(const struct record *record)
{
	return (const char *)record->data;
}

/* The index in a sample's chain of its first user address, or else the length of the chain. */
static inline size_t record_user_chain(const struct record *sample)
{
	const size_t length = sample->size / sizeof(uint64_t);

	for (size_t at = 0; at < length; at++)
		if (sample->data[at] == PERF_CONTEXT_USER)
			return at + 1;
	return length;
}

static inline void record_free(struct record *record)
{
	if (record->kind == RECORD_SAMPLE)
		stack_copy_free(record->sample.stack);
	free(record);
}

static inline void record_list_free(record_list *records)
{
	vec_each(record, records)
		record_free(*record);
	vec_free(records);
}
