/* Lines over a socket, without ever blocking or raising SIGPIPE. It owns the fd. */
#pragma once

#include <stdbool.h>

#include "base/vec.h"

struct wire_buffer {
	VEC(char) bytes;
	size_t done; /* of them, those that were already taken or sent */
};

struct wire {
	int fd;
	struct wire_buffer in, out;
	size_t scanned; /* bytes after in.done that hold no newline */
};

void wire_close(struct wire *wire);
/* Reads some of what has come. False once the other side is gone. */
bool wire_receive(struct wire *wire);
/* The next whole line, valid until the next call; or NULL, and `length` is that of its start. */
const char *wire_line(struct wire *wire, size_t *length);
void wire_queue(struct wire *wire, const char *line);
/* Sends what the socket has room for. False once the other side is gone. */
bool wire_flush(struct wire *wire);
size_t wire_unsent(const struct wire *wire);
