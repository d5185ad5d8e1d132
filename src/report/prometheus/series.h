/*
 * The exported counters: one entry for each set of labels, of a bounded number and size. All zeros
 * is an empty set. Times are the owner's own, and never fall.
 *
 * An entry that is no longer in use is shown for LINGER_NS. It is then kept unseen for as long
 * again, so that a path which comes back between two scrapes does not show a counter that fell.
 */
#pragma once

#include "base/clock.h"
#include "sample/cgroup/tree.h"

#define LINGER_NS (300 * NS_PER_S)

enum {
	SERIES_LIMIT = 10000,
	SERIES_TEXT_LIMIT = 4 << 20, /* bytes of labels, in all */
	SERIES_STORM = 1000,	     /* so many lingering entries make a storm */
};

struct series {
	char *labels; /* as they stand between the braces */
	struct counts counts;
	uint64_t part_ns[PART_COUNT];
	uint64_t caused_wait_ns, oom_kills;
	bool woke; /* it has had more than sleep in its budget */
	uint64_t used_ns;
	uint32_t holders; /* it is not freed while it has any */
	bool inhabited;	  /* its cgroup exists; the owner says so before each sweep */
	bool unmeasured;  /* its cgroup exists, but has no counts of its own just now */
};

struct series_set {
	VEC(struct series *) entries; /* oldest first */
	void *index;		      /* by labels, for tsearch() */
	size_t text_bytes, lingering;
	uint64_t now_ns;
};

void series_clear(struct series_set *set);
/* NULL if there is none. */
struct series *series_find(const struct series_set *set, const char *labels);
/* In a storm there is room only for a cgroup that has `lasted`. */
bool series_has_room(const struct series_set *set, size_t label_bytes, bool lasted);
struct series *series_add(struct series_set *set, const char *labels, bool lingering);
/* Frees what has been out of use for long enough, and counts what lingers. */
void series_sweep(struct series_set *set);
bool series_shows(const struct series_set *set, const struct series *entry);
