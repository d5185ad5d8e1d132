#include "report/json/writer.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>

#include "base/text.h"
#include "report/format/format.h"

/* ASCII only, so that a report cannot drive the terminal that it is printed on. */
static void write_string(FILE *stream, const char *bytes)
{
	const char *plain = bytes;

	while (*plain >= ' ' && *plain <= '~' && *plain != '"' && *plain != '\\')
		plain++;
	if (!*plain) {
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

static void write_count_field(struct field_writer *out, const char *key, uint64_t count,
			      bool measured)
{
	json_writer_count(container_of(out, struct json_writer, fields), key, count, measured);
}

static void write_real_field(struct field_writer *out, const char *key, double value)
{
	json_writer_real(container_of(out, struct json_writer, fields), key, value);
}

static void write_text_field(struct field_writer *out, const char *key, const char *text)
{
	json_writer_text(container_of(out, struct json_writer, fields), key, text);
}

struct json_writer json_writer_begin(FILE *stream, int version)
{
	struct json_writer json = {
		{ false, write_count_field, write_real_field, write_text_field }, .stream = stream
	};

	json_writer_open(&json, NULL, '{');
	json_writer_count(&json, "schema", version, true);
	return json;
}

void json_writer_end(struct json_writer *json)
{
	fputs("}\n", json->stream);
}

void json_writer_item(struct json_writer *json, const struct schema *schema, const void *item,
		      size_t first)
{
	for (const struct field *field = schema->fields + first; field->name; field++) {
		if (field_is_text(field))
			json_writer_text(json, field->name, field_text(field, item));
		else if (field->type == FIELD_CHOICE)
			json_writer_text(json, field->name,
					 field->choices[field_number(field, item)]);
		else if (field->type == FIELD_BOOL)
			json_writer_flag(json, field->name, field_number(field, item));
		else if (field->type == FIELD_I32)
			json_writer_real(json, field->name, (int32_t)field_number(field, item));
		else
			json_writer_count(json, field->name, field_number(field, item), true);
	}
}

void json_writer_origin(struct json_writer *json, const struct sample *sample)
{
	char time[TIME_SIZE];

	format_utc(time, sample->time_ns);
	json_writer_text(json, "host", sample->env->host);
	json_writer_text(json, "boot_id", sample->env->boot_id);
	json_writer_text(json, "kernel", sample->env->kernel);
	json_writer_text(json, "cpu_model", sample->env->cpu_model);
	json_writer_text(json, "time", time);
	json_writer_count(json, "interval_ns", sample->interval_ns, true);
	json_writer_flag(json, "gap", sample->gap);
}

void json_writer_warnings(struct json_writer *json, const struct sample *sample)
{
	json_writer_open(json, "warnings", '[');
	vec_each(warning, &sample->warnings) {
		json_writer_open(json, NULL, '{');
		json_writer_item(json, &schema_warnings, warning, 0);
		json_writer_close(json, '}');
	}
	json_writer_close(json, ']');
}
