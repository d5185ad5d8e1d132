/*
 * A hash map from 64-bit ids to pointers that are not NULL. All zeros is an empty map.
 *
 * Ids may come from a recording, so the hash has a random seed. The order of the entries never
 * depends on it: they stay as they were put, but that the last fills the place of one taken.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct idmap_slot {
	uint64_t id;
	void *value;
};

struct idmap {
	struct idmap_slot *slots;
	uint32_t *index; /* `cap` of them, by hash: a slot's number from 1, or 0 */
	size_t len, cap;
	uint64_t seed;
};

void *idmap_get(const struct idmap *map, uint64_t id);
void idmap_put(struct idmap *map, uint64_t id, void *value);
/* Returns the value that was there, or NULL. */
void *idmap_take(struct idmap *map, uint64_t id);
/* The value of `id`, made of `size` zeroed bytes if there was none. Release these with free(). */
void *idmap_obtain(struct idmap *map, uint64_t id, size_t size);
/* Calls `release`, unless it is NULL, on each value, and leaves the map empty. */
void idmap_free(struct idmap *map, void (*release)(void *));
struct idmap_slot *idmap_next(const struct idmap *map, const struct idmap_slot *after);

/* Declares `slot` as each entry in turn. The body may not put or take. */
#define idmap_each(slot, map) \
	for (struct idmap_slot *slot = idmap_next(map, NULL); slot; slot = idmap_next(map, slot))
