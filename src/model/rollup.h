/*
 * One interval, rolled up: each cgroup that ran, or has one below it that did, with its subtree's
 * counts. Building one costs in proportion to those cgroups, not to the tree. A rollup lasts until
 * its model changes.
 */
#pragma once

#include "model/model.h"

#define OOM_MEMORY_NS (60 * NS_PER_S)

struct total {
	const struct node *node;
	struct total *parent, *first_child, *next_sibling;
	struct counts counts; /* the subtree's */
	const struct counts *self;
	uint64_t wait_ns, self_wait_ns;
	/* Waits for a CPU that was held in it: by the subtree, and by its own tasks. */
	uint64_t held_ns, self_held_ns;
	uint64_t inner_wait_ns; /* of one cgroup behind another, both in the subtree */
	uint64_t longest_stall_ns;
	struct budget budget; /* the sum of the subtree's own; see rollup_budget() */
	const struct budget *self_budget;
	bool halted; /* it is frozen, or had a process killed within OOM_MEMORY_NS */
};

struct rollup {
	const struct model *model;
	const struct interval *interval;
	const struct sample *sample;
	size_t index;	     /* of the interval */
	struct idmap totals; /* by cgroup */
	struct counts
		unattributed;	/* the sample's, and any of a cgroup that it does not describe */
	struct idmap *sleep_ns; /* of each subtree's sleepers. Few need it, so it is filled late */
	struct counts busy;	/* everything but idle */
};

struct rollup *rollup_new(const struct model *model, size_t interval);
/* Of the newest interval. */
struct rollup *rollup_latest(const struct model *model);
void rollup_free(struct rollup *rollup);
/* NULL if nothing ran there. */
const struct total *rollup_total(const struct rollup *rollup, const struct node *node);
/* The total after `total` in `root`'s subtree, parents first. */
const struct total *total_next(const struct total *root, const struct total *total);
struct metric_input rollup_input(const struct rollup *rollup, const struct counts *counts);
/* Zeros for a cgroup that did not run; without an interval for one that is not measured. */
struct metric_input rollup_input_of(const struct rollup *rollup, const struct node *node,
				    bool self);
/* What history keeps of the subtree's budget. */
struct spent total_spent(const struct total *total);
/* The same in any interval up to the rollup's, and with `self` for the cgroup's own threads. */
struct spent rollup_spent(const struct rollup *rollup, size_t index, const struct node *node,
			  bool self);
/* The whole budget. In a subtree's, one cgroup behind another of it is queued behind its own. */
struct budget rollup_budget(const struct rollup *rollup, const struct node *node, bool self);
/* The same, and cheaper, without the threads of cgroups that only slept. */
struct budget rollup_awake_budget(const struct rollup *rollup, const struct node *node, bool self);
/* How long the tasks of other cgroups waited for a CPU that it had. */
uint64_t rollup_caused_wait_ns(const struct rollup *rollup, const struct node *node, bool self);
/* Whether it existed then, or had been removed only just before. */
bool rollup_shows(const struct rollup *rollup, const struct node *node);
bool rollup_removed(const struct rollup *rollup, const struct node *node);
/* Whether the sample has that detail for `node`. */
bool rollup_details(const struct rollup *rollup, const struct node *node, enum detail detail);
