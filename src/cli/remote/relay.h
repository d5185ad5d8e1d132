/*
 * The far end of `--ssh` and of `kubectl cgperf`. Beside the user's command, which has the
 * terminal, a second session runs `cgperf --relay DIR`. That makes DIR, and copies whatever is
 * saved there to its standard output, as a tar stream. Each byte of its standard input is a signal
 * for the command. At the end of that input the command is hung up and DIR goes, so a lost
 * connection leaves nothing.
 *
 * The command is `cgperf --via-relay DIR ARGUMENT...`. Neither needs a shell or any other program.
 */
#pragma once

#include "cli/options/options.h"

#define RELAY_OPTION "--relay"
#define VIA_RELAY_OPTION "--via-relay"

/* FIFOs in DIR. What they carry is sent as it comes, in many files of the same name. */
#define RELAY_OUTPUT "output" /* for -o */
#define RELAY_STDOUT "stdout" /* for a command whose own standard output is not the user's */

/* `cgperf --relay DIR`. */
int relay_run(const char *directory, struct error *error);
/* Whether -o names a file, which then belongs on the user's machine. */
bool relay_carries_output(const struct options *options);
/* Refuses what would have to rewrite that file. */
int relay_check(const struct options *options, struct error *error);
/* Waits for the relay, takes signals from it, and points -o at it. */
int relay_join(struct options *options, struct error *error);
