"""A guest that sleeps until its clock's alarm, while cgperf counts."""

import unittest
from datetime import datetime

from support import run_in_guest
from support.exact import GUEST_WATCH

SCRIPT = """
watch reports --backend files -d 0.2
refreshes 3
echo +3 >/sys/class/rtc/rtc0/wakealarm
echo mem >/sys/power/state
refreshes 2
finish reports
"""


class Suspend(unittest.TestCase):
    def test_only_the_report_that_spans_it_has_a_gap(self):
        seen = run_in_guest(GUEST_WATCH + SCRIPT, arch="amd64").reports("reports")
        ends = [datetime.fromisoformat(one["time"]).timestamp() for one in seen]
        unobserved = [end - start - one["interval_ns"] / 1e9 for start, end, one in zip(ends, ends[1:], seen[1:])]
        self.assertGreater(max(unobserved), 0.5)
        self.assertEqual([at for at, one in enumerate(seen[1:]) if one["gap"]], [unobserved.index(max(unobserved))])
