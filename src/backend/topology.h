/* What this host's CPUs are, from sysfs and procfs. Read once, but for the online mask. */
#pragma once

#include "base/parse.h"
#include "sample/setup.h"

struct topology;

/* `root` is put before /sys and /proc: "" but for fixtures. */
struct topology *topology_new(const char *root);
void topology_free(struct topology *topology);
/* Replace `cpus`. */
void topology_possible(const struct topology *topology, cpu_list *cpus);
void topology_online(const struct topology *topology, cpu_list *cpus);
/* Fills in host, boot_id, kernel, cpu_model and, for those of `cpus` that are present, cpus. */
void topology_describe(const struct topology *topology, const cpu_list *cpus, struct setup *setup);
