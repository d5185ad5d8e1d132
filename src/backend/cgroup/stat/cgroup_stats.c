/* Follows the demanded cgroups from read to read, and turns running totals into flows. */
#include "backend/cgroup/stat/cgroup_stats.h"

#include "backend/backend.h"
#include "backend/cgroup/stat/limits.h"
#include "base/clock.h"
#include "sample/demand.h"

/*
 * The kernel adds to some totals in lumps, so the moment between a scroll and the next refresh
 * would show as a spike. So short a span is left to grow until the next read.
 */
#define LEAST_SPAN_NS (20 * NS_PER_MS)
#define SLICE_NS (5 * NS_PER_MS)

enum {
	FLOW_COUNT = GAUGE_CPU_LIMIT,
	FLOW_BITS = GAUGE_BIT(FLOW_COUNT) - 1,
};

struct watch {
	uint32_t known; /* the flows that have a total to count from */
	uint32_t fresh; /* those that are newly asked for, and not yet read */
	struct figure totals[FLOW_COUNT];
};

struct gauges {
	struct gauge_reader reader;
	const struct tree *tree;
	const struct hierarchy *shown;
	struct gauge_files *files;
	struct demand asked;  /* the gauges as last demanded */
	struct idmap watches; /* one for each cgroup in it */
	size_t started, read; /* how far each sweep has come through its cgroups */
	struct meter *meter;  /* or NULL */
};

struct gauges *gauges_new(const hierarchy_list *mounted, const struct hierarchy *shown,
			  const struct tree *tree, const char *root)
{
	struct gauges *gauges = xcalloc(1, sizeof(*gauges));

	gauges->tree = tree;
	gauges->shown = shown;
	gauges->files = gauge_files_new(mounted, shown, root);
	return gauges;
}

void gauges_free(struct gauges *gauges)
{
	if (!gauges)
		return;
	gauge_files_free(gauges->files);
	demand_clear(&gauges->asked);
	idmap_free(&gauges->watches, free);
	free(gauges);
}

void gauges_yield_to(struct gauges *gauges, struct meter *meter)
{
	gauges->meter = meter;
}

static uint64_t begin_slice(const struct gauges *gauges)
{
	if (!gauges->meter || !gauges->meter->ops->catch_up || !gauges->asked.gauged.len)
		return UINT64_MAX;
	gauges->meter->ops->catch_up(gauges->meter);
	return clock_ns(CLOCK_MONOTONIC) + SLICE_NS;
}

static struct figures read_figures(struct gauges *gauges, uint64_t id, uint32_t wanted)
{
	const struct node *node = tree_find(gauges->tree, id);

	if (!node || node->removed || !wanted)
		return (struct figures){ 0 };
	return gauge_files_read(gauges->files, node, wanted);
}

static void start_flows(struct gauges *gauges, uint64_t id)
{
	struct watch *watch = idmap_get(&gauges->watches, id);
	const struct figures figures = read_figures(gauges, id, watch->fresh);

	for (int gauge = 0; gauge < FLOW_COUNT; gauge++)
		if (figures.found & GAUGE_BIT(gauge))
			watch->totals[gauge] = figures.of[gauge];
	watch->known |= figures.found;
	watch->fresh = 0;
}

/* Moves a cgroup's watch out of the last demand's, or makes one. */
static struct watch *carry_over(struct gauges *gauges, uint64_t id, uint32_t wanted)
{
	struct watch *watch = idmap_take(&gauges->watches, id);
	const uint32_t fresh = wanted & FLOW_BITS & ~(watch ? gauges->asked.gauges : 0);

	if (!watch)
		watch = xcalloc(1, sizeof(*watch));
	watch->known &= wanted;
	watch->fresh = (watch->fresh & wanted) | fresh;
	return watch;
}

static struct gauges *from_reader(struct gauge_reader *reader)
{
	return container_of(reader, struct gauges, reader);
}

