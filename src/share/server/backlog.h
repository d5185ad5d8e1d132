/*
 * The collector's last five minutes, for viewers that come after the trouble began.
 *
 * - Entries hold counts, changes and what comes with budgets. Each spans about a second or more,
 *   and longer where many cgroups run, so that all fit in BACKLOG_BYTES before compression.
 * - The tree before the oldest entry, followed by the entries, gives the tree of today.
 */
#pragma once

#include "sample/sample.h"

enum {
	BACKLOG_BYTES = 5500 << 10
};

struct backlog;

struct backlog *backlog_new(void);
void backlog_free(struct backlog *backlog);
void backlog_add(struct backlog *backlog, const struct sample *sample);
/*
 * Fills the empty `sample` with the next piece of history. `cursor` starts at 0. The first piece
 * describes the subtree of `root`, or the whole tree if that is 0; so does a piece that follows
 * entries which were dropped meanwhile. Returns false with the last, which reaches the present.
 */
bool backlog_next(const struct backlog *backlog, uint64_t *cursor, uint64_t root,
		  struct sample *sample);
