#include "report/prometheus/exporter.h"

#include <assert.h>
#include <sys/param.h>

#include "base/text.h"
#include "sample/filter/filter.h"

/* Where one cgroup's counts go. */
struct series_binding {
	uint64_t since_ns;
	uint64_t path_hash, labels_hash; /* to notice a new name, here or above */
	size_t path_bytes;
	size_t label_bytes;	     /* 0 until its labels have been looked up */
	const struct naming *naming; /* the tree's, so good for one sample only */
	struct series *own;	     /* NULL unless it is exported */
	struct series *target;
};

/* One sample's pass over the tree. Bindings move from `former` to the exporter as they are met. */
struct export_pass {
	struct exporter *exporter;
	const struct sample *sample;
	struct idmap former;
};

static void release_series(struct series_binding *binding)
{
	if (binding->own) {
		assert(binding->own->holders);
		binding->own->holders--;
	}
	binding->own = NULL;
	binding->label_bytes = 0;
}

static void free_binding(void *binding)
{
	release_series(binding);
	free(binding);
}

void exporter_clear(struct exporter *exporter)
{
	idmap_free(&exporter->bindings, free_binding);
	series_clear(&exporter->series_set);
	sample_clear(&exporter->latest);
	*exporter = (struct exporter){ 0 };
}

uint32_t exporter_offers(const struct exporter *exporter)
{
	return exporter->measured & ~exporter->stuck & ~exporter->dead;
}

static uint64_t mix_hash(uint64_t hash, const char *text)
{
	return hash * 31 + (text ? text_hash(text, strlen(text)) : 0);
}

/* Counters are of `self`, so a sum by workload needs the label on all that is inside it. */
static const struct naming *inherit_naming(const struct naming *own, const struct naming *above)
{
	const bool inside_workload = above && above->labels[LABEL_WORKLOAD];

	return own && (own->labels[LABEL_WORKLOAD] || !inside_workload) ? own : above;
}

/* The top one has nothing above it to count in, so no limit applies to it. */
static void assign_series(struct export_pass *pass, struct series_binding *binding,
			  const struct node *node, bool top)
{
	struct series_set *series_set = &pass->exporter->series_set;
	const bool lasted =
		!node->removed && series_set->now_ns - binding->since_ns >= EXPORTER_PROBATION_NS;

	if (!top &&
	    (binding->path_bytes > EXPORTER_PATH_LIMIT ||
	     (binding->label_bytes && !series_has_room(series_set, binding->label_bytes, lasted))))
		return;
	autofree char *labels =
		openmetrics_labels(node, binding->naming, pass->sample->env->cache_level);

	binding->label_bytes = strlen(labels);
	binding->own = series_find(series_set, labels);
	if (!binding->own && (top || series_has_room(series_set, binding->label_bytes, lasted)))
		binding->own = series_add(series_set, labels, node->removed);
	if (binding->own)
		binding->own->holders++;
}

static void bind_node(struct export_pass *pass, const struct node *node,
		      const struct series_binding *above, bool top)
{
	const struct sample *sample = pass->sample;
	const bool blind = sample->blind_depth && node->depth >= sample->blind_depth;
	struct series_binding *binding = idmap_take(&pass->former, node->id);

	if (!binding) {
		binding = xcalloc(1, sizeof(*binding));
		binding->since_ns = pass->exporter->series_set.now_ns;
	}
	idmap_put(&pass->exporter->bindings, node->id, binding);
	binding->path_hash = mix_hash(above->path_hash, node->name);
	binding->path_bytes = above->path_bytes + 1 + strlen(node->name);
	binding->naming = inherit_naming(node->naming, above->naming);
	uint64_t hash = binding->path_hash;

	for (int label = 0; binding->naming && label < LABEL_COUNT; label++)
		hash = mix_hash(hash, binding->naming->labels[label]);
	if (hash != binding->labels_hash)
		release_series(binding);
	binding->labels_hash = hash;
	if (!binding->own && !blind &&
	    (top || !node->removed || accounts_of(&sample->cgroups, node->id).len))
		assign_series(pass, binding, node, top);
	binding->target = binding->own && !blind ? binding->own : above->target;
	if (node->removed)
		return;
	pass->exporter->folded += !binding->own && !blind;
	if (binding->own) {
		binding->own->used_ns = pass->exporter->series_set.now_ns;
		binding->own->inhabited = true;
		binding->own->unmeasured = blind;
	}
}

