/* Reports from a recording: one for each sample, for each --delay, or for the whole span. */
#include "cli/output.h"
#include "cli/playback/playback.h"
#include "model/accumulator.h"
#include "model/views/view.h"
#include "report/format/format.h"

struct player {
	const struct options *options;
	struct time_range range;
	struct model model;
	struct display display;
	struct accumulator accumulator;
	struct output output;
	bool total;
	bool sought_in_vain; /* CGROUP is not in the tree as it stands; `absence` says so */
	struct error absence;
	char *events; /* of the first report */
	uint64_t reports;
	uint32_t details, stats; /* that some sample in the span had */
};

/* An ambiguous CGROUP is not judged here, since a total looks it up only at its end. */
static int check_columns(struct player *player, struct error *error)
{
	struct display_options columns = player->options->display;
	const uint64_t held = player->model.held;

	columns.cgroup = NULL;
	const int result = playback_display(&player->display, &player->model, &columns, error);

	player->model.held = held;
	return result < 0 ? -1 : 0;
}

static bool wants_past(const struct options *options)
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
	return (details & DETAIL_WAITS) || options_want_verdict(options);
}

static int open_output(struct player *player, struct error *error)
{
	const struct sample *sample = &vec_last(&player->model.intervals)->sample;
	struct display one = player->display;

	if (player->options->format == FORMAT_FOLDED && !(sample->details & DETAIL_STACKS))
		return error_set(error, "the recording has no stacks; record with --by function");
	player->events = format_events(sample->env, false);
	vec_each(column, &player->display.required) {
		one.required = (column_list){ column, 1, 1 };
		if (!display_check(&one, &player->model, true, error))
			continue;
		error_set(error, "%s was not measured in this recording; record with --require %s",
			  (*column)->key, (*column)->key);
		error->status = STATUS_UNMET;
		return -1;
	}
	return output_open(&player->output, error);
}

static int check_header(const struct player *player, struct error *error)
{
	autofree char *events = format_events(player->model.env, false);
	char time[TIME_SIZE];

	if (player->options->format != FORMAT_CSV || !strcmp(events, player->events))
		return 0;
	format_utc(time, vec_last(&player->model.intervals)->sample.time_ns);
	return error_set(error, "the events, and so CSV's columns, change before %s; use -f json",
			 time);
}

/* A row is one cgroup, so the total of a service that restarted is not in any one row. */
static void note_namesakes(struct player *player)
{
	const struct node *root = player->display.query.root;
	struct rollup *rollup = rollup_latest(&player->model);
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
		sample_warn(&vec_last(&player->model.intervals)->sample, "cgroup_remade",
			    "%s was made %zu times, and this is only the last; name its parent to "
			    "see them all",
			    path, others + 1);
}

static int write_report(struct player *player, struct error *error)
{
	struct model *model = &player->model;

	if (player->sought_in_vain)
		return 0;
	const int found =
		playback_display(&player->display, model, &player->options->display, error);

	if (found) {
		player->sought_in_vain = true;
		player->absence = *error;
		return found < 0 ? -1 : 0;
	}
	if (player->total)
		note_namesakes(player);
	if (player->reports++ ? check_header(player, error) : open_output(player, error))
		return -1;
	return output_write(&player->output, model, &player->display, error);
}

static int write_sum(struct player *player, struct error *error)
{
	if (!player->accumulator.interval_ns)
		return 0;
	accumulator_finish(&player->accumulator, &player->model);
	return write_report(player, error);
}

static bool has_enough(const struct player *player)
{
	const uint64_t wanted = player->options->iterations;

	return wanted && (player->total ? player->range.counted : player->reports) >= wanted;
}

static void warn_of_lack(const struct player *player, const char *option, const char *name)
{
	autofree char *warning = xasprintf("%s %s was not recorded; `cgperf record %s %s` adds it",
					   option, name, option, name);

	playback_warn(player->options->files[0], warning);
}

static void warn_of_column(const struct player *player, const struct column *column)
{
	if (column->details ? !(column->details & player->details)
			    : column->stats && !(column->stats & player->stats))
		warn_of_lack(player, "-c", column->key);
}

static void warn_of_unrecorded(const struct player *player)
{
	const struct display *display = &player->display;

	for (int by = BY_CGROUP + 1; by < VIEW_COUNT; by++)
		if ((display->breakdowns & KIND(by)) && !(player->details & views[by]->detail))
			warn_of_lack(player, "--by", views[by]->name);
	vec_each(column, &display->columns)
		warn_of_column(player, *column);
	if (display->query.sort && !column_listed(&display->columns, display->query.sort))
		warn_of_column(player, display->query.sort);
}

static int take(struct player *player, struct error *error)
{
	const struct sample *sample = &player->range.sample;

	if (!player->total && (sample->gap || !model_continues(&player->model, sample)) &&
	    write_sum(player, error))
		return -1;
	if (has_enough(player) && !player->total)
		return 0;
	if (player->range.counts) {
		player->details |= sample->details;
		player->stats |= sample_stats(sample);
	}
	if (sample->changes.len)
		player->sought_in_vain = false;
	if (player->total && (player->range.counts || player->range.counted)) {
		if (accumulator_extend(&player->accumulator, &player->model, sample, error))
			return -1;
		return player->accumulator.samples == 1 ? check_columns(player, error) : 0;
	}
	if (player->range.counts && player->options->delay_given) {
		accumulator_add(&player->accumulator, &player->model, sample);
		/* Intervals jitter, so it ends with the sample that brings it nearest. */
		if (player->accumulator.interval_ns + sample->interval_ns / 2 <
		    player->options->delay_ns)
			return 0;
		return write_sum(player, error);
	}
	model_add(&player->model, sample);
	return player->range.counts ? write_report(player, error) : 0;
}

static int play(struct player *player, struct error *error)
{
	enum reader_result result = READER_END;

	while (!has_enough(player) &&
	       (result = time_range_next(&player->range, error)) == READER_SAMPLE)
		if (take(player, error))
			return -1;
	if (result == READER_FAILED || write_sum(player, error))
		return -1;
	if (!player->reports) {
		*error = player->absence;
		return -1;
	}
	/* The view's columns point into the catalog, which a later env may have replaced. */
	struct error ignored;

	if (check_columns(player, &ignored) == 0)
		warn_of_unrecorded(player);
	return 0;
}

int playback_report(const struct options *options, struct reader *reader, struct time_span span,
		    struct error *error)
{
	/* Neither format has a place for a second report. */
	const bool single =
		options->format == FORMAT_FOLDED || options->format == FORMAT_OPENMETRICS;
	struct player player = { .options = options,
				 .output = { .options = options },
				 .total = options->total || single };

	player.model.keep_ns = wants_past(options) ? MODEL_HISTORY_NS : 0;
	time_range_start(&player.range, reader, span, player.model.keep_ns);
	const int result = output_close(&player.output, play(&player, error), error);

	time_range_clear(&player.range);
	accumulator_clear(&player.accumulator);
	model_clear(&player.model);
	display_clear(&player.display);
	free(player.events);
	return result;
}
