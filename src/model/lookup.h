/* Finding the cgroup that a CGROUP argument names, in any of the forms that people paste. */
#pragma once

#include "model/model.h"

/* NULL or blank names the root. Else NULL, with the candidates or the nearest name in the error. */
const struct node *lookup_cgroup(const struct model *model, const char *typed, struct error *error);
/* The same, but it may name several replicas of one workload. The others are then appended. */
const struct node *lookup_replicas(const struct model *model, const char *typed, node_list *others,
				   struct error *error);
