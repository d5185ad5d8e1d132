#include "cli/options/table.h"

#include <limits.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "model/views/view.h"
#include "report/format/format.h"

#define SHORTEST_DELAY_NS (10 * NS_PER_MS)

#define BROWSING (FOR(COMMAND_BROWSE) | FOR(COMMAND_REPLAY))
#define TABLES (BROWSING | FOR(COMMAND_WHY) | FOR(COMMAND_STAT) | FOR(COMMAND_PROFILE))
#define REPORTS (TABLES | FOR(COMMAND_DIFF))
#define COUNTING                                                                                \
	(FOR(COMMAND_BROWSE) | FOR(COMMAND_STAT) | FOR(COMMAND_PROFILE) | FOR(COMMAND_RECORD) | \
	 FOR(COMMAND_SERVE) | FOR(COMMAND_WHY))
#define PROBING (COUNTING | FOR(COMMAND_DOCTOR))
#define EVERY UINT32_MAX

#define TAKER(name)                                                                     \
	static int name(struct options *options, const struct option_info *info UNUSED, \
			const char *what UNUSED, const char *value UNUSED,              \
			struct error *error UNUSED)
#define FIELD(type) ((type *)((char *)options + info->field))
#define AT(member) offsetof(struct options, member)

const char *const color_names[] = { "auto", "always", "never", NULL };
const char *const format_names[] = { "text", "json", "csv", "openmetrics", "folded", "svg", NULL };

TAKER(take_flag)
{
	*FIELD(bool) = true;
	return 0;
}

TAKER(take_text)
{
	*FIELD(const char *) = value;
	return 0;
}

TAKER(take_name)
{
	if (!value[strspn(value, " \t")])
		return error_usage(error, "%s is empty; give it a %s", what, info->argument);
	return take_text(options, info, what, value, error);
}

/* Given again, it adds to the list. */
TAKER(take_list)
{
	const char *earlier = *FIELD(const char *);

	if (take_name(options, info, what, value, error))
		return -1;
	if (earlier)
		*FIELD(const char *) = vec_push(
			&options->joined, xasprintf("%s,%s", earlier, value + strspn(value, " +")));
	return 0;
}

TAKER(take_columns)
{
	char *names = vec_push(&options->joined, xstrdup(value));

	if (!options->display.columns)
		options->display.columns_added = value[strspn(value, " \t")] == '+';
	for (char *plus = strchr(names, '+'); plus; plus = strchr(plus, '+'))
		*plus = ' ';
	return take_list(options, info, what, names, error);
}

TAKER(take_count)
{
	return parse_count(what, value, 1, INT_MAX, FIELD(uint64_t), error);
}

TAKER(take_depth)
{
	uint64_t depth = 0;
	const int result = parse_count(what, value, 0, INT_MAX, &depth, error);

	options->display.depth = (uint32_t)depth;
	return result;
}

TAKER(take_time)
{
	if (parse_duration(what, value, FIELD(uint64_t), error))
		return -1;
	if (*FIELD(uint64_t) < SHORTEST_DELAY_NS)
		return error_usage(error, "%s: '%s' is too short; give 10ms or more", what, value);
	return 0;
}

TAKER(take_delay)
{
	options->delay_given = true;
	return take_time(options, info, what, value, error);
}

TAKER(take_size)
{
	if (parse_size(what, value, &options->max_size, error))
		return -1;
	return options->max_size ? 0 : error_usage(error, "%s is zero; give a size like 64M", what);
}

TAKER(take_max_cost)
{
	autofree char *word = text_trim(value);
	const bool off = text_same_word(word, "off");
	uint64_t ppm = 0;

	if (!off && (parse_percent(what, value, &ppm, error) || !ppm))
		return error_usage(
			error,
			"%s: cannot use '%.80s'; give a percentage from 0.0001 to 100, or off",
			what, value);
	options->live.max_cost_ppm = (uint32_t)ppm;
	options->live.max_cost_given = true;
	return 0;
}

TAKER(take_cpus)
{
	return parse_cpus(what, value, &options->live.cpus, error);
}

TAKER(take_backend)
{
	const int backend = parse_choice(what, value, backend_names, error);

	if (backend < 0)
		return -1;
	options->live.backend = backend;
	return 0;
}

TAKER(take_color)
{
	const int when = parse_choice(what, value, color_names, error);

	if (when < 0)
		return -1;
	options->color = when;
	return 0;
}

static int find_view(const char *what, const char *word, struct error *error)
{
	const char *names[VIEW_COUNT + 1] = { 0 };
	const int found = view_find(word);

	for (int by = 0; by < VIEW_COUNT; by++)
		names[by] = views[by]->name;
	return found >= 0 ? found : parse_choice(what, word, names, error);
}

