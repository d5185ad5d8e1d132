/* A sample to a line and back, each in one step. */
#pragma once

#include "sample/codec/codec.h"

static inline char *encoder_line(struct encoder *encoder, const struct sample *sample,
				 struct error *error)
{
	json_t *object = encoder_object(encoder, sample, error);
	char *line = object ? codec_print(object, error) : NULL;

	json_decref(object);
	return line;
}

static inline int decoder_line(struct decoder *decoder, const char *line, size_t length,
			       struct sample *sample, struct error *error)
{
	json_t *object = codec_parse(line, length, error);
	const int result = decoder_object(decoder, object, sample, error);

	json_decref(object);
	return result;
}
