#include "model/model.h"

#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "model/rollup.h"

/* Longer than any source goes on charging a removed cgroup. */
#define LATE_COUNTS_NS (5 * NS_PER_S)
#define COARSEST_FRAME_NS (30 * NS_PER_S)

enum {
	LEAST_BUDGET = 6 << 20,
	GREATEST_BUDGET = 64 << 20,
	BUDGET_FRAMES = 48, /* between those two, room for this many frames like the newest */
	MOST_FRAMES = 640,
	FINE_FRAMES = 16, /* the newest are never added together */
	NODE_BYTES = 192,
};

static void frame_clear(struct frame *frame)
{
	sample_clear(&frame->sample);
	vec_free(&frame->points);
}

static size_t frame_bytes(const struct frame *frame)
{
	return sizeof(*frame) + sample_bytes(&frame->sample) +
	       frame->points.cap * sizeof(struct point);
}

static void drop_frame(struct model *model, size_t index)
{
	struct frame *frame = &model->frames.at[index];

	frame_clear(frame);
	memmove(frame, frame + 1, (--model->frames.len - index) * sizeof(*frame));
}

void model_clear(struct model *model)
{
	vec_each(frame, &model->frames)
		frame_clear(frame);
	vec_free(&model->frames);
	tree_clear(&model->tree);
	catalog_clear(&model->catalog);
	metrics_free(model->metrics);
	setup_unref(model->setup);
	*model = (struct model){ .keep_ns = model->keep_ns };
}

static int compare_points(const void *a, const void *b)
{
	return COMPARE(((const struct point *)a)->cgroup, ((const struct point *)b)->cgroup);
}

static void add_point(struct frame *frame, uint64_t cgroup, struct figures figures)
{
	struct point *point = vec_add(&frame->points);

	point->cgroup = cgroup;
	point->domains = figures.counts->domains;
	for (int metric = 0; metric < HISTORY_METRICS; metric++)
		point->values[metric] = (float)metric_value(&figures, metric);
}

static void plot(struct model *model, size_t index)
{
	struct frame *frame = &model->frames.at[index];
	struct scene *scene = scene_new(model, index);

	vec_free(&frame->points);
	vec_reserve(&frame->points, scene->totals.len + 1);
	add_point(frame, 0, scene_figures(scene, &scene->busy));
	idmap_each(slot, &scene->totals)
		add_point(frame, slot->id,
			  scene_figures(scene, &((const struct total *)slot->value)->counts));
	vec_sort(&frame->points, compare_points);
	scene_free(scene);
}

static bool is_held(const struct model *model, size_t index)
{
	return model->frames.at[index].stamp == model->held_stamp &&
	       model->frames.at[index].sample.interval_ns;
}

/* The first frame that may be dropped, which is the last if there is no other. */
static size_t first_loose(const struct model *model)
{
	return model->frames.len > 1 && is_held(model, 0);
}

/* Adds the two neighbours that are shortest together. False if no two may be added. */
static bool coarsen(struct model *model)
{
	struct frame *frames = model->frames.at;
	uint64_t shortest = COARSEST_FRAME_NS;
	size_t best = SIZE_MAX;

	for (size_t i = 0; i + 1 + FINE_FRAMES < model->frames.len; i++) {
		const uint64_t both =
			frames[i].sample.interval_ns + frames[i + 1].sample.interval_ns;

		if (both < shortest && !frames[i + 1].sample.gap && !is_held(model, i) &&
		    !is_held(model, i + 1)) {
			/* A tenth shorter to displace it, or jitter would choose rather than age.
			 */
			shortest = both - both / 10;
			best = i;
		}
	}
	if (best == SIZE_MAX)
		return false;
	sample_add(&frames[best].sample, &frames[best + 1].sample);
	frames[best].stamp = frames[best + 1].stamp;
	drop_frame(model, best + 1);
	plot(model, best);
	return true;
}

static bool over_budget(const struct model *model)
{
	const size_t budget = BUDGET_FRAMES * frame_bytes(vec_last(&model->frames));
	size_t bytes = model->tree.removed.len * NODE_BYTES;

	vec_each(frame, &model->frames)
		bytes += frame_bytes(frame);
	return model->frames.len > MOST_FRAMES || model->tree.name_bytes > GREATEST_BUDGET ||
	       bytes > MIN(MAX(budget, LEAST_BUDGET), GREATEST_BUDGET);
}

static void hold_node(struct model *model, uint64_t id)
{
	struct node *node = tree_find(&model->tree, id);

	if (node)
		node->ran = model->stamps[0];
}

static void forget_nodes(struct model *model)
{
	const struct frame *oldest = &model->frames.at[first_loose(model)];
	const uint64_t late = model->stamps[1] - MIN(model->stamps[1], LATE_COUNTS_NS);

	hold_node(model, model->held);
	if (is_held(model, 0))
		vec_each(account, &model->frames.at[0].sample.tables[TABLE_CGROUPS])
			hold_node(model, account->cgroup);
	tree_forget(&model->tree, MIN(late, model->stamps[REMOVED_FRAMES - 1]),
		    oldest->stamp - MIN(oldest->stamp, oldest->sample.interval_ns));
}

