#include "ui/draw/layout.h"

#include <assert.h>
#include <sys/param.h>

#include "model/views/view.h"
#include "report/format/cell.h"

enum {
	FEWEST_ROWS = 4,
	NARROWEST_NAME = 14,
	USUAL_NAME = 32,
	NAME_STEP = 8, /* so that figures seldom move as names come and go */
	BLANK_PRIORITY = 100,
	SQUEEZED_BELOW = 100,
	SQUEEZED_BY = 10,
	WIDEST_TREND = 30,
	WIDEST_TEXT = 48,
	MARGINS = 2
};

void layout_bands(struct band bands[BAND_COUNT], int height)
{
	static const enum band_id by_need[] = {
		BAND_HEADING,  BAND_TITLE, BAND_KEYS,	  BAND_NOTICES, BAND_CRUMBS, BAND_FINDING,
		BAND_WARNINGS, BAND_HOST,  BAND_TIMELINE, BAND_PANE,	BAND_BANNER,
	};
	const int least_rows = MIN(FEWEST_ROWS, (height + 2) / 3);
	int spare = height - least_rows;

	for (size_t i = 0; i < ARRAY_SIZE(by_need); i++) {
		struct band *band = &bands[by_need[i]];

		band->height = MIN(band->height, spare);
		spare -= band->height;
	}
	bands[BAND_ROWS].height = least_rows + spare;
	for (int id = 0; id < BAND_COUNT; id++)
		bands[id].y = id ? bands[id - 1].y + bands[id - 1].height : 0;
}

static int used_beside_name(const slot_list *slots)
{
	int used = 0;

	for (size_t i = 1; i < slots->len; i++)
		used += slots->at[i].width + MARGINS;
	return used;
}

static bool has_column(const slot_list *slots, const char *key)
{
	vec_each(slot, slots)
		if (!strcmp(slot->column->key, key))
			return true;
	return false;
}

/* Where lost time needs the room, MPKI says enough of the cache. */
static int get_priority(const slot_list *slots, const struct column *column)
{
	const bool yields = !strcmp(column->key, "miss_pct") && has_column(slots, "lost_pct");

	return column->priority + 2 * yields;
}

/* False when only what must stay is left. */
static bool drop_column(slot_list *slots, const struct layout_request *request, int least_priority)
{
	struct column_slot *worst = NULL;

	for (size_t i = 1; i < slots->len; i++) {
		const int priority = column_listed(request->blanks, slots->at[i].column)
					     ? BLANK_PRIORITY
					     : get_priority(slots, slots->at[i].column);

		if (slots->at[i].column != request->sort && priority >= least_priority) {
			worst = &slots->at[i];
			least_priority = priority;
		}
	}
	if (!worst)
		return false;
	slots->len--;
	memmove(worst, worst + 1, (size_t)(slots->at + slots->len - worst) * sizeof(*worst));
	return true;
}

static int wanted_name_width(enum breakdown kind, int width)
{
	if (views[kind]->short_names)
		return COMM_SIZE + MARGINS;
	if (views[kind]->explains)
		return width / 2 - MARGINS;
	return MAX(MIN(width * 2 / 5, USUAL_NAME), width / 3);
}

void layout_columns(slot_list *slots, const struct layout_request *request, int width)
{
	const column_list *columns = request->columns;
	const enum breakdown kind = request->kind;
	const bool changes = request->changes;
	const int name_most = MAX(roundup(request->name_width + 2 * MARGINS, NAME_STEP),
				  views[kind]->short_names ? 0 : USUAL_NAME);
	const int name_wants = MIN(wanted_name_width(kind, width), name_most);

	assert(columns->len && columns->at[0]->unit == UNIT_NAME);
	slots->len = 0;
	vec_each(column, columns)
		vec_push(slots,
			 ((struct column_slot){
				 *column, 0,
				 cell_width(*column, changes && (*column)->unit > UNIT_TREND) }));
	/* Names give up some room so that lost time fits beside the counters at 80 columns. */
	const bool squeezed =
		kind == BY_CGROUP && width < SQUEEZED_BELOW && has_column(slots, "lost_pct");
	const int name_needs = name_wants - (squeezed ? SQUEEZED_BY : 0);

	while (width - used_beside_name(slots) < name_needs && drop_column(slots, request, 2))
		continue;
	while (width - used_beside_name(slots) < NARROWEST_NAME && drop_column(slots, request, 0))
		continue;
	int spare = width - used_beside_name(slots) - name_wants;

	/* Trends and text share with the name whatever is to spare. */
	vec_each(slot, slots) {
		const enum unit unit = slot->column->unit;
		const int widest = unit == UNIT_TREND	   ? WIDEST_TREND
				   : slot->column->elastic ? WIDEST_TEXT
							   : 0;
		const int more = MAX(MIN(spare / 2, widest - slot->width), 0);

		slot->width += more;
		spare -= more;
	}
	const int rest = MAX(width - used_beside_name(slots) - 1, 0);
	struct column_slot *last = vec_last(slots);

	/* Figures stay near their names, however wide the screen. */
	slots->at[0].width = MIN(rest, name_most);
	if (last->column->text)
		last->width += rest - slots->at[0].width;
	for (size_t i = 1; i < slots->len; i++)
		slots->at[i].x = slots->at[i - 1].x + slots->at[i - 1].width + MARGINS;
}
