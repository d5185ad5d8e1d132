/*
 * What the figures leave out. What lasts is noted above the table. What comes and goes is below it,
 * where it moves no row.
 */
#include <math.h>
#include <sys/param.h>

#include "base/text.h"
#include "report/format/format.h"
#include "ui/draw/draw.h"

enum {
	MOST_LINES = 3
};

/* Takes the text, and wraps it over lines of the band from `*line`. */
static void draw_note(struct band band, int *line, enum style style, char *text)
{
	autofree char *printable = text_printable(text ?: "");

	for (const char *rest = printable; *rest; (*line)++) {
		struct canvas canvas = canvas_line(band, *line, 1);

		rest = canvas_words(&canvas, style, rest);
	}
	free(text);
}

/* Each returns how many lines it needs, which may be more than the band has. */
static int draw_lasting(const struct state *state, struct band band)
{
	const struct sample *sample = state->rollup->sample;
	autofree char *substitutes = format_events(sample->env, true);
	int line = 0;
	char span[TIME_SIZE], end[TIME_SIZE];

	if (state->baseline) {
		format_duration(span, baseline_sample(state->baseline)->interval_ns);
		format_clock(end, baseline_sample(state->baseline)->time_ns, false);
		draw_note(
			band, &line, STYLE_NOTICE,
			xasprintf(
				"baseline: figures are changes against the %s up to %s; b ends this",
				span, end));
	}
	if (*substitutes)
		draw_note(band, &line, STYLE_NOTICE, xasprintf("counting %s", substitutes));
	vec_each(warning, &sample->warnings)
		if (warning_has(warning, WARNING_LACK))
			draw_note(band, &line, STYLE_FAINT, xstrdup(warning->message));
	return line;
}

/* Its message cannot give the size, since samples are added together and messages are not. */
static char *describe_unseen(const struct rollup *rollup, const struct warning *warning)
{
	const struct row row = { .input = rollup_input(rollup, &rollup->unattributed) };
	const double pct = metric_value(&row.input, METRIC_CPU_PCT);

	if (!(pct >= 1))
		return xstrdup("the kernel hid some switches: under 1% of a CPU is in no row");
	return xasprintf("the kernel hid some switches: up to %.0f%% of a CPU is in no row. %s",
			 ceil(pct), warning_remedy(warning));
}

char *notes_explain_blanks(const struct state *state)
{
	autofree char *titles = NULL;

	vec_each(column, &state->blanks)
		format_append(&titles, ", ", "%s", (*column)->title);
	if (!titles)
		return NULL;
	return xasprintf(
		"no %s: %s", titles,
		state->driver.source->kind != SOURCE_LIVE ? "not recorded for these cgroups"
		: state->stamp
			? "not read at that time"
			: "the kernel keeps none for these cgroups; is the controller enabled for them?");
}

static int draw_passing(const struct state *state, struct band band)
{
	const struct sample *sample = state->rollup->sample;
	int line = 0;

	if (sample->gap)
		draw_note(band, &line, STYLE_NOTICE,
			  xstrdup("gap: some time before this interval was not observed"));
	vec_each(warning, &sample->warnings)
		if (!warning_has(warning, WARNING_LACK))
			draw_note(band, &line, STYLE_NOTICE,
				  strcmp(warning->code, "unseen_switches") != 0
					  ? xstrdup(warning->message)
					  : describe_unseen(state->rollup, warning));
	draw_note(band, &line, STYLE_FAINT, notes_explain_blanks(state));
	return line;
}

int notes_height(const struct state *state, enum band_id band)
{
	const int needed =
		(band == BAND_NOTICES ? draw_lasting : draw_passing)(state, (struct band){ 0 });

	return MIN(needed, MAX(MOST_LINES, LINES / 5));
}

void draw_notes(const struct state *state)
{
	draw_lasting(state, state->bands[BAND_NOTICES]);
	draw_passing(state, state->bands[BAND_WARNINGS]);
}
