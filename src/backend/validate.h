/* The checks that stand between a backend's raw sample and anyone who would trust it. */
#pragma once

#include "backend/backend.h"

/* What the checks remember from one sample to the next. All zeros at first. */
struct validator {
	uint32_t have_counted;		      /* events that have ever been above zero */
	uint32_t stuck;			      /* those at zero when they were last read, wrongly */
	uint32_t unread;		      /* those of them that are not worth reading now */
	uint64_t stuck_ns;		      /* since they were last tried */
	uint64_t cost_ns, host_ns, window_ns; /* of the window that is being filled */
	double cost_pct;		      /* of the last full one */
};

/*
 * Moves the counts of cgroups that are not in the tree to `unattributed`, cuts the details down to
 * their subtree, takes away counters that do not count, and warns of these, of ratios that mix user
 * and kernel mode, and of a high cost.
 */
void validate_sample(struct validator *validator, const struct backend_context *context,
		     struct sample *sample);
