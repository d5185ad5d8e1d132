#include "base/self.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

bool self_owns_proc(void)
{
	char self[16] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

bool self_in_user_namespace(void)
{
	char map[4096];

	return !file_read(AT_FDCWD, "/proc/self/uid_map", map, sizeof(map)) &&
	       !strstr(map, " 4294967295");
}
