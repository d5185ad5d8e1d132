#include "share/wire.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
	READ_SIZE = 32 << 10
};

static void release_if_done(struct wire_buffer *buffer)
{
	if (buffer->done < buffer->bytes.len)
		return;
	vec_free(&buffer->bytes);
	buffer->done = 0;
}

static void append(struct wire_buffer *buffer, const char *bytes, size_t length)
{
	const size_t kept = buffer->bytes.len - buffer->done;

	if (buffer->done)
		memmove(buffer->bytes.at, buffer->bytes.at + buffer->done, kept);
	vec_reserve(&buffer->bytes, kept + length);
	memcpy(buffer->bytes.at + kept, bytes, length);
	buffer->bytes.len = kept + length;
	buffer->done = 0;
}

void wire_close(struct wire *wire)
{
	close(wire->fd);
	vec_free(&wire->in.bytes);
	vec_free(&wire->out.bytes);
	*wire = (struct wire){ .fd = -1 };
}

bool wire_receive(struct wire *wire)
{
	char bytes[READ_SIZE];
	const ssize_t got = recv(wire->fd, bytes, sizeof(bytes), MSG_DONTWAIT);

	if (got <= 0)
		return got < 0 && (errno == EAGAIN || errno == EINTR);
	append(&wire->in, bytes, (size_t)got);
	return true;
}

const char *wire_line(struct wire *wire, size_t *length)
{
	release_if_done(&wire->in);
	*length = wire->in.bytes.len - wire->in.done;
	if (!*length)
		return NULL;
	const char *line = wire->in.bytes.at + wire->in.done;
	const char *end = memchr(line + wire->scanned, '\n', *length - wire->scanned);

	wire->scanned = end ? 0 : *length;
	if (!end)
		return NULL;
	*length = (size_t)(end - line);
	wire->in.done += *length + 1;
	return line;
}

void wire_queue(struct wire *wire, const char *line)
{
	append(&wire->out, line, strlen(line));
}

bool wire_flush(struct wire *wire)
{
	while (wire_unsent(wire)) {
		const ssize_t sent = send(wire->fd, wire->out.bytes.at + wire->out.done,
					  wire_unsent(wire), MSG_DONTWAIT | MSG_NOSIGNAL);

		if (sent < 0)
			return errno == EAGAIN || errno == EINTR;
		wire->out.done += (size_t)sent;
	}
	release_if_done(&wire->out);
	return true;
}

size_t wire_unsent(const struct wire *wire)
{
	return wire->out.bytes.len - wire->out.done;
}
