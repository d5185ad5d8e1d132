/*
 * Stacks merged from the outermost frame inwards, and laid out as a flame graph. The root stands
 * for all samples, and its children are the threads' names.
 */
#pragma once

#include "model/profile/profile.h"

enum {
	CALL_TREE_LEVELS = 1024 /* deeper frames are left out, and count in their callers' totals */
};

struct call {
	struct stack_count count;
	uint32_t level;
	size_t end; /* the index after its last descendant */
	/* Shares of the root's width. With two sides, a width is the sum of both their rates. */
	double start, width;
	bool matches;
};

/* Callers come before what they call, and siblings go by name, so that they keep their places. */
typedef VEC(struct call) call_tree;

/* Empty if neither side has a sample. It points into the profiles' stacks. */
call_tree call_tree_build(const struct profile sides[SIDE_COUNT]);
/* Marks the calls whose name or object holds `text`. Returns their count, with none in it twice. */
uint64_t call_tree_search(call_tree *tree, const char *text);
