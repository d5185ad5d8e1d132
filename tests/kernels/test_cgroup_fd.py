"""The cgroup-fd backend on an emulated arm64 PMU, through hotplug, and on cgroup v1."""

import unittest

from support.guest import run_in_guest
from support.program import row

STAT = "cgperf stat --backend cgroup-fd -f json -o -"


def codes(one):
    return [warning["code"] for warning in one["warnings"]]


class OnThePmu(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.guest = run_in_guest(
            f"""
            C=/sys/fs/cgroup
            mkdir -p $C/a/b/c/d $C/e
            section inert
            {STAT} -- true || true
            echo +pids >$C/cgroup.subtree_control
            section nested
            {STAT} -- sh -c "work --cgroup $C/a/b/c/d instructions 100 &
                work --cgroup $C/e instructions 300; work --cgroup $C/a/b/c instructions 200
                work --cgroup $C/a instructions 50; wait"
            section crowded
            {STAT} -e r11,a=r8,b=r8,c=r8,d=r8,e=r8,f=r8,g=r8,h=r8 -- true || true
            work hold 7 >held & holder=$!
            wait_for held opened; kill -USR1 $holder; wait_for held enabled
            section taken
            {STAT} -- work --cgroup $C/e instructions 50
            kill $holder
            """,
            icount=1,
        )

    def test_a_kernel_that_would_count_nothing_is_reported(self):
        self.assertIn("cgroup.subtree_control", self.guest["inert"])

    def test_nested_loops_read_their_own_lengths(self):
        for path, millions in (("/a/b/c/d", 100), ("/e", 300), ("/a/b/c", 200)):
            counts = row(self.guest.report("nested"), path)["self"]["counts"]
            self.assertAlmostEqual(counts["instructions"] / millions / 1e6, 1, delta=0.015)
            self.assertAlmostEqual(counts["instructions"] / counts["cycles"], 0.5, delta=0.005)

    def test_a_level_without_room_for_counters_has_time_alone(self):
        own = row(self.guest.report("nested"), "/a")["self"]
        self.assertAlmostEqual(own["cpu_ns"] / 100e6, 1, delta=0.03)
        self.assertIsNone(own["counts"]["instructions"])

    def test_the_seven_counters_are_what_fits(self):
        self.assertIn("9 events asked for, 7 fit", self.guest["crowded"])

    def test_taken_counters_give_no_counts_and_a_warning(self):
        one = self.guest.report("taken")
        self.assertIn("counters_taken", codes(one))
        self.assertEqual(row(one, "/e")["counted_ns"], 0)
        self.assertIsNone(row(one, "/e")["counts"]["instructions"])


class OnCgroupV1(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.guest = run_in_guest(
            f"""
            mkdir /perf /acct
            mount -t cgroup -o perf_event none /perf
            mount -t cgroup -o cpu,cpuacct none /acct
            mkdir /perf/a /acct/b
            section files
            cgperf stat --backend files -f json -o - -- work --cgroup /acct/b spin 300
            section usage
            cat /acct/b/cpuacct.usage
            section wrong
            {STAT} --hierarchy cpu -- true || true
            cgperf --backend cgroup-fd -e faults -b -f json -d 0.2 /perf/a >log & watcher=$!
            wait_for log cgroups
            echo 0 >/sys/devices/system/cpu/cpu1/online
            echo 1 >/sys/devices/system/cpu/cpu1/online
            lines() {{ wc -l <log; }}
            settle() {{ end=$(($(lines) + 2)); until [ $(lines) -ge $end ]; do sleep 0.05; done; }}
            settle
            work --cpu 1 --cgroup /perf/a touch 10000
            settle; kill $watcher
            section hotplug
            cat log
            """,
            kernel="6.12",
            cpus=2,
            cgroups=False,
        )

    def test_files_reads_cpuacct(self):
        used = row(self.guest.report("files"), "/b")["cpu_ns"]
        self.assertAlmostEqual(used / int(self.guest["usage"]), 1, delta=0.01)

    def test_a_tree_without_perf_event_is_refused_with_the_remedy(self):
        self.assertIn("--hierarchy perf_event", self.guest["wrong"])

    def test_a_cpu_that_went_and_came_back_counts_again(self):
        seen = self.guest.reports("hotplug")
        self.assertTrue(any("cpu_hotplug" in codes(one) for one in seen))
        faults = sum(row(one, "/a")["counts"]["page-faults"] for one in seen)
        self.assertAlmostEqual(faults, 10_000, delta=100)
