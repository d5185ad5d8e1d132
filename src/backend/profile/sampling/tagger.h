/*
 * PERF_SAMPLE_CGROUP gives a task's cgroup for the perf_event controller. That is not the one in
 * the shown tree if the controller is on another hierarchy, and it is always the root on a v2 mount
 * that has never had a controller enabled. There a BPF program tags each sample instead.
 */
#pragma once

#include "backend/cgroup/mounts/hierarchy.h"

struct tagger_bpf;

/* True unless PERF_SAMPLE_CGROUP is certain to be right. `cgroups` is the path of /proc/cgroups. */
bool tagger_needed(const struct hierarchy *hierarchy, const char *cgroups);
struct tagger_bpf *tagger_new(const struct hierarchy *hierarchy, bool verbose, struct error *error);
/* Takes NULL. */
void tagger_free(struct tagger_bpf *tagger);
/* Has each sample of one event preceded by its cgroup id from the other. Returns 0 or -errno. */
int tagger_attach(const struct tagger_bpf *tagger, uint32_t cpu, int sampling_fd, int output_fd);
