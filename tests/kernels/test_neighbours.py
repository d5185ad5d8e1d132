"""Verdicts that need the cpu controller, and the waits program on each of Debian's kernels."""

import unittest

from support import row, run_in_guest
from support.exact import QUICK_BOOT

SCRIPT = """
cd /sys/fs/cgroup
echo +cpu >cgroup.subtree_control
mkdir victim hog
# The least, so that cgperf starts quickly beside them.
echo 1 >victim/cpu.weight
echo 1 >hog/cpu.weight
work --cpu 0 --cgroup victim spin forever &
work --cpu 0 --cgroup hog spin forever &
wait_for hog/cgroup.procs $!
section shared
cgperf --by neighbour -f json -n 2
# The kernel adds throttled time up when a period ends, so short periods leave little out.
echo '1000 10000' >victim/cpu.max
section limited
cgperf --by neighbour -f json
kill $!
wait $! || true
section alone
cgperf --by neighbour -f json -d 2 -c throttled_pct,cpu_limit
"""


def check(test, guest):
    # The first report also has the wait that cgperf's own start caused.
    shared = guest.reports("shared")[-1]
    victim = row(shared, "/victim")
    test.assertEqual(victim["verdict"], "cpu_neighbour", victim)
    test.assertEqual(victim["neighbours"][0]["path"], "/hog")
    # It waits while cgperf runs, which on so slow a CPU is noticeable, and for half of the rest.
    own = row(shared, "/")["self"]["cpu_ns"] / shared["interval_ns"]
    test.assertAlmostEqual(victim["wait_ns"] / shared["interval_ns"], (1 + own) / 2, delta=0.02)
    for section in ("limited", "alone"):
        test.assertEqual(row(guest.report(section), "/victim")["verdict"], "throttled", section)
    test.assertNotEqual(row(guest.report("limited"), "/hog")["verdict"], "throttled")
    metrics = row(guest.report("alone"), "/victim")["metrics"]
    test.assertEqual(metrics["cpu_limit"], 0.1)
    test.assertAlmostEqual(metrics["throttled_pct"], 90, delta=3)


class Linux61(unittest.TestCase):
    def test_a_hog_is_named_until_the_quota_is_the_cause(self):
        check(self, run_in_guest(SCRIPT, kernel="6.1", icount=5, append=QUICK_BOOT))


class Linux612(unittest.TestCase):
    def test_a_hog_is_named_until_the_quota_is_the_cause(self):
        check(self, run_in_guest(SCRIPT, kernel="6.12", icount=5, append=QUICK_BOOT))
