#include "sample/counts.h"

void counts_add(struct counts *sum, const struct counts *more)
{
	for (int i = 0; i < NUMBER_COUNT; i++)
		*counts_number(sum, i) += *counts_number(more, i);
	for (int i = 0; i < SLOT_LIMIT; i++)
		sum->events[i] += more->events[i];
	sum->missing |= more->missing;
	sum->domains |= more->domains;
}

bool counts_have_event(const struct counts *counts, uint64_t absent, int event)
{
	if (event < 0 || ((counts->missing | absent) & (1U << event)))
		return false;
	return counts->counted_ns || !counts->cpu_ns;
}

uint64_t counts_missing_bit(int slot, int listed)
{
	return slot < listed ? UINT64_C(1) << slot : MISSING_MEMBER(slot);
}
