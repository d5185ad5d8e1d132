#include "sample/codec/census.h"

enum {
	REMOVED_KEPT = 1024
};

struct member {
	uint32_t depth;
	uint64_t era; /* it exists while this is resets + 1 */
};

void census_clear(struct census *census)
{
	idmap_free(&census->cgroups, free);
	*census = (struct census){ 0 };
}

static bool exists(const struct census *census, const struct member *member)
{
	return member && member->era == census->resets + 1;
}

static void forget_removed(struct census *census)
{
	struct idmap kept = { 0 };

	idmap_each(slot, &census->cgroups) {
		if (exists(census, slot->value))
			idmap_put(&kept, slot->id, slot->value);
		else
			free(slot->value);
	}
	idmap_free(&census->cgroups, NULL);
	census->cgroups = kept;
}

static int put(struct census *census, const struct change *change, struct error *error)
{
	const struct member *parent = idmap_get(&census->cgroups, change->parent);
	struct member *member = idmap_obtain(&census->cgroups, change->id, sizeof(*member));

	/* The consumer may have refused an earlier put of this id, so the deepest one counts. */
	if (parent && parent->depth >= member->depth)
		member->depth = parent->depth + 1;
	census->existing += !exists(census, member);
	member->era = census->resets + 1;
	if (member->depth > CODEC_DEPTH_LIMIT)
		return error_set(error, "the cgroup tree is deeper than the limit of %d",
				 CODEC_DEPTH_LIMIT);
	if (census->existing > CODEC_LIST_LIMIT)
		return error_set(error, "the tree is past the limit of %d cgroups",
				 CODEC_LIST_LIMIT);
	return 0;
}

static int apply(struct census *census, const struct change *change, struct error *error)
{
	if (change->kind == CHANGE_PUT)
		return put(census, change, error);
	struct member *member = idmap_get(&census->cgroups, change->id);

	if (change->kind == CHANGE_RESET) {
		census->resets++;
		census->existing = 0;
	} else if (exists(census, member)) {
		member->era = 0;
		census->existing--;
	}
	return 0;
}

int census_apply(struct census *census, const struct sample *sample, struct error *error)
{
	const uint64_t resets = census->resets;

	if (census->cgroups.len > census->existing + census->existing / 8 + REMOVED_KEPT)
		forget_removed(census);
	vec_each(change, &sample->changes)
		if (apply(census, change, error))
			return -1;
	/* Each one costs the consumer a walk of its whole tree. */
	if (census->resets - resets > CODEC_RESET_LIMIT)
		return error_set(error, "a sample is past the limit of %d resets of the tree",
				 CODEC_RESET_LIMIT);
	return 0;
}
