/*
 * Cache neighbours: cgroups whose CPU use goes with a victim's slowdowns, after CPI2 (EuroSys 2013)
 * and with the victim's own history as its baseline. It is correlation, never proof.
 */
#pragma once

#include "model/rollup.h"

struct suspect {
	const struct node *node;
	double score;	    /* CPI2's, which cannot reach its threshold for a mild slowdown */
	double correlation; /* of its traffic with the victim's CPI */
	double traffic;	    /* misses a second, or else CPUs, more while the victim was slow */
	bool accused;	    /* it follows the slowdowns, and ran and missed enough to matter */
};

struct suspects {
	bool checked;		  /* there was enough history of the victim's IPC */
	double slowdown_pct;	  /* of its CPI over the usual, if it is a victim; else 0 */
	VEC(struct suspect) list; /* the accused first, likeliest first; the caller frees it */
};

struct suspects suspects_find(const struct rollup *rollup, const struct node *victim, bool self);
