/*
 * One frame, rolled up: each cgroup that ran, or has one below it that did, with its subtree's
 * counts. Building one costs in proportion to those cgroups, not to the tree. A scene lasts until
 * its model changes.
 */
#pragma once

#include "model/model.h"

struct total {
	const struct node *node;
	struct total *parent, *first_child, *next_sibling;
	struct counts counts; /* the subtree's */
	const struct counts *self;
	uint64_t wait_ns, self_wait_ns;
};

struct scene {
	const struct model *model;
	const struct frame *frame;
	const struct sample *sample;
	size_t index;	     /* of the frame */
	struct idmap totals; /* by cgroup */
	struct counts
		unattributed; /* the sample's, and any of a cgroup that it does not describe */
	struct counts busy;   /* everything but idle */
};

struct scene *scene_new(const struct model *model, size_t frame);
/* Of the newest frame. */
struct scene *scene_latest(const struct model *model);
void scene_free(struct scene *scene);
/* NULL if nothing ran there. */
const struct total *scene_total(const struct scene *scene, const struct node *node);
/* The total after `total` in `root`'s subtree, parents first. */
const struct total *total_next(const struct total *root, const struct total *total);
struct figures scene_figures(const struct scene *scene, const struct counts *counts);
/* Zeros for a cgroup that did not run; without an interval for one that is not measured. */
struct figures scene_figures_of(const struct scene *scene, const struct node *node, bool self);
/* Whether it existed then, or had been removed only just before. */
bool scene_shows(const struct scene *scene, const struct node *node);
bool scene_removed(const struct scene *scene, const struct node *node);
/* Whether the sample has that detail for `node`. */
bool scene_details(const struct scene *scene, const struct node *node, enum detail detail);
