/*
 * Which block devices are built on which, from sysfs. The kernel lists a cgroup's bytes under each
 * layer that they pass, such as LVM, dm-crypt, RAID and the disk, and they are to count once.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/idmap.h"
#include "base/vec.h"

struct disks {
	const char *root;   /* put before /sys */
	struct idmap lower; /* by device number */
	struct idmap names; /* likewise */
};

struct disk_bytes {
	dev_t device;
	uint64_t bytes, own_bytes;
};

typedef VEC(struct disk_bytes) disk_bytes_list;

/* Reads the "MAJOR:MINOR" that `text` starts with. */
bool disks_parse_device(const char *text, dev_t *device);
/*
 * Sets each one's own_bytes to what it has beyond the devices that are built directly on it. A
 * lower layer is not simply left out, because another of its partitions may be used directly.
 */
void disks_find_own_bytes(struct disks *disks, disk_bytes_list *all);
/* The kernel's name for it, else "MAJOR:MINOR". Good until disks_clear(). */
const char *disks_name(struct disks *disks, dev_t device);
/* Forgets what was read, as devices come and go. */
void disks_clear(struct disks *disks);
