#include "record/reader/decoding.h"

void decoding_clear(struct decoding *decoding)
{
	decoder_free(decoding->decoder);
	sample_clear(&decoding->key);
	*decoding = (struct decoding){ 0 };
}

void decoding_prepend(struct sample *sample, struct sample *earlier, bool reset)
{
	__typeof__(sample->changes) changes = { 0 };

	if (reset)
		vec_add(&changes)->kind = CHANGE_RESET;
	vec_each(change, &earlier->changes)
		vec_push(&changes, *change);
	vec_each(change, &sample->changes)
		vec_push(&changes, *change);
	vec_free(&earlier->changes);
	vec_free(&sample->changes);
	sample->changes = changes;
}

static void break_chain(struct decoding *decoding, enum flaw flaw)
{
	decoder_free(decoding->decoder);
	decoding->decoder = NULL;
	if (!decoding->flaw)
		decoding->flaw = flaw;
}

/* Plain lines have no end frame to miss. */
static enum flaw flaw_of_ending(const struct decoding *decoding, const struct frame_reader *frames)
{
	return decoding->begun && !decoding->closed && !frame_reader_is_plain(frames) ? FLAW_CUT
										      : FLAW_NONE;
}

static int decode_key(struct decoding *decoding, const struct frame_reader *frames,
		      const struct frame *frame, struct error *error)
{
	uint64_t after_ns;

	if (!codec_read_number(json_object_get(frame->object, "time_ns"), &after_ns))
		after_ns = 0;
	decoding->key_offset = frame->offset;
	if (decoding->decoder && !decoding->key.env && after_ns && after_ns == decoding->time_ns) {
		decoding->closed = false;
		return 0;
	}
	break_chain(decoding, decoding->key.env ? FLAW_CUT : flaw_of_ending(decoding, frames));
	if (decoding->begun && after_ns > decoding->time_ns)
		break_chain(decoding, FLAW_MISSING);
	decoding->closed = false;
	decoding->decoder = decoder_new();
	return decoder_object(decoding->decoder, frame->object, &decoding->key, error);
}

/* Returns 1 for a sample. */
static int decode_frame(struct decoding *decoding, const struct frame_reader *frames,
			const struct frame *frame, struct sample *sample, struct error *error)
{
	if (frame->header.kind == FRAME_KEY)
		return decode_key(decoding, frames, frame, error);
	/* The distance shows whole frames that went missing, which no checksum does. */
	if (!decoding->decoder || frame->header.back != frame->offset - decoding->key_offset) {
		break_chain(decoding, FLAW_DAMAGED);
		return 0;
	}
	if (frame->header.kind == FRAME_END) {
		decoding->closed = true;
		return 0;
	}
	if (decoder_object(decoding->decoder, frame->object, sample, error))
		return -1;
	if (decoding->key.env) {
		decoding_prepend(sample, &decoding->key, decoding->begun);
		sample->gap |= decoding->begun || decoding->flaw;
		sample_clear(&decoding->key);
	}
	decoding->offset = frame->offset;
	decoding->time_ns = sample->time_ns;
	decoding->begun = true;
	return 1;
}

enum reader_result decoding_next(struct decoding *decoding, struct frame_reader *frames, bool wait,
				 struct sample *sample, struct error *error)
{
	struct frame frame;
	int taken = 0;

	sample_clear(sample);
	while (!taken) {
		switch (frame_reader_next(frames, wait, &frame, error)) {
		case FRAME_READ_FAILED:
			return READER_FAILED;
		case FRAME_READ_WAIT:
			return READER_WAIT;
		case FRAME_READ_EOF:
			break_chain(decoding, flaw_of_ending(decoding, frames));
			return READER_END;
		case FRAME_READ_DAMAGE:
			break_chain(decoding, FLAW_DAMAGED);
			break;
		case FRAME_READ_PARTIAL:
			break_chain(decoding, FLAW_CUT);
			break;
		case FRAME_READ:
			taken = decode_frame(decoding, frames, &frame, sample, error);
		}
	}
	return taken > 0 ? READER_SAMPLE : READER_FAILED;
}
