/* A budget in brief, as history keeps it for each subtree. All zeros is one in which nothing ran.
 */
#pragma once

#include "sample/budget.h"

/* Plain sleep is never a loss, so its place is given to sleep that cannot be interrupted. */
#define PART_BLOCKED PART_SLEEP

#define RUNNING_PARTS (PART_BIT(PART_USER) | PART_BIT(PART_KERNEL))
#define AWAKE_PARTS (PART_BIT(PART_SLEEP) - 1)
#define LOST_PARTS (AWAKE_PARTS & ~RUNNING_PARTS)

struct spent {
	float ns[PART_COUNT];
	float between_cgroups_ns; /* of PART_QUEUED_SELF: one cgroup of a subtree behind another */
	float longest_stall_ns;
};

struct spent spent_of(const struct budget *budget);
void spent_add(struct spent *sum, const struct spent *more);
/* The sum of some PART_BIT()s. */
double spent_ns(const struct spent *spent, uint32_t parts);
/* Their share of its running and stalled time. NaN if that is too little of `span_ns` to tell. */
double spent_pct(const struct spent *spent, uint32_t parts, uint64_t span_ns);
/* How far a part is from mattering as a loss: it does from 1 upwards. */
double spent_severity(const struct spent *spent, enum budget_part part, uint64_t span_ns);
/* The largest loss of at least that severity, or PART_COUNT. */
enum budget_part spent_worst(const struct spent *spent, uint64_t span_ns, double severity);
/* The same among some PART_BIT()s, whatever their severity. */
enum budget_part spent_largest(const struct spent *spent, uint32_t parts);
