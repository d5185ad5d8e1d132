/*
 * A sampled task's user registers and the top of its stack, which can hold any of its secrets.
 *
 * Copies live in one pool and nowhere else. The pool is left out of core dumps, and out of every
 * child process but the helper that unwinds.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* DWARF's numbers, and the registers that perf is asked for. */
#ifdef __aarch64__
enum {
	REGISTER_FP = 29,
	REGISTER_LR,
	REGISTER_SP,
	REGISTER_PC,
	REGISTER_COUNT,
};
#define STACK_COPY_REGISTERS UINT64_C(0x1ffffffff)
#else
enum {
	REGISTER_FP = 6,
	REGISTER_SP,
	REGISTER_PC = 16,
	REGISTER_COUNT,
};
#define STACK_COPY_REGISTERS UINT64_C(0xff01ff)
#endif

enum {
	STACK_COPY_BYTES = 16 << 10
};

struct stack_copy {
	uint32_t *block_copies;
	size_t size;
	/* In the pool. The helper could write there, so nothing but the helper reads these. */
	uint64_t *registers;
	char *bytes; /* from the stack pointer up */
};

struct stack_pool;

struct stack_pool *stack_pool_new(void);
/* Every copy has been freed. */
void stack_pool_free(struct stack_pool *pool);
/* Whether the processes that are forked from now on have the pool. */
void stack_pool_inherit(struct stack_pool *pool, bool inherit);
/* How many copies have found no room since the last call. */
uint64_t stack_pool_take_refused(struct stack_pool *pool);

/* `registers` are in perf's order. NULL if the pool is full. */
struct stack_copy *stack_copy_new(struct stack_pool *pool, const uint64_t *registers,
				  const void *bytes, size_t size);
/* Takes NULL. */
void stack_copy_free(struct stack_copy *copy);
/* False, with `word` untouched, unless the whole word at that address of the task was copied. */
bool stack_copy_read(const struct stack_copy *copy, uint64_t address, uint64_t *word);
