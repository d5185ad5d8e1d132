"""Recordings whose clock or CPUs changed, or whose parts are out of order.

The three real ones were made in QEMU guests by the first release.
"""

import re
import subprocess
import unittest

from support import ROOT, cgperf, json_lines, report, row

STEPPED, SUSPEND, HOTPLUG = (
    ROOT / f"tests/recordings/{name}.cgperf" for name in ("clock-stepped", "suspend", "hotplug")
)


def read_lines(file):
    lines = json_lines(subprocess.check_output(["zstdcat", file], text=True))
    return [line for line in lines if line["interval_ns"]]


class Hotplug(unittest.TestCase):
    def test_the_shares_of_a_total_add_up_to_the_whole(self):
        for file in (HOTPLUG, SUSPEND):
            for how in (["--total"], ["-d", "4s"]):
                text = cgperf("replay", file, *how).stdout
                shares = re.findall(r"busy ([\d.]+)%.*idle ([\d.]+)%.*unattributed ([\d.]+)%", text)
                self.assertTrue(shares, text)
                for each in shares:
                    self.assertAlmostEqual(sum(map(float, each)), 100, delta=0.15)

    def test_a_total_has_the_time_that_cpus_were_offline(self):
        offline_ns = sum((2 - line["cpu_count"]) * line["interval_ns"] for line in read_lines(HOTPLUG))
        whole = report("replay", HOTPLUG, "--total")
        self.assertEqual((whole["cpu_count"], whole["offline_ns"]), (2, offline_ns))
