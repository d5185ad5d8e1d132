/* The one table of options, which feeds the parser, --help and the manual. */
#pragma once

#include "cli/options/options.h"

#define FOR(command) (1U << (command))
#define STORING (FOR(COMMAND_RECORD) | FOR(COMMAND_SERVE))

struct option_info {
	const char *name;
	char letter;	      /* or 0 */
	const char *argument; /* its placeholder; NULL if it takes none */
	const char *help;
	uint32_t commands; /* FOR()s */
	/* `what` is "--NAME", for errors. */
	int (*take)(struct options *options, const struct option_info *info, const char *what,
		    const char *value, struct error *error);
	size_t field; /* the offset in struct options that `take` fills, if it needs telling */
	const char *storing_help; /* unless NULL, its help where samples are kept, not shown */
};

extern const struct option_info option_table[];
extern const size_t option_count;

/* Whether giving it again adds to its value, rather than replacing it. */
bool option_accumulates(const struct option_info *info);
/* Its help under that command, with the views for --by and the command's formats. Allocated. */
char *option_help(const struct option_info *info, enum command_id command);
