/*
 * On a nohz_full CPU, the kernel adds a running thread's time to its cgroup's files only about
 * once a second. Reading that thread's stat file makes it do so at once, without interrupting it.
 */
#pragma once

#include "base/parse.h"

/* Replaces `cpus` with the CPUs that can run without a tick. `root` is put before /sys. */
void nohz_read_cpus(const char *root, cpu_list *cpus);
/* Brings up to date the time of every visible thread that may run on one of `cpus`. */
void nohz_update_threads(const cpu_list *cpus);
