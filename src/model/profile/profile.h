/*
 * The call stacks that a view covers. What is made from them takes two profiles, so that it can
 * show a change; with nothing to compare, the one before is all zeros.
 */
#pragma once

#include "model/table.h"

enum side {
	SIDE_BEFORE,
	SIDE_AFTER,
	SIDE_COUNT
};

/* It points into the samples that it was gathered from. */
struct profile {
	VEC(const struct stack *) stacks;
	const char *event;
	uint64_t span_ns; /* 0 if it was not measured */
	uint64_t count, lost;
};

/* A function, or one place in the call tree, with its counts on each side. */
struct stack_count {
	uint64_t id;	  /* the same in any profile */
	const char *text; /* "FUNCTION\tOBJECT", or a comm, inside a stack */
	size_t length;
	uint64_t self[SIDE_COUNT], total[SIDE_COUNT];
};

/* The oldest of the intervals, up to the rollup's and within `span_ns`, that sampled as it did. */
size_t profile_first_interval(const struct rollup *rollup, uint64_t span_ns);
/* Fills an empty profile with the stacks of the query's cgroups, process or thread. */
void profile_gather(struct profile *profile, const struct rollup *rollup,
		    const struct query *query);
void profile_add(struct profile *profile, const struct stack *stack);
/* Whether the stack is of the query's process or thread, if it has one. */
bool profile_wants_task(const struct query *query, const struct stack *stack);
void profile_clear(struct profile *profile);

/* Whether a count is a microsecond, rather than a sample. */
bool profile_is_timed(const struct profile *profile);
/* A count as a percentage of the profile's, and for each second. NaN if it was not measured. */
double profile_share(const struct profile *profile, uint64_t count);
double profile_rate(const struct profile *profile, uint64_t count);
/* How the total a second changed: from -1, for what vanished, to 1, for what is new. */
double profile_growth(const struct profile sides[SIDE_COUNT], const struct stack_count *count);

/*
 * Finds or makes the entry for a frame's text, in a map whose values have `size` bytes and start
 * with a struct stack_count. `seed` tells apart those with the same text.
 */
void *stack_count_obtain(struct idmap *map, uint64_t seed, const char *text, size_t length,
			 size_t size);
/* Allocated: the function's name. `object` is pointed into the same memory, or is NULL. */
char *stack_count_name(const struct stack_count *count, const char **object);
