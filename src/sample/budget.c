#include "sample/budget.h"

#include <sys/param.h>

#define PART_NAME(id, name) name,
const char *const budget_part_names[] = { BUDGET_PARTS(PART_NAME) NULL };

void budget_add(struct budget *sum, const struct budget *more)
{
	for (int part = 0; part < PART_COUNT; part++)
		sum->ns[part] += more->ns[part];
	sum->frozen_ns += more->frozen_ns;
	sum->uninterruptible_ns += more->uninterruptible_ns;
	sum->throttles += more->throttles;
	sum->wait_max_ns = MAX(sum->wait_max_ns, more->wait_max_ns);
	for (int bucket = 0; bucket < WAIT_BUCKETS; bucket++)
		sum->waits[bucket] += more->waits[bucket];
}

uint64_t budget_total_ns(const struct budget *budget)
{
	uint64_t total_ns = 0;

	for (int part = 0; part < PART_COUNT; part++)
		total_ns += budget->ns[part];
	return total_ns;
}

uint64_t budget_wait_count(const struct budget *budget)
{
	uint64_t count = 0;

	for (int bucket = 0; bucket < WAIT_BUCKETS; bucket++)
		count += budget->waits[bucket];
	return count;
}

uint64_t budget_wait_quantile_ns(const struct budget *budget, double share)
{
	double rank = share * (double)budget_wait_count(budget);

	for (int bucket = 0; bucket < WAIT_BUCKETS; bucket++) {
		const double count = (double)budget->waits[bucket];

		if (!budget->waits[bucket] || rank > count) {
			rank -= count;
			continue;
		}
		const uint64_t end_ns = UINT64_C(1) << (FIRST_BUCKET_SHIFT + bucket);
		const uint64_t high_ns = bucket == WAIT_BUCKETS - 1
						 ? budget->wait_max_ns
						 : MIN(end_ns, budget->wait_max_ns);
		const uint64_t low_ns = bucket ? MIN(end_ns / 2, high_ns) : 0;

		return low_ns + (uint64_t)((double)(high_ns - low_ns) * (rank / count));
	}
	return 0;
}
