#include "backend/cgroup/stat/pressure_budget.h"

#include <sys/param.h>

#include "backend/cgroup/stat/files.h"
#include "backend/pmu/topology.h"

enum {
	/* On a larger host, the others have no budget in the first interval in which they run. */
	STARTING_CGROUPS = 1024
};

enum total_id {
	TOTAL_USER,
	TOTAL_KERNEL,
	TOTAL_THROTTLED,
	TOTAL_CPU, /* this and the rest are pressure */
	TOTAL_MEMORY,
	TOTAL_IO,
	TOTAL_COUNT
};

static const struct {
	enum cgroup_stat_id stat;
	enum budget_part part;
} sources[TOTAL_COUNT] = {
	{ STAT_USER_NS, PART_USER },
	{ STAT_KERNEL_NS, PART_KERNEL },
	{ STAT_THROTTLED_NS, PART_THROTTLED },
	{ STAT_CPU_PRESSURE_NS, PART_QUEUED_OTHERS },
	{ STAT_MEMORY_PRESSURE_NS, PART_MEMORY },
	{ STAT_IO_PRESSURE_NS, PART_IO },
};

struct cgroup_totals {
	uint64_t refresh; /* the last that read it */
	bool known;	  /* `grown` is of that refresh's interval */
	bool stalled;	  /* so it is read again even if it does not run */
	uint32_t found;	  /* STAT_BIT()s */
	uint64_t totals[TOTAL_COUNT], grown[TOTAL_COUNT];
	uint64_t children_ns[TOTAL_KERNEL + 1];
};

struct pressure_budget {
	const struct backend_context *context;
	struct stat_files *files;
	struct idmap cgroups;
	uint64_t refresh;   /* 0 unless the start of this interval was read */
	uint64_t newest_id; /* at the last refresh */
	bool has_pressure;
	uint32_t parts; /* PART_BIT()s whose file some cgroup has had */
};

struct pressure_budget *pressure_budget_new(const struct backend_context *context)
{
	struct pressure_budget *self = xcalloc(1, sizeof(*self));

	self->context = context;
	self->files = stat_files_new(context->mounted, context->hierarchy, context->topology->root);
	return self;
}

void pressure_budget_free(struct pressure_budget *self)
{
	if (!self)
		return;
	idmap_free(&self->cgroups, free);
	stat_files_free(self->files);
	free(self);
}

static bool is_leaf(const struct node *node)
{
	node_each_child(child, node)
		if (!child->removed)
			return false;
	return true;
}

/* A cgroup's totals stand still while it neither runs nor stalls, so old ones will do. */
static void read_totals(struct pressure_budget *self, const struct node *node)
{
	struct cgroup_totals *cgroup = idmap_obtain(&self->cgroups, node->id, sizeof(*cgroup));
	const enum total_id end = is_leaf(node) ? TOTAL_COUNT : TOTAL_CPU;
	const bool is_new = !cgroup->refresh && node->id > self->newest_id;
	uint32_t wanted = 0;

	for (enum total_id id = 0; id < end; id++)
		wanted |= STAT_BIT(sources[id].stat);
	const struct stat_set values = stat_files_read(self->files, node, wanted);

	cgroup->known = cgroup->refresh || is_new;
	cgroup->refresh = self->refresh;
	memset(cgroup->children_ns, 0, sizeof(cgroup->children_ns));
	for (enum total_id id = 0; id < TOTAL_COUNT; id++) {
		const struct stat_field *now = &values.of[sources[id].stat];
		const uint32_t found = values.found & STAT_BIT(sources[id].stat);
		const bool continues = found && (is_new || (cgroup->found & found));

		cgroup->grown[id] = continues && now->value > cgroup->totals[id]
					    ? now->value - cgroup->totals[id]
					    : 0;
		cgroup->totals[id] = now->value;
		self->parts |= found ? PART_BIT(sources[id].part) : 0;
	}
	cgroup->found = values.found;
}

static void start_totals(struct pressure_budget *self)
{
	const struct node *root = self->context->tree->root;

	self->has_pressure =
		!self->context->hierarchy->id &&
		stat_files_read(self->files, root, STAT_BIT(STAT_CPU_PRESSURE_NS)).found;
	self->refresh = 1;
	self->newest_id = UINT64_MAX;
	node_each_below(node, self->has_pressure ? root : NULL)
		if (!node->removed && self->cgroups.len < STARTING_CGROUPS)
			read_totals(self, node);
}

