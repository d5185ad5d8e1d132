#include "backend/cgroup/stat/disks.h"

#include <dirent.h>
#include <sys/param.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"

typedef VEC(dev_t) device_list;

/* Cgroups count by whole disk, so a partition stands for the disk that it is on. */
static void add_disk_of(int slaves, const char *name, device_list *lower)
{
	autofree char *mark = xasprintf("%s/partition", name);
	autofree char *path =
		xasprintf("%s/%s", name, faccessat(slaves, mark, F_OK, 0) ? "dev" : "../dev");
	char text[32];
	dev_t device;

	if (!file_read(slaves, path, text, sizeof(text)) && disks_parse_device(text, &device))
		vec_push(lower, device);
}

static const device_list *find_lower(struct disks *disks, dev_t upper)
{
	device_list *lower = idmap_get(&disks->lower, upper);

	if (lower)
		return lower;
	autofree char *path =
		xasprintf("%s/sys/dev/block/%u:%u/slaves", disks->root, major(upper), minor(upper));
	DIR *slaves = opendir(path);

	lower = idmap_obtain(&disks->lower, upper, sizeof(*lower));
	if (!slaves)
		return lower;
	for (const struct dirent *entry; (entry = readdir(slaves));)
		if (entry->d_name[0] != '.')
			add_disk_of(dirfd(slaves), entry->d_name, lower);
	closedir(slaves);
	return lower;
}

static void subtract_from_lower(struct disks *disks, const struct disk_bytes *upper,
				disk_bytes_list *all)
{
	const device_list *lower = find_lower(disks, upper->device);

	for (size_t i = 0; i < lower->len; i++) {
		bool repeated = false;

		for (size_t before = 0; before < i; before++)
			repeated |= lower->at[before] == lower->at[i];
		vec_each(disk, all)
			if (disk->device == lower->at[i] && !repeated)
				disk->own_bytes -= MIN(disk->own_bytes, upper->bytes);
	}
}

bool disks_parse_device(const char *text, dev_t *device)
{
	char *end;
	const unsigned long major = strtoul(text, &end, 10);

	if (end == text || *end != ':')
		return false;
	*device = makedev(major, strtoul(end + 1, NULL, 10));
	return true;
}

void disks_find_own_bytes(struct disks *disks, disk_bytes_list *all)
{
	vec_each(disk, all)
		disk->own_bytes = disk->bytes;
	vec_each(disk, all)
		subtract_from_lower(disks, disk, all);
}

const char *disks_name(struct disks *disks, dev_t device)
{
	char *name = idmap_get(&disks->names, device);

	if (name)
		return name;
	autofree char *path =
		xasprintf("%s/sys/dev/block/%u:%u", disks->root, major(device), minor(device));
	char target[PATH_MAX] = "";

	name = xstrdup(basename(readlink(path, target, sizeof(target) - 1) > 0 ? target : path));
	idmap_put(&disks->names, device, name);
	return name;
}

static void free_devices(void *devices)
{
	vec_free((device_list *)devices);
	free(devices);
}

void disks_clear(struct disks *disks)
{
	idmap_free(&disks->lower, free_devices);
	idmap_free(&disks->names, free);
}
