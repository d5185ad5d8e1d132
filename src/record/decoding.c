#include "record/decoding.h"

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

static void break_thread(struct decoding *decoding, enum flaw flaw)
{
	decoder_free(decoding->decoder);
	decoding->decoder = NULL;
	if (!decoding->flaw)
		decoding->flaw = flaw;
}

/* Plain lines have no end marker to miss. */
static enum flaw flaw_of_ending(const struct decoding *decoding, const struct scanner *scanner)
{
	return decoding->begun && !decoding->closed && !scanner_is_plain(scanner) ? FLAW_CUT
										  : FLAW_NONE;
}

static int take_key(struct decoding *decoding, const struct scanner *scanner,
		    const struct record *record, struct error *error)
{
	uint64_t after_ns;

	if (!codec_read_number(json_object_get(record->object, "time_ns"), &after_ns))
		after_ns = 0;
	decoding->key_offset = record->offset;
	if (decoding->decoder && !decoding->key.setup && after_ns &&
	    after_ns == decoding->time_ns) {
		decoding->closed = false;
		return 0;
	}
	break_thread(decoding, decoding->key.setup ? FLAW_CUT : flaw_of_ending(decoding, scanner));
	if (decoding->begun && after_ns > decoding->time_ns)
		break_thread(decoding, FLAW_MISSING);
	decoding->closed = false;
	decoding->decoder = decoder_new();
	return decoder_object(decoding->decoder, record->object, &decoding->key, error);
}

static int take_sample(struct decoding *decoding, const struct record *record,
		       struct sample *sample, struct error *error)
{
	if (decoder_object(decoding->decoder, record->object, sample, error))
		return -1;
	if (decoding->key.setup) {
		decoding_prepend(sample, &decoding->key, decoding->begun);
		sample->gap |= decoding->begun || decoding->flaw;
		sample_clear(&decoding->key);
	}
	decoding->offset = record->offset;
	decoding->time_ns = sample->time_ns;
	decoding->begun = true;
	return 1;
}

/* Returns 1 for a sample. */
static int take_record(struct decoding *decoding, const struct scanner *scanner,
		       const struct record *record, struct sample *sample, struct error *error)
{
	if (record->marker.kind == MARKER_KEY)
		return take_key(decoding, scanner, record, error);
	/* The distance shows whole records that went missing, which no checksum does. */
	if (!decoding->decoder || record->marker.back != record->offset - decoding->key_offset)
		break_thread(decoding, FLAW_DAMAGED);
	else if (record->marker.kind == MARKER_END)
		decoding->closed = true;
	else
		return take_sample(decoding, record, sample, error);
	return 0;
}

enum reader_result decoding_next(struct decoding *decoding, struct scanner *scanner, bool wait,
				 struct sample *sample, struct error *error)
{
	struct record record;
	int taken = 0;

	sample_clear(sample);
	while (!taken) {
		switch (scanner_next(scanner, wait, &record, error)) {
		case SCAN_FAILED:
			return READER_FAILED;
		case SCAN_WAIT:
			return READER_WAIT;
		case SCAN_EOF:
			break_thread(decoding, flaw_of_ending(decoding, scanner));
			return READER_END;
		case SCAN_DAMAGE:
			break_thread(decoding, FLAW_DAMAGED);
			break;
		case SCAN_PARTIAL:
			break_thread(decoding, FLAW_CUT);
			break;
		case SCAN_RECORD:
			taken = take_record(decoding, scanner, &record, sample, error);
		}
	}
	return taken > 0 ? READER_SAMPLE : READER_FAILED;
}
