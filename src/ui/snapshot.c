#include "ui/snapshot.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"
#include "report/format/format.h"
#include "report/report.h"
#include "ui/ticket.h"

enum {
	MOST_IN_A_SECOND = 1000,
	LONGEST_HOST = 64
};

void snapshot_request(struct state *state, int unused UNUSED)
{
	struct demand needs = { 0 };

	vec_each(column, &state->columns)
		demand_column(&needs, &state->model, *column);
	state->snapshot_due = (needs.stats || needs.groups) &&
			      state->driver.source->kind == SOURCE_LIVE && !state->stamp;
	if (!state->snapshot_due)
		snapshot_save(state);
}

static void write_option(FILE *stream, const char *option, const char *value)
{
	autofree char *word = text_shell_word(value);

	fprintf(stream, " %s%s", option, word);
}

/* The options that choose the query's rows and their order. */
static void write_selection(FILE *stream, const struct query *query)
{
	const bool cgroups = query->by == BY_CGROUP;

	if (!cgroups)
		write_option(stream, "--by ", views[query->by]->name);
	if (query->sort)
		write_option(stream, "-s ", query->sort->key);
	if (*query->filter)
		write_option(stream, "--filter=", query->filter);
	if (!cgroups || query->depth != DEPTH_UNLIMITED)
		fprintf(stream, " --depth %u", cgroups ? query->depth : 0);
	if (query->top)
		fprintf(stream, " --top %zu", query->top);
	fprintf(stream, "%s%s%s%s", query->reverse ? " --reverse" : "",
		cgroups && query->flat ? " --flat" : "", query->self ? " --self" : "",
		cgroups && query->all ? " --all" : "");
}

static char *make_command(const struct state *state)
{
	const struct sample *sample = state->rollup->sample;
	const struct place *place = state_place(state);
	const bool live = state->driver.source->kind == SOURCE_LIVE;
	const char *before_column = " -c ";
	autofree char *path = node_path(state->query.root);
	autofree char *process = text_printable(place->process);
	char *command = NULL, time[TIME_SIZE];
	size_t size = 0;
	FILE *stream = alloc_check(open_memstream(&command, &size));

	fprintf(stream, "%s -f text", state->options->command);
	if (live) {
		write_option(stream, "--hierarchy ", state->model.env->hierarchy);
		format_duration(time, state->refresh.delay_ns);
	} else {
		format_utc(time, sample->time_ns - sample->interval_ns / 2);
	}
	write_option(stream, live ? "-d " : "-n 1 --from ", time);
	write_selection(stream, &state->query);
	vec_each(column, &state->columns) {
		if (place->by != BY_CGROUP || state->set == SET_COUNTERS ||
		    (*column)->unit == UNIT_NAME || (*column)->unit == UNIT_TREND)
			continue;
		autofree char *key = text_shell_word((*column)->key);

		fprintf(stream, "%s%s", before_column, key);
		before_column = ",";
	}
	write_option(stream, "", path);
	/* What no option can say goes in a shell comment. */
	if (place->pid)
		fprintf(stream, "  # here only %s%s (%u)", place->tid ? "" : "the threads of ",
			process, place->tid ?: place->pid);
	if (place->focus)
		fputs("  # here only around one function", stream);
	if (*place->event)
		fputs("  # here sampling another event, as `cgperf profile -e` does", stream);
	if (state->query.baseline)
		fputs("  # here against a baseline", stream);
	if (state->stamp && live)
		fputs("  # here as it was at the time above", stream);
	fclose(stream);
	return command;
}

