#include "model/analysis/trouble.h"

#include <math.h>
#include <sys/param.h>

#include "model/analysis/cause.h"

/* Twice what matters, as one sample is all that there is to go by. */
#define LEAST_SEVERITY 2.0
#define LONGEST_PAUSE_NS (2 * NS_PER_S)
#define SHOWN_AFTER_NS (3500 * NS_PER_MS)

enum {
	MOST_EPISODES = 4096
};

static int compare_weights(const void *left, const void *right)
{
	const struct episode *a = left, *b = right;

	return COMPARE(b->share * (double)(b->end_ns - b->start_ns),
		       a->share * (double)(a->end_ns - a->start_ns))
		       ?: COMPARE(b->end_ns, a->end_ns);
}

static size_t *obtain_latest(struct trouble *trouble, uint64_t cgroup)
{
	return idmap_obtain(&trouble->latest, cgroup, sizeof(size_t));
}

static void forget_slightest(struct trouble *trouble)
{
	vec_sort(&trouble->episodes, compare_weights);
	trouble->episodes.len /= 2;
	idmap_free(&trouble->latest, free);
	vec_each(episode, &trouble->episodes) {
		const size_t *latest = idmap_get(&trouble->latest, episode->cgroup);

		if (!latest || trouble->episodes.at[*latest].end_ns < episode->end_ns)
			*obtain_latest(trouble, episode->cgroup) =
				(size_t)(episode - trouble->episodes.at);
	}
}

static void note_trouble(struct trouble *trouble, const struct sample *sample,
			 const struct node *node, double share)
{
	if (!node)
		return;
	const uint64_t start_ns = sample_start_ns(sample);
	const size_t *latest = idmap_get(&trouble->latest, node->id);
	struct episode *episode = latest ? &trouble->episodes.at[*latest] : NULL;

	if (!episode || start_ns > episode->end_ns + LONGEST_PAUSE_NS ||
	    sample->time_ns < episode->end_ns) {
		if (trouble->episodes.at && trouble->episodes.len == MOST_EPISODES)
			forget_slightest(trouble);
		*obtain_latest(trouble, node->id) = trouble->episodes.len;
		episode = vec_add(&trouble->episodes);
		*episode = (struct episode){ node->id, .start_ns = start_ns };
		for (; node->depth; node = node->parent)
			if (node->depth <= LINEAGE_DEPTH)
				episode->lineage[node->depth - 1] = node->id;
	}
	episode->end_ns = sample->time_ns;
	episode->share = fmax(episode->share, fmin(share, 1));
	if (!episode->shown_ns || episode->end_ns - episode->start_ns <= SHOWN_AFTER_NS)
		episode->shown_ns = sample->time_ns;
}

void trouble_add(struct trouble *trouble, const struct sample *sample, const struct tree *tree)
{
	vec_each(account, &sample->budgets) {
		const struct spent spent = spent_of(&account->budget);
		const enum budget_part worst =
			spent_worst(&spent, sample->interval_ns, LEAST_SEVERITY);

		if (account->budget.frozen_ns)
			note_trouble(trouble, sample, tree_find(tree, account->cgroup), 1);
		else if (worst != PART_COUNT && worst != PART_QUEUED_SELF)
			note_trouble(trouble, sample, tree_find(tree, account->cgroup),
				     spent_pct(&spent, PART_BIT(worst), 0) / 100);
	}
	vec_each(stall, &sample->stalls)
		if (stall_is_long(stall))
			note_trouble(trouble, sample, tree_find(tree, stall->cgroup),
				     (double)stall->duration_ns / NS_PER_S);
	vec_each(read, &sample->budget_stats)
		if (read->stat == STAT_OOM_KILLS && read->value)
			note_trouble(trouble, sample, tree_find(tree, read->cgroup), 1);
}

void trouble_clear(struct trouble *trouble)
{
	vec_free(&trouble->episodes);
	idmap_free(&trouble->latest, free);
}

bool episode_within(const struct episode *episode, const struct node *root)
{
	return !root->depth || episode->cgroup == root->id ||
	       (root->depth <= LINEAGE_DEPTH && episode->lineage[root->depth - 1] == root->id);
}

const struct episode *trouble_find(const struct trouble *trouble, const struct node *root,
				   const struct sample *sample, int direction)
{
	const uint64_t middle_ns = sample->time_ns - sample->interval_ns / 2;
	const struct episode *nearest = NULL;

	vec_each(episode, &trouble->episodes) {
		if (!episode_within(episode, root) ||
		    (direction > 0 ? episode->start_ns < middle_ns : episode->shown_ns > middle_ns))
			continue;
		const int order =
			nearest ? direction * COMPARE(nearest->start_ns, episode->start_ns) : 1;

		if (order > 0 || (!order && episode->share > nearest->share))
			nearest = episode;
	}
	return nearest;
}
