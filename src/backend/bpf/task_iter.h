/* Runs the task iterator of waits.bpf.c, which finds the waits that are still under way. */
#pragma once

#include "sample/sample.h"

/* Adds them to the sample. Returns 0 or -errno. */
int task_iter_read(int link_fd, struct sample *sample);