static void bind_subtree(struct export_pass *pass, const struct node *top, uint32_t depth)
{
	struct series_binding above = { 0 }; /* what the cgroups above `top` hand down to it */

	for (const struct node *node = top->parent; node; node = node->parent) {
		above.path_hash = mix_hash(above.path_hash, node->name);
		above.path_bytes += 1 + strlen(node->name);
		above.naming = inherit_naming(above.naming, node->naming);
	}
	bind_node(pass, top, &above, true);
	for (const struct node *node = node_next(top, top, depth > 0); node;
	     node = node_next(top, node, node->depth - top->depth < depth))
		bind_node(pass, node, idmap_get(&pass->exporter->bindings, node->parent->id),
			  false);
}

/* While a service restarts, the old cgroup and the new one both have the root's path. */
static void bind_namesakes(struct export_pass *pass, const struct tree *tree,
			   const struct query *query)
{
	const struct node *root = query->root;
	const char **names = xcalloc(root->depth + 1, sizeof(*names));

	for (const struct node *node = root; node; node = node->parent)
		names[node->depth] = node->name;
	for (const struct node *node = tree->root; node;) {
		const bool on_path = !strcmp(node->name, names[node->depth]);

		if (on_path && node->depth == root->depth)
			bind_subtree(pass, node, query->depth);
		node = node_next(tree->root, node, on_path && node->depth < root->depth);
	}
	free(names);
}

/* The members of a group are added all together or not at all. */
static void charge_groups(struct exporter *exporter, struct counts *sum,
			  const struct metric_input *input, const struct env *env)
{
	const struct counts *counts = input->counts;
	uint32_t slots = 0, broken = 0;

	vec_each(member, &env->members)
		if ((counts->missing | input->absent) & MISSING_MEMBER(member->slot))
			broken |= 1U << member->group;
	vec_each(member, &env->members) {
		if (broken >> member->group & 1)
			continue;
		slots |= 1U << member->slot | 1U << member->group;
		if (!(exporter->groups >> member->group & 1) &&
		    metric_took_turns(input, member->group))
			exporter->groups |= 1U << member->group;
	}
	for (; slots; slots &= slots - 1)
		sum->events[__builtin_ctz(slots)] += counts->events[__builtin_ctz(slots)];
}

/* Events are added all together or not at all, so that any ratio of them is of the same time. */
static void charge_series(struct exporter *exporter, struct series *entry,
			  const struct counts *counts, const struct sample *sample)
{
	const uint32_t events = exporter_offers(exporter) & MISSING_EVENTS;
	const uint64_t missing = counts->missing | sample->absent;

	entry->used_ns = exporter->series_set.now_ns;
	entry->unmeasured = false;
	for (int i = 0; i < NUMBER_COUNT; i++)
		if (i != NUMBER_COUNTED_NS)
			*counts_number(&entry->counts, i) += *counts_number(counts, i);
	entry->counts.missing |= missing & MISSING_SWITCHES;
	if (!events || (missing & events) || !counts->counted_ns)
		return;
	entry->counts.counted_ns += counts->counted_ns;
	for (int event = 0; event < sample->env->event_count; event++) {
		entry->counts.events[event] += counts->events[event];
		exporter->fired |= (uint32_t)(counts->events[event] > 0) << event;
	}
}

/* NULL outside the exported subtree. */
static struct series *find_target(const struct exporter *exporter, const struct tree *tree,
				  uint64_t cgroup)
{
	for (const struct node *node = tree_find(tree, cgroup); node; node = node->parent) {
		const struct series_binding *binding = idmap_get(&exporter->bindings, node->id);

		if (binding)
			return binding->target;
	}
	return NULL;
}

