/* Empties a closed page of the ledger into a sample. Its cost follows the entries in use. */
#pragma once

#include "backend/bpf/programs.h"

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
	uint32_t missing;  /* the events that this CPU's group lacks */
	uint64_t slept_ns; /* idle time in the page that earlier samples already had */
};

/* Returns the CPU time that the page accounts for. */
uint64_t drain_page(const struct ledger *ledger, uint32_t page, const struct drain *drain);
