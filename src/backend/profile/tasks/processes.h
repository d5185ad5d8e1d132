/* The host's processes as of the last record applied. All zeros is an empty set. */
#pragma once

#include "backend/profile/tasks/maps.h"
#include "base/idmap.h"

enum {
	ANCESTOR_COUNT = 4
};

/* While there is another reference to it, a change of its mappings is made to a copy. */
struct process {
	uint32_t references;
	uint32_t pid;
	uint32_t ancestors[ANCESTOR_COUNT]; /* the parent first; 0 where not known */
	uint64_t serial;		    /* tells it from others that have had its pid */
	bool dead;
	char comm[COMM_SIZE];
	struct idmap comms; /* by tid, of the threads other than the first */
	mapping_list maps;
};

struct processes {
	struct idmap by_pid;
	uint64_t serial;
};

void processes_clear(struct processes *processes);
/* Records come in order of time. */
void processes_apply(struct processes *processes, const struct record *record);
/* Forgets the processes that were already dead at the sweep before. */
void processes_sweep(struct processes *processes);
struct process *processes_find(const struct processes *processes, uint32_t pid);
struct process *process_ref(struct process *process);
/* Takes NULL. */
void process_unref(struct process *process);
/* NULL if it is not known. Takes NULL. */
const char *process_comm(const struct process *process, uint32_t tid);
