#include "record/frame.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>

/* A skippable frame's magic number and size, then our name. */
#define SIGNATURE "\x5c\x2a\x4d\x18\x24\0\0\0cgperf"

struct __attribute__((packed)) wire {
	char signature[sizeof(SIGNATURE) - 1];
	uint16_t version;
	uint32_t kind, length;
	uint64_t time_ns, back;
	uint32_t check;
};

_Static_assert(sizeof(struct wire) == FRAME_HEADER_SIZE, "the layout is frozen");

/* FNV-1a, since zstd checks no skippable frame and does not export its own hash. */
static uint32_t check_of(const struct wire *wire)
{
	uint32_t hash = 2166136261U;

	for (size_t i = 0; i < offsetof(struct wire, check); i++)
		hash = (hash ^ ((const uint8_t *)wire)[i]) * 16777619U;
	return htole32(hash);
}

void frame_header_encode(const struct frame_header *header, uint8_t bytes[FRAME_HEADER_SIZE])
{
	struct wire wire = {
		.version = htole16(header->version),
		.kind = htole32(header->kind),
		.length = htole32(header->length),
		.time_ns = htole64(header->time_ns),
		.back = htole64(header->back),
	};

	memcpy(wire.signature, SIGNATURE, sizeof(wire.signature));
	wire.check = check_of(&wire);
	memcpy(bytes, &wire, sizeof(wire));
}

bool frame_header_begins(const uint8_t *bytes, size_t length)
{
	return !memcmp(bytes, SIGNATURE, MIN(length, sizeof(SIGNATURE) - 1));
}

bool frame_header_decode(const uint8_t bytes[FRAME_HEADER_SIZE], struct frame_header *header)
{
	struct wire wire;

	if (*bytes != *SIGNATURE || !frame_header_begins(bytes, FRAME_HEADER_SIZE))
		return false;
	memcpy(&wire, bytes, sizeof(wire));
	*header = (struct frame_header){ le16toh(wire.version), le32toh(wire.kind),
					 le32toh(wire.length), le64toh(wire.time_ns),
					 le64toh(wire.back) };
	return wire.check == check_of(&wire);
}

size_t frame_header_find(const uint8_t *bytes, size_t length)
{
	const uint8_t *end = bytes + length;
	struct frame_header header;

	for (const uint8_t *at = bytes; end - at >= FRAME_HEADER_SIZE; at++) {
		at = memchr(at, *SIGNATURE, (size_t)(end - at) - FRAME_HEADER_SIZE + 1);
		if (!at)
			break;
		if (frame_header_decode(at, &header))
			return (size_t)(at - bytes);
	}
	return length;
}
