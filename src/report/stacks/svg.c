/*
 * A flame graph as one SVG file. It has no script and refers to nothing outside itself, so it is
 * as safe to open as a picture. Each frame's tooltip has its whole name and its figures.
 */
#include <math.h>
#include <sys/param.h>

#include "base/text.h"
#include "model/profile/call_tree.h"
#include "report/diff/diff.h"
#include "report/format/format.h"
#include "report/report.h"

/* In pixels. */
enum {
	IMAGE_WIDTH = 1200,
	MARGIN = 10,
	GRAPH_WIDTH = IMAGE_WIDTH - 2 * MARGIN,
	LINE_HEIGHT = 17,
	BASELINE = 12,
	PADDING = 3
};

#define CHARACTER_WIDTH 7.25 /* of monospace fonts at 12 pixels */
#define NARROWEST_FRAME 0.2

struct flame_graph {
	FILE *stream;
	const struct profile *sides;
	bool compares;
	VEC(char *) captions; /* untrusted */
};

static bool is_continuation(char byte)
{
	return (byte & 0xc0) == 0x80;
}

/* Writes at most `most` characters of any bytes, the last an ellipsis if there are more. */
static void write_text(FILE *stream, const char *bytes, size_t most)
{
	autofree char *text = text_inert(bytes);
	size_t length = 0;

	for (const char *c = text; *c; c++)
		length += !is_continuation(*c);
	size_t left = length > most ? most - 1 : length;

	for (const char *c = text; *c && (left || is_continuation(*c)); c++) {
		left -= !is_continuation(*c);
		if (strchr("<>&\"'", *c)) {
			fprintf(stream, "&#%d;", *c);
		} else if (text_starts_with(c, "\xef\xbf\xbe") ||
			   text_starts_with(c, "\xef\xbf\xbf")) {
			/* U+FFFE and U+FFFF are valid UTF-8, but would end an XML parser. */
			fprintf(stream, "\\xef\\xbf\\x%02x", (unsigned char)c[2]);
			c += 2;
		} else {
			fputc(*c, stream);
		}
	}
	if (length > most)
		fputs("&#8230;", stream);
}

/* Allocated. A function has the same colour in any graph. */
static char *choose_color(const struct flame_graph *graph, const struct call *call,
			  const char *name, const char *object)
{
	const unsigned int shade = text_hash(name, strlen(name)) % 64;

	if (call->matches)
		return xstrdup("#e68ae6");
	if (graph->compares) {
		const double growth = profile_growth(graph->sides, &call->count);
		const unsigned int pale = 228 - (unsigned int)lround(130 * fabs(growth));
		const unsigned int full = 228 + (unsigned int)lround(27 * fabs(growth));

		return growth > 0 ? xasprintf("#%02x%02x%02x", full, pale, pale)
				  : xasprintf("#%02x%02x%02x", pale, (pale + 228) / 2, full);
	}
	if (!object)
		return xstrdup("#d8d8d8");
	if (!strcmp(object, "[kernel]"))
		return xasprintf("#%02x%02x%02x", 120 + shade, 200 + shade / 2, 130 + shade / 2);
	if (profile_is_timed(&graph->sides[SIDE_AFTER]))
		return xasprintf("#%02x%02xf5", 120 + shade, 165 + shade);
	return xasprintf("#f5%02x%02x", 140 + shade + shade / 4, 60 + shade / 2);
}

static const char *name_unit(const struct profile *profile)
{
	return profile_is_timed(profile) ? "microseconds" : "samples";
}

static void write_figures(const struct flame_graph *graph, const struct stack_count *count)
{
	const struct profile *before = &graph->sides[SIDE_BEFORE];
	const struct profile *after = &graph->sides[SIDE_AFTER];
	const uint64_t total = count->total[SIDE_AFTER];

	if (graph->compares)
		fprintf(graph->stream, ": %.1f %s a second before, %.1f after",
			profile_rate(before, count->total[SIDE_BEFORE]), name_unit(after),
			profile_rate(after, total));
	else
		fprintf(graph->stream, ": %ju %s, %.2f%%; in itself %.2f%%", (uintmax_t)total,
			name_unit(after), profile_share(after, total),
			profile_share(after, count->self[SIDE_AFTER]));
}

/* A nested <svg> clips its name, whatever the font's widths turn out to be. */
static void write_frame(const struct flame_graph *graph, const struct call *call, long y)
{
	FILE *stream = graph->stream;
	const double width = call->width * GRAPH_WIDTH;
	const int room = (int)((width - 2 * PADDING) / CHARACTER_WIDTH);
	const char *object;
	autofree char *name = stack_count_name(&call->count, &object);
	autofree char *color = choose_color(graph, call, name, object);

	fprintf(stream, "<svg x=\"%.2f\" y=\"%ld\" width=\"%.2f\" height=\"%d\"><title>",
		MARGIN + call->start * GRAPH_WIDTH, y, width, LINE_HEIGHT - 1);
	write_text(stream, name, SIZE_MAX);
	if (object) {
		fputs(" (", stream);
		write_text(stream, object, SIZE_MAX);
		fputc(')', stream);
	}
	write_figures(graph, &call->count);
	fprintf(stream, "</title><rect width=\"%.2f\" height=\"%d\" fill=\"%s\"/>",
		width > 2 ? width - 0.5 : width, LINE_HEIGHT - 1, color);
	if (room >= 3) {
		fprintf(stream, "<text x=\"%d\" y=\"%d\">", PADDING, BASELINE);
		write_text(stream, name, (size_t)room);
		fputs("</text>", stream);
	}
	fputs("</svg>\n", stream);
}

