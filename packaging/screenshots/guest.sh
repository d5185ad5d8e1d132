#!/bin/sh
# In a guest with the simulated PMU: records a few services, and a batch job that joins one's CPU.
# A thread's name gives its simulated IPC and misses; see tests/support/simpmu.py.
set -eu

# job CGROUP CPU PROCESS PERCENT RATES
job() {
	mkdir -p "/sys/fs/cgroup/$1"
	work --cgroup "/sys/fs/cgroup/$1" --cpu "$2" --comm "$3" duty "$4" "$5" &
}

hostname simulated-pmu
job shop.slice/checkout.service 0 checkout 85 ipc174p9s2
job shop.slice/search.service 1 search 12 ipc240p12s1
job system.slice/database.service 1 database 7 ipc118p21s6
job system.slice/logrotate.service 1 gzip 2 ipc195p17s3
mkdir -p /sys/fs/cgroup/user.slice
echo 0 >/sys/fs/cgroup/user.slice/cgroup.procs
cgperf record -o recording --duration 22s &
recorder=$!
until [ -s recording ]; do sleep 1; done
sleep 13
job batch.slice/reindex.service 0 reindex 100 ipc61p38s16
wait $recorder
