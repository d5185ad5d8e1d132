/*
 * Quantities as people type them: any letter case, spaces around the number and before its unit,
 * and a decimal point or comma. `what` names the option, for the error, which is a usage error.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/vec.h"

typedef VEC(uint32_t) cpu_list;
typedef VEC(char *) word_list;

enum {
	CPU_LIMIT = 8192
};

/* "0.5", "500ms", "2 s", "1m30s", "3 hours". A bare number is seconds. At most ten years. */
int parse_duration(const char *what, const char *text, uint64_t *ns, struct error *error);
/* "4096", "64k", "1.5 GiB", "10MB": multiples of 1,024. */
int parse_size(const char *what, const char *text, uint64_t *bytes, struct error *error);
/* "1", "0.5 %": in parts per million, at most 100%. */
int parse_percent(const char *what, const char *text, uint64_t *ppm, struct error *error);
int parse_count(const char *what, const char *text, uint64_t least, uint64_t most, uint64_t *count,
		struct error *error);
/* "0-3, 8": replaces `cpus` with the sorted, distinct numbers. */
int parse_cpus(const char *what, const char *text, cpu_list *cpus, struct error *error);
/* The index of `text` among `choices`, which ends with NULL; or -1. */
int parse_choice(const char *what, const char *text, const char *const *choices,
		 struct error *error);
/* Splits at commas and white space. */
word_list parse_words(const char *text);
void parse_words_free(word_list *words);
/* Whether `word` is among the words of `text`, in any letter case. */
bool parse_has_word(const char *text, const char *word);