static bool is_visible(const struct call *call)
{
	return call->width * GRAPH_WIDTH >= NARROWEST_FRAME;
}

/* Frees the captions. */
static void write_graph(struct flame_graph *graph, const char *filter)
{
	FILE *stream = graph->stream;
	const struct profile *after = &graph->sides[SIDE_AFTER];
	call_tree tree = call_tree_build(graph->sides);
	const uint64_t matched = call_tree_search(&tree, filter);
	long levels = 0, y = MARGIN;

	if (!tree.len)
		vec_push(&graph->captions, xstrdup("There are no samples."));
	if (filter && after->count)
		vec_push(&graph->captions,
			 xasprintf("Purple frames match '%s': %.1f%% of the %s%s.", filter,
				   profile_share(after, matched), name_unit(after),
				   graph->compares ? " after" : ""));
	vec_each(call, &tree)
		if (is_visible(call))
			levels = MAX(levels, (long)call->level + 1);
	const long height = 3L * MARGIN + ((long)graph->captions.len + levels) * LINE_HEIGHT;

	fprintf(stream,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%ld\" "
		"viewBox=\"0 0 %d %ld\" font-family=\"monospace\" font-size=\"12\">\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#ffffff\"/>\n",
		IMAGE_WIDTH, height, IMAGE_WIDTH, height);
	vec_each(caption, &graph->captions) {
		fprintf(stream, "<text x=\"%d\" y=\"%ld\"%s>", MARGIN, y + BASELINE,
			y == MARGIN ? " font-weight=\"bold\"" : "");
		write_text(stream, *caption, SIZE_MAX);
		fputs("</text>\n", stream);
		free(*caption);
		y += LINE_HEIGHT;
	}
	vec_each(call, &tree)
		if (is_visible(call))
			write_frame(graph, call,
				    height - MARGIN - ((long)call->level + 1) * LINE_HEIGHT);
	fputs("</svg>\n", stream);
	vec_free(&graph->captions);
	vec_free(&tree);
}

static void caption_warning(struct flame_graph *graph, const struct warning *warning)
{
	autofree char *message = xasprintf("Warning: %s", warning->message);
	autofree char *printable = text_printable(message);

	for (const char *rest = printable; *rest; rest += strspn(rest, " ")) {
		const size_t length = text_wrap(rest, (int)(GRAPH_WIDTH / CHARACTER_WIDTH));

		vec_push(&graph->captions, xstrndup(rest, length));
		rest += length;
	}
}

static void caption_side(struct flame_graph *graph, const char *label, const struct sample *sample,
			 const struct profile *profile)
{
	char time[TIME_SIZE];

	format_utc(time, sample->time_ns);
	vec_push(&graph->captions,
		 xasprintf("%s%ju %s of %s on %s, in %.3f s up to %s; %ju %s lost", label,
			   (uintmax_t)profile->count, name_unit(profile), profile->event,
			   sample->env->host, (double)profile->span_ns / 1e9, time,
			   (uintmax_t)profile->lost, name_unit(profile)));
	vec_each(warning, &sample->warnings)
		if (warning_has(warning, WARNING_OF_STACKS))
			caption_warning(graph, warning);
}

/* Allocated. */
static char *name_cgroup(const struct node *node)
{
	return node->naming ? xstrdup(node_title(node)) : node_path(node);
}

void report_svg(FILE *stream, const struct report *report)
{
	const struct query *query = &report->display->query;
	struct profile sides[SIDE_COUNT] = { 0 };
	struct flame_graph graph = { .stream = stream, .sides = sides };

	profile_gather(&sides[SIDE_AFTER], report->rollup, query);
	vec_push(&graph.captions, name_cgroup(query->root));
	caption_side(&graph, "", report->rollup->sample, &sides[SIDE_AFTER]);
	write_graph(&graph, query->filter);
	profile_clear(&sides[SIDE_AFTER]);
}

void diff_svg(FILE *stream, const struct comparison *comparison)
{
	struct flame_graph graph = { .stream = stream,
				     .sides = comparison->profiles,
				     .compares = true };
	const node_list *roots = &comparison->roots[SIDE_AFTER];
	const char *workload = node_label(roots->at[0], LABEL_WORKLOAD);

	vec_push(&graph.captions,
		 roots->len > 1 && workload ? xstrdup(workload) : name_cgroup(roots->at[0]));
	for (int side = 0; side < SIDE_COUNT; side++)
		caption_side(&graph, side == SIDE_BEFORE ? "Before: " : "After: ",
			     comparison->rollups[side]->sample, &comparison->profiles[side]);
	vec_each(warning, &comparison->notes.warnings)
		caption_warning(&graph, warning);
	vec_push(&graph.captions,
		 xstrdup("Red grew and blue shrank. A frame's width is its rate before plus its "
			 "rate after, so what vanished is seen too."));
	write_graph(&graph, comparison->filter);
}
