/* Keys for id maps, made from bytes. */
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ (hash >> 29)) * UINT64_C(0x9e3779b97f4a7c15);
	hash = (hash ^ word) * UINT64_C(0xd6e8feb86659fd93);
	return hash ^ (hash >> 32);
}

static inline uint64_t hash_bytes(uint64_t hash, const char *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t word = 0;

		memcpy(&word, bytes + at, size - at < sizeof(word) ? size - at : sizeof(word));
		hash = hash_mix(hash, word);
	}
	return hash;
}
