/* The BPF programs that tell of blocks, and the ring that their messages come through. */
#pragma once

#include "backend/backend.h"
#include "backend/profile/record.h"
#include "off_cpu.h"

struct block_source;

struct block_handler {
	/* The message is only lent. Times are on our own monotonic clock. */
	void (*start)(void *context, const struct block_start *message, uint64_t start_ns);
	void (*end)(void *context, uint32_t thread, uint64_t end_ns);
	void *context;
};

/* For the demand's subtree and stack event. `clock_offset_ns` is added to the kernel's times. */
struct block_source *block_source_open(const struct backend_context *context,
				       const struct demand *demand, int64_t clock_offset_ns,
				       struct error *error);
void block_source_close(struct block_source *source);
/* Has the blocks under way that need it sent. It visits every thread of the host. */
void block_source_sweep(struct block_source *source);
void block_source_drain(struct block_source *source, const struct block_handler *handler);
/* Adds the losses and warnings since the last report. */
void block_source_report(struct block_source *source, struct sample *sample);

/* The sample of a message, with the stack that came with it. For a sweep's, that has yet to be
 * read. */
struct record *block_make_sample(const struct block_start *message, struct stack_pool *pool);
