/* Reports from a recording: one for each sample, for each --delay, or for the whole span. */
#include "cli/output/output.h"
#include "cli/playback/playback.h"
#include "model/accumulator.h"
#include "model/views/view.h"
#include "report/format/format.h"

struct playback {
	const struct options *options;
	struct time_range range;
	struct model model;
	struct display display;
	struct accumulator accumulator;
	struct output output;
	bool total;
	bool cgroup_absent; /* CGROUP is not in the tree as it stands; `absence` says so */
	struct error absence;
	char *events; /* of the first report */
	uint64_t reports;
	uint32_t details, stats; /* that some sample in the span had */
};

/* An ambiguous CGROUP is not judged here, since a total looks it up only at its end. */
static int check_columns(struct playback *playback, struct error *error)
{
	struct display_options columns = playback->options->display;
	const uint64_t held = playback->model.held;

	columns.cgroup = NULL;
	const int result = playback_display(&playback->display, &playback->model, &columns, error);

	playback->model.held = held;
	return result < 0 ? -1 : 0;
}

static bool wants_backlog(const struct options *options)
{
	const struct display_options *display = &options->display;
	struct catalog catalog = { 0 };
	uint32_t details = 0;
	autofree char *names = xasprintf("%s,%s", display->columns ?: "", display->sort ?: "");
	word_list words = parse_words(names);

	catalog_fill(&catalog, NULL);
	vec_each(word, &words) {
		const struct column *column = catalog_find(&catalog, *word, NULL);

		details |= column ? column->details : 0;
	}
	parse_words_free(&words);
	catalog_clear(&catalog);
	return (details & DETAILS_UNROOTED) || options_want_verdict(options);
}

static int open_output(struct playback *playback, struct error *error)
{
	const struct sample *sample = &vec_last(&playback->model.intervals)->sample;
	struct display one = playback->display;

	if (options_want_stacks(playback->options) && !(sample->details & DETAIL_STACKS))
		return error_set(error, "the recording has no stacks; record with --by function");
	playback->events = format_events(sample->env, false);
	vec_each(column, &playback->display.required) {
		one.required = (column_list){ column, 1, 1 };
		if (!display_check(&one, &playback->model, true, error))
			continue;
		error_set(error, "%s was not measured in this recording; record with --require %s",
			  (*column)->key, (*column)->key);
		error->status = STATUS_UNMET;
		return -1;
	}
	return output_open(&playback->output, error);
}

static int check_header(const struct playback *playback, struct error *error)
{
	autofree char *events = format_events(playback->model.env, false);
	char time[TIME_SIZE];

	if (playback->options->format != FORMAT_CSV || !strcmp(events, playback->events))
		return 0;
	format_utc(time, vec_last(&playback->model.intervals)->sample.time_ns);
	return error_set(error, "the events, and so CSV's columns, change before %s; use -f json",
			 time);
}

/* A row is one cgroup, so the total of a service that restarted is not in any one row. */
static void note_namesakes(struct playback *playback)
{
	const struct node *root = playback->display.query.root;
	struct rollup *rollup = rollup_latest(&playback->model);
	autofree char *path = node_path(root);
	size_t others = 0;

	idmap_each(slot, &rollup->totals) {
		const struct node *node = ((const struct total *)slot->value)->node;

		if (node != root && node->depth == root->depth && !strcmp(node->name, root->name)) {
			autofree char *other = node_path(node);

			others += !strcmp(path, other);
		}
	}
	rollup_free(rollup);
	if (others)
		sample_warn(&vec_last(&playback->model.intervals)->sample, "cgroup_remade",
			    "%s was made %zu times, and this is only the last; name its parent to "
			    "see them all",
			    path, others + 1);
}

static int write_report(struct playback *playback, struct error *error)
{
	struct model *model = &playback->model;

	if (playback->cgroup_absent)
		return 0;
	const int found =
		playback_display(&playback->display, model, &playback->options->display, error);

	if (found) {
		playback->cgroup_absent = true;
		playback->absence = *error;
		return found < 0 ? -1 : 0;
	}
	if (playback->total)
		note_namesakes(playback);
	if (playback->reports++ ? check_header(playback, error) : open_output(playback, error))
		return -1;
	return output_write(&playback->output, model, &playback->display, error);
}

