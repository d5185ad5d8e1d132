/* A hash map from 64-bit ids to pointers that are not NULL. All zeros is an empty map. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct idmap_slot {
	uint64_t id;
	void *value;
};

struct idmap {
	struct idmap_slot *slots;
	size_t len, cap;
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
