#include "report/csv/writer.h"
#include "report/diff/diff.h"

static void write_pair(struct csv_writer *csv, const struct comparison *comparison,
		       const measure_list *measures, const struct pair *pair)
{
	static const char *const prefixes[SIDE_COUNT] = { "before_", "after_" };
	struct field_writer *out = &csv->fields;

	diff_write_identity(out, pair);
	for (int side = 0; side < SIDE_COUNT && !pair->function; side++) {
		csv->prefix = prefixes[side];
		out->count(out, "cgroups", pair->sides[side].nodes.len, true);
	}
	vec_each(measure, measures) {
		const char *key = measure->column->key;

		for (int side = 0; side < SIDE_COUNT; side++) {
			csv->prefix = prefixes[side];
			out->real(out, key, comparison_value(comparison, pair, measure, side));
		}
		csv->prefix = "change_";
		out->real(out, key, comparison_change(comparison, pair, measure));
	}
	csv_writer_end_line(csv);
}

void diff_csv(FILE *stream, const struct comparison *comparison)
{
	const struct row no_function = { .kind = BY_FUNCTION };
	const struct pair blank = { .function =
					    comparison->by == BY_FUNCTION ? &no_function : NULL };
	struct csv_writer csv = csv_writer_begin(stream);
	measure_list measures = comparison_measures(comparison);

	write_pair(&csv, comparison, &measures, &blank);
	csv.header = false;
	vec_each(pair, &comparison->pairs)
		write_pair(&csv, comparison, &measures, pair);
	vec_free(&measures);
}
