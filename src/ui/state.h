/*
 * Everything that the browser knows. Keys and samples change the settings; state_build() then
 * derives what is shown from them, and drawing changes nothing but the hotspots.
 *
 * Settings name cgroups by id and columns by key, since the model can be replaced under them.
 */
#pragma once

#include "model/analysis/baseline.h"
#include "model/views/view.h"
#include "report/format/cell.h"
#include "sample/source/driver.h"
#include "ui/browser.h"
#include "ui/draw/layout.h"
#include "ui/survey.h"

struct state;

enum {
	TYPED_SIZE = 512,
	EVENT_SIZE = 256,
	TITLE_SIZE = 32,
	SET_CUSTOM = SET_COUNT
};

/* One view of one cgroup. Drilling down pushes a place, and backing up pops one. */
struct place {
	enum breakdown by;
	uint64_t root;
	uint32_t pid, tid; /* whose threads, or whose stacks */
	bool self;	   /* it leaves out the cgroups below, whatever the setting */
	char process[COMM_SIZE];
	uint64_t focus;		       /* as in a query */
	char event[EVENT_SIZE];	       /* to sample; empty for the best that the host has */
	char event_column[TITLE_SIZE]; /* the title of the column that it was chosen by */
	char filter[TYPED_SIZE];
	bool moved;	   /* until then the cursor stays at the top */
	bool seeks_cursor; /* the way to its cgroup is to be unfolded */
	bool seeks_match;  /* the filter has changed, and the cursor goes to its first match */
	uint64_t cursor_id;
	size_t cursor, scroll; /* a flame graph scrolls by levels */
};

struct sort_order {
	char *key; /* NULL for the usual */
	bool reverse;
};

enum prompt {
	PROMPT_NONE,
	PROMPT_FILTER,
	PROMPT_TIME
};

/* Somewhere to click. */
struct hotspot {
	int y, x, end;
	void (*click)(struct state *state, int argument);
	int argument;
};

/* When samples are asked for. */
struct refresh {
	uint64_t delay_ns;
	bool playing; /* a recording */
	bool ended;
};

struct state {
	const struct browser_options *options;
	const struct glyphs *glyphs;
	struct model model;
	struct driver driver;
	struct refresh refresh;
	struct trouble trouble; /* in the whole recording, or else in the samples so far */
	struct survey survey;
	/* Settings: */
	VEC(struct place) places; /* never empty once the browser is open */
	struct sort_order orders[VIEW_COUNT];
	int set;
	bool flat, self, all, pane, help;
	size_t help_scroll;
	struct idmap unfolded;
	bool folds_chosen; /* the user has taken over the folding */
	bool unfold_new;   /* and wants it all open */
	uint64_t stamp;	   /* of the interval shown; 0 follows the newest */
	struct baseline *baseline;
	char sampled[EVENT_SIZE]; /* the demand's stack_event points here */
	enum prompt prompt;
	char typed[TYPED_SIZE];
	char *status; /* until the next key; NULL for none */
	bool status_is_error;
	bool snapshot_due; /* at the next sample, which will have read every row's files */
	uint64_t clicked_ns;
	bool quit;
	/* Derived: */
	struct rollup *rollup;
	struct query query;
	struct table table;
	column_list columns;
	column_list
		blanks; /* those of them that come from files, and that no row has a figure for */
	int name_width; /* of the longest, with its tree lines */
	slot_list slots;
	struct band bands[BAND_COUNT];
	VEC(struct hotspot) hotspots;
};

/* Derives the rollup and the rows from the model and the settings. */
void state_build(struct state *state);
/* Places the bands and columns on the screen as it now is, and scrolls to the cursor. */
void state_arrange(struct state *state);
void state_clear(struct state *state);
struct place *state_place(const struct state *state);
/* Opens a view of a cgroup on top of the present one. */
struct place *state_open_view(struct state *state, enum breakdown by, const struct node *root);
/* NULL if there are no rows. */
const struct row *state_row(const struct state *state);
/* The cgroup under the cursor, or the one that the view is of. */
const struct node *state_selection(const struct state *state);
/* Its figures. */
struct row state_selection_row(const struct state *state);
/* The process or thread under the cursor, or else the same. */
struct row state_subject_row(const struct state *state);
/* Allocated: the name of either. */
char *state_name_subject(const struct row *row);
bool state_replays(const struct state *state);
void state_move_to(struct state *state, size_t row);
__attribute__((format(printf, 3, 4))) void state_say(struct state *state, bool is_error,
						     const char *format, ...);
/* Whether Tab leads to it. */
bool state_offers_set(const struct state *state, int set);
