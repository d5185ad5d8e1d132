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

void report_added_fields(struct field_writer *out, const column_list *written,
			 const struct row *row)
{
	column_list fields = { 0 };

	if (!views[row->kind]->added_fields)
		return;
	catalog_pick(&row->rollup->model->catalog, views[row->kind]->added_fields, &fields, NULL);
	vec_each(field, &fields)
		if (!written || !column_listed(written, *field))
			out->text(out, (*field)->key, (*field)->text(row));
	vec_free(&fields);
}
