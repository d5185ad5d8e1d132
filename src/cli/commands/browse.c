/* `cgperf`: the browser, or reports. */
#include <event2/event.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/live/session.h"
#include "cli/output/output.h"
#include "model/history.h"
#include "record/writer.h"
#include "ui/browser.h"

static int print_reports(const struct options *options, struct error *error)
{
	const bool many = options_want_many(options);
	struct output output = { .options = options };
	const struct session_plan plan = {
		.role = { .offer = many, .wants_backlog = options_want_verdict(options) },
		.iterations = many ? options->iterations : 1,
		.duration_ns = options->duration_ns,
		.begin = session_open_output,
		.take = session_write_report,
		.context = &output,
	};

	struct options counting = *options;

	counting.display.usual_columns =
		options->format == FORMAT_TEXT && !options->no_budget &&
		(!options->display.columns || options->display.columns_added);
	return output_close(&output, session_run(&counting, &plan, error), error);
}

static void write_option(FILE *stream, const char *option, const char *value)
{
	autofree char *word = value ? text_shell_word(value) : NULL;

	if (word)
		fprintf(stream, " %s %s", option, word);
}

/* The part of the command line that chooses the samples. */
static char *describe_source(const struct options *options)
{
	const struct live_options *live = &options->live;
	char *text = NULL;
	size_t size = 0;
	FILE *stream = alloc_check(open_memstream(&text, &size));

	fputs("cgperf", stream);
	write_option(stream, "--ssh", options->ssh);
	write_option(stream, "replay", options->files[0]);
	write_option(stream, "-e", live->events);
	write_option(stream, "--backend", live->backend ? backend_names[live->backend] : NULL);
	write_option(stream, "--host-root", live->host_root);
	write_option(stream, "--socket", options->socket);
	vec_each(cpu, &live->cpus)
		fprintf(stream, "%s%u", cpu == live->cpus.at ? " -C " : ",", *cpu);
	fclose(stream);
	return text;
}

static int record_sample(void *recorder, const struct sample *sample, struct error *error)
{
	return recorder_write(recorder, sample, error);
}

static int write_history(const struct model *model, int fd, const char *path, struct error *error)
{
	struct recorder *recorder =
		recorder_open(&(struct recorder_options){ .path = path, .fd = fd }, error);
	struct error later;

	if (!recorder)
		return -1;
	const int result = history_replay(model, record_sample, recorder, error);

	return recorder_close(recorder, result ? &later : error) ?: result;
}

int browse_source(struct source *source, struct source *survey, struct event_base *loop,
		  const struct options *options, struct time_span span, struct error *error)
{
	autofree char *command = describe_source(options);
	/* Its fonts have no bars for graphs, and differ in which arrows and marks they have. */
	const bool linux_console = text_starts_with(getenv("TERM") ?: "", "linux");
	const char *no_color = getenv("NO_COLOR") ?: "";
	const struct browser_options browser = {
		.display = &options->display,
		.survey = survey,
		.delay_ns = options->delay_ns,
		.start_ns = span.first_ns,
		.end_ns = span.last_ns,
		.ascii = options->ascii || linux_console,
		.color = options->color == COLOR_WHEN_ALWAYS ||
			 (options->color == COLOR_WHEN_AUTO && !*no_color),
		.no_budget = options->no_budget,
		.snapshot_dir = options->relay ?: options->snapshot_dir,
		.relayed = options->relay,
		.command = command,
		.write_history = write_history,
	};

	return browser_run(source, loop, &browser, error);
}

int command_browse(const struct options *options, struct error *error)
{
	if (options_want_reports(options))
		return print_reports(options, error);
	struct event_base *loop = open_event_loop(error);

	if (!loop)
		return -1;
	struct source *source = open_live_source(
		options, (struct sharing_role){ .offer = true, .wants_backlog = true }, error);
	const int result =
		source ? browse_source(source, NULL, loop, options, (struct time_span){ 0 }, error)
		       : -1;

	if (source)
		source->ops->free(source);
	event_base_free(loop);
	return result;
}
