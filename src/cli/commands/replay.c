/* `cgperf replay`: a recording in the browser, or as reports. It looks at nothing of this host. */
#include <event2/event.h>
#include <signal.h>

#include "cli/commands/commands.h"
#include "cli/live/open.h"
#include "cli/playback/playback.h"
#include "record/replay.h"
#include "sample/filter/subtree.h"

/* Moves the span's start to where CGROUP first exists, and gives its path there. */
static char *find_opening(const struct display_options *options, struct reader *reader,
			  struct time_span *span, struct error *error)
{
	struct model model = { 0 };
	struct display display = { 0 };
	struct time_range range;
	int absent = 1;
	bool late = false;

	time_range_start(&range, reader, *span, 0);
	while (absent > 0 && time_range_next(&range, error) == READER_SAMPLE) {
		late = model.env;
		model_add(&model, &range.sample);
		if (!late || range.sample.changes.len)
			absent = playback_display(&display, &model, options, error);
	}
	char *path = absent ? NULL : node_path(display.query.root);

	if (path && late)
		*span = (struct time_span){ range.sample.time_ns,
					    span->last_ns ?: reader_span(reader).last_ns };
	reader_rewind(reader);
	time_range_clear(&range);
	display_clear(&display);
	model_clear(&model);
	return path;
}

/* The path of what a pipe's first sample covers. */
static char *find_subtree(struct source *source, struct error *error)
{
	const struct sample *first = recording_source_peek(source, error);
	struct model model = { 0 };

	if (!first)
		return NULL;
	model_add(&model, first);
	char *path = model.tree.root ? node_path(subtree_root(&model.tree)) : xstrdup("/");

	model_clear(&model);
	return path;
}

/* Takes over the reader. */
static int browse_recording(const struct options *options, struct reader *reader,
			    struct time_span span, struct error *error)
{
	struct source *source = recording_source_new(reader);
	autofree char *root = reader_can_seek(reader)
				      ? find_opening(&options->display, reader, &span, error)
				      : find_subtree(source, error);
	struct event_base *loop = root ? open_event_loop(error) : NULL;
	struct options shown = *options;

	if (!options->display.cgroup && root && strcmp(root, "/") != 0)
		shown.display.cgroup = root;
	struct error ignored;
	/* Standard input cannot be read from two places, even if it is a file. */
	struct reader *second =
		loop && reader_can_seek(reader) && strcmp(options->files[0], "-") != 0
			? reader_open(options->files[0], &ignored)
			: NULL;
	struct source *survey = second ? recording_source_new(second) : NULL;
	const int result = loop ? browse_source(source, survey, loop, &shown, span, error) : -1;

	playback_warn_all(options->files[0], recording_source_warnings(source));
	source->ops->free(source);
	if (survey)
		survey->ops->free(survey);
	if (loop)
		event_base_free(loop);
	return result;
}

static void ignore_signal(int number UNUSED)
{
}

int command_replay(const struct options *options, struct error *error)
{
	const struct sigaction ignore_once = { .sa_handler = ignore_signal,
					       .sa_flags = SA_RESETHAND | SA_RESTART };
	const bool spanned = options->from || options->to;
	struct reader *reader = playback_open(options, options->files[0], spanned, error);
	struct time_span span = { 0 };

	if (!reader)
		return -1;
	if (spanned &&
	    timespec_parse_ends(options->from, options->to, reader_span(reader), &span, error)) {
		reader_close(reader);
		return -1;
	}
	if (!options_want_reports(options))
		return browse_recording(options, reader, span, error);
	/* Ctrl-C also ends the pipe's writer, and the total is still wanted. A second one ends us.
	 */
	if (options->total && !reader_can_seek(reader))
		sigaction(SIGINT, &ignore_once, NULL);
	const int result = playback_report(options, reader, span, error);

	playback_warn_all(options->files[0], reader_warnings(reader));
	reader_close(reader);
	return result;
}