/* Returns an fd, or -1 with errno. Either way `path` is replaced by the last one tried. */
static int create_in(const char *directory, const char *stem, const char *suffix, char **path)
{
	int fd = -1;

	for (int n = 1; fd < 0 && n <= MOST_IN_A_SECOND && (n == 1 || errno == EEXIST); n++) {
		free(*path);
		*path = n == 1 ? xasprintf("%s/%s.%s", directory, stem, suffix)
			       : xasprintf("%s/%s-%d.%s", directory, stem, n, suffix);
		fd = open(*path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
	}
	return fd;
}

static int create_somewhere(const struct state *state, const char *suffix, char **path)
{
	autofree char *host = xstrndup(state->rollup->sample->env->host, LONGEST_HOST);
	const time_t seconds = (time_t)(state->rollup->sample->time_ns / NS_PER_S);
	char time[TIME_SIZE];
	struct tm parts;

	for (char *c = host; *c; c++)
		if (!isascii(*c) || !(isalnum(*c) || strchr(".-", *c)))
			*c = '_';
	strftime(time, sizeof(time), "%Y%m%d-%H%M%S", gmtime_r(&seconds, &parts));
	autofree char *stem = xasprintf("cgperf-%s-%s", host, time);
	autofree char *working = getcwd(NULL, 0);
	const char *chosen = state->options->snapshot_dir, *temporary = getenv("TMPDIR");
	const int fd = create_in(chosen
					 ?: !working ? "."
				    : working[1]     ? working
						     : "",
				 stem, suffix, path);

	/* /proc and /sys refuse with ENOENT, as a deleted directory does. */
	if (fd >= 0 || chosen ||
	    !(errno == EROFS || errno == EACCES || errno == EPERM || errno == ENOENT))
		return fd;
	return create_in(temporary && *temporary ? temporary : P_tmpdir, stem, suffix, path);
}

static void give_to_invoker(int fd)
{
	uint64_t uid = 0, gid = 0;
	struct error ignored;

	if (geteuid() ||
	    parse_count("", getenv("SUDO_UID") ?: "", 0, UINT_MAX - 1, &uid, &ignored) ||
	    parse_count("", getenv("SUDO_GID") ?: "0", 0, UINT_MAX - 1, &gid, &ignored))
		return;
	/* Where ownership cannot change, a snapshot that root can read is better than none. */
	if (fchown(fd, (uid_t)uid, (gid_t)gid))
		return;
}

static void say_saved(struct state *state, const char *path, const char *use)
{
	if (state->options->relayed)
		state_say(state, false, "Saved %s on your own machine%s", basename(path), use);
	else
		state_say(state, false, "Saved %s%s", path, use);
}

void snapshot_save(struct state *state)
{
	autofree char *path = NULL;
	const int fd = create_somewhere(state, "txt", &path);

	state->snapshot_due = false;
	if (fd < 0) {
		state_say(state, true, "No snapshot: %m: %s; use --snapshot-dir", path);
		return;
	}
	FILE *stream = alloc_check(fdopen(fd, "w"));
	autofree char *command = make_command(state);
	struct display display = { .query = state->query, .columns = state->columns };

	give_to_invoker(fd);
	/* What is folded away is part of the view too, and no command could fold it the same. */
	display.query.unfolded = NULL;
	display.query.pinned = NULL;
	report_text(stream, &(struct report){ state->rollup, &display, state->glyphs, true,
					      state_selection(state), .command = command });
	ticket_write(stream, state);
	const bool failed = ferror(stream);

	if (fclose(stream) || failed) {
		state_say(state, true,
			  "No snapshot: %m: %s; free some space, or use --snapshot-dir", path);
		unlink(path);
		return;
	}
	say_saved(state, path, "");
}

void snapshot_save_history(struct state *state, int unused UNUSED)
{
	if (!vec_last(&state->model.intervals)->sample.interval_ns) {
		state_say(state, true, "No recording: nothing has been measured yet");
		return;
	}
	autofree char *path = NULL;
	const int fd = create_somewhere(state, "cgperf", &path);
	struct error error;

	if (fd < 0) {
		state_say(state, true, "No recording: %m: %s; use --snapshot-dir", path);
		return;
	}
	give_to_invoker(fd);
	if (state->options->write_history(&state->model, fd, path, &error)) {
		state_say(state, true, "No recording: %s", error.message);
		unlink(path);
	} else {
		say_saved(state, path, " for cgperf replay");
	}
	close(fd);
}
