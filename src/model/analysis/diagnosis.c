#include "model/analysis/diagnosis.h"

#include <assert.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/clock.h"
#include "model/analysis/suspects.h"

/* A loss counts when it is this part of the victim's CPU time, and this part of the interval. */
#define LEAST_LOSS 0.1
#define LEAST_SHARE 0.01
#define LEAST_EXPLAINED 0.25
/* /proc/stat gives steal in hundredths of a second. */
#define LEAST_STEAL_NS (50 * NS_PER_MS)

struct victim_facts {
	const struct rollup *rollup;
	const struct node *victim;
	bool self;
	struct diagnosis *diagnosis;
	struct idmap neighbours;
	struct suspects suspects;
	uint64_t cpu_ns, others_wait_ns;
};

static struct neighbour *obtain_neighbour(struct victim_facts *facts, const struct node *node)
{
	struct neighbour *neighbour =
		idmap_obtain(&facts->neighbours, node->id, sizeof(*neighbour));

	if (!neighbour->node)
		*neighbour = (struct neighbour){ .node = node, .score = NAN };
	return neighbour;
}

static void add_wait(struct victim_facts *facts, const struct wait *wait)
{
	const struct node *holder = tree_find(&facts->rollup->model->tree, wait->holder);

	facts->diagnosis->wait_ns += wait->wait_ns;
	if (!holder)
		return;
	if (facts->self ? holder == facts->victim : node_within(holder, facts->victim)) {
		facts->diagnosis->own_wait_ns += wait->wait_ns;
		return;
	}
	struct neighbour *neighbour = obtain_neighbour(facts, holder);

	neighbour->wait_ns += wait->wait_ns;
	neighbour->preemptions += wait->preemptions;
	facts->others_wait_ns += wait->wait_ns;
}

static void keep_worst_limit(const struct sample *sample, const struct node *node,
			     struct throttling *worst)
{
	const struct stat_value *stat_value =
		sample_stat_value(sample, node->id, STAT_THROTTLED_NS);

	if (!stat_value || !stat_value->span_ns)
		return;
	const double pct = 100 * (double)stat_value->value / (double)stat_value->span_ns;

	if (!worst->limiter || pct > worst->pct)
		*worst = (struct throttling){ node, pct };
}

struct throttling diagnosis_throttling(const struct rollup *rollup, const struct node *node,
				       bool self)
{
	const struct total *root = rollup_total(rollup, node);
	struct throttling worst = { NULL, NAN };

	keep_worst_limit(rollup->sample, node, &worst);
	/* A limit above it cost nothing to a cgroup that had no work. */
	if (!root)
		return worst;
	for (const struct total *total = root; !self && (total = total_next(root, total));)
		keep_worst_limit(rollup->sample, total->node, &worst);
	for (const struct node *above = node->parent; above; above = above->parent)
		keep_worst_limit(rollup->sample, above, &worst);
	return worst;
}

static int compare_waits(const void *left, const void *right)
{
	const struct neighbour *a = left, *b = right;

	return COMPARE(b->wait_ns, a->wait_ns) ?: COMPARE(b->preemptions, a->preemptions) ?:
						  COMPARE(a->node->id, b->node->id);
}

static void gather_facts(struct victim_facts *facts)
{
	const struct sample *sample = facts->rollup->sample;
	const struct total *root = rollup_total(facts->rollup, facts->victim);

	for (const struct total *total = root; total;
	     total = facts->self ? NULL : total_next(root, total)) {
		const uint64_t id = total->node->id;

		for (size_t i = sample_seek(&sample->waits, id);
		     i < sample->waits.len && sample->waits.at[i].cgroup == id; i++)
			add_wait(facts, &sample->waits.at[i]);
	}
	facts->cpu_ns = rollup_input_of(facts->rollup, facts->victim, facts->self).counts->cpu_ns;
	facts->suspects = suspects_find(facts->rollup, facts->victim, facts->self);
	vec_each(suspect, &facts->suspects.list)
		if (suspect->accused || idmap_get(&facts->neighbours, suspect->node->id))
			obtain_neighbour(facts, suspect->node)->score = suspect->score;
	idmap_each(slot, &facts->neighbours)
		vec_push(&facts->diagnosis->neighbours, *(struct neighbour *)slot->value);
	vec_sort(&facts->diagnosis->neighbours, compare_waits);
}

/* The accused go first, likeliest first. The others keep their order. */
static void promote_accused(struct victim_facts *facts)
{
	struct neighbour *first = facts->diagnosis->neighbours.at;

	vec_each(suspect, &facts->suspects.list) {
		struct neighbour *found = first;

		if (!suspect->accused)
			break;
		while (found->node != suspect->node)
			found++;
		const struct neighbour accused = *found;

		memmove(first + 1, first, (size_t)(found - first) * sizeof(*first));
		*first++ = accused;
	}
}

static double interval_pct(const struct victim_facts *facts, uint64_t ns)
{
	return 100 * (double)ns / (double)facts->rollup->sample->interval_ns;
}

static bool loss_matters(const struct victim_facts *facts, uint64_t lost_ns)
{
	return (double)lost_ns >= LEAST_LOSS * (double)facts->cpu_ns &&
	       interval_pct(facts, lost_ns) >= 100 * LEAST_SHARE;
}

__attribute__((format(printf, 3, 4))) static void
set_verdict(struct victim_facts *facts, enum verdict verdict, const char *format, ...)
{
	va_list arguments;

	facts->diagnosis->verdict = verdict;
	va_start(arguments, format);
	vsnprintf(facts->diagnosis->evidence, sizeof(facts->diagnosis->evidence), format,
		  arguments);
	va_end(arguments);
}

