#include "base/idmap.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/random.h>

#include "base/alloc.h"

/* In a smaller map, even ids that all collide cost little. */
enum {
	WORTH_SEEDING = 512
};

static size_t hash_id(const struct idmap *map, uint64_t id)
{
	const uint64_t golden = 0x9e3779b97f4a7c15;

	id = (id ^ map->seed) * golden;
	id = (id ^ (id >> 32)) * golden;
	return (id >> 32) & (map->cap - 1);
}

static struct idmap_slot *slot_at(const struct idmap *map, size_t at)
{
	return &map->slots[map->index[at] - 1];
}

static size_t probe_index(const struct idmap *map, uint64_t id)
{
	size_t at = hash_id(map, id);

	while (map->index[at] && slot_at(map, at)->id != id)
		at = (at + 1) & (map->cap - 1);
	return at;
}

static size_t count_slots(size_t cap)
{
	return cap / 4 * 3;
}

static void grow_map(struct idmap *map)
{
	struct idmap_slot *const old = map->slots;
	uint64_t seed;

	/* Early in a boot there may be no randomness yet, and that is not worth a wait. */
	if (map->cap >= WORTH_SEEDING)
		map->seed =
			getrandom(&seed, sizeof(seed), GRND_NONBLOCK) < 0 ? (uintptr_t)map : seed;
	map->cap = map->cap ? 2 * map->cap : 16;
	free(map->index);
	map->index = xcalloc(map->cap, sizeof(*map->index));
	map->slots = xcalloc(count_slots(map->cap), sizeof(*map->slots));
	for (size_t i = 0; i < map->len; i++) {
		map->slots[i] = old[i];
		map->index[probe_index(map, old[i].id)] = (uint32_t)i + 1;
	}
	free(old);
}

void *idmap_get(const struct idmap *map, uint64_t id)
{
	if (!map->len)
		return NULL;
	const size_t at = probe_index(map, id);

	return map->index[at] ? slot_at(map, at)->value : NULL;
}

void idmap_put(struct idmap *map, uint64_t id, void *value)
{
	assert(value);
	if (map->len == count_slots(map->cap))
		grow_map(map);
	const size_t at = probe_index(map, id);

	if (!map->index[at])
		map->index[at] = (uint32_t)++map->len;
	*slot_at(map, at) = (struct idmap_slot){ id, value };
}

void *idmap_take(struct idmap *map, uint64_t id)
{
	void *value = idmap_get(map, id);

	if (!value)
		return NULL;
	size_t hole = probe_index(map, id);
	const struct idmap_slot last = map->slots[--map->len];

	map->index[probe_index(map, last.id)] = map->index[hole];
	*slot_at(map, hole) = last;
	/* Shifts back whatever had probed past the hole, so that no tombstone is needed. */
	const size_t mask = map->cap - 1;

	for (size_t at = (hole + 1) & mask; map->index[at]; at = (at + 1) & mask) {
		if (((at - hash_id(map, slot_at(map, at)->id)) & mask) >= ((at - hole) & mask)) {
			map->index[hole] = map->index[at];
			hole = at;
		}
	}
	map->index[hole] = 0;
	return value;
}

void *idmap_obtain(struct idmap *map, uint64_t id, size_t size)
{
	void *value = idmap_get(map, id);

	if (!value) {
		value = xcalloc(1, size);
		idmap_put(map, id, value);
	}
	return value;
}

void idmap_free(struct idmap *map, void (*release)(void *))
{
	if (release)
		idmap_each(slot, map)
			release(slot->value);
	free(map->slots);
	free(map->index);
	*map = (struct idmap){ 0 };
}

struct idmap_slot *idmap_next(const struct idmap *map, const struct idmap_slot *after)
{
	const size_t at = after ? (size_t)(after - map->slots) + 1 : 0;

	return at < map->len ? &map->slots[at] : NULL;
}
