#!/bin/sh
# In a guest with an emulated PMU: runs busybox's programs in a tree of cgroups, and browses it.
set -eu

# repeat CGROUP PAUSE COMMAND
repeat() {
	mkdir -p "/sys/fs/cgroup/$1"
	(
		echo 0 >"/sys/fs/cgroup/$1/cgroup.procs"
		while eval "$3"; do sleep "$2"; done
	) >/dev/null &
}

hostname qemu-guest
seq 4000 >numbers
repeat shop.slice/checkout.service 0.1 "awk '{ sum += \$1 * \$1 } END { print sum }' numbers"
repeat shop.slice/search.service 0.2 "grep -c '1.*2.*3' numbers"
repeat system.slice/database.service 0.2 'sort -r numbers'
repeat system.slice/logrotate.service 0.4 'gzip -c numbers'
repeat system.slice/cron.service 0.5 'date'
repeat batch.slice/backup.service 0.4 'bzip2 -c numbers | sha256sum'
repeat batch.slice/reports.service 0.3 'sed s/1/one/ numbers | uniq -c'
mkdir -p /sys/fs/cgroup/user.slice/session-1.scope
echo 0 >/sys/fs/cgroup/user.slice/session-1.scope/cgroup.procs
exec cgperf
