/* Follows the demanded cgroups from read to read, and turns running totals into flows. */
#include "backend/gauges.h"

#include "backend/gauges/limits.h"
#include "base/clock.h"
#include "sample/demand.h"

/*
 * The kernel adds to some totals in lumps, so the moment between a scroll and the next refresh
 * would show as a spike. So short a span is left to grow until the next read.
 */
#define LEAST_SPAN_NS (20 * NS_PER_MS)

enum {
	FLOW_COUNT = GAUGE_CPU_LIMIT,
	FLOW_BITS = GAUGE_BIT(FLOW_COUNT) - 1,
};

struct watch {
	uint32_t known; /* the flows that have a total to count from */
	struct figure totals[FLOW_COUNT];
};

struct gauges {
	const struct tree *tree;
	const struct hierarchy *shown;
	struct gauge_files *files;
	struct demand asked;  /* the gauges as last demanded */
	struct idmap watches; /* one for each cgroup in it */
};

struct gauges *gauges_new(const hierarchy_list *mounted, const struct hierarchy *shown,
			  const struct tree *tree)
{
	struct gauges *gauges = xcalloc(1, sizeof(*gauges));

	gauges->tree = tree;
	gauges->shown = shown;
	gauges->files = gauge_files_new(mounted, shown);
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

static struct figures read_figures(struct gauges *gauges, uint64_t id, uint32_t wanted)
{
	const struct node *node = tree_find(gauges->tree, id);

	if (!node || node->removed || !wanted)
		return (struct figures){ 0 };
	return gauge_files_read(gauges->files, node, wanted);
}

static void start_flows(struct gauges *gauges, uint64_t id, struct watch *watch, uint32_t flows)
{
	const struct figures figures = read_figures(gauges, id, flows);

	for (int gauge = 0; gauge < FLOW_COUNT; gauge++)
		if (figures.found & GAUGE_BIT(gauge))
			watch->totals[gauge] = figures.of[gauge];
	watch->known |= figures.found;
}

/* Moves a cgroup's watch out of the last demand's, or makes one. */
static struct watch *carry_over(struct gauges *gauges, uint64_t id, uint32_t wanted)
{
	struct watch *watch = idmap_take(&gauges->watches, id);
	const uint32_t fresh = wanted & FLOW_BITS & ~(watch ? gauges->asked.gauges : 0);

	if (!watch)
		watch = xcalloc(1, sizeof(*watch));
	watch->known &= wanted;
	if (fresh)
		start_flows(gauges, id, watch, fresh);
	return watch;
}

void gauges_demand(struct gauges *gauges, const struct demand *demand)
{
	struct idmap watches = { 0 };

	if (demand_same_gauges(&gauges->asked, demand))
		return;
	gauges->asked.gauged.len = 0;
	vec_each(id, &demand->gauged) {
		vec_push(&gauges->asked.gauged, *id);
		if (demand->gauges && !idmap_get(&watches, *id))
			idmap_put(&watches, *id, carry_over(gauges, *id, demand->gauges));
	}
	idmap_free(&gauges->watches, free);
	gauges->watches = watches;
	gauges->asked.gauges = demand->gauges;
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

static void read_cgroup(struct gauges *gauges, uint64_t id, struct watch *watch,
			struct limits *limits, struct sample *sample)
{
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
}

void gauges_read(struct gauges *gauges, struct sample *sample)
{
	struct limits limits = { .files = gauges->files, .wanted = gauges->asked.gauges };

	limits.whole = (limits.wanted & EFFECTIVE_LIMITS) && hierarchy_is_whole(gauges->shown);
	idmap_each(slot, &gauges->watches)
		read_cgroup(gauges, slot->id, slot->value, &limits, sample);
	idmap_free(&limits.known, free);
}
