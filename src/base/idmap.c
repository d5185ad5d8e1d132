#include "base/idmap.h"

#include <stdlib.h>

#include "base/alloc.h"

static size_t home(const struct idmap *map, uint64_t id)
{
	const uint64_t golden = 0x9e3779b97f4a7c15;

	/* Seeded by the size, so that filling one map in another's order does not cluster. */
	id = (id + map->cap) * golden;
	id = (id ^ (id >> 32)) * golden;
	return (id >> 32) & (map->cap - 1);
}

static struct idmap_slot *probe(const struct idmap *map, uint64_t id)
{
	size_t at = home(map, id);

	while (map->slots[at].value && map->slots[at].id != id)
		at = (at + 1) & (map->cap - 1);
	return &map->slots[at];
}

static void grow(struct idmap *map)
{
	struct idmap larger = { .len = map->len, .cap = map->cap ? 2 * map->cap : 16 };

	larger.slots = xcalloc(larger.cap, sizeof(*larger.slots));
	idmap_each(slot, map)
		*probe(&larger, slot->id) = *slot;
	free(map->slots);
	*map = larger;
}

void *idmap_get(const struct idmap *map, uint64_t id)
{
	return map->len ? probe(map, id)->value : NULL;
}

void idmap_put(struct idmap *map, uint64_t id, void *value)
{
	if (4 * (map->len + 1) > 3 * map->cap)
		grow(map);
	struct idmap_slot *slot = probe(map, id);

	map->len += !slot->value;
	*slot = (struct idmap_slot){ id, value };
}

void *idmap_take(struct idmap *map, uint64_t id)
{
	void *value = idmap_get(map, id);

	if (!value)
		return NULL;
	const size_t mask = map->cap - 1;
	size_t hole = (size_t)(probe(map, id) - map->slots);

	/* Shift back whatever had probed past the hole, so that no tombstone is needed. */
	for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
		if (((at - home(map, map->slots[at].id)) & mask) >= ((at - hole) & mask)) {
			map->slots[hole] = map->slots[at];
			hole = at;
		}
	}
	map->slots[hole].value = NULL;
	map->len--;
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
	*map = (struct idmap){ 0 };
}

struct idmap_slot *idmap_next(const struct idmap *map, const struct idmap_slot *after)
{
	for (size_t at = after ? (size_t)(after - map->slots) + 1 : 0; at < map->cap; at++)
		if (map->slots[at].value)
			return &map->slots[at];
	return NULL;
}
