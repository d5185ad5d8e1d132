/* The fields that JSON and CSV have in common, from the schema and the columns. */
#include "report/report.h"
#include "sample/schema.h"

void report_numbers(struct field_writer *out, const struct metric_input *input, int first, int end)
{
	for (int i = first; i < end; i++)
		out->count(out, schema_numbers[i].name, *counts_number(input->counts, i),
			   metric_has_number(input, i));
}

void report_columns(struct field_writer *out, const column_list *columns, const struct row *row)
{
	vec_each(entry, columns) {
		const struct column *column = *entry;

		if (!(column->kinds & KIND(row->kind)))
			continue;
		if (column->text)
			out->text(out, column->key, column->text(row));
		else if (column_has_value(column))
			out->real(out, column->key, column_value(column, row));
	}
}
