#include "model/rollup.h"

static const struct counts nothing;

/* Makes the totals from `node` up to the first ancestor that has one. */
static struct total *obtain(struct scene *scene, const struct node *node)
{
	struct total *first = idmap_get(&scene->totals, node->id), *child = NULL;

	if (first)
		return first;
	for (; node; node = node->parent) {
		struct total *total = idmap_obtain(&scene->totals, node->id, sizeof(*total));

		if (child) {
			child->parent = total;
			child->next_sibling = total->first_child;
			total->first_child = child;
		}
		if (total->node)
			break;
		total->node = node;
		total->self = &nothing;
		first = first ?: total;
		child = total;
	}
	return first;
}

static void take_own(struct scene *scene)
{
	const struct tree *tree = &scene->model->tree;

	vec_each(account, &scene->sample->tables[TABLE_CGROUPS]) {
		const struct node *node = tree_find(tree, account->cgroup);
		struct total *total = node ? obtain(scene, node) : NULL;

		counts_add(total ? &total->counts : &scene->unattributed, &account->counts);
		counts_add(&scene->busy, &account->counts);
		if (total)
			total->self = &account->counts;
	}
	vec_each(wait, &scene->sample->waits) {
		const struct node *node = tree_find(tree, wait->cgroup);
		struct total *total = node ? obtain(scene, node) : NULL;

		if (total)
			total->wait_ns = total->self_wait_ns += wait->wait_ns;
	}
}

static struct total *first_leaf(struct total *total)
{
	while (total->first_child)
		total = total->first_child;
	return total;
}

/* Children first, so that each is whole when it is added to its parent. */
static void roll_up(struct total *root)
{
	for (struct total *total = first_leaf(root); total != root;
	     total = total->next_sibling ? first_leaf(total->next_sibling) : total->parent) {
		counts_add(&total->parent->counts, &total->counts);
		total->parent->wait_ns += total->wait_ns;
	}
}

struct scene *scene_new(const struct model *model, size_t frame)
{
	struct scene *scene = xcalloc(1, sizeof(*scene));

	scene->model = model;
	scene->index = frame;
	scene->frame = &model->frames.at[frame];
	scene->sample = &scene->frame->sample;
	scene->busy = scene->unattributed = scene->sample->unattributed;
	take_own(scene);
	if (scene->totals.len)
		roll_up(idmap_get(&scene->totals, model->tree.root->id));
	return scene;
}

struct scene *scene_latest(const struct model *model)
{
	return scene_new(model, model->frames.len - 1);
}

void scene_free(struct scene *scene)
{
	if (scene)
		idmap_free(&scene->totals, free);
	free(scene);
}

const struct total *scene_total(const struct scene *scene, const struct node *node)
{
	return idmap_get(&scene->totals, node->id);
}

const struct total *total_next(const struct total *root, const struct total *total)
{
	if (total->first_child)
		return total->first_child;
	while (total != root && !total->next_sibling)
		total = total->parent;
	return total == root ? NULL : total->next_sibling;
}

struct figures scene_figures(const struct scene *scene, const struct counts *counts)
{
	return (struct figures){ counts, scene->sample->interval_ns, scene->sample->absent,
				 scene->model->metrics };
}

struct figures scene_figures_of(const struct scene *scene, const struct node *node, bool self)
{
	const struct total *total = scene_total(scene, node);
	struct figures figures = scene_figures(scene, &nothing);

	if (total)
		figures.counts = self ? total->self : &total->counts;
	if (scene->sample->blind_depth && node->depth >= scene->sample->blind_depth)
		figures.interval_ns = 0;
	return figures;
}

bool scene_removed(const struct scene *scene, const struct node *node)
{
	return node->removed && node->removed <= scene->frame->stamp;
}

bool scene_shows(const struct scene *scene, const struct node *node)
{
	if (node->born > scene->frame->stamp)
		return false;
	return !node->removed || node->removed >= scene->frame->removed_since ||
	       scene_total(scene, node);
}

bool scene_details(const struct scene *scene, const struct node *node, enum detail detail)
{
	const struct node *root = tree_find(&scene->model->tree, scene->sample->detail_root);

	if (!(scene->sample->details & detail))
		return false;
	return detail == DETAIL_WAITS || (root && node_within(node, root));
}
