/*
 * The kernel programs and their maps: loading, attaching and running them. Everything here is held
 * by fds alone and nothing is pinned, so the kernel is left clean however the process ends.
 */
#pragma once

#include "accounts.h"
#include "backend/backend.h"

struct bpf_map;
struct bpf_object;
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
/* Readable when the notices should not wait for the next refresh. */
int programs_ring_event_fd(const struct programs *programs);
/* Passes the queued notices to the handler. Returns how many were ever lost to a full queue. */
uint64_t programs_take_ring_events(const struct programs *programs);

/* For another object that works on the same accounts. */
const struct accounts_config *programs_config(const struct programs *programs);
/* Detaches the hook on the switch while that object has one, or attaches it again. */
int programs_hook_switch(struct programs *programs, bool hook);
/* Before that object is loaded. Returns 0 or -errno. */
int programs_share_maps(const struct programs *programs, struct bpf_object *object);
/* NULL, with errno set, on failure. */
void *programs_map_memory(const struct bpf_map *map);
void programs_unmap_memory(const struct bpf_map *map, volatile void *memory);
/* Says why `step` failed with `result`. Returns -1. */
int programs_explain(int result, const char *step, struct error *error);
