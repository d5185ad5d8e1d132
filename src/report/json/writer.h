/*
 * JSON written as it goes. Building a tree of values for every cgroup first would cost more than
 * the rest of a refresh. `key` is NULL inside an array.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "sample/metric/metrics.h"

struct json_writer {
	FILE *stream;
	bool after_value;
};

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
/* A member for each of the schema's plain numbers. */
void json_writer_numbers(struct json_writer *json, const struct metric_input *input);
