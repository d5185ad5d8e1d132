/*
 * The facts that hold for a whole run of samples: the host, and what is counted on it. An env is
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

struct env_event {
	char *name;	/* the key in reports */
	char *spec;	/* what is counted under that name */
	char *encoding; /* opaque; on one host, equal exactly when the same thing is counted */
	bool implied;	/* cgperf chose it, so another cgperf's choice will do */
};

/* An event of a group that takes turns on the PMU. Both numbers index counts.events. */
struct env_member {
	char *spec;
	uint32_t slot;	/* its count */
	uint32_t group; /* the CPU time that its group's counts cover */
};

struct env_cpu {
	uint32_t id;
	int32_t node;	    /* NUMA node; -1 if unknown */
	char core_type[24]; /* empty where all cores are alike */
	uint32_t domain;    /* equal for cores of one type under one last cache */
};

struct env {
	uint32_t references;
	char *host, *boot_id, *kernel, *cpu_model;
	char *backend;	   /* "bpf", "cgroup-fd" or "files" */
	char *hierarchy;   /* "unified", or a v1 controller */
	char *mount;	   /* where that tree is mounted */
	char *cache_level; /* what the miss events count: "L1D", "L2", "L3"; NULL if not known */
	char *references_level;	  /* likewise, of the references */
	char *family;		  /* the CPUs', as the metric table names them; NULL if not known */
	bool shared;		  /* the samples come from another cgperf's counters */
	uint32_t added_numbers;	  /* how many it measures from FIRST_ADDED_NUMBER on */
	VEC(struct env_cpu) cpus; /* by id; those that may be counted, online or not */
	int event_count;
	struct env_event events[EVENT_LIMIT];
	VEC(struct env_member) members; /* in slots that the listed events leave free */
};

struct env *env_new(void);
/* A new env with the same contents, to be changed before it is shared. */
struct env *env_copy(const struct env *env);
/* Both take NULL. */
struct env *env_ref(struct env *env);
void env_unref(struct env *env);
void env_add_event(struct env *env, const char *name, const char *spec, const char *encoding);
/* The index of the event of that name, or else of the only "NAME:MODIFIERS"; or -1. */
int env_find_event(const struct env *env, const char *name);
static inline bool env_has_number(const struct env *env, int number)
{
	return number - FIRST_ADDED_NUMBER < (int64_t)env->added_numbers;
}

/* A bit for each domain that has the same type of core as one of `domains`. */
uint64_t env_alike_domains(const struct env *env, uint64_t domains);
/* Whether samples of the two can be added: the same boot, tree and events. */
bool env_compatible(const struct env *a, const struct env *b);
