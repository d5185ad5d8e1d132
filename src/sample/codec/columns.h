/*
 * Reads and prints a line's columns of plain numbers, which are nearly all of its bytes, without
 * jansson, which takes several times as long over each. The result is what jansson would give.
 */
#pragma once

#include <jansson.h>

/* As json_loadb() with JSON_REJECT_DUPLICATES. The caller has bounded the line's nesting. */
json_t *codec_load(const char *line, size_t length, json_error_t *fault);
/* As json_dumps() with JSON_COMPACT and JSON_ENSURE_ASCII, and then a newline. */
char *codec_dump(const json_t *value);
/* The index of the quote that closes the string opened at `i`, or one beyond the line. */
size_t codec_skip_string(const char *line, size_t length, size_t i);
