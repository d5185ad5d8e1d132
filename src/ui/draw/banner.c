/* What a view has above its table: a line of text, a verdict with its advice, or a map of the CPUs.
 */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "base/text.h"
#include "sample/off_cpu.h"
#include "ui/draw/draw.h"
#include "ui/draw/graph.h"
#include "ui/profile/profile.h"

enum {
	CPU_LABEL_WIDTH = 6,
	CPU_GROUP = 8
};

static int cpus_per_line(void)
{
	int count = CPU_GROUP;

	while (CPU_LABEL_WIDTH + 2 * count + 2 * count / CPU_GROUP <= COLS)
		count *= 2;
	return count;
}

static double cpu_share(const struct state *state, uint32_t cpu)
{
	vec_each(row, &state->table.rows)
		if (row->id == cpu)
			return metric_value(&row->input, METRIC_CPU_PCT) / 100;
	return NAN;
}

/* One bar for each CPU, so that hundreds are taken in at a glance. */
static void draw_cpu_map(const struct state *state, struct band band)
{
	const struct env *env = state->model.env;
	const size_t per_line = (size_t)cpus_per_line();
	const struct row *selected = state_row(state);
	struct canvas canvas = { 0 };

	for (size_t i = 0; i < env->cpus.len; i++) {
		const uint32_t cpu = env->cpus.at[i].id;

		if (i % per_line == 0) {
			canvas = canvas_line(band, (int)(i / per_line), 0);
			canvas_format(&canvas, STYLE_FAINT, "%*u", CPU_LABEL_WIDTH - 1, cpu);
		}
		canvas.x += i % CPU_GROUP == 0;
		canvas_text(&canvas, selected && selected->id == cpu ? STYLE_ALERT : STYLE_GRAPH,
			    graph_bar(state->glyphs, cpu_share(state, cpu)));
	}
}

/* Takes the text. Returns the line after its last. */
static int draw_paragraph(struct band band, int line, enum style style, char *text)
{
	autofree char *printable = text_printable(text);

	for (const char *rest = printable; *rest; line++) {
		struct canvas canvas = canvas_line(band, line, 1);

		rest = canvas_words(&canvas, style, rest);
	}
	free(text);
	return line;
}

enum style verdict_style(enum verdict verdict)
{
	return verdict > VERDICT_SELF ? STYLE_ALERT : STYLE_STRONG;
}

/* Returns how many lines it needs, which may be more than the band has. */
static int draw_verdict(const struct table *table, struct band band)
{
	int line = draw_paragraph(band, 0, verdict_style(table->verdict),
				  xstrdup(verdict_titles[table->verdict]));
	char *evidence = xasprintf("%s.", table->banner);

	/* It may begin with a name, which keeps its case. */
	if (text_starts_with(evidence, "it ") || text_starts_with(evidence, "its ") ||
	    text_starts_with(evidence, "nothing "))
		evidence[0] = (char)toupper(evidence[0]);
	line = draw_paragraph(band, line, STYLE_PLAIN, evidence);
	return draw_paragraph(band, line, STYLE_STRONG, xasprintf("Advice: %s.", table->summary));
}

int banner_height(const struct state *state)
{
	const int cpus = (int)state->model.env->cpus.len;

	/* The table is enough for a few. */
	if (views[state->query.by]->cpu_map && state->table.measured && cpus > CPU_GROUP)
		return howmany(cpus, cpus_per_line());
	if (views[state->query.by]->explains && state->table.banner)
		return draw_verdict(&state->table, (struct band){ 0 });
	return state->table.banner ? 1 : 0;
}

void draw_banner(const struct state *state)
{
	const struct band band = state->bands[BAND_BANNER];
	struct canvas canvas = canvas_line(band, 0, 0);

	if (views[state->query.by]->cpu_map)
		draw_cpu_map(state, band);
	if (state->table.banner && views[state->query.by]->explains)
		draw_verdict(&state->table, band);
	else if (state->table.banner)
		canvas_format(&canvas, STYLE_FAINT, " %s", state->table.banner);
	profile_draw_notes(state, &canvas);
	if (state->table.lost_samples)
		canvas_format(&canvas, STYLE_NOTICE, "; %" PRIu64 " %s lost",
			      state->table.lost_samples,
			      stack_event_unit(state->rollup->sample->stack_event));
}
