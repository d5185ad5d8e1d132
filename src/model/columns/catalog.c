#include "model/columns/columns.h"

#include <limits.h>
#include <math.h>

#include "base/parse.h"
#include "base/text.h"
#include "model/columns/table.h"
#include "model/model.h"

#define COUNTED (KIND(BY_CGROUP) | KIND(BY_PROCESS) | KIND(BY_THREAD) | KIND(BY_CPU))

enum {
	LONGEST_EVENT_TITLE = 14
};

const char *const column_set_names[SET_COUNT] = { "Counters", "Scheduling", "Resources", "Caches",
						  "Pipeline" };

/* These have columns on every host, so that a script can name them where they are not counted. */
static const struct usual_event {
	const char *name, *title;
	int priority; /* 0: the fixed columns say it better, and no set shows it */
	bool has_ratio;
} usual_events[] = {
	{ "cycles", "CYCLES", 0, false },	  { "instructions", "INSTR", 4, false },
	{ "cache-references", "REFS", 0, false }, { "cache-misses", "MISSES", 4, false },
	{ "page-faults", "FAULTS", 2, true },
};

static char *keep(struct catalog *catalog, char *text)
{
	return vec_push(&catalog->strings, text);
}

static char *event_key(struct catalog *catalog, const char *name, const char *suffix)
{
	char *key = keep(catalog, xasprintf("%s%s", name, suffix));

	for (char *c = key; (c = strpbrk(c, "-:")); c++)
		*c = '_';
	return key;
}

static double metric_column_value(const struct row *row, const struct column *column)
{
	return metric_value(&row->input, column->metric);
}

static struct column metric_column(int id, enum unit unit, int priority)
{
	return (struct column){ .unit = unit,
				.value = metric_column_value,
				.kinds = COUNTED,
				.sets = IN_SET(SET_COUNTERS),
				.priority = priority,
				.of_metric = true,
				.metric = id };
}

static void add_event(struct catalog *catalog, const struct usual_event *kind, int event)
{
	struct column rate = metric_column(metric_of_rate(event), UNIT_COUNT, kind->priority);
	struct column ratio = metric_column(metric_of_ratio(event), UNIT_HUNDREDTHS, 4);

	rate.key = event_key(catalog, kind->name, "_per_s");
	rate.alias = keep(catalog, xstrdup(kind->name));
	rate.title = keep(catalog, xasprintf("%.*s/s", LONGEST_EVENT_TITLE, kind->title));
	rate.help = keep(catalog, xasprintf("The event %s, a second", kind->name));
	if (!kind->priority)
		rate.sets = 0;
	vec_push(&catalog->columns, rate);
	if (!kind->has_ratio)
		return;
	ratio.key = event_key(catalog, kind->name, "_pki");
	ratio.title = keep(catalog, xasprintf("%.*s/KI", LONGEST_EVENT_TITLE, kind->title));
	ratio.help =
		keep(catalog, xasprintf("The event %s, per thousand instructions", kind->name));
	vec_push(&catalog->columns, ratio);
}

static void add_events(struct catalog *catalog, const struct env *env)
{
	uint32_t usual = 0;

	for (size_t i = 0; i < ARRAY_SIZE(usual_events); i++) {
		const int event = env ? env_find_event(env, usual_events[i].name) : -1;

		add_event(catalog, &usual_events[i], event);
		usual |= event < 0 ? 0 : 1U << event;
	}
	for (int event = 0; env && event < env->event_count; event++) {
		const char *name = env->events[event].name;

		if (!(usual & (1U << event)))
			add_event(catalog, &(struct usual_event){ name, name, 2, true }, event);
	}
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
			column.kinds |= KIND(BY_NEIGHBOUR);
		if (env && env->cache_level && (id == METRIC_MISS_PCT || id == METRIC_MPKI))
			column.title =
				keep(catalog, xasprintf("%.4s %s", env->cache_level, column.title));
		if (column.key)
			vec_push(&catalog->columns, column);
	}
}

void catalog_fill(struct catalog *catalog, const struct env *env)
{
	for (size_t i = 0; i < fixed_column_count; i++) {
		const bool is_trend = fixed_columns[i].unit == UNIT_TREND;

		if (is_trend)
			add_metrics(catalog, env, METRIC_CPU_PCT, METRIC_MISS_PCT);
		vec_push(&catalog->columns, fixed_columns[i]);
		if (!is_trend)
			continue;
		add_metrics(catalog, env, METRIC_MISS_PCT, HEADLINE_METRICS);
		add_events(catalog, env);
		add_metrics(catalog, env, HEADLINE_METRICS, INT_MAX);
	}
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

bool catalog_offers(const struct model *model, enum column_set set)
{
	vec_each(column, &model->catalog.columns)
		if (column->sets == IN_SET(set) && column_counted(column, model))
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
		    column_counted(column, model))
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

double column_value(const struct column *column, const struct row *row)
{
	return column->value && (column->kinds & KIND(row->kind)) ? column->value(row, column)
								  : NAN;
}
