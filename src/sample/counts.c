#include "sample/counts.h"

void counts_add(struct counts *sum, const struct counts *more)
{
	sum->cpu_ns += more->cpu_ns;
	sum->counted_ns += more->counted_ns;
	sum->switches += more->switches;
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

bool counts_have_switches(const struct counts *counts, uint64_t absent)
{
	return !((counts->missing | absent) & MISSING_SWITCHES);
}

uint64_t counts_missing_bit(int slot, int listed)
{
	return slot < listed ? UINT64_C(1) << slot : MISSING_MEMBER(slot);
}
