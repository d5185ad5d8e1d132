#include "report/json/writer.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>

#include "base/alloc.h"
#include "base/text.h"
#include "sample/schema.h"

static bool needs_no_escape(const char *text)
{
	while (*text >= ' ' && *text <= '~' && *text != '"' && *text != '\\')
		text++;
	return !*text;
}

/* ASCII only, so that a report cannot drive the terminal that it is printed on. */
static void write_string(FILE *stream, const char *bytes)
{
	if (needs_no_escape(bytes)) {
		fputc_unlocked('"', stream);
		fputs_unlocked(bytes, stream);
		fputc_unlocked('"', stream);
		return;
	}
	autofree char *text = text_utf8(bytes);
	json_t *string = alloc_check(json_string(text));

	json_dumpf(string, stream, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
	json_decref(string);
}

static void begin_value(struct json_writer *json, const char *key)
{
	if (json->after_value)
		fputc_unlocked(',', json->stream);
	if (key) {
		write_string(json->stream, key);
		fputc_unlocked(':', json->stream);
	}
	json->after_value = true;
}

void json_writer_open(struct json_writer *json, const char *key, char bracket)
{
	begin_value(json, key);
	fputc_unlocked(bracket, json->stream);
	json->after_value = false;
}

void json_writer_close(struct json_writer *json, char bracket)
{
	fputc_unlocked(bracket, json->stream);
	json->after_value = true;
}

void json_writer_text(struct json_writer *json, const char *key, const char *text)
{
	begin_value(json, key);
	if (text)
		write_string(json->stream, text);
	else
		fputs_unlocked("null", json->stream);
}

void json_writer_count(struct json_writer *json, const char *key, uint64_t count, bool measured)
{
	begin_value(json, key);
	if (measured && count)
		fprintf(json->stream, "%" PRIu64, count);
	else
		fputs_unlocked(measured ? "0" : "null", json->stream);
}

void json_writer_real(struct json_writer *json, const char *key, double value)
{
	begin_value(json, key);
	if (isfinite(value))
		fprintf(json->stream, fabs(value) < 1e5 ? "%.6g" : "%.0f", value);
	else
		fputs_unlocked("null", json->stream);
}

void json_writer_flag(struct json_writer *json, const char *key, bool flag)
{
	begin_value(json, key);
	fputs_unlocked(flag ? "true" : "false", json->stream);
}

void json_writer_numbers(struct json_writer *json, const struct metric_input *input)
{
	for (int i = 0; i < NUMBER_COUNT; i++)
		json_writer_count(json, schema_numbers[i].name, *counts_number(input->counts, i),
				  metric_has_number(input, i));
}
