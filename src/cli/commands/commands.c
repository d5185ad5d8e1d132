#include "cli/commands/commands.h"

#define TEXT_JSON (FORMAT(FORMAT_TEXT) | FORMAT(FORMAT_JSON))
#define STACKS (FORMAT(FORMAT_FOLDED) | FORMAT(FORMAT_SVG))
#define REPORTS (TEXT_JSON | FORMAT(FORMAT_CSV) | FORMAT(FORMAT_OPENMETRICS))

const struct command commands[COMMAND_COUNT] = {
	[COMMAND_BROWSE] = {
		.name = "",
		.operands = "[CGROUP]",
		.help = "browse the cgroup tree; with -b, -f, -n or -o, print reports",
		.summary = "browse the cgroup tree",
		.examples =
			"  sudo cgperf                               browse the whole host\n"
			"  sudo cgperf nginx.service                 start at a unit, container or pod\n"
			"  sudo cgperf why redis.service             say why it is slow\n"
			"  sudo cgperf --flat --top 5 -n 1           print the five busiest cgroups\n"
			"  cgperf --ssh web1                         browse another host\n",
		.takes_cgroup = true,
		.formats = REPORTS,
		.run = command_browse,
	},
	[COMMAND_WHY] = {
		.name = "why",
		.operands = "[CGROUP] [-- COMMAND...]",
		.help = "where time went and what is to blame, for --duration (default 5s)",
		.summary = "say where time went, and what is to blame",
		.examples =
			"  sudo cgperf why                           who loses most, and who costs most\n"
			"  sudo cgperf why redis --duration 30s      one service, over half a minute\n",
		.takes_cgroup = true,
		.takes_child = true,
		.formats = TEXT_JSON,
		.run = command_why,
	},
	[COMMAND_STAT] = {
		.name = "stat",
		.operands = "[CGROUP] -- COMMAND...",
		.help = "one report of the tree over COMMAND's run, to stderr or -o",
		.summary = "count while a command runs",
		.examples =
			"  sudo cgperf stat -- make -j8              every cgroup during a build\n"
			"  sudo cgperf stat nginx -- sleep 10        one service for ten seconds\n",
		.takes_cgroup = true,
		.takes_child = true,
		.formats = REPORTS,
		.run = command_stat,
	},
	[COMMAND_DOCTOR] = {
		.name = "doctor",
		.operands = "",
		.help = "what this host can measure, why not the rest, and the remedy",
		.summary = "say what this host can measure",
		.examples =
			"  sudo cgperf doctor                        check this host\n"
			"  sudo cgperf doctor --selftest             also test its counters\n",
		.run = command_doctor,
	},
	[COMMAND_PROFILE] = {
		.name = "profile",
		.operands = "[CGROUP] [-- COMMAND...]",
		.help = "hot functions, for --duration (default 5s) or over COMMAND's run",
		.summary = "find the hot functions",
		.examples =
			"  sudo cgperf profile nginx                 its hot functions, over 5s\n"
			"  sudo cgperf profile nginx -o nginx.svg    the same as a flame graph\n",
		.takes_cgroup = true,
		.takes_child = true,
		.formats = TEXT_JSON | STACKS,
		.run = command_profile,
	},
	[COMMAND_RECORD] = {
		.name = "record",
		.operands = "-o FILE [CGROUP] [-- COMMAND...]",
		.help = "save samples until stopped, for -n or --duration, or over COMMAND",
		.summary = "save samples to a file",
		.examples =
			"  sudo cgperf record -o night.cgperf        record until Ctrl-C\n"
			"  sudo cgperf record -o x --by function     also keep call stacks\n",
		.takes_cgroup = true,
		.takes_child = true,
		.run = command_record,
	},
	[COMMAND_REPLAY] = {
		.name = "replay",
		.operands = "FILE [CGROUP]",
		.help = "browse or report a recording, or a directory of them; - is standard input",
		.summary = "browse or report a recording",
		.examples =
			"  cgperf replay night.cgperf --from 03:00   browse from that time\n"
			"  cgperf replay night.cgperf --total        one report of it all\n",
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
		.summary = "compare two recordings",
		.examples =
			"  cgperf diff old.cgperf new.cgperf         what changed, by cgroup\n"
			"  cgperf diff old new --by function         what changed, by function\n",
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
		.summary = "collect for viewers and Prometheus",
		.examples =
			"  sudo cgperf serve --listen 9464           serve /metrics on loopback\n"
			"  sudo cgperf serve --record /var/cgperf    keep recordings\n",
		.takes_cgroup = true,
		.run = command_serve,
	},
};
