"""--max-cost, on a simulated PMU whose reads are slow and which counts them itself."""

import shutil

from support import row, total
from support.exact import MS, ExactCase, codes, cpu_stat_ns
from support.simpmu import CLOCK_HZ, Task, parse_reads, run_on_simulated_pmu

READ_NS, ROUNDS = 50_000, 2000
RING = [Task(ipc=0.5 + place / 4, private_mpki=2, shared_mpki=1) for place in range(8)]
PATHS = [f"/ring/{place}" for place in range(len(RING))]
# A message goes round a ring of cgroups, and the first holds it far longer than the others. A rule
# that counted every Nth turn, or whenever there was time in hand, would favour some of them.
SCRIPT = f"""
mkfifo message && mkdir /sys/fs/cgroup/ring
relay() {{
    mkdir /sys/fs/cgroup/ring/$1 && printf $2 >/proc/self/comm
    echo 0 >/sys/fs/cgroup/ring/$1/cgroup.procs
    [ $1 != 0 ] || echo
    while read -r _; do
        i=0; while [ $1 = 0 ] && [ $i -lt 10 ]; do i=$((i + 1)); done
        echo
    done
}}
<message {" | ".join(f"relay {place} {task.comm}" for place, task in enumerate(RING))} >message &
# Or the ring would make each start take several times as long.
renice -n -20 -p $$
count() {{
    section $1 && shift
    simpmu_reset read_ns={READ_NS}
    cgperf --no-share -f json -o - -e cycles,instructions,context-switches "$@"
    simpmu_reads
}}
count default -b -n 5 -d 0.25
count single -d 0.05
count off -n 2 -d 0.05 --max-cost off
count ten -n 2 --max-cost 10
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
count fallback --backend cgroup-fd -d 0.01 --max-cost 1
echo 1 >/sys/fs/cgroup/ring/cgroup.kill
mkdir /sys/fs/cgroup/left /sys/fs/cgroup/right
# Batch tasks do not preempt each other. cpu.stat dates a preemption at the wake-up, before its switch.
count pair stat --max-cost 1 -- /root/chrt -b 0 \\
    work --cgroup /sys/fs/cgroup/left pingpong {ROUNDS} /sys/fs/cgroup/right
cat /sys/fs/cgroup/left/cpu.stat /sys/fs/cgroup/right/cpu.stat
"""


class MaxCost(ExactCase):
    @classmethod
    def setUpClass(cls):
        cls.guest = run_on_simulated_pmu(SCRIPT, icount=2, add=[shutil.which("chrt")])

    def reading_pct(self, section):
        """What the PMU says that its reads took, of the time that the reports cover."""
        reads = sum(parse_reads(self.guest[section]).values())
        return 100 * reads * READ_NS / sum(one["interval_ns"] for one in self.guest.reports(section))

    def test_reads_keep_within_the_limit_and_use_a_fair_part_of_it(self):
        self.assertGreater(self.reading_pct("off"), 20)
        for section, limit in (("default", 1), ("ten", 10)):
            self.assertTrue(limit / 4 < self.reading_pct(section) < limit, self.reading_pct(section))

    def test_a_warning_and_counted_ns_say_when_it_bites(self):
        for section, bites in (("default", True), ("single", False), ("off", False)):
            for one in self.guest.reports(section):
                ring = row(one, "/ring")
                self.assertEqual("cost_limited" in codes(one), bites, section)
                self.assertEqual(ring["counted_ns"] < ring["cpu_ns"], bites, section)

    def test_every_cgroup_has_the_same_share_of_its_turns_counted(self):
        seen = self.guest.reports("ten")
        counted = [total(seen, path, "counts", "context-switches") for path in PATHS]
        turns = [total(seen, path, "switches") for path in PATHS]
        self.assertGreater(sum(counted), 100 * len(PATHS))
        for own_counted, own_turns in zip(counted, turns):
            fair = own_turns * sum(counted) / sum(turns)
            # A fair lot strays by the square root.
            self.assert_near(own_counted, fair, 0, 4.5 * fair**0.5)

    def test_counted_turns_have_their_own_counts_and_counted_ns_is_their_time(self):
        seen = self.guest.reports("ten")
        for path, task in zip(PATHS, RING):
            cycles = total(seen, path, "counts", "cycles")
            self.assert_near(total(seen, path, "counts", "instructions") / cycles, task.ipc, 0.01)
            self.assert_near(cycles, total(seen, path, "counted_ns") * CLOCK_HZ / 1e9, 0.01)

    def test_cpu_time_and_switches_stay_exact(self):
        one = self.guest.report("pair")
        self.assertIn("cost_limited", codes(one))
        for path, known in zip(("/left", "/right"), cpu_stat_ns(self.guest["pair"]), strict=True):
            self.assert_near(row(one, path)["switches"], ROUNDS, 0.01)
            # cpu.stat gives a task's new cgroup up to a tick from before it moved.
            self.assert_near(row(one, path)["cpu_ns"], known, 0, 4 * MS)
        self.assert_nothing_lost(self.guest.reports("default"))

    def test_the_own_cost_includes_the_reads(self):
        seen = self.guest.reports("ten")
        cost_pct = 100 * sum(one["cost_ns"] for one in seen) / sum(one["interval_ns"] for one in seen)
        self.assertTrue(1 < cost_pct / self.reading_pct("ten") < 2, cost_pct)

    def test_a_backend_that_cannot_honour_it_says_so(self):
        self.assertIn("max_cost_ignored", codes(self.guest.report("fallback")))
