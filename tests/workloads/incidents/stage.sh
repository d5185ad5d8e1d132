# shellcheck shell=sh
# What the scripts of tests/support/incidents.py call in the guest. Servers outlive a trial: they
# wait in the cgroup `parked`, and each trial has new cgroups.
CGROUPS=/sys/fs/cgroup
PATH=$PATH:$(echo /root/usr/lib/postgresql/*/bin)
export PGHOST=127.0.0.1 PGUSER=test PGDATABASE=postgres

# run CGROUP COMMAND...: starts it in the background.
run() {
	mkdir -p "$CGROUPS/$1"
	(echo 0 >"$CGROUPS/$1/cgroup.procs" && shift && exec "$@") >>/tmp/log 2>&1 &
}

# put CGROUP FILE VALUE
put() {
	mkdir -p "$CGROUPS/$1"
	echo "$3" >"$CGROUPS/$1/$2"
}

# move FROM TO: every process.
move() {
	mkdir -p "$CGROUPS/$2"
	# shellcheck disable=SC2013 # the file changes as they move
	for pid in $(cat "$CGROUPS/$1/cgroup.procs"); do
		echo "$pid" 2>/dev/null >"$CGROUPS/$2/cgroup.procs" || true
	done
}

# remove CGROUP...: and all that runs there.
remove() {
	for cgroup; do
		[ ! -d "$CGROUPS/$cgroup" ] || put "$cgroup" cgroup.kill 1
	done
	for cgroup; do
		[ -d "$CGROUPS/$cgroup" ] || continue
		wait_for "$CGROUPS/$cgroup/cgroup.events" 'populated 0'
		find "$CGROUPS/$cgroup" -depth -type d -exec rmdir {} +
	done
}

set_up_cgroups() {
	put . cgroup.subtree_control '+cpu +cpuset +memory +io'
	put parked cgroup.subtree_control +memory
	put cgperf cgroup.procs $$
	mkfifo /tmp/asked
	mount -t debugfs none /sys/kernel/debug
}

# set_slice MS: the time within which the scheduler gives each runnable thread a turn.
set_slice() {
	echo "${1}000000" >/sys/kernel/debug/sched/latency_ns
}

# Two disks that take 2 ms for a request, one request at a time. The first is mounted on /disk.
set_up_disks() {
	insmod configfs.ko
	insmod null_blk.ko nr_devices=2 gb=1 memory_backed=1 irqmode=2 completion_nsec=2000000 \
		hw_queue_depth=1
	echo mq-deadline >/sys/block/nullb0/queue/scheduler
	echo 64 >/sys/block/nullb0/queue/nr_requests
	./mke2fs -q -t ext4 -b 4096 -E nodiscard,lazy_journal_init /dev/nullb0 64M
	mkdir /disk
	mount -o noatime,noinit_itable /dev/nullb0 /disk
	mkdir /disk/files
	for file in $(seq 128); do cp image /disk/files/"$file"; done
	dd if=/dev/zero of=/disk/archive bs=1M count=4 2>/dev/null
	sync
}

await_port() {
	wait_for /proc/net/tcp "$(printf '0100007F:%04X 00000000:0000 0A' "$1")"
}

start_redis() {
	run parked/redis redis-server --bind 127.0.0.1 --save ''
	await_port 6379
}

start_nginx() {
	echo root:x:0: >/etc/group
	run parked/nginx nginx -e stderr -c /root/nginx.conf
	await_port 80
}

# Its write-ahead log is on the disk.
start_postgresql() {
	mv database/pg_wal /disk/
	ln -s /disk/pg_wal database/
	chown -R nobody database /disk/pg_wal
	chmod 755 /root
	mkdir -p /dev/shm && chmod 1777 /dev/shm
	sync
	run parked/postgresql su nobody -c \
		"exec $(command -v postgres) -D /root/database -h 127.0.0.1 -k /tmp"
	wait_for /tmp/log 'ready to accept connections'
}

start_jvm() {
	run parked/jvm env LD_LIBRARY_PATH=/root/jvm/lib jvm/bin/java -Xint -XX:+UseSerialGC -Xmx64m \
		-Djava.net.preferIPv4Stack=true Shop
	await_port 8080
	wget -q -O /dev/null http://127.0.0.1:8080/
}

# apply_advice TRIAL CGROUP PERIOD_US: sets the limit that /tmp/answer advises, and shows cpu.stat
# from before, from just after, and from two seconds later.
apply_advice() {
	section "$1.throttled" && cat "$CGROUPS/$2/cpu.stat"
	cpus=$(grep -o '"advised":[0-9][0-9.]*' /tmp/answer | head -n 1 | cut -d : -f 2)
	[ -z "$cpus" ] || put "$2" cpu.max "$(awk "BEGIN { printf \"%d\", $cpus * $3 }") $3"
	sleep 0.2
	section "$1.applied" && cat "$CGROUPS/$2/cpu.stat"
	sleep 2
	section "$1.later" && cat "$CGROUPS/$2/cpu.stat"
}

# start_recorder FILE: a default recording, whose collector also gives `cgperf why` its history.
start_recorder() {
	cgperf record -o "$1" 2>>/tmp/log &
	recorder=$!
	until [ -s "$1" ]; do sleep 0.5; done
}

stop_recorder() {
	kill "$recorder" && wait "$recorder"
}