static void charge_cgroups(struct exporter *exporter, const struct sample *sample,
			   const struct tree *tree)
{
	struct metrics *metrics = metrics_new(sample->env);

	vec_each(account, &sample->cgroups) {
		struct series *target = find_target(exporter, tree, account->cgroup);
		const struct metric_input input = { &account->counts, sample->interval_ns,
						    sample->absent, metrics };

		if (target) {
			charge_series(exporter, target, &account->counts, sample);
			charge_groups(exporter, &target->counts, &input, sample->env);
		} else if (!tree_find(tree, account->cgroup)) {
			exporter->host.unattributed.cpu_ns += account->counts.cpu_ns;
		}
	}
	metrics_free(metrics);
}

static void charge_budgets(struct exporter *exporter, const struct sample *sample,
			   const struct tree *tree)
{
	if (sample->details & DETAIL_BUDGET)
		exporter->parts |= (PART_BIT(PART_COUNT) - 1) & ~sample->unmeasured_parts;
	exporter->knows_waits |= (sample->details & DETAIL_WAITS) != 0;
	vec_each(account, &sample->budgets) {
		struct series *target = find_target(exporter, tree, account->cgroup);

		if (!target)
			continue;
		target->woke = true;
		for (int part = 0; part < PART_COUNT; part++)
			target->part_ns[part] += account->budget.ns[part];
	}
	vec_each(sleeper, &sample->sleepers) {
		struct series *target = find_target(exporter, tree, sleeper->cgroup);

		if (target)
			target->part_ns[PART_SLEEP] += sleeper->sleep_ns;
	}
	vec_each(wait, &sample->waits) {
		struct series *holder = find_target(exporter, tree, wait->holder);

		if (holder && holder != find_target(exporter, tree, wait->cgroup))
			holder->caused_wait_ns += wait->wait_ns;
	}
}

static void charge_oom_kills(const struct exporter *exporter, const struct sample *sample,
			     const struct tree *tree)
{
	vec_each(kills, &sample->budget_stats) {
		struct series *target = kills->stat == STAT_OOM_KILLS
						? find_target(exporter, tree, kills->cgroup)
						: NULL;

		if (target)
			target->oom_kills +=
				kills->value -
				MIN(kills->value, tree_kills_below(tree, sample, kills->cgroup));
	}
}

void exporter_add(struct exporter *exporter, const struct sample *sample, const struct tree *tree,
		  const struct query *query)
{
	if (exporter->latest.env && !env_compatible(exporter->latest.env, sample->env))
		exporter_clear(exporter);
	struct export_pass pass = { exporter, sample, exporter->bindings };

	exporter->bindings = (struct idmap){ 0 };
	exporter->folded = 0;
	exporter->series_set.now_ns += sample->interval_ns;
	bind_namesakes(&pass, tree, query);
	idmap_free(&pass.former, free_binding);
	/*
	 * An event that has never counted must not hold back those that work. One that was read,
	 * but as zero, returns with its first count. One that was not read would then cover less
	 * time than the others, so it is given up.
	 */
	const uint32_t events = (1U << sample->env->event_count) - 1;
	const uint32_t silent = events & sample->absent & ~exporter->fired;

	exporter->measured |= (events | MISSING_SWITCHES) & ~sample->absent;
	if (sample->cgroups.len)
		exporter->stuck &= sample->absent;
	if (sample_warning(sample, "counter_stuck"))
		exporter->stuck |= silent;
	else if (events & ~sample->absent & ~exporter->dead)
		exporter->dead |= silent & ~exporter->stuck;
	charge_cgroups(exporter, sample, tree);
	charge_budgets(exporter, sample, tree);
	charge_oom_kills(exporter, sample, tree);
	series_sweep(&exporter->series_set);
	exporter->knows_host |= !sample_is_withheld(sample);
	exporter->host.idle.cpu_ns += sample->idle.cpu_ns;
	exporter->host.unattributed.cpu_ns += sample->unattributed.cpu_ns;
	schema_merge(&schema_sample, &exporter->host, sample);
	exporter->gaps += sample->gap;
	sample_clear(&exporter->latest);
	sample_add(&exporter->latest, &(struct sample){ .env = sample->env,
							.time_ns = sample->time_ns,
							.cpu_count = sample->cpu_count,
							.warnings = sample->warnings });
}
