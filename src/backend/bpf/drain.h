/* Empties a closed page of the accounts into a sample. Its cost follows the entries in use. */
#pragma once

#include "backend/bpf/programs.h"
#include "backend/pmu/turns.h"

/* What a page tells of the hooks themselves. */
struct hook_totals {
	uint64_t overflows, skipped;
	bool unsplit;	    /* some counts lie across a switch that no hook saw */
	struct idmap names; /* each thread's newest, by its key; release with free() */
};

struct drain {
	struct sample *sample; /* its `details` say which tables to fill */
	struct hook_totals *totals;
	uint32_t cpu;
	struct slot_map map;
	uint64_t domain;	/* this CPU's bit, or 0 */
	uint64_t noticeable_ns; /* a shorter visit leaves no mark in `domains` */
	uint64_t slept_ns;	/* idle time in the page that earlier samples already had */
};

/* All that a page has, idle included, and in `busy_ns` the counted time in which tasks ran. */
struct counts drain_sum(const struct accounts *accounts, uint32_t page, const struct drain *drain,
			uint64_t *busy_ns);
/* Returns the CPU time that the page accounts for. */
uint64_t drain_page(const struct accounts *accounts, uint32_t page, const struct drain *drain);
