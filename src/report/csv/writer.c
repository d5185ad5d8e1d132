#include "report/csv/writer.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

static void write_quoted(FILE *stream, const char *bytes)
{
	autofree char *text = text_inert(bytes);
	const bool quoted = strpbrk(text, "\",;");
	const char first = text[strspn(text, " ")];

	if (quoted)
		fputc('"', stream);
	/* A spreadsheet would run it as a formula. */
	if (first && strchr("=+-@", first))
		fputc('\'', stream);
	for (const char *c = text; *c; c++) {
		if (*c == '"')
			fputc('"', stream);
		fputc(*c, stream);
	}
	if (quoted)
		fputc('"', stream);
}

/* Returns the stream for the value, or NULL in the header. */
static FILE *begin_field(struct field_writer *out, const char *key)
{
	struct csv_writer *csv = container_of(out, struct csv_writer, fields);

	if (csv->begun)
		fputc(',', csv->stream);
	csv->begun = true;
	if (!csv->header)
		return csv->stream;
	autofree char *name = column_key(csv->prefix, key);

	write_quoted(csv->stream, name);
	return NULL;
}

static void write_text(struct field_writer *out, const char *key, const char *text)
{
	FILE *stream = begin_field(out, key);

	if (stream && text)
		write_quoted(stream, text);
}

static void write_count(struct field_writer *out, const char *key, uint64_t count, bool measured)
{
	FILE *stream = begin_field(out, key);

	if (stream && measured)
		fprintf(stream, "%" PRIu64, count);
}

static void write_real(struct field_writer *out, const char *key, double value)
{
	FILE *stream = begin_field(out, key);

	if (stream && isfinite(value))
		fprintf(stream, fabs(value) < 1e5 ? "%.6f" : "%.0f", value);
}

struct csv_writer csv_writer_begin(FILE *stream)
{
	return (struct csv_writer){ .fields = { true, write_count, write_real, write_text },
				    .stream = stream,
				    .prefix = "",
				    .header = true };
}

void csv_writer_end_line(struct csv_writer *csv)
{
	fputs("\r\n", csv->stream);
	csv->begun = false;
	csv->prefix = "";
}
