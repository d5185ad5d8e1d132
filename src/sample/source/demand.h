/* Demands that own their string and list. All zeros is the empty one. A copied list is sorted. */
#pragma once

#include "sample/source/source.h"

void demand_clear(struct demand *demand);
/* Each replaces one half of `demand`; groups go with stats. `from` need not own its parts. */
void demand_copy_details(struct demand *demand, const struct demand *from);
void demand_copy_stats(struct demand *demand, const struct demand *from);
void demand_copy(struct demand *demand, const struct demand *from);
bool demand_same_details(const struct demand *a, const struct demand *b);
bool demand_same_stats(const struct demand *a, const struct demand *b);
