/* All that differs between views. The screen, the reports and --by know a view only by this. */
#pragma once

#include "model/table.h"

/* Takes the fields that identify a row, for JSON or CSV. */
struct field_writer {
	bool flat; /* CSV: the cgroup's fields are on the same line, so keys must differ from its */
	void (*count)(struct field_writer *out, const char *key, uint64_t count, bool measured);
	void (*real)(struct field_writer *out, const char *key, double value);
	void (*text)(struct field_writer *out, const char *key, const char *text);
};

/* What a row stands for, and so which columns and marks it has. */
enum row_type {
	ROWS_COUNTED, /* a part of a cgroup's counts: it has every metric */
	ROWS_RELATED, /* another cgroup: it has the metrics that are chosen for it */
	ROWS_PLAIN,   /* it has only its view's own columns */
};

struct view {
	const char *name;     /* the value of --by */
	const char *plural;   /* the key of its list in JSON; --by takes it too */
	const char *spelling; /* another that --by takes, with or without an s; or NULL */
	const char *title;    /* of the name column */
	const char *breadcrumb;
	const char *empty; /* said when it was measured and has no rows */
	/* On the screen: the key that opens it, or 0, and its help, hint and rank as in keys.h. */
	char key;
	const char *help, *hint;
	int rank;

	uint32_t detail;	   /* what its rows are made from, or 0 */
	const char *usual_sort;	   /* NULL keeps them as listed, and reports then ignore --sort */
	const char *usual_columns; /* their keys; NULL for all that it has */
	enum row_type rows;
	bool searched; /* a filter marks its rows, and leaves out none */
	bool tasks;    /* in JSON and CSV, rows are listed only under the cgroup that they are in */
	bool per_cgroup; /* a text report has a table for each cgroup, not one for them all */
	bool verdict;	 /* reports give the cgroup's verdict with the rows */
	bool explains;	 /* its banner is the evidence and its summary advice; JSON has the budget,
			    not   rows */
	bool of_processes; /* the budget's busiest processes stand in for `detail`; -a adds to it */
	bool short_names;  /* no longer than a task's */
	bool cpu_map;	   /* rows are CPUs, which the screen also draws as bars */
	const char *summary_label, *footnote_label; /* of the table's, in a text report */

	/* Its own columns, or NULL. They end with a NULL key, and every set shows them. */
	const struct column *columns;

	const char
		*added_fields; /* keys of columns that JSON has as fields, and CSV last; or NULL */

	/* Adds the rows, and any banner and summary. A breakdown is filtered and sorted afterwards.
	 */
	void (*list)(struct table *table, const struct rollup *rollup, const struct query *query);
	/* Where Enter leads from a row: `by`, `root`, `pid` and `self`. May be NULL. */
	struct query (*drill)(const struct query *query, const struct row *row);
	/* A breakdown's fields, which come before any counts and metrics. */
	void (*write_fields)(struct field_writer *out, const struct row *row);
};

#define VIEW_DECLARATION(id, name) extern const struct view name;
EACH_VIEW(VIEW_DECLARATION)
extern const struct view *const views[VIEW_COUNT];
/* Of a process's row. */
const char *process_command(const struct row *row);

/* The view that --by means by `word`, in any of its spellings; or -1. */
int view_find(const char *word);
/* What must be demanded for a view's rows. */
uint32_t view_details(enum breakdown by, const struct query *query);
/* The KIND()s of the views whose rows are of that type. */
uint32_t view_kinds(enum row_type rows);

/* The fields that say which cgroup `node` is. */
void view_write_cgroup(struct field_writer *out, const struct node *node);

/* For the views themselves: */

/* Copies the accounts that the query covers. */
void view_gather(account_list *gathered, const account_list *from, const struct rollup *rollup,
		 const struct query *query);
void view_add_account(struct table *table, const struct rollup *rollup, const struct query *query,
		      const struct account *account, const char *label);
/* Adds up the threads in the table's storage that have one key, and lists those that ran or
 * stalled. */
void view_add_tasks(struct table *table, const struct rollup *rollup, const struct query *query);
/* Sorts by the table's column. What was not measured comes last, either way round. */
void table_sort(const struct table *table, const struct query *query, struct row *rows,
		size_t count);
