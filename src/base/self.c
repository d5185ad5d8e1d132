#include "base/self.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

bool self_owns_proc(void)
{
	char self[16] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

bool self_in_pid_namespace(void)
{
	/* The kernel gives the first namespace a fixed inode. */
	const ino_t first = 0xEFFFFFFC;
	struct stat status;

	return !stat("/proc/self/ns/pid", &status) && status.st_ino != first;
}

bool self_in_user_namespace(void)
{
	char map[4096];

	return !file_read(AT_FDCWD, "/proc/self/uid_map", map, sizeof(map)) &&
	       !strstr(map, " 4294967295");
}
