#!/bin/sh
# In a guest with the simulated PMU: records a few services, and a batch job that joins them.
# A thread's name gives its simulated IPC and misses; see tests/support/simpmu.py.
set -eu

# job CGROUP PROCESS PERCENT RATES
job() {
	mkdir -p "/sys/fs/cgroup/$1"
	work --cgroup "/sys/fs/cgroup/$1" --comm "$2" duty "$3" "$4" &
}

hostname simulated-pmu
job shop.slice/checkout.service checkout 45 ipc174p9s2
job shop.slice/search.service search 8 ipc240p12s1
job system.slice/database.service database 5 ipc118p21s6
job system.slice/logrotate.service gzip 2 ipc195p17s3
mkdir -p /sys/fs/cgroup/user.slice
echo 0 >/sys/fs/cgroup/user.slice/cgroup.procs
cgperf record -o recording --duration 22s &
recorder=$!
until [ -s recording ]; do sleep 1; done
sleep 13
job batch.slice/reindex.service reindex 100 ipc61p38s16
wait $recorder
