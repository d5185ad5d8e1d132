#include "share/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"

struct listener {
	int fd, directory;
	char *name;
	ino_t inode; /* 0 until it is bound */
};

/* Going through an fd lifts the address's limit of 107 bytes, and leaves no path to be swapped. */
static bool address_through(struct sockaddr_un *address, int fd, const char *name)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return (size_t)snprintf(address->sun_path, sizeof(address->sun_path),
				"/proc/self/fd/%d%s%s", fd, name ? "/" : "",
				name ?: "") < sizeof(address->sun_path);
}

static int connect_at(int directory, const char *path, uint64_t wait_ns)
{
	const struct timeval wait = clock_timeval(wait_ns + NS_PER_MS);
	const int file = openat(directory, path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct sockaddr_un address;
	struct stat status;

	if (file < 0)
		return -errno;
	if (fstat(file, &status) || !S_ISSOCK(status.st_mode)) {
		close(file);
		return -ENOTSOCK;
	}
	address_through(&address, file, NULL);
	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	const bool connected =
		fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof(wait)) &&
		!TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof(address)));
	const int result = connected ? fd : -errno;

	if (fd >= 0 && !connected)
		close(fd);
	close(file);
	return result;
}

int socket_connect(const char *path, uint64_t wait_ns)
{
	return connect_at(AT_FDCWD, path, wait_ns);
}

static int open_directory(const char *path, struct error *error)
{
	autofree char *copy = xstrdup(path);
	const char *name = dirname(copy);
	const mode_t mask = umask(022);
	const int failure = mkdir(name, 0755) ? errno : 0;
	struct stat status;

	umask(mask);
	if (lstat(name, &status))
		return error_set(error, "cannot make %s: %s; choose another --socket", name,
				 strerror(failure ?: errno));
	if (S_ISLNK(status.st_mode))
		return error_set(error, "%s is a symbolic link; give --socket the real path", name);
	const int fd = open(name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	return fd < 0 ? error_set(error, "cannot open %s: %m; choose another --socket", name) : fd;
}

/* A lock on the directory would do without a file, but any user could hold that one. */
static int open_lock(const struct listener *listener, const char *path, struct error *error)
{
	autofree char *name = xasprintf("%s.lock", listener->name);
	const int flags = O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
	const int fd = openat(listener->directory, name, flags, 0600);
	struct stat status;

	if (fd < 0)
		return error_set(error, "cannot open %s.lock: %m; choose another --socket", path);
	if (!fstat(fd, &status) && S_ISREG(status.st_mode) && status.st_uid == geteuid())
		return fd;
	close(fd);
	return error_set(error, "%s.lock is not a file of this user's; choose another --socket",
			 path);
}

static enum claim cannot_listen(struct error *error, const char *path, const char *problem)
{
	return error_set(error, "cannot listen on %s: %s; choose another --socket", path, problem);
}

static enum claim remove_stale_socket(const struct listener *listener, const char *path,
				      struct error *error)
{
	struct stat status;

	if (fstatat(listener->directory, listener->name, &status, AT_SYMLINK_NOFOLLOW))
		return errno == ENOENT ? CLAIM_WON : cannot_listen(error, path, strerror(errno));
	if (!S_ISSOCK(status.st_mode))
		return cannot_listen(error, path, "something that is not a socket has that name");
	if (status.st_uid != geteuid())
		return cannot_listen(error, path, "that socket belongs to another user");
	const int fd = connect_at(listener->directory, listener->name, 0);

	if (fd >= 0)
		close(fd);
	if (fd >= 0 || fd == -EAGAIN) {
		error_set(error,
			  "another collector listens on %s; stop it, or choose another --socket",
			  path);
		return CLAIM_TAKEN;
	}
	if (fd != -ECONNREFUSED && fd != -ENOENT)
		return cannot_listen(error, path, strerror(-fd));
	unlinkat(listener->directory, listener->name, 0);
	return CLAIM_WON;
}

static enum claim bind_socket(struct listener *listener, const char *path, bool everyone,
			      struct error *error)
{
	struct sockaddr_un address;
	struct stat status;

	if (!address_through(&address, listener->directory, listener->name))
		return cannot_listen(error, path, "its last part is too long");
	listener->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (listener->fd < 0)
		return cannot_listen(error, path, strerror(errno));
	/* A chmod() afterwards would follow a link. */
	const mode_t mask = umask(everyone ? 0111 : 0177);
	const int unbound = bind(listener->fd, (struct sockaddr *)&address, sizeof(address));

	umask(mask);
	if (unbound || listen(listener->fd, SOMAXCONN) ||
	    fstatat(listener->directory, listener->name, &status, AT_SYMLINK_NOFOLLOW))
		return cannot_listen(error, path, strerror(errno));
	listener->inode = status.st_ino;
	return CLAIM_WON;
}

enum claim socket_claim(const char *path, bool everyone, struct listener **listener,
			struct error *error)
{
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;

	if (!*name)
		return cannot_listen(error, path, "that names a directory");
	const int directory = open_directory(path, error);

	if (directory < 0)
		return CLAIM_FAILED;
	struct listener *made = xcalloc(1, sizeof(*made));

	*made = (struct listener){ .fd = -1, .directory = directory, .name = xstrdup(name) };
	const int lock = open_lock(made, path, error);
	enum claim claim = CLAIM_FAILED;

	if (lock >= 0) {
		claim = CLAIM_CONTESTED;
		if (flock(lock, LOCK_EX | LOCK_NB))
			error_set(error, "another process holds %s.lock; choose another --socket",
				  path);
		else
			claim = remove_stale_socket(made, path, error);
		if (claim == CLAIM_WON)
			claim = bind_socket(made, path, everyone, error);
		close(lock);
	}
	if (claim == CLAIM_WON)
		*listener = made;
	else
		listener_free(made);
	return claim;
}

int listener_fd(const struct listener *listener)
{
	return listener->fd;
}

void listener_free(struct listener *listener)
{
	struct stat status;

	if (!listener)
		return;
	/* Before closing: while this one listens, no other cgperf replaces the socket. */
	if (listener->inode &&
	    !fstatat(listener->directory, listener->name, &status, AT_SYMLINK_NOFOLLOW) &&
	    S_ISSOCK(status.st_mode) && status.st_ino == listener->inode)
		unlinkat(listener->directory, listener->name, 0);
	if (listener->fd >= 0)
		close(listener->fd);
	close(listener->directory);
	free(listener->name);
	free(listener);
}
