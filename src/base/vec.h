/* Growable typed arrays. All zeros is an empty one. A push may move the items. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

#define VEC(type)                \
	struct {                 \
		type *at;        \
		size_t len, cap; \
	}

/* Makes room for `count` items in all. */
#define vec_reserve(vec, count) \
	((vec)->at = vec_grow((vec)->at, &(vec)->cap, (count), sizeof(__typeof__(*(vec)->at))))

/* Appends a zeroed item and returns its address. */
#define vec_add(vec)                                                \
	(vec_reserve(vec, (vec)->len + 1),                          \
	 (__typeof__((vec)->at))memset(&(vec)->at[(vec)->len++], 0, \
				       sizeof(__typeof__(*(vec)->at))))

#define vec_push(vec, item) (vec_reserve(vec, (vec)->len + 1), (vec)->at[(vec)->len++] = (item))
#define vec_last(vec) (&(vec)->at[(vec)->len - 1])
#define vec_free(vec) (free((vec)->at), (vec)->at = NULL, (vec)->len = (vec)->cap = 0)

#define vec_sort(vec, compare)                                                                  \
	((vec)->len > 1 ? qsort((vec)->at, (vec)->len, sizeof(__typeof__(*(vec)->at)), compare) \
			: (void)0)

/* Declares `item` as a pointer to each item in turn. */
#define vec_each(item, vec)                                                                   \
	for (__typeof__(*(vec)->at) *item = (vec)->at; item && item < (vec)->at + (vec)->len; \
	     item++)

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline void *vec_grow(void *items, size_t *capacity, size_t count, size_t size)
{
	if (items && count <= *capacity)
		return items;
	*capacity = count > 2 * *capacity ? count : 2 * *capacity;
	return xreallocarray(items, *capacity, size);
}
