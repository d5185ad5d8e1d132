/*
 * The facts that hold for a whole run of samples: the host, and what is counted on it. A setup is
 * filled once, then shared by reference and never changed. It owns its strings.
 */
#pragma once

#include "base/vec.h"
#include "sample/counts.h"

/* The events that feed the headline columns. */
enum role {
	ROLE_CYCLES,
	ROLE_INSTRUCTIONS,
	ROLE_REFERENCES,
	ROLE_MISSES,
	ROLE_COUNT
};

extern const char *const role_names[ROLE_COUNT];

struct setup_event {
	char *name;	/* the key in reports */
	char *spec;	/* what is counted under that name */
	char *encoding; /* opaque; on one host, equal exactly when the same thing is counted */
};

struct setup_cpu {
	uint32_t id;
	int32_t node;	    /* NUMA node; -1 if unknown */
	char core_type[24]; /* empty where all cores are alike */
};

struct setup {
	uint32_t references;
	char *host, *boot_id, *kernel, *cpu_model;
	char *backend;	   /* "bpf", "cgroup-fd" or "files" */
	char *hierarchy;   /* "unified", or a v1 controller */
	char *mount;	   /* where that tree is mounted */
	char *cache_level; /* what the miss events count: "L1D", "L2", "L3"; NULL if not known */
	bool shared;	   /* the samples come from another cgperf's counters */
	VEC(struct setup_cpu) cpus; /* by id; those that may be counted, online or not */
	int event_count;
	struct setup_event events[EVENT_LIMIT];
};

struct setup *setup_new(void);
/* A new setup with the same contents, to be changed before it is shared. */
struct setup *setup_copy(const struct setup *setup);
/* Both take NULL. */
struct setup *setup_ref(struct setup *setup);
void setup_unref(struct setup *setup);
void setup_add_event(struct setup *setup, const char *name, const char *spec, const char *encoding);
/* The index of the event of that name, or else of the only "NAME:MODIFIERS"; or -1. */
int setup_find_event(const struct setup *setup, const char *name);
/* Whether samples of the two can be added: the same boot, tree and events. */
bool setup_compatible(const struct setup *a, const struct setup *b);