/* Whoever is known for a sliver of a wait is not to blame for the rest. */
static bool explains_wait(const struct victim_facts *facts, uint64_t wait_ns)
{
	return (double)wait_ns >= LEAST_EXPLAINED * (double)facts->diagnosis->wait_ns;
}

/* The first cause that fits is the verdict. */
static void choose_verdict(struct victim_facts *facts)
{
	const struct rollup *rollup = facts->rollup;
	const struct diagnosis *diagnosis = facts->diagnosis;
	const struct throttling limit = diagnosis_throttling(rollup, facts->victim, facts->self);
	const struct suspect *suspect = facts->suspects.list.len ? facts->suspects.list.at : NULL;
	const uint64_t own_ns = diagnosis->own_wait_ns, others_ns = facts->others_wait_ns;
	const uint64_t steal_ns = rollup->sample->steal_ns;
	const double stolen = (double)steal_ns / (double)MAX(rollup->busy.cpu_ns, steal_ns);
	const double wait_pct = interval_pct(facts, diagnosis->wait_ns);
	const double throttled_ns = limit.pct / 100 * (double)rollup->sample->interval_ns;

	if (limit.limiter && loss_matters(facts, (uint64_t)throttled_ns)) {
		/* At its quota it has had all that it may, whoever else ran meanwhile. */
		const bool own = limit.limiter == facts->victim;

		set_verdict(facts, VERDICT_THROTTLED, "%s%.120s held it back for %.0f%% of a CPU",
			    own ? "its own CPU limit" : "the CPU limit of ",
			    own ? "" : node_title(limit.limiter), limit.pct);
	} else if (loss_matters(facts, others_ns) && others_ns >= own_ns &&
		   explains_wait(facts, others_ns)) {
		const struct neighbour *worst = &diagnosis->neighbours.at[0];

		set_verdict(facts, VERDICT_CPU_NEIGHBOUR,
			    "it waited for %.0f%% of a CPU; %.120s held the CPU for %.0f%% of that",
			    wait_pct, node_title(worst->node),
			    100 * (double)worst->wait_ns / (double)diagnosis->wait_ns);
	} else if (suspect && suspect->accused) {
		promote_accused(facts);
		assert(diagnosis->neighbours.at[0].node == suspect->node);
		set_verdict(
			facts, VERDICT_CACHE_NEIGHBOUR,
			"suspect %.120s is busy when its instructions take %.0f%% longer (correlation %.2f)",
			node_title(suspect->node), facts->suspects.slowdown_pct,
			suspect->correlation);
	} else if (loss_matters(facts, own_ns) && explains_wait(facts, own_ns)) {
		set_verdict(facts, VERDICT_SELF,
			    "its own tasks kept each other waiting for %.0f%% of a CPU",
			    interval_pct(facts, own_ns));
	} else if (!rollup_details(rollup, facts->victim, DETAIL_WAITS)) {
		set_verdict(facts, VERDICT_UNKNOWN, "waits for a CPU were not measured");
	} else if (interval_pct(facts, facts->cpu_ns) < 100 * LEAST_SHARE) {
		set_verdict(facts, VERDICT_UNKNOWN, "it ran too little to judge");
	} else if (steal_ns >= LEAST_STEAL_NS && stolen >= LEAST_LOSS) {
		set_verdict(facts, VERDICT_STEAL,
			    "the hypervisor took %.0f%% of this host's busy time", 100 * stolen);
	} else if (loss_matters(facts, diagnosis->wait_ns)) {
		set_verdict(facts, VERDICT_UNKNOWN,
			    "it waited for %.1f%% of a CPU, with no one clear cause", wait_pct);
	} else {
		set_verdict(facts, VERDICT_NONE, "it waited for only %.1f%% of a CPU; %s", wait_pct,
			    facts->suspects.checked ? "no cache suspect stands out"
						    : "the cache was not checked");
	}
}

/* The culprit goes first, though it may not be the one that held the CPU longest. */
static void adopt_cause(struct victim_facts *facts)
{
	const struct cause cause = cause_find(facts->rollup, facts->victim, facts->self, true);
	autofree char *evidence = cause_evidence(&cause);
	struct neighbour *first = facts->diagnosis->neighbours.at;

	set_verdict(facts, cause.verdict, "%s", evidence);
	vec_each(neighbour, &facts->diagnosis->neighbours) {
		const struct neighbour moved = *neighbour;

		if (moved.node != cause.culprit.node)
			continue;
		memmove(first + 1, first, (size_t)(neighbour - first) * sizeof(*first));
		*first = moved;
	}
}

void diagnosis_make(const struct rollup *rollup, const struct node *node, bool self,
		    struct diagnosis *diagnosis)
{
	struct victim_facts facts = { rollup, node, self, .diagnosis = diagnosis };

	*diagnosis = (struct diagnosis){ 0 };
	gather_facts(&facts);
	if (rollup_details(rollup, node, DETAIL_BUDGET))
		adopt_cause(&facts);
	else
		choose_verdict(&facts);
	idmap_free(&facts.neighbours, free);
	vec_free(&facts.suspects.list);
}

void diagnosis_clear(struct diagnosis *diagnosis)
{
	vec_free(&diagnosis->neighbours);
}

enum verdict diagnosis_verdict(const struct rollup *rollup, const struct node *node, bool self)
{
	struct diagnosis diagnosis;

	if (rollup_details(rollup, node, DETAIL_BUDGET))
		return cause_find(rollup, node, self, true).verdict;
	if (!rollup_total(rollup, node))
		return VERDICT_UNKNOWN;
	diagnosis_make(rollup, node, self, &diagnosis);
	diagnosis_clear(&diagnosis);
	return diagnosis.verdict;
}
