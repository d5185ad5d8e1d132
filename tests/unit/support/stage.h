/*
 * A synthetic host that a test directs one second at a time, seen through a real model. Cgroups are
 * named by path, and made with their parents when first named.
 */
#pragma once

#include "model/rollup.h"

struct stage {
	struct model model;
	struct rollup *rollup; /* of the latest second */
	struct env *env;
	struct sample next; /* the second being filled */
	struct idmap ids;   /* by the hash of the path */
	uint64_t last_id, seconds, random;
};

/* Counts the first `events` of cycles, instructions, cache references and misses. */
void stage_open(struct stage *stage, int events, uint64_t seed);
void stage_close(struct stage *stage);
/* The id of the cgroup that now has this path. */
uint64_t stage_id(struct stage *stage, const char *path);
/* Pod, container and workload may be NULL. */
void stage_name(struct stage *stage, const char *path, const char *title, const char *pod,
		const char *container, const char *workload);
void stage_remove(struct stage *stage, const char *path);
void stage_run(struct stage *stage, const char *path, double cpus, double ipc, double mpki);
void stage_wait(struct stage *stage, const char *path, const char *holder, double cpus);
/* Ends the second. */
void stage_tick(struct stage *stage);
const struct node *stage_node(struct stage *stage, const char *path);

double stage_between(struct stage *stage, double low, double high);
/* A log-normal factor around 1. */
double stage_noise(struct stage *stage, double deviation);
