"""Debian 13's own kernel. A module for it needs its compiler, so the events are software ones."""

import re

from support import row, run_in_guest
from support.exact import QUICK_BOOT, ExactCase, codes, cpu_stat_ns

SCRIPT = """
cd /sys/fs/cgroup && echo +pids >cgroup.subtree_control && mkdir a b
section report
cgperf stat --no-share --backend bpf -f json -o - -e page-faults --by thread,neighbour -- \\
    perf stat -x, -a -e cpu-clock -G a -- \\
    sh -c 'work --cgroup a touch 10000 & work --cgroup b spin 300; wait'
section cpu.stat && cat b/cpu.stat
"""


class Debian13(ExactCase):
    def test_faults_time_and_waits_go_to_their_cgroups(self):
        guest = run_in_guest(
            SCRIPT, arch="amd64", kernel="debian13", icount=3, perf=True, append=QUICK_BOOT
        )
        one = guest.report("report")
        self.assertIn("deb13", one["kernel"])
        self.assertNotIn("no_waits", codes(one))
        self.assert_near(row(one, "/a")["counts"]["page-faults"], 10000, 0.01)
        self.assert_near(row(one, "/b")["cpu_ns"], cpu_stat_ns(guest["cpu.stat"])[0], 0.01)
        # cpu.stat dates a switch at the wake-up, which work in the kernel can outlast; perf does not.
        by_perf = float(re.search(r"(?m)^([\d.]+),msec,cpu-clock", guest["report"])[1])
        self.assert_near(row(one, "/a")["cpu_ns"], by_perf * 1e6, 0.01)
        self.assertEqual(row(one, "/a")["neighbours"][0]["path"], "/b")
