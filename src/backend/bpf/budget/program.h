/* The kernel programs of budget.bpf.c: loading them, and reading the records that they keep. */
#pragma once

#include "backend/bpf/budget/harvest.h"
#include "backend/bpf/programs.h"

/* The number by which a CPU knows their hook on the switch. */
enum {
	BUDGET_SWITCH_HOOK = 1
};

struct budget_program;

/* They are attached, and have room for the threads that there now are. NULL on failure. */
struct budget_program *budget_program_load(const struct programs *programs, const struct tree *tree,
					   struct error *error);
/* Takes NULL. */
void budget_program_free(struct budget_program *program);
/* These three add to the sample of the interval that is under way. */
void budget_program_take_events(struct budget_program *program, struct sample *sample);
/* A process has been moved to another cgroup. */
void budget_program_follow_move(struct budget_program *program, uint32_t pid,
				struct sample *sample);
/* Ends the interval, with what is still under way. */
void budget_program_read(struct budget_program *program, struct sample *sample);
/* Whether so many threads have been started that it should be loaded again. */
bool budget_program_is_crowded(const struct budget_program *program);
