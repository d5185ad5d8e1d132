#include "report/format/cell.h"

#include <langinfo.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/text.h"
#include "model/analysis/baseline.h"
#include "model/views/view.h"

/* The bytes of one level of guides, at most. */
enum {
	LEVEL_BYTES = 8
};

const struct glyphs *glyphs_choose(bool ascii)
{
	static const struct glyphs plain = {
		.unfolded = "v",
		.folded = "+",
		.branch = "|",
		.last_branch = "`",
		.trunk = "|",
		.dash = "-",
		.descending = "v",
		.ascending = "^",
		.separator = ">",
		.ellipsis = "~",
		.no_figure = " ",
		.change = "d",
		.bars = { "_", ".", ",", "-", "=", "*", "%", "#" },
		.axis = "|",
		.corner = "+",
		.left_right = "arrows",
	};
	static const struct glyphs unicode = {
		.unfolded = "▾",
		.folded = "▸",
		.branch = "├",
		.last_branch = "└",
		.trunk = "│",
		.dash = "─",
		.descending = "▼",
		.ascending = "▲",
		.separator = "›",
		.ellipsis = "…",
		.no_figure = "·",
		.change = "Δ",
		.bars = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" },
		.axis = "┤",
		.corner = "└",
		.left_right = "←→",
	};

	return ascii || strcmp(nl_langinfo(CODESET), "UTF-8") != 0 ? &plain : &unicode;
}

/* Three significant digits and a prefix. */
static void format_scaled(char *text, size_t size, double value, double step)
{
	const char *prefix = " KMGTPE";
	int decimals = 0;

	for (; value >= 999.5 && prefix[1]; prefix++)
		value /= step;
	if (value >= 999.5) {
		snprintf(text, size, ">999%c", *prefix);
		return;
	}
	if (*prefix != ' ')
		decimals = value < 9.995 ? 2 : value < 99.95;
	else if (value >= 0.05 && value < 0.95)
		decimals = 1;
	snprintf(text, size, "%.*f%.*s", decimals, value, *prefix != ' ', prefix);
}

static void format_time(char *text, size_t size, double ns)
{
	if (ns < 999.5e3)
		snprintf(text, size, "%.0fus", ns / 1e3);
	else if (ns < 999.5e6)
		snprintf(text, size, "%.*fms", ns < 99.95e6, ns / 1e6);
	else if (ns < 99999.5e9)
		snprintf(text, size, "%.*fs", ns < 99.95e9, ns / 1e9);
	else
		snprintf(text, size, ">1day");
}

static void format_magnitude(char *text, size_t size, double value, enum unit unit)
{
	if (unit == UNIT_NS)
		format_time(text, size, value);
	else if ((unit == UNIT_WHOLE && value < 9999999.5) ||
		 (unit == UNIT_TENTHS && value >= 9999.95 && value < 999999.5))
		snprintf(text, size, "%.0f", value);
	else if (unit == UNIT_TENTHS && value < 9999.95)
		snprintf(text, size, "%.1f", value);
	else if (unit == UNIT_CPUS && value < 9.9995 && lround(1000 * value) % 10)
		snprintf(text, size, "%.3f", value);
	else if ((unit == UNIT_HUNDREDTHS || unit == UNIT_CPUS) && value < 99.995)
		snprintf(text, size, "%.2f", value);
	else
		format_scaled(text, size, value, unit == UNIT_BYTES ? 1024 : 1000);
}

void cell_figure(char text[FIGURE_SIZE], double value, enum unit unit, bool change)
{
	if (isnan(value)) {
		snprintf(text, FIGURE_SIZE, "-");
		return;
	}
	char magnitude[FIGURE_SIZE - 1] = "max";

	if (!isinf(value))
		format_magnitude(magnitude, sizeof(magnitude), fabs(value), unit);
	const bool zero = !magnitude[strspn(magnitude, "0.")];
	const char *sign = value < 0 ? "-" : change ? "+" : "";

	snprintf(text, FIGURE_SIZE, "%s%s", zero ? "" : sign, magnitude);
}

char *cell_text(const struct query *query, const struct column *column, const struct row *row)
{
	char text[FIGURE_SIZE];

	if (column->text)
		return text_printable(column->text(row) ?: "-");
	cell_figure(text, table_value(query, column, row), column->unit,
		    baseline_applies(query->baseline, column, row));
	return xstrdup(text);
}

int cell_width(const struct column *column, bool change)
{
	static const int widths[] = {
		[UNIT_TENTHS] = 6, [UNIT_HUNDREDTHS] = 5, [UNIT_CPUS] = 5, [UNIT_COUNT] = 5,
		[UNIT_BYTES] = 5,  [UNIT_NS] = 6,	  [UNIT_WHOLE] = 7
	};

	return MAX(column->width ?: widths[column->unit], text_width(column->title)) + change;
}

