/* Knows the runtimes by their files, and says how to make each one name its functions. */
#pragma once

#include "backend/profile/symbols/dso.h"

/* Samples since the last warning. All zeros is none. */
struct runtime_counts {
	struct {
		uint64_t named, unnamed;
		uint32_t pid; /* of the latest that was unnamed */
	} of[RUNTIME_COUNT];
};

/* The runtime whose program or library that is. */
enum runtime runtime_of_file(const char *path);
/* Whether it is in the function of CPython that runs Python functions. */
bool runtime_is_evaluator(const struct stack_frame *frame, uint64_t time_ns);
/* The frames of one sample, the innermost first. */
void runtime_counts_add(struct runtime_counts *counts, const struct stack_frame *frames,
			size_t depth, uint32_t pid, uint64_t time_ns);
/* Says how to get the names that are missing, and starts the counts again. */
void runtime_counts_warn(struct runtime_counts *counts, struct sample *sample);