static void take_demand(struct gauge_reader *reader, const struct demand *demand)
{
	struct gauges *gauges = from_reader(reader);
	struct idmap watches = { 0 };

	gauges->started = gauges->read = 0;
	if (demand_same_gauges(&gauges->asked, demand))
		return;
	struct demand asked = { 0 };

	demand_copy_gauges(&asked, demand);
	vec_each(id, &asked.gauged)
		idmap_put(&watches, *id, carry_over(gauges, *id, asked.gauges));
	idmap_free(&gauges->watches, free);
	gauges->watches = watches;
	demand_clear(&gauges->asked);
	gauges->asked = asked;
}

static bool start_some_flows(struct gauge_reader *reader, uint64_t until_ns)
{
	struct gauges *gauges = from_reader(reader);
	const id_list *ids = &gauges->asked.gauged;

	while (gauges->started < ids->len && clock_ns(CLOCK_MONOTONIC) < until_ns)
		start_flows(gauges, ids->at[gauges->started++]);
	return gauges->started == ids->len;
}

void gauges_demand(struct gauges *gauges, const struct demand *demand)
{
	take_demand(&gauges->reader, demand);
	while (!start_some_flows(&gauges->reader, begin_slice(gauges)))
		continue;
}

/* A device that goes takes its share of a total with it, which growth elsewhere could hide. */
static bool continues(const struct figure *before, const struct figure *now)
{
	return now->directory == before->directory && now->value >= before->value &&
	       now->devices >= before->devices;
}

/* Makes `reading` a flow since the last total. False if there is none to give. */
static bool advance(struct watch *watch, const struct figure *now, struct reading *reading)
{
	struct figure *before = &watch->totals[reading->gauge];
	const bool known = (watch->known & GAUGE_BIT(reading->gauge)) && continues(before, now);

	reading->value = now->value - before->value;
	reading->span_ns = now->time_ns - before->time_ns;
	if (known && reading->span_ns < LEAST_SPAN_NS)
		return false;
	*before = *now;
	return known;
}

static void read_cgroup(struct gauges *gauges, uint64_t id, struct limits *limits,
			struct sample *sample)
{
	struct watch *watch = idmap_get(&gauges->watches, id);
	struct figures figures = read_figures(gauges, id, gauges->asked.gauges & ~EFFECTIVE_LIMITS);
	const struct node *node = tree_find(gauges->tree, id);

	if (node && !node->removed)
		limits_read(limits, node, &figures);
	for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++) {
		struct reading reading = { id, gauge, figures.of[gauge].value, 0 };

		if ((figures.found & GAUGE_BIT(gauge)) &&
		    (!gauge_is_flow(gauge) || advance(watch, &figures.of[gauge], &reading)))
			vec_push(&sample->readings, reading);
	}
	/* A controller that is switched off and on again starts its totals afresh. */
	watch->known = figures.found & FLOW_BITS;
	watch->fresh = 0;
}

static bool read_some(struct gauge_reader *reader, struct sample *sample, uint64_t until_ns)
{
	struct gauges *gauges = from_reader(reader);
	const id_list *ids = &gauges->asked.gauged;
	struct limits limits = { .files = gauges->files, .wanted = gauges->asked.gauges };

	limits.whole = (limits.wanted & EFFECTIVE_LIMITS) && hierarchy_is_whole(gauges->shown);
	while (gauges->read < ids->len && clock_ns(CLOCK_MONOTONIC) < until_ns)
		read_cgroup(gauges, ids->at[gauges->read++], &limits, sample);
	idmap_free(&limits.known, free);
	gauge_files_refresh(gauges->files);
	return gauges->read == ids->len;
}

void gauges_read(struct gauges *gauges, struct sample *sample)
{
	gauges->read = 0;
	while (!read_some(&gauges->reader, sample, begin_slice(gauges)))
		continue;
}

static void free_reader(struct gauge_reader *reader)
{
	gauges_free(from_reader(reader));
}

struct gauge_reader *gauges_reader(struct gauges *gauges)
{
	gauges->reader =
		(struct gauge_reader){ take_demand, start_some_flows, read_some, free_reader };
	return &gauges->reader;
}
