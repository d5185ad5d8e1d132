#include "model/spent.h"

#include <math.h>

#include "base/clock.h"

/* A loss matters when it is all of these: of its running and stalled time, of the span, and long.
 */
#define LEAST_SHARE 0.15
#define LEAST_OF_SPAN 0.05
#define LEAST_NS (25.0 * NS_PER_MS)
/* Below this part of the span, its shares are only those of waking up. */
#define LEAST_AWAKE 0.01

struct spent spent_of(const struct budget *budget)
{
	struct spent spent = { 0 };

	for (int part = 0; part < PART_SLEEP; part++)
		spent.ns[part] = (float)budget->ns[part];
	spent.ns[PART_BLOCKED] = (float)budget->uninterruptible_ns;
	return spent;
}

void spent_add(struct spent *sum, const struct spent *more)
{
	for (int part = 0; part < PART_COUNT; part++)
		sum->ns[part] += more->ns[part];
	sum->between_cgroups_ns += more->between_cgroups_ns;
	sum->longest_stall_ns = fmaxf(sum->longest_stall_ns, more->longest_stall_ns);
}

double spent_ns(const struct spent *spent, uint32_t parts)
{
	double ns = 0;

	for (int part = 0; part < PART_COUNT; part++)
		if (parts & PART_BIT(part))
			ns += spent->ns[part];
	return ns;
}

double spent_pct(const struct spent *spent, uint32_t parts, uint64_t span_ns)
{
	const double awake_ns = spent_ns(spent, AWAKE_PARTS | parts);

	if (!(awake_ns > 0) || awake_ns < LEAST_AWAKE * (double)span_ns)
		return NAN;
	return 100 * spent_ns(spent, parts) / awake_ns;
}

/*
 * A server's own packets are handled in interrupts while it runs. That work goes with its system
 * calls, so only what exceeds its time in the kernel is taken for others' traffic.
 */
static double loss_ns(const struct spent *spent, enum budget_part part)
{
	if (part == PART_INTERRUPT)
		return fmax(spent->ns[part] - spent->ns[PART_KERNEL], 0);
	return spent->ns[part];
}

/*
 * A thread that passes a lock to another on its CPU keeps that one waiting until it blocks itself.
 * More CPUs would not help, so up to half a thread of such waiting is let pass.
 */
static double find_handover_ns(const struct spent *spent, uint64_t span_ns)
{
	return fmin(spent->ns[PART_QUEUED_SELF] - spent->between_cgroups_ns,
		    fmin(spent_ns(spent, RUNNING_PARTS), (double)span_ns) / 2);
}

double spent_severity(const struct spent *spent, enum budget_part part, uint64_t span_ns)
{
	const double awake_ns = spent_ns(spent, AWAKE_PARTS | PART_BIT(part));
	const double handover_ns = part == PART_QUEUED_SELF ? find_handover_ns(spent, span_ns) : 0;

	return fmax(loss_ns(spent, part) - handover_ns, 0) /
	       fmax(fmax(LEAST_SHARE * awake_ns, LEAST_OF_SPAN * (double)span_ns), LEAST_NS);
}

enum budget_part spent_largest(const struct spent *spent, uint32_t parts)
{
	enum budget_part largest = PART_COUNT;

	/* At its quota it has had all that it may, whoever else ran meanwhile. */
	if (parts & PART_BIT(PART_THROTTLED))
		parts &= ~(PART_BIT(PART_QUEUED_SELF) | PART_BIT(PART_QUEUED_OTHERS));
	for (enum budget_part part = 0; part < PART_COUNT; part++)
		if ((parts & PART_BIT(part)) &&
		    (largest == PART_COUNT || loss_ns(spent, part) > loss_ns(spent, largest)))
			largest = part;
	return largest;
}

enum budget_part spent_worst(const struct spent *spent, uint64_t span_ns, double severity)
{
	uint32_t parts = 0;

	for (enum budget_part part = PART_INTERRUPT; part < PART_COUNT; part++)
		if (spent_severity(spent, part, span_ns) >= severity)
			parts |= PART_BIT(part);
	return spent_largest(spent, parts);
}
