/*
 * The names and mappings of processes whose history we did not see, as records. A helper reads
 * them from /proc, where one process that is stuck in the kernel can block the reader.
 */
#pragma once

#include "backend/profile/helper.h"
#include "backend/profile/tasks/processes.h"
#include "base/idmap.h"

/* Of the processes whose pids are the keys of `pids`; of all if it is NULL. */
struct helper *synthesize_start(const struct idmap *pids);
/* Appends what the helper found, even if it did not finish. Each process starts with an EXEC. */
void synthesize_read(const struct helper *helper, record_list *found);
/*
 * Moves `found` into `queue`, which holds what has happened since before the synthesis began. Each
 * process is dated back to its last fork or exec, or to time 0: what was read of it says nothing of
 * the program that it ran before.
 *
 * Unless `known` is NULL, an exec may have gone unheard. Then a process is dated back only if
 * `known` or `queue` shows it in the same program; otherwise it has no names up to when it was
 * read.
 */
void synthesize_merge(record_list *found, record_list *queue, const struct processes *known);
