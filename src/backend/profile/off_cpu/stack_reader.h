/*
 * Reads the user stacks of blocked threads into their samples' copies. A helper does it, since a
 * read waits for as long as the process holds its memory map locked. It stops no thread.
 */
#pragma once

#include "backend/profile/record.h"

struct event_base;
struct stack_reader;

/* Takes the samples. Those that have a copy have their registers in it. */
struct stack_reader *stack_reader_start(record_list samples, struct stack_pool *pool);
/* Takes NULL. */
void stack_reader_free(struct stack_reader *reader, struct event_base *loop);
/* Never blocks. */
bool stack_reader_is_done(struct stack_reader *reader);
/*
 * Once it is done: gives back the next sample, and a time by which it had been read. Sets `refused`
 * if the stack of a living thread could not be.
 */
struct record *stack_reader_take(struct stack_reader *reader, uint64_t *read_ns, bool *refused);