static bool can_drop(const struct model *model)
{
	return first_loose(model) + 1 < model->frames.len;
}

static bool too_old(const struct model *model, const struct frame *frame)
{
	return !frame->sample.interval_ns || model->stamps[0] - frame->stamp >= model->keep_ns;
}

static void trim(struct model *model)
{
	while (can_drop(model) && too_old(model, &model->frames.at[first_loose(model)]))
		drop_frame(model, first_loose(model));
	forget_nodes(model);
	while (can_drop(model) && over_budget(model)) {
		if (coarsen(model))
			continue;
		drop_frame(model, first_loose(model));
		forget_nodes(model);
	}
}

static bool has_other_root(const struct model *model, const struct sample *sample)
{
	vec_each(change, &sample->changes)
		if (change->kind == CHANGE_PUT && !change->parent)
			return model->tree.root && model->tree.root->id != change->id;
	return false;
}

static void adopt_setup(struct model *model, const struct sample *sample)
{
	struct setup *setup = sample->setup;

	if (model->setup &&
	    (!setup_compatible(model->setup, setup) || has_other_root(model, sample)))
		model_clear(model);
	if (!model->setup)
		catalog_fill(&model->catalog, setup);
	if (!model->setup || setup->members.len > model->setup->members.len) {
		metrics_free(model->metrics);
		model->metrics = metrics_new(setup);
	}
	setup_ref(setup);
	setup_unref(model->setup);
	model->setup = setup;
}

static void push_frame(struct model *model, const struct sample *sample)
{
	struct frame *frame = vec_add(&model->frames);
	struct sample counts = *sample;

	counts.changes.len = 0;
	sample_add(&frame->sample, &counts);
	frame->stamp = model->stamps[0];
	frame->removed_since = model->stamps[REMOVED_FRAMES - 1];
}

static void advance(struct model *model, const struct sample *sample, uint64_t interval_ns)
{
	adopt_setup(model, sample);
	memmove(&model->stamps[1], &model->stamps[0], sizeof(model->stamps) - sizeof(uint64_t));
	model->stamps[0] += MAX(interval_ns, 1);
	tree_apply(&model->tree, sample, model->stamps[0]);
}

void model_add_tree(struct model *model, const struct sample *sample)
{
	advance(model, sample, 0);
	if (model->frames.len && vec_last(&model->frames)->sample.interval_ns)
		return;
	/* Until there are figures, a frame without an interval shows the tree and the warnings. */
	if (model->frames.len)
		drop_frame(model, 0);
	push_frame(model, &(struct sample){ .setup = sample->setup,
					    .time_ns = sample->time_ns,
					    .warnings = sample->warnings });
}

void model_add(struct model *model, const struct sample *sample)
{
	if (!sample->interval_ns) {
		model_add_tree(model, sample);
		return;
	}
	advance(model, sample, sample->interval_ns);
	push_frame(model, sample);
	if (model->keep_ns)
		plot(model, model->frames.len - 1);
	trim(model);
}

size_t model_frame_at(const struct model *model, uint64_t stamp)
{
	size_t index = model->frames.len - 1;

	while (index && model->frames.at[index - 1].stamp >= stamp)
		index--;
	return index;
}

double model_series(const struct model *model, size_t index, const struct node *node, bool self,
		    enum metric_id metric)
{
	static const struct counts nothing;
	const struct frame *frame = &model->frames.at[index];
	const struct sample *sample = &frame->sample;
	struct figures figures = { &nothing, sample->interval_ns, sample->absent, model->metrics };

	if (!node)
		return frame->points.len ? frame->points.at[0].values[metric] : NAN;
	if (node->born > frame->stamp ||
	    (sample->blind_depth && node->depth >= sample->blind_depth))
		return NAN;
	if (self) {
		const struct account_span own = sample_accounts(sample, TABLE_CGROUPS, node->id);

		figures.counts = own.len ? &own.at->counts : &nothing;
		return metric_value(&figures, metric);
	}
	const size_t at = sample_seek(&frame->points, node->id);

	if (at < frame->points.len && frame->points.at[at].cgroup == node->id)
		return frame->points.at[at].values[metric];
	return metric_value(&figures, metric);
}

uint64_t model_domains(const struct model *model, size_t index, const struct node *node, bool self)
{
	const struct frame *frame = &model->frames.at[index];
	const struct account_span own = sample_accounts(&frame->sample, TABLE_CGROUPS, node->id);
	const size_t at = sample_seek(&frame->points, node->id);

	if (!self && at < frame->points.len && frame->points.at[at].cgroup == node->id)
		return frame->points.at[at].domains;
	return own.len ? own.at->counts.domains : 0;
}

bool model_same_cores(const struct model *model, size_t one, size_t other, const struct node *node,
		      bool self)
{
	if (!model->setup->cpus.len || !model->setup->cpus.at[0].core_type[0])
		return true;
	const uint64_t both =
		model_domains(model, one, node, self) | model_domains(model, other, node, self);
	const uint64_t first = both ? UINT64_C(1) << __builtin_ctzll(both) : 0;

	return !(both & ~setup_alike_domains(model->setup, first));
}
