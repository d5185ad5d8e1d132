"""The workloads do what they claim, by the kernel's own accounts."""

import os
import unittest

from support import Sandbox

MS = 1_000_000


class Workloads(unittest.TestCase):
    def setUp(self):
        self.box = Sandbox()
        self.addCleanup(self.box.close)

    def usage(self, process):
        _, process.returncode, usage = os.wait4(process.pid, 0)
        self.assertEqual(process.returncode, 0)
        return usage

    def assert_used(self, cgroup, ms):
        self.assertGreaterEqual(cgroup.cpu_ns(), (ms - 1) * MS)
        self.assertLess(cgroup.cpu_ns(), (ms + 40) * MS)

    def test_each_thread_spins_for_the_time_given(self):
        self.usage(self.box.child("a/b").work("spin", 50, 3))
        self.assert_used(self.box.child("a"), 150)

    def test_a_moving_task_spins_in_each_cgroup_in_turn(self):
        a, b = self.box.child("a"), self.box.child("b")
        self.usage(self.box.work("move", 4, a.directory, 20, b.directory, 60))
        self.assert_used(a, 40)
        self.assert_used(b, 120)

    def test_churn_spins_in_cgroups_and_leaves_none(self):
        parent = self.box.child("parent")
        self.usage(self.box.work("churn", parent.directory, 5, 20))
        self.assert_used(parent, 100)
        self.assertEqual(list(parent.directory.glob("churn-*")), [])

    def test_forked_children_each_touch_their_pages(self):
        usage = self.usage(self.box.work("fork", 4, 5000))
        self.assertAlmostEqual(usage.ru_minflt, 20000, delta=400)

    def test_pingpong_on_one_cpu_switches_twice_a_round(self):
        cpu = min(os.sched_getaffinity(0))
        usage = self.usage(self.box.work("pingpong", 2000, self.box.child("b").directory, cpu=cpu))
        self.assertGreaterEqual(usage.ru_nvcsw + usage.ru_nivcsw, 4000)

    def test_a_closed_sandbox_leaves_no_process_and_no_cgroup(self):
        spinner = self.box.child("a/b c").work("spin", "forever")
        self.box.child("d").spawn("sh", "-c", "sleep 100 &").wait()
        self.box.close()
        self.assertIsNotNone(spinner.returncode)
        self.assertFalse(self.box.directory.exists())
