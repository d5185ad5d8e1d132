#include "report/prometheus/exporter.h"

#include "base/text.h"

/* Where one cgroup's counts go. */
struct binding {
	uint64_t since_ns;
	uint64_t path_hash, labels_hash; /* to notice a new name, here or above */
	size_t path_bytes;
	size_t label_bytes;	     /* 0 until its labels have been looked up */
	const struct naming *naming; /* the tree's, so good for one sample only */
	struct roster_entry *own;    /* NULL unless it is exported */
	struct roster_entry *target;
};

/* One sample's pass over the tree. Bindings move from `former` to the exporter as they are met. */
struct pass {
	struct exporter *exporter;
	const struct sample *sample;
	struct idmap former;
};

static void release(struct binding *binding)
{
	if (binding->own)
		binding->own->holders--;
	binding->own = NULL;
	binding->label_bytes = 0;
}

static void binding_free(void *binding)
{
	release(binding);
	free(binding);
}

void exporter_clear(struct exporter *exporter)
{
	idmap_free(&exporter->bindings, binding_free);
	roster_clear(&exporter->roster);
	sample_clear(&exporter->latest);
	*exporter = (struct exporter){ 0 };
}

uint32_t exporter_offers(const struct exporter *exporter)
{
	return exporter->measured & ~exporter->stuck & ~exporter->dead;
}

static uint64_t mix(uint64_t hash, const char *text)
{
	return hash * 31 + (text ? text_hash(text, strlen(text)) : 0);
}

/* Counters are of `self`, so a sum by workload needs the label on all that is inside it. */
static const struct naming *inherit(const struct naming *own, const struct naming *above)
{
	const bool inside_workload = above && above->labels[LABEL_WORKLOAD];

	return own && (own->labels[LABEL_WORKLOAD] || !inside_workload) ? own : above;
}

static void describe(struct binding *binding, const struct node *node, const struct binding *above)
{
	binding->path_hash = mix(above->path_hash, node->name);
	binding->path_bytes = above->path_bytes + 1 + strlen(node->name);
	binding->naming = inherit(node->naming, above->naming);
	uint64_t hash = binding->path_hash;

	for (int label = 0; binding->naming && label < LABEL_COUNT; label++)
		hash = mix(hash, binding->naming->labels[label]);
	if (hash != binding->labels_hash)
		release(binding);
	binding->labels_hash = hash;
}

/* The top one has nothing above it to count in, so no limit applies to it. */
static void enrol(struct pass *pass, struct binding *binding, const struct node *node, bool top)
{
	struct roster *roster = &pass->exporter->roster;
	const bool lasted =
		!node->removed && roster->now_ns - binding->since_ns >= EXPORTER_PROBATION_NS;

	if (!top &&
	    (binding->path_bytes > EXPORTER_PATH_LIMIT ||
	     (binding->label_bytes && !roster_has_room(roster, binding->label_bytes, lasted))))
		return;
	autofree char *labels =
		openmetrics_labels(node, binding->naming, pass->sample->setup->cache_level);

	binding->label_bytes = strlen(labels);
	binding->own = roster_find(roster, labels);
	if (!binding->own && (top || roster_has_room(roster, binding->label_bytes, lasted)))
		binding->own = roster_add(roster, labels, node->removed);
	if (binding->own)
		binding->own->holders++;
}

static struct binding *carry_over(struct pass *pass, uint64_t id)
{
	struct binding *binding = idmap_take(&pass->former, id);

	if (!binding) {
		binding = xcalloc(1, sizeof(*binding));
		binding->since_ns = pass->exporter->roster.now_ns;
	}
	idmap_put(&pass->exporter->bindings, id, binding);
	return binding;
}

static void bind_node(struct pass *pass, const struct node *node, const struct binding *above,
		      bool top)
{
	const struct sample *sample = pass->sample;
	const bool blind = sample->blind_depth && node->depth >= sample->blind_depth;
	struct binding *binding = carry_over(pass, node->id);

	describe(binding, node, above);
	if (!binding->own && !blind &&
	    (top || !node->removed || sample_accounts(sample, TABLE_CGROUPS, node->id).len))
		enrol(pass, binding, node, top);
	binding->target = binding->own && !blind ? binding->own : above->target;
	if (node->removed)
		return;
	pass->exporter->folded += !binding->own && !blind;
	if (binding->own) {
		binding->own->used_ns = pass->exporter->roster.now_ns;
		binding->own->inhabited = true;
		binding->own->unmeasured = blind;
	}
}

/* What the cgroups above `top` hand down to it. */
static struct binding heritage(const struct node *top)
{
	struct binding above = { 0 };

	for (const struct node *node = top->parent; node; node = node->parent) {
		above.path_hash = mix(above.path_hash, node->name);
		above.path_bytes += 1 + strlen(node->name);
		above.naming = inherit(above.naming, node->naming);
	}
	return above;
}

static void bind_subtree(struct pass *pass, const struct node *top, uint32_t depth)
{
	const struct binding above = heritage(top);
	const struct node *node = top;

	bind_node(pass, top, &above, true);
	while ((node = node_next(top, node, node->depth - top->depth < depth)))
		bind_node(pass, node, idmap_get(&pass->exporter->bindings, node->parent->id),
			  false);
}

/* While a service restarts, the old cgroup and the new one both have the root's path. */
static void bind_namesakes(struct pass *pass, const struct tree *tree, const struct query *query)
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

