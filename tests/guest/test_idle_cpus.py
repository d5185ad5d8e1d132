"""CPUs that sleep, and CPUs that the firmware only lists."""

import re

from support import row, run_in_guest, total
from support.exact import GUEST_WATCH, QUICK_BOOT, ExactCase

CPUS, REFRESHES = 4, 20
SCRIPT = f"""
mkdir /sys/fs/cgroup/woken
calls() {{ awk '/Function call/ {{ for (i = 3; i <= {CPUS} + 1; i++) n += $i; print n }}' /proc/interrupts; }}
watch reports --backend bpf -d 0.1 -e cpu-clock,page-faults
section maps
cat /sys/devices/system/cpu/possible /proc/$watcher/fdinfo/* 2>/dev/null || true
refreshes 5
section calls
calls; refreshes {REFRESHES}; calls
work --cpu {CPUS - 1} --cgroup /sys/fs/cgroup/woken touch 10000
finish reports
"""


class IdleCpus(ExactCase):
    @classmethod
    def setUpClass(cls):
        append = f"isolcpus=1-{CPUS - 1} possible_cpus=128 {QUICK_BOOT}"
        cls.guest = run_in_guest(GUEST_WATCH + SCRIPT, arch="amd64", cpus=CPUS, append=append)
        cls.seen = cls.guest.reports("reports")

    def test_a_refresh_does_not_wake_them(self):
        before, after = map(int, self.guest["calls"].split())
        # The kernel runs a thread of its own on each now and then, which must be handed over.
        self.assertLess(after - before, (CPUS - 1) * REFRESHES / 4)

    def test_their_time_is_idle_once_and_has_no_counts(self):
        self.assert_nothing_lost(self.seen)
        for one in self.seen:
            idle = one["idle"]
            self.assertLessEqual(idle["counted_ns"], idle["cpu_ns"])
            self.assertEqual(one["cpu_count"], CPUS)
        counted = sum(one["idle"]["counted_ns"] for one in self.seen)
        clock = sum(one["idle"]["counts"]["cpu-clock"] or 0 for one in self.seen)
        self.assert_near(clock, counted, 0.05)

    def test_one_that_wakes_is_counted_in_full(self):
        self.assert_near(total(self.seen, "/woken", "counts", "page-faults"), 10_000, 0.01)
        for one in self.seen:
            self.assertEqual(row(one, "/")["counted_ns"], row(one, "/")["cpu_ns"])

    def test_absent_cpus_take_little_memory(self):
        self.assertRegex(self.guest["maps"], r"\A0-127\n")
        maps = re.findall(r"value_size:\s+(\d+)\nmax_entries:\s+(\d+)", self.guest["maps"])
        self.assertLess(sum(int(size) * int(count) for size, count in maps), 10e6)
