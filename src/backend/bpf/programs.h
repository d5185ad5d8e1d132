/*
 * The kernel programs and their maps: loading, attaching and running them. Everything here is held
 * by fds alone and nothing is pinned, so the kernel is left clean however the process ends.
 */
#pragma once

#include "accounts.h"
#include "backend/backend.h"

struct programs;

/* The shared memory; see ledger.h. */
struct ledger {
	volatile struct ledger_cpu *cpus;
	struct ledger_entry *entries;
};

typedef void notice_handler(void *context, const struct notice *notice, const char *name);

/* No CPU is counted until its first flush. */
struct programs *programs_load(const struct meter_context *context, notice_handler *handle,
			       void *handler_context, struct error *error);
void programs_free(struct programs *programs);
const struct ledger *programs_ledger(const struct programs *programs);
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
int programs_notice_fd(const struct programs *programs);
/* Passes the queued notices to the handler. Returns how many were ever lost to a full queue. */
uint64_t programs_take_notices(const struct programs *programs);