static bool reports_stuck_counter(const struct sample *sample)
{
	vec_each(warning, &sample->warnings)
		if (!strcmp(warning->code, "counter_stuck"))
			return true;
	return false;
}

/*
 * An event that has never counted must not hold back those that work. One that was read, but as
 * zero, returns with its first count. One that was not read would then cover less time than the
 * others, so it is given up.
 */
static void review_events(struct exporter *exporter, const struct sample *sample)
{
	const uint32_t events = (1U << sample->setup->event_count) - 1;
	const uint32_t silent = events & sample->absent & ~exporter->fired;

	exporter->measured |= (events | MISSING_SWITCHES) & ~sample->absent;
	if (sample->tables[TABLE_CGROUPS].len)
		exporter->stuck &= sample->absent;
	if (reports_stuck_counter(sample))
		exporter->stuck |= silent;
	else if (events & ~sample->absent & ~exporter->dead)
		exporter->dead |= silent & ~exporter->stuck;
}

/* The members of a group are added all together or not at all. */
static void charge_groups(struct exporter *exporter, struct counts *sum,
			  const struct figures *figures, const struct setup *setup)
{
	const struct counts *counts = figures->counts;
	uint32_t slots = 0, broken = 0;

	vec_each(member, &setup->members)
		if ((counts->missing | figures->absent) & MISSING_MEMBER(member->slot))
			broken |= 1U << member->group;
	vec_each(member, &setup->members) {
		if (broken >> member->group & 1)
			continue;
		slots |= 1U << member->slot | 1U << member->group;
		if (!(exporter->groups >> member->group & 1) &&
		    metric_took_turns(figures, member->group))
			exporter->groups |= 1U << member->group;
	}
	for (; slots; slots &= slots - 1)
		sum->events[__builtin_ctz(slots)] += counts->events[__builtin_ctz(slots)];
}

/* Events are added all together or not at all, so that any ratio of them is of the same time. */
static void charge(struct exporter *exporter, struct roster_entry *entry,
		   const struct counts *counts, const struct sample *sample)
{
	const uint32_t events = exporter_offers(exporter) & MISSING_EVENTS;
	const uint64_t missing = counts->missing | sample->absent;

	entry->used_ns = exporter->roster.now_ns;
	entry->unmeasured = false;
	entry->counts.cpu_ns += counts->cpu_ns;
	entry->counts.switches += counts->switches;
	entry->counts.missing |= missing & MISSING_SWITCHES;
	if (!events || (missing & events) || !counts->counted_ns)
		return;
	entry->counts.counted_ns += counts->counted_ns;
	for (int event = 0; event < sample->setup->event_count; event++) {
		entry->counts.events[event] += counts->events[event];
		exporter->fired |= (uint32_t)(counts->events[event] > 0) << event;
	}
}

/* NULL outside the exported subtree. */
static struct roster_entry *target_of(const struct exporter *exporter, const struct node *node)
{
	for (; node; node = node->parent) {
		const struct binding *binding = idmap_get(&exporter->bindings, node->id);

		if (binding)
			return binding->target;
	}
	return NULL;
}

static void charge_all(struct exporter *exporter, const struct sample *sample,
		       const struct tree *tree)
{
	struct metrics *metrics = metrics_new(sample->setup);

	vec_each(account, &sample->tables[TABLE_CGROUPS]) {
		const struct node *node = tree_find(tree, account->cgroup);
		struct roster_entry *target = target_of(exporter, node);
		const struct figures figures = { &account->counts, sample->interval_ns,
						 sample->absent, metrics };

		if (target) {
			charge(exporter, target, &account->counts, sample);
			charge_groups(exporter, &target->counts, &figures, sample->setup);
		} else if (!node) {
			exporter->unattributed_ns += account->counts.cpu_ns;
		}
	}
	metrics_free(metrics);
}

static void add_health(struct exporter *exporter, const struct sample *sample)
{
	const bool withheld =
		!sample->idle.cpu_ns && sample->idle.missing == (MISSING_EVENTS | MISSING_SWITCHES);

	exporter->knows_host |= !withheld;
	exporter->idle_ns += sample->idle.cpu_ns;
	exporter->unattributed_ns += sample->unattributed.cpu_ns;
	exporter->steal_ns += sample->steal_ns;
	exporter->cost_ns += sample->cost_ns;
	exporter->lost_changes += sample->lost_changes;
	exporter->gaps += sample->gap;
	sample_clear(&exporter->latest);
	sample_add(&exporter->latest, &(struct sample){ .setup = sample->setup,
							.time_ns = sample->time_ns,
							.cpu_count = sample->cpu_count,
							.warnings = sample->warnings });
}

void exporter_add(struct exporter *exporter, const struct sample *sample, const struct tree *tree,
		  const struct query *query)
{
	if (exporter->latest.setup && !setup_compatible(exporter->latest.setup, sample->setup))
		exporter_clear(exporter);
	struct pass pass = { exporter, sample, exporter->bindings };

	exporter->bindings = (struct idmap){ 0 };
	exporter->folded = 0;
	exporter->roster.now_ns += sample->interval_ns;
	bind_namesakes(&pass, tree, query);
	idmap_free(&pass.former, binding_free);
	review_events(exporter, sample);
	charge_all(exporter, sample, tree);
	roster_sweep(&exporter->roster);
	add_health(exporter, sample);
}
