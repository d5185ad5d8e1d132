/* Untrusted bytes as text. A byte that cannot stand is written as `\xNN`. Results are allocated. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Valid UTF-8, whatever the locale: for formats that do their own quoting. */
char *text_utf8(const char *bytes);
/* The same, with control characters escaped too: for formats that have no way to write them. */
char *text_inert(const char *bytes);
/* What a terminal in this locale prints without being driven by it: one line, no controls. */
char *text_printable(const char *bytes);
/* Terminal columns that printable text takes. */
int text_width(const char *text);
/* Bytes in the longest start of printable text that fits in `columns`. */
size_t text_fit(const char *text, int columns);
/* The longest end of `text` that fits in `width` columns. */
const char *text_tail(const char *text, int width);
/* As text_fit(), but ending at a space where there is one, and never empty before the end. */
size_t text_wrap(const char *text, int columns);
/* Continues a line that has reached column `indent`, in lines of `width`, and ends the last. */
void text_print_wrapped(FILE *stream, int indent, int width, const char *text);
/* A copy without the white space at either end. */
char *text_trim(const char *text);
/* A copy with ASCII's capitals made small, whatever the locale. */
char *text_lower(const char *text);

/* Takes NULL, which equals only itself. */
bool text_equal(const char *a, const char *b);
bool text_starts_with(const char *text, const char *start);
/* Whether two typed words are the same but for letter case and '-' against '_'. */
bool text_same_word(const char *a, const char *b);
/* How many single-byte edits or swaps apart two names are, ignoring case: for "did you mean". */
size_t text_distance(const char *a, const char *b);
/* For keying an idmap by text. */
uint64_t text_hash(const char *bytes, size_t length);
/* Printable, and quoted as need be, so that a shell reads it back as these bytes. */
char *text_shell_word(const char *bytes);
