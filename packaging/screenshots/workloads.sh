#!/bin/bash
# Runs ordinary programs in the cgroups below the one in $1, until that is killed. $2 is the checkout.
set -eu
root=$1 checkout=$2

# repeat CGROUP PAUSE COMMAND
repeat() {
	mkdir -p "$root/$1"
	(
		echo 0 >"$root/$1/cgroup.procs"
		while eval "$3"; do sleep "$2"; done
	) >/dev/null &
}

# service CGROUP REQUESTS PYTHON: serves a load that rises and falls.
service() {
	repeat "$1" 0 "python3 -c 'import hashlib, itertools, json, math, re, sqlite3, time
text = open(\"licence\").read()
db = sqlite3.connect(\":memory:\")
db.execute(\"create table words (word)\").executemany(\"insert into words values (?)\", zip(text.split()))
for tick in itertools.count():
    for _ in range(round($2 * (1.5 + math.sin(tick / $2 / 25 + $2)))): $3
    time.sleep(0.02)'"
}

cp "$checkout/LICENSE" licence
tar -cf headers.tar /usr/include/linux /usr/include/c++ 2>/dev/null
cat "$checkout"/src/*/*.c >lines

service shop.slice/checkout.service 3 'json.loads(json.dumps(text.split(), indent=1))'
service shop.slice/search.service 2 're.findall(r"\w+ing\b", text)'
service system.slice/database.service 1 'db.execute("select word, count(*) from words group by 1").fetchall()'
repeat batch.slice/backup.service 3 'zstd -12 -c headers.tar | sha256sum'
repeat batch.slice/reports.service 0.3 'cat lines lines lines lines | sort | uniq -c | sort -n'
repeat system.slice/logrotate.service 4 'gzip -c headers.tar'
repeat system.slice/cron.service 1 'date'
repeat ci.slice/build-1.scope 0.2 "gcc -O2 -D_GNU_SOURCE -c '$checkout/tests/workloads/work.c' -o 1.o"
repeat ci.slice/build-2.scope 1.5 "g++ -O2 -c -include map -x c++ /dev/null -o 2.o"
wait
