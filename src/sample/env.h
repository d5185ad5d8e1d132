/*
 * The facts that hold for a whole run of samples: the host, and what is counted on it. A setup is
 * filled once, then shared by reference and never changed. It owns its strings.
 */
#pragma once

#include "base/vec.h"
#include "sample/counts.h"

/* The names of the listed events that feed the headline metrics. */
#define EVENT_CYCLES "cycles"
#define EVENT_INSTRUCTIONS "instructions"
#define EVENT_REFERENCES "cache-references"
#define EVENT_MISSES "cache-misses"

/* Those four, then NULL. */
extern const char *const default_events[];

struct setup_event {
	char *name;	/* the key in reports */
	char *spec;	/* what is counted under that name */
	char *encoding; /* opaque; on one host, equal exactly when the same thing is counted */
	bool implied;	/* cgperf chose it, so another cgperf's choice will do */
};

/* An event of a group that takes turns on the PMU. Both numbers index counts.events. */
struct setup_member {
	char *spec;
	uint32_t slot;	/* its count */
	uint32_t group; /* the CPU time that its group's counts cover */
};

struct setup_cpu {
	uint32_t id;
	int32_t node;	    /* NUMA node; -1 if unknown */
	char core_type[24]; /* empty where all cores are alike */
	uint32_t domain;    /* equal for cores of one type under one last cache */
};

struct setup {
	uint32_t references;
	char *host, *boot_id, *kernel, *cpu_model;
	char *backend;	   /* "bpf", "cgroup-fd" or "files" */
	char *hierarchy;   /* "unified", or a v1 controller */
	char *mount;	   /* where that tree is mounted */
	char *cache_level; /* what the miss events count: "L1D", "L2", "L3"; NULL if not known */
	char *references_level; /* likewise, of the references */
	char *family;		/* the CPUs', as the metric table names them; NULL if not known */
	bool shared;		/* the samples come from another cgperf's counters */
	VEC(struct setup_cpu) cpus; /* by id; those that may be counted, online or not */
	int event_count;
	struct setup_event events[EVENT_LIMIT];
	VEC(struct setup_member) members; /* in slots that the listed events leave free */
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
/* A bit for each domain that has the same type of core as one of `domains`. */
uint64_t setup_alike_domains(const struct setup *setup, uint64_t domains);
/* Whether samples of the two can be added: the same boot, tree and events. */
bool setup_compatible(const struct setup *a, const struct setup *b);
