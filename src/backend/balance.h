/*
 * A cgroup's own share is its subtree's total less its children's, which are read a moment apart.
 * A difference below zero is kept and set against later ones, so that sums over time stay right.
 */
#pragma once

#include <stdint.h>

/* Adds `total - parts` to the balance, and takes out whatever is then above zero. */
static inline uint64_t balance_draw(int64_t *balance, uint64_t total, uint64_t parts)
{
	const int64_t sum = *balance + (int64_t)(total - parts);

	*balance = sum < 0 ? sum : 0;
	return sum < 0 ? 0 : (uint64_t)sum;
}
