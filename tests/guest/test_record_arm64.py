"""A recording made on arm64, with an emulated PMU, is read on this host."""

import base64
import unittest
from pathlib import Path

from support import cgperf, json_lines, report, row, run_in_guest
from support.program import private_directory


class FromArm64(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.guest = run_in_guest(
            """
            mkdir /sys/fs/cgroup/loop
            cgperf record -o made -d 50ms --by thread -- \\
                work --cgroup /sys/fs/cgroup/loop instructions 100
            section file
            base64 made
            section reports
            cgperf replay made -f json --by thread
            """,
            icount=1,
        )
        cls.file = Path(private_directory(), "made")
        cls.file.write_bytes(base64.b64decode(cls.guest["file"]))

    def test_it_has_the_loops_instructions_and_ipc(self):
        loop = row(report("replay", self.file, "--total"), "/loop")
        self.assertAlmostEqual(loop["counts"]["instructions"], 100e6, delta=3e6)
        self.assertAlmostEqual(loop["metrics"]["ipc"], 0.5, delta=0.005)

    def test_both_architectures_read_the_same_reports(self):
        here = json_lines(cgperf("replay", self.file, "-f", "json", "--by", "thread").stdout)
        self.assertGreater(len(here), 2)
        self.assertEqual(here, self.guest.reports("reports"))
