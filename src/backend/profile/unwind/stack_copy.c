#include "backend/profile/unwind/stack_copy.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/alloc.h"

/* Copies are made and freed in much the same order, so they are kept in blocks that empty whole. */
enum {
	BLOCK_BYTES = 256 << 10,
	BLOCK_COUNT = 256,
	REGISTERS_BYTES = REGISTER_COUNT * sizeof(uint64_t),
	POOL_BYTES = BLOCK_COUNT * BLOCK_BYTES,
};

struct stack_pool {
	char *memory;
	uint32_t copies[BLOCK_COUNT];
	size_t block, used; /* the one being filled */
	uint64_t refused;
};

struct stack_pool *stack_pool_new(void)
{
	struct stack_pool *pool = xcalloc(1, sizeof(*pool));
	/* Were it private, each fork would make the next write to every page fault. */
	void *memory = mmap(NULL, POOL_BYTES, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	pool->memory = alloc_check(memory == MAP_FAILED ? NULL : memory);
	madvise(memory, POOL_BYTES, MADV_DONTDUMP);
	stack_pool_inherit(pool, false);
	return pool;
}

void stack_pool_free(struct stack_pool *pool)
{
	for (size_t block = 0; block < BLOCK_COUNT; block++)
		assert(pool->copies[block] == 0);
	munmap(pool->memory, POOL_BYTES);
	free(pool);
}

void stack_pool_inherit(struct stack_pool *pool, bool inherit)
{
	madvise(pool->memory, POOL_BYTES, inherit ? MADV_DOFORK : MADV_DONTFORK);
}

uint64_t stack_pool_take_refused(struct stack_pool *pool)
{
	const uint64_t refused = pool->refused;

	pool->refused = 0;
	return refused;
}

/* The lowest, so that no more of the pool becomes resident than is needed at once. */
static bool start_empty_block(struct stack_pool *pool)
{
	for (size_t block = 0; block < BLOCK_COUNT; block++) {
		if (pool->copies[block] == 0) {
			pool->block = block;
			pool->used = 0;
			return true;
		}
	}
	return false;
}

struct stack_copy *stack_copy_new(struct stack_pool *pool, const uint64_t *registers,
				  const void *bytes, size_t size)
{
	const size_t needed = REGISTERS_BYTES + roundup(size, sizeof(uint64_t));

	assert(size <= STACK_COPY_BYTES);
	if (pool->used + needed > BLOCK_BYTES && !start_empty_block(pool)) {
		pool->refused++;
		return NULL;
	}
	char *place = pool->memory + pool->block * BLOCK_BYTES + pool->used;
	struct stack_copy *copy = xcalloc(1, sizeof(*copy));

	*copy = (struct stack_copy){ &pool->copies[pool->block], size, (uint64_t *)place,
				     place + REGISTERS_BYTES };
	pool->used += needed;
	pool->copies[pool->block]++;
	memcpy(copy->bytes, bytes, size);
#ifdef __aarch64__
	memcpy(copy->registers, registers, REGISTERS_BYTES);
#else
	/* ax, bx, cx, dx, si, di, bp, sp, ip, and r8 to r15. */
	static const uint8_t dwarf_numbers[REGISTER_COUNT] = { 0, 3, 2,	 1,  4,	 5,  6,	 7, 16,
							       8, 9, 10, 11, 12, 13, 14, 15 };

	for (size_t at = 0; at < REGISTER_COUNT; at++)
		copy->registers[dwarf_numbers[at]] = registers[at];
#endif
	return copy;
}

void stack_copy_free(struct stack_copy *copy)
{
	if (copy)
		(*copy->block_copies)--;
	free(copy);
}

bool stack_copy_read(const struct stack_copy *copy, uint64_t address, uint64_t *word)
{
	const uint64_t offset = address - copy->registers[REGISTER_SP];

	if (offset >= copy->size || copy->size - offset < sizeof(*word))
		return false;
	memcpy(word, copy->bytes + offset, sizeof(*word));
	return true;
}
