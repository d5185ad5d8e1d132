/* The catalog of columns, which feeds the screen, reports, sorting, help and the manual. */
#pragma once

#include "base/error.h"
#include "model/row.h"

struct model;

extern const char *const column_set_names[SET_COUNT];

#define KIND(breakdown) (1U << (breakdown))

struct column {
	const char *key;   /* for options, JSON and CSV */
	const char *alias; /* also accepted when typed */
	const char *title, *help;
	enum unit unit;
	/*
	 * NaN when it was not measured, infinite for a limit that is not set. Without this
	 * function, the value is that of the metric or the one stat that it needs.
	 */
	double (*value)(const struct row *row);
	const char *(*text)(const struct row *row); /* NULL when it was not measured */
	int width;				    /* of text; figures have their unit's */
	bool elastic;				    /* wider where there is room */
	uint32_t kinds;	   /* KIND()s of the rows that have it; 0 for its view's */
	uint32_t sets;	   /* a bit for each set that shows it */
	int priority;	   /* a narrow screen drops the highest first */
	bool ascending;	   /* when sorted on, unless reversed */
	bool among_fields; /* its view's write_fields() has it already */
	/* What it needs: */
	bool of_metric; /* it is the metric with this id, or is made from it */
	int metric;
	uint32_t stats, details;
	const char *fallback; /* the key of a column to show where a recording has only that */
};

typedef VEC(const struct column *) column_list;

/* An event with columns on every host, so that a script can name them where it is not counted. */
struct usual_event {
	const char *name, *title;
	int priority; /* 0: the metrics say it better, and no set shows it */
	bool has_ratio;
};

/* Each ends with a row of zeros. */
extern const struct usual_event usual_events[];
extern const struct column cgroup_columns[], budget_columns[];

/* The views' columns, the metrics, and two for each event. */
struct catalog {
	VEC(struct column) columns;
	VEC(char *) strings;
};

/* `env` may be NULL, for the columns that every host has. */
void catalog_fill(struct catalog *catalog, const struct env *env);
void catalog_clear(struct catalog *catalog);
/* By key, alias or title, in any case. Else NULL and, unless `error` is NULL, a usage error. */
const struct column *catalog_find(const struct catalog *catalog, const char *name,
				  struct error *error);
/* Appends the columns that `names` lists, but for those that are there already. */
int catalog_pick(const struct catalog *catalog, const char *names, column_list *columns,
		 struct error *error);
/* Appends what a set shows for one kind of row, leaving out what this env cannot measure. */
void catalog_set(const struct model *model, enum column_set set, enum breakdown kind,
		 column_list *columns);

/* Whether the env can measure any of what is particular to a set. */
bool catalog_offers(const struct model *model, enum column_set set);

/* Whether the env counts the events that it needs. */
bool column_counted(const struct column *column, const struct model *model);
/* The column itself, or its fallback if `sample` has readings for that alone. */
const struct column *column_recorded(const struct column *column, const struct model *model,
				     const struct sample *sample);
bool column_listed(const column_list *columns, const struct column *column);
double column_value(const struct column *column, const struct row *row);
bool column_has_value(const struct column *column);
/* Allocated: the two joined, with '_' for what an event's name has and a key may not. */
char *column_key(const char *start, const char *end);
/* Whether a listed event is one of usual_events[]. */
bool event_is_usual(const struct env *env, int event);
