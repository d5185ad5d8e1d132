/*
 * Samples to and from lines of JSON, without loss, for a file or a socket alike. The fields are
 * described in docs/development/recording-format.md.
 *
 * - A line leaves out the env and the warnings while they stay the same, so one decoder has to
 *   see every line of one encoder, in order.
 * - Input is untrusted. A decoded sample is normal, within the limits below, and has an env
 *   whose strings are not NULL (but for cache_level).
 * - Unknown members are ignored, so a caller may add its own to a sample's object.
 */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "sample/sample.h"

enum {
	CODEC_VERSION = 1,
	CODEC_LINE_LIMIT = 64 << 20,  /* bytes */
	CODEC_NESTING_LIMIT = 8,      /* arrays and objects inside each other */
	CODEC_STRUCTURE_LIMIT = 4096, /* arrays, objects and their named members in a line */
	CODEC_VALUE_LIMIT = 4 << 20,  /* values in a line */
	CODEC_LIST_LIMIT = 1 << 20,   /* entries in a list, and cgroups that exist at once */
	CODEC_WARNING_LIMIT = 256,
	CODEC_RESET_LIMIT = 64,	     /* CHANGE_RESETs in a sample */
	CODEC_TEXT_LIMIT = 16 << 10, /* bytes in a name or a message; the encoder cuts it there */
	CODEC_STACK_LIMIT = 1 << 20, /* the same for a stack */
	CODEC_DEPTH_LIMIT = 4096,    /* cgroups below each other */
};

struct encoder;
struct decoder;

struct encoder *encoder_new(void);
/* Takes NULL. */
void encoder_free(struct encoder *encoder);
/*
 * The sample, which must have an env, as a new object for codec_print(). NULL if a decoder would
 * refuse it; the encoder is then of no further use.
 */
json_t *encoder_object(struct encoder *encoder, const struct sample *sample, struct error *error);

struct decoder *decoder_new(void);
/* Takes NULL. */
void decoder_free(struct decoder *decoder);
/*
 * Replaces `sample`, which is empty or valid, from codec_parse()'s result, which stays the
 * caller's. After a failure the sample is empty, and the decoder is as new: it needs a line with an
 * env.
 */
int decoder_object(struct decoder *decoder, json_t *object, struct sample *sample,
		   struct error *error);

/* A new object; NULL if the line is none or is past a limit, which is found before parsing. */
json_t *codec_parse(const char *line, size_t length, struct error *error);
/* An allocated line of ASCII that ends in '\n'; NULL if codec_parse() would refuse it. */
char *codec_print(const json_t *object, struct error *error);

/* Any 64-bit value, and any bytes (NULL is null), as new JSON values. */
json_t *codec_number(uint64_t number);
json_t *codec_text(const char *bytes);
/* False if `value` is NULL or is not what codec_number() makes. */
bool codec_read_number(const json_t *value, uint64_t *number);
/* Allocated; NULL if `value` is not a string from codec_text() of at most `limit` bytes. */
char *codec_read_text(const json_t *value, size_t limit);