TAKER(take_by)
{
	word_list words = parse_words(value);
	int by = words.len ? 0 : find_view(what, value, error);

	for (size_t i = 0; i < words.len && by >= 0; i++) {
		by = find_view(what, words.at[i], error);
		if (by > BY_CGROUP)
			options->display.breakdowns |= KIND(by);
	}
	parse_words_free(&words);
	return by < 0 ? -1 : 0;
}

const struct option_info option_table[] = {
	{ "format", 'f', "FORMAT", "text, json, csv, openmetrics or, for stacks, folded or svg",
	  REPORTS, take_text, .field = AT(format_typed) },
	{ "output", 'o', "FILE", "write to FILE; - is standard output",
	  REPORTS | FOR(COMMAND_RECORD), take_name, .field = AT(output) },
	{ "batch", 'b', NULL, "print reports until stopped", BROWSING, take_flag,
	  .field = AT(batch) },
	{ "iterations", 'n', "N", "stop after N intervals", BROWSING | FOR(COMMAND_RECORD),
	  take_count, .field = AT(iterations) },
	{ "duration", 0, "TIME", "stop after TIME",
	  FOR(COMMAND_BROWSE) | FOR(COMMAND_WHY) | FOR(COMMAND_PROFILE) | STORING, take_time,
	  .field = AT(duration_ns) },
	{ "delay", 'd', "TIME", "the interval: 0.5, 500ms, 2s, 1m (default 1s)",
	  COUNTING | FOR(COMMAND_REPLAY), take_delay, .field = AT(delay_ns) },
	{ "sort", 's', "COLUMN", "order rows by COLUMN (default cpu_pct, or self_pct)", REPORTS,
	  take_name, .field = AT(display.sort) },
	{ "reverse", 0, NULL, "reverse the order", REPORTS, take_flag,
	  .field = AT(display.reverse) },
	{ "columns", 'c', "LIST", "show these columns; +LIST adds them to the usual ones",
	  REPORTS | STORING, take_columns, .field = AT(display.columns),
	  .storing_help = "also measure and keep what these columns need" },
	{ "list-columns", 0, NULL, "describe the columns, and exit", EVERY, take_flag,
	  .field = AT(list_columns) },
	{ "depth", 0, "N", "go no deeper than N levels below CGROUP", REPORTS | FOR(COMMAND_SERVE),
	  take_depth, .field = 0 },
	{ "filter", 0, "TEXT", "only rows whose path or name contains TEXT", REPORTS, take_text,
	  .field = AT(display.filter) },
	{ "flat", 0, NULL, "rank cgroups by their own figures, with no tree", TABLES, take_flag,
	  .field = AT(display.flat) },
	{ "self", 0, NULL, "leave the cgroups below out of each row", REPORTS, take_flag,
	  .field = AT(display.self) },
	{ "top", 0, "N", "only the first N rows", REPORTS, take_count, .field = AT(display.top) },
	{ "all", 'a', NULL, "also list cgroups that did not run", TABLES, take_flag,
	  .field = AT(display.all) },
	{ "pid", 'p', "PID", "start at the cgroup that holds PID", COUNTING, take_count,
	  .field = AT(pid) },
	{ "by", 0, "WHAT", "break cgroups down by",
	  BROWSING | FOR(COMMAND_STAT) | FOR(COMMAND_DIFF) | STORING, take_by, .field = 0,
	  .storing_help = "also measure and keep each cgroup by" },
	{ "events", 'e', "LIST",
	  "count these events; +LIST adds to the default set, and NAME=EVENT counts EVENT under NAME",
	  PROBING, take_list, .field = AT(live.events) },
	{ "off-cpu", 0, NULL, "show where threads are blocked, and for how long",
	  FOR(COMMAND_PROFILE), take_flag, .field = AT(off_cpu) },
	{ "require", 0, "LIST", "exit with 3 unless these columns can be measured",
	  COUNTING | FOR(COMMAND_REPLAY), take_list, .field = AT(display.require) },
	{ "cpus", 'C', "LIST", "count only on these CPUs, like 0-3,8", PROBING, take_cpus,
	  .field = 0 },
	{ "max-cost", 0, "PCT|off",
	  "the most of any one CPU that reading hardware counters may take (default 1; off for a single report)",
	  COUNTING, take_max_cost, .field = 0 },
	{ "no-budget", 0, NULL,
	  "do not measure where time goes, which makes each context switch cheaper",
	  FOR(COMMAND_BROWSE) | FOR(COMMAND_STAT) | STORING, take_flag, .field = AT(no_budget) },
	{ "command-lines", 0, NULL,
	  "record every process, with its command line, which may hold secrets", STORING, take_flag,
	  .field = AT(command_lines) },
	{ "hierarchy", 0, "NAME", "the tree to show: unified, or a v1 controller", PROBING,
	  take_name, .field = AT(live.hierarchy) },
	{ "backend", 0, "NAME", "auto, bpf, cgroup-fd or files", PROBING, take_backend,
	  .field = 0 },
	{ "host-root", 0, "DIR", "where the host's files are, from a debug container", PROBING,
	  take_name, .field = AT(live.host_root) },
	{ "socket", 0, "PATH", "where viewers and a collector meet", PROBING, take_name,
	  .field = AT(socket) },
	{ "no-share", 0, NULL, "count alone: neither attach to a collector nor be one", PROBING,
	  take_flag, .field = AT(no_share) },
	{ "snapshot-dir", 0, "DIR", "where the keys s and S save (default: the working directory)",
	  BROWSING, take_name, .field = AT(snapshot_dir) },
	{ "selftest", 0, NULL, "check IPC and MPKI against two loops of known behaviour",
	  FOR(COMMAND_DOCTOR), take_flag, .field = AT(selftest) },
	{ "force", 0, NULL, "overwrite an existing recording", FOR(COMMAND_RECORD), take_flag,
	  .field = AT(force) },
	{ "max-size", 0, "SIZE", "keep at most SIZE on disk, dropping the oldest", STORING,
	  take_size, .field = 0 },
	{ "from", 0, "TIME", "start at a clock time (10:15) or an offset (+5m, -30s)",
	  FOR(COMMAND_REPLAY), take_name, .field = AT(from) },
	{ "to", 0, "TIME", "end there", FOR(COMMAND_REPLAY), take_name, .field = AT(to) },
	{ "total", 0, NULL, "print one report of the whole span", FOR(COMMAND_REPLAY), take_flag,
	  .field = AT(total) },
	{ "before", 0, "FROM..TO", "the span of the first recording to compare", FOR(COMMAND_DIFF),
	  take_name, .field = AT(before) },
	{ "after", 0, "FROM..TO", "the span of the second, or a second span of the first",
	  FOR(COMMAND_DIFF), take_name, .field = AT(after) },
	{ "listen", 0, "[ADDR:]PORT", "serve /metrics there; on loopback unless ADDR is given",
	  FOR(COMMAND_SERVE), take_name, .field = AT(listen) },
	{ "record", 0, "DIR", "keep recordings in DIR", FOR(COMMAND_SERVE), take_name,
	  .field = AT(record) },
	{ "allow-users", 0, NULL, "let users view their own cgroup's subtree", FOR(COMMAND_SERVE),
	  take_flag, .field = AT(allow_users) },
	{ "ssh", 0, "HOST", "run this on HOST, through ssh and sudo; saved files come back here",
	  EVERY, take_name, .field = AT(ssh) },
	{ "no-sudo", 0, NULL, "with --ssh, stay the user that logs in", EVERY, take_flag,
	  .field = AT(no_sudo) },
	{ "ascii", 0, NULL, "draw with ASCII only", EVERY, take_flag, .field = AT(ascii) },
	{ "color", 0, "WHEN", "auto, always or never; NO_COLOR is honoured", EVERY, take_color,
	  .field = 0 },
	{ "verbose", 0, NULL, "print the kernel's reasons when BPF does not load", EVERY, take_flag,
	  .field = AT(live.verbose) },
	{ "help", 'h', NULL, "print this help, and exit", EVERY, take_flag, .field = AT(help) },
	{ "version", 'V', NULL, "print the version, and exit", EVERY, take_flag,
	  .field = AT(version) },
};

const size_t option_count = ARRAY_SIZE(option_table);

bool option_accumulates(const struct option_info *info)
{
	return info->take == take_list || info->take == take_columns || info->take == take_by;
}

char *option_help(const struct option_info *info, enum command_id command)
{
	const bool storing = info->storing_help && (FOR(command) & STORING);
	const bool own_formats = info->field == AT(format_typed) && command != COMMAND_BROWSE;
	char *help = own_formats ? NULL : xstrdup(storing ? info->storing_help : info->help);

	for (enum output_format format = 0; own_formats && format_names[format]; format++)
		if (commands[command].formats & FORMAT(format))
			format_append(&help, ", ", "%s", format_names[format]);
	for (int by = BY_CGROUP + 1; info->take == take_by && by < VIEW_COUNT; by++) {
		autofree char *start = help;
		const char *separator = by + 1 < VIEW_COUNT ? ", " : " or ";

		help = xasprintf("%s%s%s", start, by > BY_CGROUP + 1 ? separator : " ",
				 views[by]->name);
	}
	return help;
}
