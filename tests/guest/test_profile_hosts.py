"""Profiles on an emulated PMU, in each kind of hierarchy, and with no counter to spare."""

import re
import unittest

from support import row, run_in_guest


class Profiles(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.guest = run_in_guest(
            """
            mount -t tmpfs none /sys/fs/cgroup
            cd /sys/fs/cgroup
            mkdir unified cpu
            mount -t cgroup2 none unified
            mount -t cgroup -o cpu none cpu
            mkdir unified/two cpu/one
            job="work --cgroup unified/two --cgroup cpu/one --comm job instructions 150"
            section bare
            cgperf profile /two --hierarchy unified -f folded -o - -- $job
            section v1
            cgperf profile /one --hierarchy cpu -f folded -o - -- $job
            echo +pids >unified/cgroup.subtree_control
            section enabled
            cgperf profile /two --hierarchy unified -f folded -o - -- $job
            section full
            work hold 5 >/tmp/held &
            wait_for /tmp/held opened
            kill -USR1 $!
            wait_for /tmp/held enabled
            cgperf profile /two --hierarchy unified -f json -o - -- $job
            kill $!
            """,
            icount=1,
            cgroups=False,
            static=True,
        )

    def test_cycles_go_to_the_cgroup_of_the_shown_hierarchy(self):
        # 150 million instructions of two cycles each, and a sample for every three million.
        for section, path in (("bare", "/two"), ("v1", "/one"), ("enabled", "/two")):
            with self.subTest(section):
                text = self.guest[section]
                counts = re.findall(rf"(?m)^{path};job;.*;run_instructions\b.* (\d+)$", text)
                self.assertAlmostEqual(sum(map(int, counts)), 100, delta=5, msg=text)

    def test_with_no_free_counter_it_samples_the_clock_and_the_counters_stay(self):
        report = self.guest.report("full")
        self.assertIn("profile_fallback", [warning["code"] for warning in report["warnings"]])
        job = row(report, "/two")
        self.assertEqual(job["counted_ns"], job["cpu_ns"])
        self.assertGreater(job["counts"]["instructions"], 150_000_000)
