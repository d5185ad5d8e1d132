"""Profiles on an emulated PMU, in each kind of hierarchy, and with no counter to spare."""

import re
import unittest

from support import BUILD, row, run_in_guest
from support.folded import Profile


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
            job="work --cgroup unified/two --cgroup cpu/one --comm job --fifo instructions 150"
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
        # 150 million instructions of two cycles each, and a sample for every three million. The
        # counter is the CPU's, so without --fifo some would fall to cgperf as the two take turns.
        # With QEMU's own cycle counter in use, the next one gives about 98, to perf as well.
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


class Unwinding(unittest.TestCase):
    def test_arm64_stacks_are_whole_with_signed_return_addresses_and_no_frame_pointers(self):
        expected = {
            "plain": "_start;.*;main;outer;uneven;[^;]*qsort.*;compare;spin",
            "signal": "main;outer;.*;__kernel_rt_sigreturn;on_signal;spin",
            "thread": "start_thread;outer;uneven;.*;compare;spin",
            "deep": "main(;descend){39,40};spin",
        }
        jobs = "; ".join(f"ln -s $(which callers) {how}; ./{how} 200 {how}" for how in expected)
        guest = run_in_guest(
            f"""echo +pids >/sys/fs/cgroup/cgroup.subtree_control
            section all
            cgperf profile --backend files -f folded -o - -- sh -c '{jobs}'
            """,
            model="max,pauth-impdef=on",
            static=True,
            icount=1,
            add=[BUILD / "arm64/workloads/callers"],
        )
        profile = Profile("\n".join(re.findall(r"(?m)^/.*", guest["all"])))
        for how, pattern in expected.items():
            with self.subTest(how):
                self.assertGreater(profile.count(comm=how), 30, guest["all"])
                self.assertGreater(profile.percent_under(pattern, how), 90, guest["all"])
