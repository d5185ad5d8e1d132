/*
 * JSON written as it goes. Building a tree of values for every cgroup first would cost more than
 * the rest of a refresh. `key` is NULL inside an array.
 */
#pragma once

#include "report/report.h"
#include "sample/schema.h"

struct json_writer {
	struct field_writer fields; /* writes members of the open object */
	FILE *stream;
	bool after_value;
};

/* Opens a report's one object, and gives the version of its format. */
struct json_writer json_writer_begin(FILE *stream, int version);
/* Closes that object, and its line. */
void json_writer_end(struct json_writer *json);
/* `bracket` is one of {, [, ] and }. */
void json_writer_open(struct json_writer *json, const char *key, char bracket);
void json_writer_close(struct json_writer *json, char bracket);
/* Any bytes; NULL is null. */
void json_writer_text(struct json_writer *json, const char *key, const char *text);
/* null unless `measured`. */
void json_writer_count(struct json_writer *json, const char *key, uint64_t count, bool measured);
/* null unless it is finite. */
void json_writer_real(struct json_writer *json, const char *key, double value);
void json_writer_flag(struct json_writer *json, const char *key, bool flag);
/* A member for each of the schema's fields of `item`, from the one with index `first`. */
void json_writer_item(struct json_writer *json, const struct schema *schema, const void *item,
		      size_t first);
/* The members that say where and when a sample was taken. */
void json_writer_origin(struct json_writer *json, const struct sample *sample);
void json_writer_warnings(struct json_writer *json, const struct sample *sample);
