/*
 * The budget as far as cgroup files give it, for a backend without BPF (docs/reference/budget.md).
 *
 * Pressure is time in which some thread stalled, so it is the least that the threads can have lost.
 * It covers a subtree and does not add up, so only a cgroup without children is given any.
 */
#pragma once

#include "backend/backend.h"

struct pressure_budget;

struct pressure_budget *pressure_budget_new(const struct backend_context *context);
void pressure_budget_free(struct pressure_budget *self);
/* Adds DETAIL_BUDGET for the interval that has ended, if it was wanted when that began. */
void pressure_budget_read(struct pressure_budget *self, bool wanted, struct sample *sample);
