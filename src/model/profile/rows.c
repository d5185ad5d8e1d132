#include "model/profile/rows.h"

#include <inttypes.h>
#include <math.h>

#include "base/timespec.h"
#include "model/analysis/baseline.h"
#include "sample/off_cpu.h"

enum {
	OWN_DATA,
	OWN_IS_BEFORE
};

/* What a row that only names its columns has. */
static const struct profile_row no_row;

const struct profile_row *profile_row(const struct row *row)
{
	return row->own[OWN_DATA].data ?: &no_row;
}

struct row profile_row_before(const struct row *row)
{
	struct row before = *row;

	before.own[OWN_IS_BEFORE].count = true;
	return before;
}

static const struct profile_figures *row_figures(const struct row *row)
{
	return &profile_row(row)->sides[row->own[OWN_IS_BEFORE].count ? SIDE_BEFORE : SIDE_AFTER];
}

void profile_table_begin(struct table *table, struct profile sides[SIDE_COUNT],
			 const struct rollup *rollup, const struct query *query)
{
	const struct profile *now = &sides[SIDE_AFTER];
	char span[TIME_SIZE];

	profile_gather(&sides[SIDE_AFTER], rollup, query);
	table->measured = now->span_ns;
	if (!table->measured)
		return;
	if (query->baseline) {
		baseline_profile(query->baseline, &sides[SIDE_BEFORE], rollup, query);
		table->usual_columns = "self_per_s,total_per_s,self_pct,total_pct,object";
	} else if (profile_is_timed(now)) {
		table->usual_columns = "self_pct,total_pct,self_ms,object";
	}
	table->span_ns = now->span_ns;
	table->lost_samples = now->lost;
	format_duration(span, now->span_ns);
	table->banner = vec_push(&table->strings,
				 xasprintf("%s, %s over the last %s", now->event,
					   profile_is_timed(now) ? "timed" : "sampled", span));
	table->summary =
		vec_push(&table->strings, xasprintf("%s, %" PRIu64 " %s lost", now->event,
						    now->lost, stack_event_unit(now->event)));
}

struct profile_row *profile_table_add(struct table *table, const struct row *model,
				      const struct profile sides[SIDE_COUNT],
				      const struct stack_count *count)
{
	struct profile_row *own = xcalloc(1, sizeof(*own));
	struct row *row = vec_add(&table->rows);

	vec_push(&table->strings, (char *)own);
	own->id = count->id;
	own->name = vec_push(&table->strings, stack_count_name(count, &own->object));
	own->self = count->self[SIDE_AFTER];
	own->growth = profile_growth(sides, count);
	for (int side = 0; side < SIDE_COUNT; side++) {
		const struct profile *profile = &sides[side];

		own->sides[side] = (struct profile_figures){
			.self_pct = profile_share(profile, count->self[side]),
			.total_pct = profile_share(profile, count->total[side]),
			.self_per_s = profile_rate(profile, count->self[side]),
			.total_per_s = profile_rate(profile, count->total[side]),
			.self_ms =
				profile_is_timed(profile) ? (double)count->self[side] / 1e3 : NAN,
		};
	}
	*row = *model;
	row->id = count->id;
	/* Threads block in the kernel, so no function of a program has time of its own. */
	if (profile_is_timed(&sides[SIDE_AFTER]))
		row->weight = count->total[SIDE_AFTER];
	row->label = own->name;
	row->own[OWN_DATA].data = own;
	return own;
}

void profile_row_write(struct field_writer *out, const struct row *row)
{
	const struct profile_row *own = profile_row(row);
	const struct profile_figures *figures = row_figures(row);

	out->text(out, out->flat ? "function" : "name", own->name);
	out->text(out, "object", own->object);
	out->count(out, "samples", own->self, true);
	out->real(out, "self_pct", figures->self_pct);
	out->real(out, "total_pct", figures->total_pct);
	out->real(out, "self_per_s", figures->self_per_s);
	out->real(out, "total_per_s", figures->total_per_s);
	out->real(out, "self_ms", figures->self_ms);
}

static double self_share(const struct row *row)
{
	return row_figures(row)->self_pct;
}

static double total_share(const struct row *row)
{
	return row_figures(row)->total_pct;
}

static double self_rate(const struct row *row)
{
	return row_figures(row)->self_per_s;
}

static double total_rate(const struct row *row)
{
	return row_figures(row)->total_per_s;
}

static double self_time(const struct row *row)
{
	return row_figures(row)->self_ms;
}

/* The counts of spans that differ in length do not compare. */
static double self_count(const struct row *row)
{
	return row->own[OWN_IS_BEFORE].count ? NAN : (double)profile_row(row)->self;
}

static const char *object_text(const struct row *row)
{
	return profile_row(row)->object;
}

const struct column profile_columns[] = {
	{
		.key = "self_pct",
		.title = "SELF%",
		.help = "Samples in the function itself",
		.unit = UNIT_TENTHS,
		.value = self_share,
		.kinds = PROFILE_KINDS,
	},
	{
		.key = "total_pct",
		.title = "TOTAL%",
		.help = "Samples in the function or in what it called",
		.unit = UNIT_TENTHS,
		.value = total_share,
		.kinds = PROFILE_KINDS,
		.priority = 1,
	},
	{
		.key = "samples",
		.title = "SAMPLES",
		.help = "The number of samples in the function itself",
		.unit = UNIT_COUNT,
		.value = self_count,
		.kinds = PROFILE_KINDS,
		.priority = 3,
	},
	{
		.key = "self_per_s",
		.title = "SELF/s",
		.help = "Samples a second in the function itself; off the CPU, microseconds a second",
		.unit = UNIT_COUNT,
		.value = self_rate,
		.kinds = PROFILE_KINDS,
	},
	{
		.key = "total_per_s",
		.title = "TOTAL/s",
		.help = "The same, in the function or in what it called",
		.unit = UNIT_COUNT,
		.value = total_rate,
		.kinds = PROFILE_KINDS,
		.priority = 1,
	},
	{
		.key = "self_ms",
		.title = "BLOCKED ms",
		.help = "Off the CPU, the milliseconds for which the function itself was blocked",
		.unit = UNIT_TENTHS,
		.value = self_time,
		.kinds = PROFILE_KINDS,
		.priority = 3,
	},
	{
		.key = "object",
		.title = "OBJECT",
		.help = "The program or library that holds the function",
		.unit = UNIT_TEXT,
		.text = object_text,
		.kinds = PROFILE_KINDS,
		.width = 16,
		.elastic = true,
		.priority = 2,
		.ascending = true,
	},
	{ 0 },
};
