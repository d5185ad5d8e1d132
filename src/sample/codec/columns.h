/*
 * Reads a line's columns of plain numbers, which are nearly all of its bytes, ahead of jansson,
 * whose lexer would double the time of a seek. The result is what jansson alone would give.
 */
#pragma once

#include <jansson.h>

/* As json_loadb() with JSON_REJECT_DUPLICATES. The caller has bounded the line's nesting. */
json_t *codec_load(const char *line, size_t length, json_error_t *fault);
/* The index of the quote that closes the string opened at `i`, or one beyond the line. */
size_t codec_skip_string(const char *line, size_t length, size_t i);
