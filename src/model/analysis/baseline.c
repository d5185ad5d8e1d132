#include "model/analysis/baseline.h"

#include <math.h>

#include "base/text.h"
#include "model/profile/baseline_stacks.h"
#include "model/profile/rows.h"

/* One cgroup, or all the replicas of one workload. */
struct baseline_entry {
	uint64_t cgroup; /* whose files stand for it; 0 for several, since no one's do */
	struct counts counts, self;
	uint64_t interval_ns; /* summed over the replicas, so that rates are a replica's mean */
};

struct baseline {
	struct sample sample;
	struct idmap existed;			  /* every cgroup, whether or not it ran */
	struct idmap by_id, by_path, by_workload; /* the last two by hash */
	struct baseline_stacks stacks;
};

static uint64_t hash_text(const char *text)
{
	return text_hash(text, strlen(text));
}

static uint64_t hash_path(const struct node *node)
{
	autofree char *path = node_path(node);

	return hash_text(path);
}

static void add_entry(struct idmap *map, uint64_t key, const struct total *total,
		      uint64_t interval_ns)
{
	struct baseline_entry *entry = idmap_obtain(map, key, sizeof(*entry));

	entry->cgroup =
		!entry->interval_ns || entry->cgroup == total->node->id ? total->node->id : 0;
	entry->interval_ns += interval_ns;
	counts_add(&entry->counts, &total->counts);
	counts_add(&entry->self, total->self);
}

/* A cgroup that existed for only part of the span is not thereby slower. */
static void add_interval(struct baseline *baseline, const struct model *model, size_t interval)
{
	static const struct counts nothing;
	struct rollup *rollup = rollup_new(model, interval);
	const uint64_t interval_ns = rollup->sample->interval_ns;

	idmap_each(slot, &baseline->by_id) {
		const struct node *node = tree_find(&model->tree, slot->id);
		const struct total idle = { .node = node, .self = &nothing };
		const struct total *total = rollup_total(rollup, node);
		const char *workload = node_label(node, LABEL_WORKLOAD);

		if (!total &&
		    (node->born > rollup->interval->stamp || rollup_removed(rollup, node)))
			continue;
		add_entry(&baseline->by_id, node->id, total ?: &idle, interval_ns);
		add_entry(&baseline->by_path, hash_path(node), total ?: &idle, interval_ns);
		if (workload)
			add_entry(&baseline->by_workload, hash_text(workload), total ?: &idle,
				  interval_ns);
	}
	rollup_free(rollup);
}

struct baseline *baseline_new(const struct rollup *rollup, uint64_t span_ns)
{
	const struct model *model = rollup->model;
	struct baseline *baseline = xcalloc(1, sizeof(*baseline));
	size_t first = rollup->index;

	idmap_each(slot, &model->tree.nodes)
		if (rollup_shows(rollup, slot->value))
			idmap_put(&baseline->existed, slot->id, baseline);
	while (first && rollup->interval->stamp - model->intervals.at[first - 1].stamp < span_ns)
		first--;
	for (size_t interval = first; interval <= rollup->index; interval++)
		sample_add(&baseline->sample, &model->intervals.at[interval].sample);
	sample_keep_details(&baseline->sample, 0);
	vec_each(account, &baseline->sample.cgroups)
		for (const struct node *node = tree_find(&model->tree, account->cgroup);
		     node && !idmap_get(&baseline->by_id, node->id); node = node->parent)
			idmap_obtain(&baseline->by_id, node->id, sizeof(struct baseline_entry));
	for (size_t interval = first; interval <= rollup->index; interval++)
		add_interval(baseline, model, interval);
	baseline_stacks_fill(&baseline->stacks, rollup, span_ns);
	return baseline;
}

void baseline_free(struct baseline *baseline)
{
	if (!baseline)
		return;
	sample_clear(&baseline->sample);
	idmap_free(&baseline->existed, NULL);
	idmap_free(&baseline->by_id, free);
	idmap_free(&baseline->by_path, free);
	idmap_free(&baseline->by_workload, free);
	baseline_stacks_clear(&baseline->stacks);
	free(baseline);
}

const struct sample *baseline_sample(const struct baseline *baseline)
{
	return &baseline->sample;
}

void baseline_profile(const struct baseline *baseline, struct profile *profile,
		      const struct rollup *rollup, const struct query *query)
{
	baseline_stacks_find(&baseline->stacks, profile, rollup->sample->stack_event, query);
}

bool baseline_applies(const struct baseline *baseline, const struct column *column,
		      const struct row *row)
{
	return baseline && (KIND(row->kind) & (KIND(BY_CGROUP) | PROFILE_KINDS)) &&
	       column->unit >= UNIT_TENTHS && column->unit != UNIT_WHOLE && !column->details;
}

double baseline_value(const struct baseline *baseline, const struct column *column,
		      const struct row *row)
{
	if (row->kind != BY_CGROUP) {
		const struct row before = profile_row_before(row);

		return column_value(column, &before);
	}
	const struct baseline_entry idle = { .cgroup = row->id,
					     .interval_ns = baseline->sample.interval_ns };
	const char *workload = node_label(row->node, LABEL_WORKLOAD);
	const struct baseline_entry *entry = idmap_get(&baseline->by_id, row->node->id);
	const struct rollup then = { .sample = &baseline->sample };

	if (!entry && !idmap_get(&baseline->existed, row->node->id)) {
		entry = idmap_get(&baseline->by_path, hash_path(row->node));
		if (!entry && workload)
			entry = idmap_get(&baseline->by_workload, hash_text(workload));
	}
	if (!entry && !idmap_get(&baseline->existed, row->id))
		return NAN;
	entry = entry ?: &idle;
	const struct row old = {
		.rollup = &then,
		.id = entry->cgroup,
		.input = { row->self ? &entry->self : &entry->counts, entry->interval_ns,
			   baseline->sample.absent, row->input.metrics },
	};

	return column_value(column, &old);
}