static int write_sum(struct playback *playback, struct error *error)
{
	if (!playback->accumulator.interval_ns)
		return 0;
	accumulator_finish(&playback->accumulator, &playback->model);
	return write_report(playback, error);
}

static bool has_enough(const struct playback *playback)
{
	const uint64_t wanted = playback->options->iterations;

	return wanted && (playback->total ? playback->range.counted : playback->reports) >= wanted;
}

static void warn_of_lack(const struct playback *playback, const char *option, const char *name)
{
	autofree char *warning = xasprintf("%s %s was not recorded; `cgperf record %s %s` adds it",
					   option, name, option, name);

	playback_warn(playback->options->files[0], warning);
}

static void warn_of_column(const struct playback *playback, const struct column *column)
{
	if (column->details == DETAIL_COMMANDS && !(playback->details & DETAIL_COMMANDS))
		playback_warn(
			playback->options->files[0],
			"command lines were not recorded; `cgperf record --command-lines` adds them");
	else if (column->details ? !(column->details & playback->details)
				 : column->stats && !(column->stats & playback->stats))
		warn_of_lack(playback, "-c", column->key);
}

static void warn_of_unrecorded(const struct playback *playback)
{
	const struct display *display = &playback->display;

	for (int by = BY_CGROUP + 1; by < VIEW_COUNT; by++)
		if ((display->breakdowns & KIND(by)) &&
		    !(playback->details &
		      (views[by]->detail | (views[by]->of_processes ? DETAIL_BUDGET : 0))))
			warn_of_lack(playback, "--by", views[by]->name);
	vec_each(column, &display->columns)
		warn_of_column(playback, *column);
	if (display->query.sort && !column_listed(&display->columns, display->query.sort))
		warn_of_column(playback, display->query.sort);
}

static int take_sample(struct playback *playback, struct error *error)
{
	const struct sample *sample = &playback->range.sample;

	if (!playback->total && (sample->gap || !model_continues(&playback->model, sample)) &&
	    write_sum(playback, error))
		return -1;
	if (has_enough(playback) && !playback->total)
		return 0;
	if (playback->range.counts) {
		playback->details |= sample->details;
		playback->stats |= sample_stats(sample);
	}
	if (sample->changes.len)
		playback->cgroup_absent = false;
	if (playback->total && (playback->range.counts || playback->range.counted)) {
		if (accumulator_extend(&playback->accumulator, &playback->model, sample, error))
			return -1;
		return playback->accumulator.samples == 1 ? check_columns(playback, error) : 0;
	}
	if (playback->range.counts && playback->options->delay_given) {
		accumulator_add(&playback->accumulator, &playback->model, sample);
		/* Intervals jitter, so it ends with the sample that brings it nearest. */
		if (playback->accumulator.interval_ns + sample->interval_ns / 2 <
		    playback->options->delay_ns)
			return 0;
		return write_sum(playback, error);
	}
	model_add(&playback->model, sample);
	return playback->range.counts ? write_report(playback, error) : 0;
}

static int write_reports(struct playback *playback, struct error *error)
{
	enum reader_result result = READER_END;

	while (!has_enough(playback) &&
	       (result = time_range_next(&playback->range, error)) == READER_SAMPLE)
		if (take_sample(playback, error))
			return -1;
	if (result == READER_FAILED || write_sum(playback, error))
		return -1;
	if (!playback->reports) {
		*error = playback->absence;
		return -1;
	}
	/* The display's columns point into the catalog, which a later env may have replaced. */
	struct error ignored;

	if (check_columns(playback, &ignored) == 0)
		warn_of_unrecorded(playback);
	return 0;
}

int playback_report(const struct options *options, struct reader *reader, struct time_span span,
		    struct error *error)
{
	/* None of these formats has a place for a second report. */
	const bool single = options_want_stacks(options) || options->format == FORMAT_OPENMETRICS;
	struct playback playback = { .options = options,
				     .output = { .options = options },
				     .total = options->total || single };

	playback.model.keep_ns = wants_backlog(options) ? MODEL_HISTORY_NS : 0;
	time_range_start(&playback.range, reader, span, playback.model.keep_ns);
	const int result = output_close(&playback.output, write_reports(&playback, error), error);

	time_range_clear(&playback.range);
	accumulator_clear(&playback.accumulator);
	model_clear(&playback.model);
	display_clear(&playback.display);
	free(playback.events);
	return result;
}
