/* The command line, parsed and checked. Strings point into argv, and NULL was not given. */
#pragma once

#include <sys/resource.h>

#include "backend/live.h"
#include "model/display.h"

enum command_id {
	COMMAND_BROWSE,
	COMMAND_WHY,
	COMMAND_STAT,
	COMMAND_DOCTOR,
	COMMAND_PROFILE,
	COMMAND_RECORD,
	COMMAND_REPLAY,
	COMMAND_DIFF,
	COMMAND_SERVE,
	COMMAND_COUNT,
};

enum output_format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_CSV,
	FORMAT_OPENMETRICS,
	FORMAT_FOLDED,
	FORMAT_SVG,
	FORMAT_COUNT
};
enum color_when {
	COLOR_WHEN_AUTO,
	COLOR_WHEN_ALWAYS,
	COLOR_WHEN_NEVER
};

/* Each ends with NULL. */
extern const char *const format_names[], *const color_names[];

struct options {
	enum command_id command;
	struct live_options live;
	struct display_options display;
	const char *files[2];	   /* replay's and diff's */
	char **child;		   /* what follows "--" */
	struct rlimit files_limit; /* as the user had it, for the child */
	uint64_t pid;
	enum output_format format;
	const char *format_typed; /* looked up once the command is known */
	const char *output;
	bool batch, force;
	uint64_t iterations, duration_ns; /* 0 for no limit */
	uint64_t delay_ns;
	bool delay_given;
	const char *socket;
	bool no_share, no_budget, command_lines;
	const char *snapshot_dir;
	bool ascii;
	enum color_when color;
	bool selftest, off_cpu;
	uint64_t max_size; /* 0 for no limit */
	const char *from, *to, *before, *after;
	bool total;
	const char *listen, *record;
	bool allow_users;
	const char *ssh;
	bool no_sudo;
	const char *relay; /* its directory, if this is the far end of --ssh or of the plugin */
	char **arguments;  /* as typed, without the program's name */
	bool help, version, list_columns;
	VEC(char *) joined; /* values that are not in argv, like a list given in several options */
};

/* `command` is set even if this fails. Clear the options either way. */
int options_parse(struct options *options, int argc, char **argv, struct error *error);
void options_clear(struct options *options);
/* Whether a command that can browse is to print reports instead. */
bool options_want_reports(const struct options *options);
/* Whether the command opens the interactive screen. */
bool options_want_screen(const struct options *options);
/* Whether those reports are more than one. */
bool options_want_many(const struct options *options);
/* Whether --by names a view that gives a verdict, which looks at the past. */
bool options_want_verdict(const struct options *options);
/* Whether the format holds call stacks, and nothing else. */
bool options_want_stacks(const struct options *options);
