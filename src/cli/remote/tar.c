#include "cli/remote/tar.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <tar.h>
#include <time.h>

#include "base/alloc.h"

struct ustar_header {
	char name[100], mode[8], uid[8], gid[8], size[12], mtime[12], checksum[8];
	char type, link[100], magic[TMAGLEN], version[TVERSLEN], unused[247];
};

_Static_assert(sizeof(struct ustar_header) == TAR_BLOCK, "a header is one block");

/* The checksum's own field counts as spaces. */
static unsigned int sum_header(struct ustar_header header)
{
	const unsigned char *bytes = (const unsigned char *)&header;
	unsigned int sum = 0;

	memset(header.checksum, ' ', sizeof(header.checksum));
	for (size_t i = 0; i < sizeof(header); i++)
		sum += bytes[i];
	return sum;
}

uint64_t tar_padded(uint64_t size)
{
	return roundup(size, TAR_BLOCK);
}

bool tar_write(FILE *stream, const char *name, const void *bytes, size_t size)
{
	static const char padding[TAR_BLOCK];
	struct ustar_header header = {
		.mode = "0000600", .type = REGTYPE, .magic = TMAGIC, .version = TVERSION
	};

	memcpy(header.name, name, strnlen(name, sizeof(header.name)));
	snprintf(header.size, sizeof(header.size), "%011o", (unsigned int)size);
	snprintf(header.mtime, sizeof(header.mtime), "%011o", (unsigned int)time(NULL));
	snprintf(header.checksum, sizeof(header.checksum), "%07o", sum_header(header));
	fwrite(&header, 1, sizeof(header), stream);
	fwrite(bytes, 1, size, stream);
	fwrite(padding, 1, tar_padded(size) - size, stream);
	return !fflush(stream) && !ferror(stream);
}

static uint64_t read_octal(const char *field, size_t size)
{
	autofree char *digits = xstrndup(field, size);

	return strtoull(digits, NULL, 8);
}

bool tar_read_header(const char block[TAR_BLOCK], char name[TAR_NAME_SIZE], uint64_t *size)
{
	struct ustar_header header;

	memcpy(&header, block, sizeof(header));
	snprintf(name, TAR_NAME_SIZE, "%.*s", (int)sizeof(header.name), header.name);
	*size = read_octal(header.size, sizeof(header.size));
	return *size <= UINT32_MAX &&
	       read_octal(header.checksum, sizeof(header.checksum)) == sum_header(header);
}
