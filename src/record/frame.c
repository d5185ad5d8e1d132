#include "record/frame.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>

/* A skippable frame's magic number and size, then our name. */
#define SIGNATURE "\x5c\x2a\x4d\x18\x24\0\0\0cgperf"

struct __attribute__((packed)) packed_header {
	char signature[sizeof(SIGNATURE) - 1];
	uint16_t version;
	uint32_t kind, length;
	uint64_t time_ns, back;
	uint32_t check;
};

_Static_assert(sizeof(struct packed_header) == FRAME_HEADER_SIZE, "the layout is frozen");

/* FNV-1a, since zstd checks no skippable frame and does not export its own hash. */
static uint32_t check_of(const struct packed_header *packed)
{
	uint32_t hash = 2166136261U;

	for (size_t i = 0; i < offsetof(struct packed_header, check); i++)
		hash = (hash ^ ((const uint8_t *)packed)[i]) * 16777619U;
	return htole32(hash);
}

void frame_header_encode(const struct frame_header *header, uint8_t bytes[FRAME_HEADER_SIZE])
{
	struct packed_header packed = {
		.version = htole16(header->version),
		.kind = htole32(header->kind),
		.length = htole32(header->length),
		.time_ns = htole64(header->time_ns),
		.back = htole64(header->back),
	};

	memcpy(packed.signature, SIGNATURE, sizeof(packed.signature));
	packed.check = check_of(&packed);
	memcpy(bytes, &packed, sizeof(packed));
}

bool frame_header_begins(const uint8_t *bytes, size_t length)
{
	return !memcmp(bytes, SIGNATURE, MIN(length, sizeof(SIGNATURE) - 1));
}

bool frame_header_decode(const uint8_t bytes[FRAME_HEADER_SIZE], struct frame_header *header)
{
	struct packed_header packed;

	if (*bytes != *SIGNATURE || !frame_header_begins(bytes, FRAME_HEADER_SIZE))
		return false;
	memcpy(&packed, bytes, sizeof(packed));
	*header = (struct frame_header){ le16toh(packed.version), le32toh(packed.kind),
					 le32toh(packed.length), le64toh(packed.time_ns),
					 le64toh(packed.back) };
	return packed.check == check_of(&packed);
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
