#include "model/columns/columns.h"

#include <limits.h>
#include <math.h>

#include "base/parse.h"
#include "base/text.h"
#include "model/views/view.h"

enum {
	LONGEST_EVENT_TITLE = 14
};

const char *const column_set_names[SET_COUNT] = { "Counters", "Scheduling", "Resources",
						  "Caches",   "Pipeline",   "Time" };

const struct usual_event usual_events[] = {
	{ EVENT_CYCLES, "CYCLES", 0, false },	{ EVENT_INSTRUCTIONS, "INSTR", 4, false },
	{ EVENT_REFERENCES, "REFS", 0, false }, { EVENT_MISSES, "MISSES", 4, false },
	{ "page-faults", "FAULTS", 2, true },	{ 0 },
};

static const struct column name_column = {
	.key = "name",
	.alias = "path",
	.title = "NAME",
	.help = "The human name if one is known, else the directory's",
	.unit = UNIT_NAME,
	.kinds = UINT32_MAX,
	.sets = EVERY_SET,
	.ascending = true,
};

static const struct column trend_column = {
	.key = "trend",
	.title = "TREND",
	.help = "Recent IPC or, where there is none, recent CPU use",
	.unit = UNIT_TREND,
	.width = 9,
	.kinds = KIND(BY_CGROUP),
	.sets = IN_SET(SET_COUNTERS),
	.priority = 3,
};

static char *keep_text(struct catalog *catalog, char *text)
{
	return vec_push(&catalog->strings, text);
}

char *column_key(const char *start, const char *end)
{
	char *key = xasprintf("%s%s", start, end);

	for (char *c = strpbrk(key, "-:"); c; c = strpbrk(c, "-:"))
		*c = '_';
	return key;
}

static struct column metric_column(int id, enum unit unit, int priority)
{
	return (struct column){ .unit = unit,
				.kinds = view_kinds(ROWS_COUNTED),
				.sets = IN_SET(SET_COUNTERS),
				.priority = priority,
				.of_metric = true,
				.metric = id };
}

static void add_event(struct catalog *catalog, const struct usual_event *kind, int event)
{
	struct column rate = metric_column(metric_of_rate(event), UNIT_COUNT, kind->priority);
	struct column ratio = metric_column(metric_of_ratio(event), UNIT_HUNDREDTHS, 4);

	rate.key = keep_text(catalog, column_key(kind->name, "_per_s"));
	rate.alias = keep_text(catalog, xstrdup(kind->name));
	rate.title = keep_text(catalog, xasprintf("%.*s/s", LONGEST_EVENT_TITLE, kind->title));
	rate.help = keep_text(catalog, xasprintf("The event %s, a second", kind->name));
	if (!kind->priority)
		rate.sets = 0;
	vec_push(&catalog->columns, rate);
	if (!kind->has_ratio)
		return;
	ratio.key = keep_text(catalog, column_key(kind->name, "_pki"));
	ratio.title = keep_text(catalog, xasprintf("%.*s/KI", LONGEST_EVENT_TITLE, kind->title));
	ratio.help = keep_text(catalog,
			       xasprintf("The event %s, per thousand instructions", kind->name));
	vec_push(&catalog->columns, ratio);
}

bool event_is_usual(const struct env *env, int event)
{
	for (const struct usual_event *usual = usual_events; usual->name; usual++)
		if (env_find_event(env, usual->name) == event)
			return true;
	return false;
}

static void add_metrics(struct catalog *catalog, const struct env *env, int first, int end)
{
	for (int id = first; id < end && metric_row(id); id++) {
		const struct metric *metric = metric_row(id);
		struct column column = metric_column(id, metric->unit, metric->priority);

		column.key = metric->key;
		column.alias = metric->alias;
		column.title = metric->title;
		column.help = metric->help;
		column.sets = metric->sets;
		if (id == METRIC_CPU_PCT || id == METRIC_MPKI)
			column.kinds |= view_kinds(ROWS_RELATED);
		if (env && env->cache_level && (id == METRIC_MISS_PCT || id == METRIC_MPKI))
			column.title = keep_text(
				catalog, xasprintf("%.4s %s", env->cache_level, column.title));
		if (column.key)
			vec_push(&catalog->columns, column);
	}
}

static void add_columns(struct catalog *catalog, const struct column *columns, int by)
{
	for (; columns && columns->key; columns++) {
		struct column column = *columns;

		column.kinds = column.kinds ?: KIND(by);
		if (by != BY_CGROUP)
			column.sets = EVERY_SET;
		vec_push(&catalog->columns, column);
	}
}

