/*
 * The kernel programs and their maps: loading, attaching and running them. Everything here is held
 * by fds alone and nothing is pinned, so the kernel is left clean however the process ends.
 */
#pragma once

#include "accounts.h"
#include "backend/backend.h"

struct programs;

/* The shared memory; see accounts.h. */
struct accounts {
	volatile struct accounts_cpu *cpus;
	struct accounts_entry *entries;
};

typedef void ring_event_handler(void *context, const struct ring_event *ring_event,
				const char *name);

/* No CPU is counted until its first flush. */
struct programs *programs_load(const struct backend_context *context, ring_event_handler *handle,
			       void *handler_context, struct error *error);
void programs_free(struct programs *programs);
const struct accounts *programs_accounts(const struct programs *programs);
/* Hands a counter to the programs, or with an fd of -1 takes it back. Returns 0 or -errno. */
int programs_set_counter(const struct programs *programs, uint32_t cpu, int event, int fd);
/* Closes a CPU's open page. Returns 0 or -errno, which is -ENXIO if the CPU is offline. */
int programs_flush(const struct programs *programs, uint32_t cpu,
		   const struct flush_request *request);
/* The CPU time that the hooks have taken since the last call. */
uint64_t programs_take_cost(struct programs *programs);
/* Loads or unloads the program that charges waits. */
int programs_follow_waits(struct programs *programs, bool follow, struct error *error);
/* Adds the waits that are still under way, if waits are followed. Returns 0 or -errno. */
int programs_take_waits(const struct programs *programs, struct sample *sample);
/* Readable when the notices should not wait for the next refresh. */
int programs_ring_event_fd(const struct programs *programs);
/* Passes the queued notices to the handler. Returns how many were ever lost to a full queue. */
uint64_t programs_take_ring_events(const struct programs *programs);
