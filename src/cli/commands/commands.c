#include "cli/commands/commands.h"

#define TEXT_JSON (FORMAT(FORMAT_TEXT) | FORMAT(FORMAT_JSON))
#define STACKS (FORMAT(FORMAT_FOLDED) | FORMAT(FORMAT_SVG))
#define REPORTS (TEXT_JSON | FORMAT(FORMAT_CSV) | FORMAT(FORMAT_OPENMETRICS))

const struct command commands[COMMAND_COUNT] = {
	[COMMAND_BROWSE] = {
		.name = "",
		.operands = "[CGROUP]",
		.help = "browse the cgroup tree; with -b, -f, -n or -o, print reports",
		.takes_cgroup = true,
		.formats = REPORTS,
		.run = command_browse,
	},
	[COMMAND_WHY] = {
		.name = "why",
		.operands = "[CGROUP] [-- COMMAND...]",
		.help = "where time went and what is to blame, for --duration (default 5s)",
		.takes_cgroup = true,
		.takes_child = true,
		.formats = TEXT_JSON,
		.run = command_why,
	},
	[COMMAND_STAT] = {
		.name = "stat",
		.operands = "[CGROUP] -- COMMAND...",
		.help = "one report of the tree over COMMAND's run, to stderr or -o",
		.takes_cgroup = true,
		.takes_child = true,
		.formats = REPORTS,
		.run = command_stat,
	},
	[COMMAND_DOCTOR] = {
		.name = "doctor",
		.operands = "",
		.help = "what this host can measure, why not the rest, and the remedy",
		.run = command_doctor,
	},
	[COMMAND_PROFILE] = {
		.name = "profile",
		.operands = "[CGROUP] [-- COMMAND...]",
		.help = "hot functions, for --duration (default 5s) or over COMMAND's run",
		.takes_cgroup = true,
		.takes_child = true,
		.formats = TEXT_JSON | STACKS,
		.run = command_profile,
	},
	[COMMAND_RECORD] = {
		.name = "record",
		.operands = "-o FILE [CGROUP] [-- COMMAND...]",
		.help = "save samples until stopped, for -n or --duration, or over COMMAND",
		.takes_cgroup = true,
		.takes_child = true,
		.run = command_record,
	},
	[COMMAND_REPLAY] = {
		.name = "replay",
		.operands = "FILE [CGROUP]",
		.help = "browse or report a recording, or a directory of them; - is standard input",
		.least_files = 1,
		.most_files = 1,
		.takes_cgroup = true,
		.formats = REPORTS | STACKS,
		.run = command_replay,
	},
	[COMMAND_DIFF] = {
		.name = "diff",
		.operands = "BEFORE [AFTER] [CGROUP]",
		.help = "compare two recordings, or with --before and --after two spans of one",
		.least_files = 1,
		.most_files = 2,
		.takes_cgroup = true,
		.formats = TEXT_JSON | FORMAT(FORMAT_CSV) | FORMAT(FORMAT_SVG),
		.run = command_diff,
	},
	[COMMAND_SERVE] = {
		.name = "serve",
		.operands = "[CGROUP]",
		.help = "one collector for every viewer and, with --listen, for Prometheus",
		.takes_cgroup = true,
		.run = command_serve,
	},
};
