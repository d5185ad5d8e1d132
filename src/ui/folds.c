#include "ui/folds.h"

/* Of one CPU: what is worth unfolding if there is room. */
#define NOTABLE_PCT 1.0
#define LASTING_NS (1500 * NS_PER_MS)
/* Of one CPU, and of the load in view: what is unfolded even if it pushes rows off the screen. */
#define MAJOR_PCT 5.0
#define MAJOR_SHARE 0.2

void folds_set(struct state *state, const struct node *node, bool unfolded)
{
	if (unfolded)
		idmap_put(&state->unfolded, node->id, state);
	else
		idmap_take(&state->unfolded, node->id);
}

void folds_reveal(struct state *state, const struct node *node)
{
	while ((node = node->parent))
		folds_set(state, node, true);
}

void folds_set_all(struct state *state, bool unfolded)
{
	node_each_below(node, state->query.root)
		folds_set(state, node, unfolded || node == state->query.root);
	state->unfold_new = unfolded;
}

void folds_update(struct state *state, const struct sample *sample)
{
	const struct model *model = &state->model;

	vec_each(change, &sample->changes) {
		const struct node *node =
			state->unfold_new ? tree_find(&model->tree, change->id) : NULL;

		if (node && node->born == model->stamps[0])
			folds_set(state, node, true);
	}
	if (state->unfolded.len <= model->tree.nodes.len + model->tree.nodes.len / 8)
		return;
	struct idmap known = { 0 };

	idmap_each(slot, &state->unfolded)
		if (tree_find(&model->tree, slot->id))
			idmap_put(&known, slot->id, slot->value);
	idmap_free(&state->unfolded, NULL);
	state->unfolded = known;
}

static int compare_load(const void *left, const void *right)
{
	const struct total *a = *(const struct total *const *)left,
			   *b = *(const struct total *const *)right;

	return COMPARE(b->counts.cpu_ns, a->counts.cpu_ns)
		       ?: COMPARE(a->node->depth, b->node->depth);
}

static void unfold_busy(struct state *state, const struct total *root, size_t height)
{
	const double one_pct = (double)state->rollup->sample->interval_ns / 100;
	VEC(const struct total *) folded = { 0 };
	size_t rows = state->table.rows.len;

	for (const struct total *total = root; total; total = total_next(root, total))
		if (total != root && total->first_child &&
		    !idmap_get(&state->unfolded, total->node->id))
			vec_push(&folded, total);
	vec_sort(&folded, compare_load);
	vec_each(entry, &folded) {
		const struct node *node = (*entry)->node;
		const double below_ns = (double)((*entry)->counts.cpu_ns - (*entry)->self->cpu_ns);
		const bool major = below_ns >= MAJOR_PCT * one_pct &&
				   below_ns >= MAJOR_SHARE * (double)(root->counts.cpu_ns -
								      root->self->cpu_ns);
		size_t more = 0;

		for (const struct node *child = node->first_child; child && more < height;
		     child = child->next_sibling)
			more++;
		if (idmap_get(&state->unfolded, node->parent->id) &&
		    below_ns >= NOTABLE_PCT * one_pct && (major || rows + more <= height)) {
			folds_set(state, node, true);
			rows += more;
		}
	}
	vec_free(&folded);
}

/* A cgroup that is starved uses no CPU, and would stay hidden for that. */
static void unfold_victims(struct state *state)
{
	const uint64_t now_ns = state->rollup->sample->time_ns;
	const struct episode *worst = NULL;

	vec_each(episode, &state->trouble.episodes)
		if (episode->start_ns + LASTING_NS < now_ns && episode->end_ns >= now_ns &&
		    episode_within(episode, state->query.root) &&
		    (!worst || episode->share > worst->share))
			worst = episode;
	const struct node *node = worst ? tree_find(&state->model.tree, worst->cgroup) : NULL;

	if (node)
		folds_reveal(state, node);
}

bool folds_show_load(struct state *state)
{
	const struct total *root = rollup_total(state->rollup, state->query.root);
	const size_t before = state->unfolded.len, height = (size_t)state->bands[BAND_ROWS].height;

	if (state->folds_chosen || state->query.by != BY_CGROUP || state->flat)
		return false;
	size_t rows = 0;

	for (const struct node *node = state->query.root; node && rows <= height;
	     node = node_next(state->query.root, node, true))
		rows++;
	if (rows <= height)
		node_each_below(node, state->query.root)
			folds_set(state, node, true);
	else if (root)
		unfold_busy(state, root, height);
	unfold_victims(state);
	return state->unfolded.len != before;
}
