/*
 * Adds samples up into Prometheus counters (docs/reference/formats.md). All zeros is a new one.
 *
 * - Each count of the subtree goes to exactly one set of labels, and stays there: that of its own
 *   cgroup, or else of the nearest one above it that is exported.
 * - A set of labels, not a cgroup, is what has counters. So a path made again goes on where it
 *   stopped, and a name that comes late starts new counters beside the old.
 * - All the exported events of one set cover the same time, which is its counted_ns.
 * - Nothing falls, short of a sample with other events or of another boot, which starts it afresh.
 */
#pragma once

#include <stdio.h>

#include "model/table.h"
#include "report/prometheus/series.h"

/* In a storm, a cgroup is exported only from this age. */
#define EXPORTER_PROBATION_NS (10 * NS_PER_S)

enum {
	EXPORTER_PATH_LIMIT = 4096 /* bytes; a longer path is not exported */
};

struct exporter {
	struct series_set series_set; /* its time is the sum of the intervals */
	struct idmap bindings;	      /* by cgroup */
	struct sample latest;	      /* only its env, time, cpu_count and warnings */
	/* Bits of counts.missing. */
	uint32_t measured;  /* what some sample had */
	uint32_t fired;	    /* events with a count above zero */
	uint32_t stuck;	    /* events that have only ever read zero */
	uint32_t dead;	    /* events that were not read while others were */
	uint32_t groups;    /* by slot: those that have taken turns with the listed events */
	uint32_t parts;	    /* PART_BIT()s of the budget: what some sample had */
	bool knows_waits;   /* some sample had waits */
	bool knows_host;    /* some sample told of idle and unattributed time */
	struct sample host; /* the sums of the numbers that are no cgroup's; it has no lists */
	uint64_t gaps;
	uint64_t folded; /* existing cgroups that a limit keeps from being exported */
};

/* The two differ only in what the HELP and TYPE lines call a counter. */
enum dialect {
	DIALECT_PROMETHEUS, /* for promtool and textfile collectors; OpenMetrics' readers take it */
	DIALECT_OPENMETRICS,
	DIALECT_COUNT,
};

void exporter_clear(struct exporter *exporter);
/* `tree` already has the sample's changes. Of the query, only the root and depth apply. */
void exporter_add(struct exporter *exporter, const struct sample *sample, const struct tree *tree,
		  const struct query *query);
/* The bits of counts.missing that are exported at all. */
uint32_t exporter_offers(const struct exporter *exporter);

/* After at least one sample. Leaves errors in the stream. */
void report_openmetrics(FILE *stream, const struct exporter *exporter, enum dialect dialect);
/* Allocated: a cgroup's labels, with those of `naming`, which may be NULL. */
char *openmetrics_labels(const struct node *node, const struct naming *naming,
			 const char *cache_level);