static bool has_more_siblings(const struct row *row, uint32_t level)
{
	return level < sizeof(row->tree.guides) * CHAR_BIT && (row->tree.guides >> level & 1);
}

char *cell_guides(const struct query *query, const struct row *row, uint32_t levels,
		  const struct glyphs *glyphs)
{
	if (row->kind != BY_CGROUP || query->flat)
		return xstrdup("");
	const uint32_t last = row->tree.level, first = last > levels ? last - levels + 1 : 1;
	char *text = xcalloc(last - first + 4, LEVEL_BYTES), *end = text;
	const char *fold = row->tree.unfolded ? glyphs->unfolded : glyphs->folded;

	for (uint32_t level = first; level < last; level++) {
		const char *trunk = has_more_siblings(row, level) ? glyphs->trunk : " ";

		end += sprintf(end, "%s ", level == first && first > 1 ? glyphs->ellipsis : trunk);
	}
	if (last)
		end += sprintf(end, "%s%s",
			       has_more_siblings(row, last) ? glyphs->branch : glyphs->last_branch,
			       glyphs->dash);
	sprintf(end, "%s ", row->tree.foldable ? fold : last ? glyphs->dash : " ");
	return text;
}

static bool is_named_by_path(const struct query *query, const struct row *row)
{
	return row->kind == BY_CGROUP && !row->node->naming && (query->flat || !row->tree.level);
}

char *cell_name(const struct query *query, const struct row *row)
{
	if (!is_named_by_path(query, row))
		return text_printable(row->label);
	autofree char *path = node_path(row->node);

	return text_printable(path);
}

static int measure_printable(const char *bytes)
{
	const char *plain = bytes;

	while (*plain >= ' ' && *plain <= '~')
		plain++;
	if (!*plain)
		return (int)(plain - bytes);
	autofree char *text = text_printable(bytes);

	return text_width(text);
}

int cell_name_width(const struct query *query, const struct row *row)
{
	int width = 0;

	if (!is_named_by_path(query, row))
		return measure_printable(row->label);
	for (const struct node *node = row->node; node->parent; node = node->parent)
		width += 1 + measure_printable(node->name);
	return width ?: 1;
}

char *cell_shorten(const struct node *node, const char *name, int width,
		   const struct glyphs *glyphs)
{
	const char *pod = node_label(node, LABEL_POD), *workload = node_label(node, LABEL_WORKLOAD);
	const char *owner = workload ? strchr(workload, '/') : NULL, *slash = strchr(name, '/');

	if (text_width(name) <= width)
		return xstrdup(name);
	/* A path's end tells it from the others. A long last part is left for the caller to cut. */
	if (slash == name && strchr(name + 1, '/'))
		return xasprintf("%s%s", glyphs->ellipsis,
				 MIN(text_tail(name, width - 1), strrchr(name, '/')));
	if (!pod || !owner || !slash || strncmp(slash + 1, pod, strlen(pod)) != 0)
		return xstrdup(name);
	const size_t kept = strcspn(owner + 1, "/");
	const char *suffix = strrchr(pod, '-'), *rest = slash + 1 + strlen(pod);
	const bool hashed = suffix && suffix > pod + kept;
	autofree char *bare =
		hashed ? xasprintf("%.*s%s%s%s", (int)kept, pod, glyphs->ellipsis, suffix + 1, rest)
		       : xstrdup(slash + 1);
	autofree char *placed = xasprintf("%.*s/%s", (int)(slash - name), name, bare);

	if (hashed && text_width(bare) > width)
		return xasprintf("%.*s%s", (int)kept, pod, rest);
	return xstrdup(text_width(placed) <= width ? placed : bare);
}

bool cell_partly_counted(const struct row *row)
{
	const struct counts *counts = row->input.counts;

	return views[row->kind]->rows != ROWS_PLAIN && row->rollup->sample->env->event_count &&
	       counts->counted_ns < counts->cpu_ns - counts->cpu_ns / 1000;
}

const char *cell_note(const struct row *row)
{
	const bool is_cgroup = row->kind == BY_CGROUP || views[row->kind]->rows == ROWS_RELATED;

	if (is_cgroup && rollup_removed(row->rollup, row->node))
		return cell_partly_counted(row) ? " (removed) *" : " (removed)";
	return cell_partly_counted(row) ? " *" : "";
}

char *cell_title(const struct query *query, const struct column *column,
		 const struct glyphs *glyphs)
{
	const bool change =
		baseline_applies(query->baseline, column, &(struct row){ .kind = query->by });
	autofree char *title = text_printable(column->title);

	if (column->unit == UNIT_NAME)
		return xstrdup(views[query->by]->title);
	return xasprintf("%s%s", change ? glyphs->change : "", title);
}
