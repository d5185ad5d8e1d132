#include "base/spool.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

enum {
	CHUNK_BYTES = 64 << 10
};

struct spool {
	int fd, fd_flags;
	int original; /* what `fd` is outside a capture */
	int outlet;   /* the same place, for writes that do not block */
	int memory;
	bool is_socket, capturing;
	off_t sent, size; /* of `memory` */
	struct event *writable;
	void (*drained)(void *context);
	void *context;
};

/* O_NONBLOCK on the inherited description would reach the shell, and whoever else shares it. */
static int open_outlet(int fd, mode_t mode)
{
	autofree char *path = xasprintf("/proc/self/fd/%d", fd);
	unsigned int number;

	if (S_ISSOCK(mode))
		return fcntl(fd, F_DUPFD_CLOEXEC, 0);
	/* Opening the master side of a terminal again would make another terminal. */
	if (S_ISFIFO(mode) || (isatty(fd) && ioctl(fd, TIOCGPTN, &number)))
		return open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	return -1;
}

static void send_bytes(struct spool *spool)
{
	char bytes[CHUNK_BYTES];

	while (spool_is_busy(spool)) {
		const ssize_t length = pread(spool->memory, bytes, sizeof(bytes), spool->sent);

		if (length <= 0)
			break;
		const ssize_t written =
			spool->is_socket ? send(spool->outlet, bytes, (size_t)length, MSG_DONTWAIT)
					 : write(spool->outlet, bytes, (size_t)length);

		if (written < 0 && (errno == EAGAIN || errno == EINTR)) {
			event_add(spool->writable, NULL);
			return;
		}
		if (written < 0)
			break;
		spool->sent += written;
	}
	if (spool->size && !ftruncate(spool->memory, 0))
		spool->size = lseek(spool->memory, 0, SEEK_SET);
	spool->sent = spool->size;
}

static void on_writable(evutil_socket_t fd UNUSED, short what UNUSED, void *pointer)
{
	struct spool *spool = pointer;

	send_bytes(spool);
	if (!spool_is_busy(spool) && spool->drained)
		spool->drained(spool->context);
}

struct spool *spool_new(struct event_base *loop, int fd, void (*drained)(void *context),
			void *context)
{
	struct rlimit file_size;
	struct stat status;

	/* That limit holds for a file in memory too. */
	if (fstat(fd, &status) || getrlimit(RLIMIT_FSIZE, &file_size) ||
	    file_size.rlim_cur != RLIM_INFINITY)
		return NULL;
	const int outlet = open_outlet(fd, status.st_mode);

	if (outlet < 0)
		return NULL;
	struct spool *spool = xcalloc(1, sizeof(*spool));

	*spool = (struct spool){
		.fd = fd,
		.fd_flags = fcntl(fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0,
		.original = fcntl(fd, F_DUPFD_CLOEXEC, 0),
		.outlet = outlet,
		.memory = memfd_create("spool", MFD_CLOEXEC),
		.is_socket = S_ISSOCK(status.st_mode),
		.writable = alloc_check(event_new(loop, outlet, EV_WRITE, on_writable, spool)),
		.drained = drained,
		.context = context,
	};
	if (spool->original >= 0 && spool->memory >= 0)
		return spool;
	spool_free(spool);
	return NULL;
}

void spool_capture(struct spool *spool)
{
	if (spool && !poll(&(struct pollfd){ .fd = spool->outlet }, 1, 0))
		spool->capturing = dup3(spool->memory, spool->fd, spool->fd_flags) >= 0;
}

void spool_release(struct spool *spool)
{
	if (!spool || !spool->capturing)
		return;
	spool->capturing = false;
	dup3(spool->original, spool->fd, spool->fd_flags);
	spool->size = lseek(spool->memory, 0, SEEK_CUR);
	send_bytes(spool);
}

bool spool_is_busy(const struct spool *spool)
{
	return spool && spool->sent < spool->size;
}

void spool_flush(struct spool *spool)
{
	while (spool_is_busy(spool)) {
		poll(&(struct pollfd){ .fd = spool->outlet, .events = POLLOUT }, 1, -1);
		send_bytes(spool);
	}
}

void spool_free(struct spool *spool)
{
	if (!spool)
		return;
	spool_flush(spool);
	event_free(spool->writable);
	close(spool->outlet);
	close(spool->original);
	close(spool->memory);
	free(spool);
}