static void read_with_ancestors(struct pressure_budget *self, uint64_t id, node_list *read)
{
	for (struct node *node = tree_find(self->context->tree, id); node; node = node->parent) {
		const struct cgroup_totals *cgroup = idmap_get(&self->cgroups, node->id);

		if (cgroup && cgroup->refresh == self->refresh)
			return;
		read_totals(self, node);
		vec_push(read, node);
	}
}

/* The kernel itself divides CPU time by where its ticks fell. */
static void divide_cpu_time(const struct cgroup_totals *cgroup, uint64_t cpu_ns,
			    struct budget *budget)
{
	double own[TOTAL_KERNEL + 1];

	for (enum total_id id = 0; id <= TOTAL_KERNEL; id++)
		own[id] = (double)(cgroup->grown[id] -
				   MIN(cgroup->grown[id], cgroup->children_ns[id]));
	if (own[TOTAL_KERNEL] > 0)
		budget->ns[PART_KERNEL] =
			MIN(cpu_ns, (uint64_t)((double)cpu_ns * own[TOTAL_KERNEL] /
					       (own[TOTAL_USER] + own[TOTAL_KERNEL])));
	budget->ns[PART_USER] = cpu_ns - budget->ns[PART_KERNEL];
}

/* CPU pressure includes time throttled, by a limit that may be further up. */
static void add_stalls(const struct pressure_budget *self, const struct node *leaf,
		       uint64_t interval_ns, struct budget *budget)
{
	const struct cgroup_totals *cgroup = idmap_get(&self->cgroups, leaf->id);
	uint64_t throttled_ns = 0;

	for (enum total_id id = TOTAL_CPU; id < TOTAL_COUNT; id++)
		budget->ns[sources[id].part] = MIN(cgroup->grown[id], interval_ns);
	for (const struct node *node = leaf; node; node = node->parent) {
		const struct cgroup_totals *limited = idmap_get(&self->cgroups, node->id);

		throttled_ns = MAX(throttled_ns, limited->grown[TOTAL_THROTTLED]);
	}
	budget->ns[PART_THROTTLED] = MIN(throttled_ns, budget->ns[PART_QUEUED_OTHERS]);
	budget->ns[PART_QUEUED_OTHERS] -= budget->ns[PART_THROTTLED];
}

static void add_budgets(struct pressure_budget *self, struct sample *sample)
{
	node_list read = { 0 };

	self->refresh++;
	for (size_t i = self->cgroups.len; i--;) {
		const struct idmap_slot slot = self->cgroups.slots[i];

		if (!tree_find(self->context->tree, slot.id))
			free(idmap_take(&self->cgroups, slot.id));
		else if (((const struct cgroup_totals *)slot.value)->stalled)
			read_with_ancestors(self, slot.id, &read);
	}
	vec_each(account, &sample->cgroups)
		read_with_ancestors(self, account->cgroup, &read);
	vec_each(node, &read) {
		const struct cgroup_totals *cgroup = idmap_get(&self->cgroups, (*node)->id);
		struct cgroup_totals *parent =
			(*node)->parent ? idmap_get(&self->cgroups, (*node)->parent->id) : NULL;

		for (enum total_id id = 0; parent && id <= TOTAL_KERNEL; id++)
			parent->children_ns[id] += cgroup->grown[id];
	}
	vec_each(node, &read) {
		struct cgroup_totals *cgroup = idmap_get(&self->cgroups, (*node)->id);
		const struct account_span own = accounts_of(&sample->cgroups, (*node)->id);
		struct budget_account account = { .cgroup = (*node)->id };

		if (is_leaf(*node))
			add_stalls(self, *node, sample->interval_ns, &account.budget);
		cgroup->stalled = budget_total_ns(&account.budget);
		divide_cpu_time(cgroup, own.len ? own.at->counts.cpu_ns : 0, &account.budget);
		if (cgroup->known && budget_total_ns(&account.budget))
			vec_push(&sample->budgets, account);
	}
	vec_free(&read);
}

void pressure_budget_read(struct pressure_budget *self, bool wanted, struct sample *sample)
{
	/* Without pressure, a budget would look as if nothing had been lost. */
	if (self->refresh && self->has_pressure) {
		sample_normalize(sample);
		add_budgets(self, sample);
		sample->details |= DETAIL_BUDGET;
		sample->unmeasured_parts =
			(PART_BIT(PART_COUNT) - 1) & ~self->parts & ~PART_BIT(PART_USER);
	} else if (wanted && !self->refresh) {
		start_totals(self);
	}
	self->newest_id = self->context->tree->newest_id;
	if (!wanted) {
		idmap_free(&self->cgroups, free);
		self->refresh = 0;
	}
}
