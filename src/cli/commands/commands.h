/* The one table of commands. */
#pragma once

#include "base/timespec.h"
#include "cli/options/options.h"

#define FORMAT(format) (1U << (format))

struct command {
	const char *name; /* "" for the one that has none */
	const char *operands, *help;
	const char *summary;  /* a few words, for the list of commands */
	const char *examples; /* whole lines, as --help prints them */
	int least_files, most_files;
	bool takes_cgroup, takes_child;
	uint32_t formats; /* FORMAT()s */
	/* Returns the exit status, or -1 with an error. */
	int (*run)(const struct options *options, struct error *error);
};

extern const struct command commands[COMMAND_COUNT];

int command_browse(const struct options *options, struct error *error);
int command_why(const struct options *options, struct error *error);
int command_stat(const struct options *options, struct error *error);
int command_doctor(const struct options *options, struct error *error);
int command_profile(const struct options *options, struct error *error);
int command_record(const struct options *options, struct error *error);
int command_replay(const struct options *options, struct error *error);
int command_diff(const struct options *options, struct error *error);
int command_serve(const struct options *options, struct error *error);

/* Opens the screen on `span` of a recording, or all zeros. `survey` is a second source of
 * the recording, or NULL. It frees neither sources nor loop. */
int browse_source(struct source *source, struct source *survey, struct event_base *loop,
		  const struct options *options, struct time_span span, struct error *error);
