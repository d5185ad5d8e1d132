/* The event that is sampled, and a ring for each CPU that can sample it. */
#pragma once

#include "backend/backend.h"
#include "backend/profile/record.h"

struct sampler;

/* `event` is as typed, or NULL for cycles or else cpu-clock. */
struct sampler *sampler_open(const struct backend_context *context, const char *event,
			     struct error *error);
void sampler_close(struct sampler *sampler);
/* Closes the rings. It can still report. */
void sampler_stop(struct sampler *sampler);
/* Appends the records of every CPU, in no order. */
void sampler_drain(struct sampler *sampler, record_list *records);
/* Whether it hears of every fork, exec and mmap: whether each online CPU has a ring. */
bool sampler_hears_all(const struct sampler *sampler);
/* Follows CPUs on and off line, which may yield records. */
void sampler_review(struct sampler *sampler, record_list *records);
/* Fills in stack_event, and the losses and warnings since the last report. */
void sampler_report(struct sampler *sampler, struct sample *sample);
