/* The event that is sampled, and for each CPU a ring of its samples and one of its tasks. */
#pragma once

#include "backend/backend.h"
#include "backend/profile/sampling/ring.h"

struct sampler;

/* `event` is as typed, or NULL for cycles or else cpu-clock. Off the CPU, it follows only tasks. */
struct sampler *sampler_open(const struct backend_context *context, const char *event,
			     struct error *error);
void sampler_close(struct sampler *sampler);
/* Closes the rings. It can still report. */
void sampler_stop(struct sampler *sampler);
/* Appends the records of every CPU, in no order. */
void sampler_drain(struct sampler *sampler, struct ring_sink *sink);
/* What turns the kernel's monotonic times into ours. */
int64_t sampler_clock_offset(const struct sampler *sampler);
/* Whether it hears of every fork, exec and mmap: whether each online CPU has a ring. */
bool sampler_hears_all(const struct sampler *sampler);
/* Follows CPUs on and off line, which may yield records. */
void sampler_review(struct sampler *sampler, struct ring_sink *sink);
/* Fills in stack_event, and the losses and warnings since the last report. */
void sampler_report(struct sampler *sampler, struct sample *sample);
