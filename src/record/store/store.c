#include "record/store/store.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

static int write_failure(const char *path, struct error *error)
{
	const bool full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;

	return error_set(error, "cannot write to %s: %m; %s", path,
			 full ? "the samples so far are kept; make room, or set a lower --max-size"
			      : "the recording ends here");
}

int appender_write(struct appender *file, const uint8_t *bytes, size_t length, const char *path,
		   struct error *error)
{
	for (size_t done = 0; done < length;) {
		const ssize_t written = write(file->fd, bytes + done, length - done);

		if (written >= 0)
			done += (size_t)written;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ file->fd, POLLOUT, 0 }, 1, -1);
		else if (errno != EINTR)
			return write_failure(path, error);
	}
	file->size += length;
	return 0;
}

int appender_close(struct appender *file, const uint8_t *end, const char *path, struct error *error)
{
	int result =
		end && file->size ? appender_write(file, end, FRAME_HEADER_SIZE, path, error) : 0;

	/* Network file systems report a full disk only now. */
	if (file->fd >= 0 && close(file->fd) && end && !result)
		result = write_failure(path, error);
	*file = (struct appender){ .fd = -1 };
	return result;
}