/* In the order in which tables show them: what identifies a row comes before its metrics. */
void catalog_fill(struct catalog *catalog, const struct env *env)
{
	vec_push(&catalog->columns, name_column);
	for (int by = 0; by < VIEW_COUNT; by++)
		if (views[by]->rows != ROWS_PLAIN)
			add_columns(catalog, views[by]->columns, by);
	add_metrics(catalog, env, METRIC_CPU_PCT, METRIC_MISS_PCT);
	vec_push(&catalog->columns, trend_column);
	add_metrics(catalog, env, METRIC_MISS_PCT, HEADLINE_METRICS);
	for (const struct usual_event *usual = usual_events; usual->name; usual++)
		add_event(catalog, usual, env ? env_find_event(env, usual->name) : -1);
	for (int event = 0; env && event < env->event_count; event++) {
		const char *name = env->events[event].name;

		if (!event_is_usual(env, event))
			add_event(catalog, &(struct usual_event){ name, name, 2, true }, event);
	}
	add_metrics(catalog, env, HEADLINE_METRICS, INT_MAX);
	add_columns(catalog, cgroup_columns, BY_CGROUP);
	add_columns(catalog, budget_columns, BY_CGROUP);
	for (int by = 0; by < VIEW_COUNT; by++)
		if (views[by]->rows == ROWS_PLAIN)
			add_columns(catalog, views[by]->columns, by);
}

void catalog_clear(struct catalog *catalog)
{
	vec_each(text, &catalog->strings)
		free(*text);
	vec_free(&catalog->strings);
	vec_free(&catalog->columns);
}

const struct column *catalog_find(const struct catalog *catalog, const char *name,
				  struct error *error)
{
	autofree char *word = text_trim(name);
	const char *nearest = "cpu_pct";

	vec_each(column, &catalog->columns)
		if (text_same_word(word, column->key))
			return column;
	vec_each(column, &catalog->columns) {
		/* "MISS%" still names the column whose title is "L3 MISS%". */
		const char *last_word = strrchr(column->title, ' ');

		if (text_same_word(word, column->title) ||
		    (last_word && text_same_word(word, last_word + 1)) ||
		    (column->alias && text_same_word(word, column->alias)))
			return column;
		if (error && text_distance(word, column->key) < text_distance(word, nearest))
			nearest = column->key;
	}
	if (error)
		error_usage(
			error,
			"unknown column '%.80s'; the nearest is %s, and --list-columns has them all",
			word, nearest);
	return NULL;
}

bool column_listed(const column_list *columns, const struct column *column)
{
	vec_each(listed, columns)
		if (*listed == column)
			return true;
	return false;
}

int catalog_pick(const struct catalog *catalog, const char *names, column_list *columns,
		 struct error *error)
{
	word_list words = parse_words(names);
	int result = 0;

	for (size_t i = 0; i < words.len && !result; i++) {
		const struct column *column = catalog_find(catalog, words.at[i], error);

		if (!column)
			result = -1;
		else if (!column_listed(columns, column))
			vec_push(columns, column);
	}
	parse_words_free(&words);
	return result;
}

bool column_counted(const struct column *column, const struct model *model)
{
	return !column->of_metric || metric_counted(model->metrics, column->metric);
}

/* Without a budget, its columns would only push others off the screen. */
static bool is_offered(const struct column *column, const struct model *model)
{
	return column_counted(column, model) &&
	       (column->details != DETAIL_BUDGET || model->has_budgets);
}

bool catalog_offers(const struct model *model, enum column_set set)
{
	vec_each(column, &model->catalog.columns)
		if (column->sets == IN_SET(set) && is_offered(column, model))
			return true;
	return false;
}

static bool has_core_types(const struct env *env)
{
	return env->cpus.len && env->cpus.at[0].core_type[0];
}

void catalog_set(const struct model *model, enum column_set set, enum breakdown kind,
		 column_list *columns)
{
	vec_each(column, &model->catalog.columns)
		if ((column->sets & IN_SET(set)) && (column->kinds & KIND(kind)) &&
		    (strcmp(column->key, "core_type") != 0 || has_core_types(model->env)) &&
		    is_offered(column, model))
			vec_push(columns, column);
}

const struct column *column_recorded(const struct column *column, const struct model *model,
				     const struct sample *sample)
{
	const uint32_t stats = sample_stats(sample);

	if (!column->fallback)
		return column;
	const struct column *fallback = catalog_find(&model->catalog, column->fallback, NULL);

	return !(stats & column->stats) && (stats & fallback->stats) ? fallback : column;
}

bool column_has_value(const struct column *column)
{
	return column->value || column->of_metric || column->stats;
}

double column_value(const struct column *column, const struct row *row)
{
	if (!(column->kinds & KIND(row->kind)) || !column_has_value(column))
		return NAN;
	if (column->value)
		return column->value(row);
	if (column->of_metric)
		return metric_value(&row->input, column->metric);
	/* A level as it is and a flow per second, in the column's unit. */
	const struct stat_value *stat =
		sample_stat_value(row->rollup->sample, row->id, __builtin_ctz(column->stats));

	if (!stat || (stat_is_flow(stat->stat) && !stat->span_ns))
		return NAN;
	if (stat_is_flow(stat->stat)) {
		const double rate = 1e9 * (double)stat->value / (double)stat->span_ns;

		/* Nanoseconds a second make a percentage of the time. */
		return column->unit == UNIT_TENTHS ? rate / 1e7 : rate;
	}
	if (stat->value == STAT_UNLIMITED)
		return INFINITY;
	return column->unit == UNIT_CPUS ? (double)stat->value / 1000 : (double)stat->value;
}
