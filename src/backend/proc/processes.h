/* The state, user and command line of processes, from /proc, as they are at the end of an interval.
 */
#pragma once

#include "backend/backend.h"
#include "backend/cgroup/names/names.h"

/*
 * Describes the processes of a sample that has DETAIL_THREADS, and adds DETAIL_COMMANDS and
 * DETAIL_ASLEEP if they are among `wanted`. `known` is what it keeps between calls, by pid; release
 * that with proc_processes_clear().
 */
void proc_processes_read(struct idmap *known, const struct backend_context *context,
			 struct names *names, uint32_t wanted, struct sample *sample);
void proc_processes_clear(struct idmap *known);
