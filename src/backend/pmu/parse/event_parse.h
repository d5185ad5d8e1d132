/* An item of -e's list: the text that selects an event, and its encoding on each type of core. */
#pragma once

#include <linux/perf_event.h>

#include "backend/pmu/topology.h"

enum {
	CORE_KIND_LIMIT = 8,
	CONFIG_WORDS = 3,
};

/* The types of core, by their PMUs. There is always one; its PMU is NULL if the host has none. */
struct core_kinds {
	const struct topology *topology;
	int count;
	const struct pmu *pmus[CORE_KIND_LIMIT];
};

struct encoding {
	bool present, exclude_guest;
	uint32_t type;
	uint64_t config[CONFIG_WORDS];
};

struct parsed_event {
	char *name, *spec;
	bool asked;	    /* it was typed, rather than being a default */
	bool hardware;	    /* it takes a PMU counter */
	bool may_stay_zero; /* on a sound PMU */
	bool exclude_user, exclude_kernel;
	struct encoding on[CORE_KIND_LIMIT];
};

/* The name nearest to one that is unknown. */
struct hint {
	const char *typed;
	size_t distance;
	char name[128];
};

void core_kinds_init(struct core_kinds *kinds, const struct topology *topology);
/* -1 for a CPU of a hybrid host that no PMU claims. */
int core_kinds_of(const struct core_kinds *kinds, uint32_t cpu);

/* `text` is "[NAME=]EVENT[:MODIFIERS]", without white space. Clear the event even on failure. */
int event_parse(struct parsed_event *event, const char *text, const struct core_kinds *kinds,
		struct error *error);
void parsed_event_clear(struct parsed_event *event);
/* Gives it the same code on each type of core, addressed to that type's PMU. */
void parsed_event_set_everywhere(struct parsed_event *event, const struct core_kinds *kinds,
				 uint32_t type, uint64_t config);
/* "L1D", "L2", "L3" if it counts the misses, or else the references, of a known cache; or NULL. */
const char *parsed_event_cache_level(const struct parsed_event *event,
				     const struct core_kinds *kinds, bool misses);
void hint_offer(struct hint *hint, const char *name);

/*
 * Each of these fills in the spec, without modifiers, and the encodings. They return 1 if they did,
 * 0 for text that is not theirs, and -1 on an error.
 */
int event_parse_generic(struct parsed_event *event, const char *text,
			const struct core_kinds *kinds);
int event_parse_sysfs(struct parsed_event *event, const char *text, const struct core_kinds *kinds,
		      struct error *error);
int event_parse_vendor(struct parsed_event *event, const char *text, const struct core_kinds *kinds,
		       struct error *error);

void event_hint_generic(struct hint *hint);
void event_hint_sysfs(struct hint *hint, const struct core_kinds *kinds);
void event_hint_vendor(struct hint *hint);
