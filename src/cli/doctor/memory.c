/* How much memory the selftest can take without pushing the host, or its own cgroup, out of it. */
#include <sys/param.h>
#include <unistd.h>

#include "backend/cgroup/mounts/hierarchy.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/doctor/doctor.h"

static const struct memory_files {
	const char *tree, *limit, *usage;
	const char *reclaimable; /* a key of memory.stat */
} memory_files[] = {
	{ "unified", "memory.max", "memory.current", "inactive_file " },
	{ "unified", "memory.high", "memory.current", "inactive_file " },
	{ "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file " },
};

static uint64_t read_keyed(int directory, const char *file, const char *key)
{
	autofree char *line = file_find_line(directory, file, text_starts_with, key);

	return line ? strtoull(line + strlen(key), NULL, 10) : 0;
}

static uint64_t room_in_cgroup(const char *path, const struct memory_files *files)
{
	const int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	uint64_t limit, used, room = UINT64_MAX;

	if (directory < 0)
		return room;
	if (!file_read_number(directory, files->limit, &limit) &&
	    !file_read_number(directory, files->usage, &used)) {
		const uint64_t reclaimable =
			read_keyed(directory, "memory.stat", files->reclaimable);

		used -= MIN(used, reclaimable);
		room = limit - MIN(limit, used);
	}
	close(directory);
	return room;
}

static void lower_to_limits(struct memory_room *room, const struct hierarchy *tree,
			    const struct memory_files *files)
{
	/* /proc may number processes as another PID namespace does. */
	char self[16] = "";
	struct error ignored;

	if (readlink("/proc/self", self, sizeof(self) - 1) <= 0)
		return;
	autofree char *own = hierarchy_path_of(tree, (pid_t)strtol(self, NULL, 10), &ignored);

	for (char *end = own ? strchr(own, '\0') : NULL; end; end = strrchr(own, '/')) {
		*end = '\0';
		autofree char *path = xasprintf("%s%s", tree->mount, own);
		const uint64_t bytes = room_in_cgroup(path, files);

		if (bytes < room->bytes)
			*room = (struct memory_room){ bytes, files->limit };
	}
}

struct memory_room doctor_memory_room(void)
{
	struct memory_room room = { 1024 * read_keyed(AT_FDCWD, "/proc/meminfo", "MemAvailable:"),
				    "the host" };
	hierarchy_list mounted = { 0 };
	struct error ignored;

	hierarchy_list_mounted(&mounted, &ignored);
	for (size_t i = 0; i < ARRAY_SIZE(memory_files); i++) {
		const struct hierarchy *tree = hierarchy_find(&mounted, memory_files[i].tree);

		if (tree)
			lower_to_limits(&room, tree, &memory_files[i]);
	}
	hierarchy_list_free(&mounted);
	return room;
}
