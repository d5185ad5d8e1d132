"""Waits that are still under way, on the oldest kernel and with a CPU limit."""

import unittest

from support import row, run_in_guest

SCRIPT = """
cd /sys/fs/cgroup
echo +cpu >cgroup.subtree_control
mkdir victim hog
echo 1 >victim/cpu.weight
taskset -p 1 $$
work --cpu 1 --cgroup victim spin forever 2 &
until [ $(wc -l <victim/cgroup.threads) -ge 2 ]; do sleep 0.05; done
echo 10000 >hog/cpu.weight
work --cpu 1 --cgroup hog spin forever &
wait_for hog/cgroup.procs $!
section starved
cgperf --by neighbour -f json -d 0.5 -n 3
echo '1000 1000000' >victim/cpu.max
kill $!
section throttled
cgperf --by neighbour -f json -d 0.5 -n 3
"""


class Starved(unittest.TestCase):
    def test_two_threads_that_never_run_wait_for_twice_each_interval(self):
        guest = run_in_guest(SCRIPT, arch="amd64", kernel="5.10", cpus=2)
        for section in ("starved", "throttled"):
            reports = guest.reports(section)
            self.assertEqual(len(reports), 3, guest.output)
            for one in reports:
                victim = row(one, "/victim")
                threads = (victim["wait_ns"] + victim["cpu_ns"]) / one["interval_ns"]
                self.assertAlmostEqual(threads, 2, delta=0.2, msg=section)
        for one in guest.reports("starved"):
            victim = row(one, "/victim")
            self.assertEqual(victim["verdict"], "cpu_neighbour")
            self.assertEqual(victim["neighbours"][0]["path"], "/hog")
            self.assertGreater(victim["neighbours"][0]["wait_ns"], 0.9 * victim["wait_ns"])
