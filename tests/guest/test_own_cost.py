"""Own cost on a host with one CPU, of which cgperf cannot use more than all."""

import unittest

from support import run_in_guest

SCRIPT = """
cd /sys/fs/cgroup
echo +memory +pids >cgroup.subtree_control
mkdir a b $(seq 300)
section files
cgperf -a -f json -d 0.02 -n 5 -c memory_bytes,memory_working_set_bytes,tasks
work --cgroup a pingpong forever b &
section switches
cgperf -f json -d 0.2 -n 10
"""


class OneCpu(unittest.TestCase):
    def test_the_cost_of_an_interval_fits_in_it(self):
        guest = run_in_guest(SCRIPT, arch="amd64")
        for section in ("files", "switches"):
            with self.subTest(section):
                shares = [one["cost_ns"] / one["interval_ns"] for one in guest.reports(section)]
                self.assertTrue(0 < max(shares) <= 1, shares)
