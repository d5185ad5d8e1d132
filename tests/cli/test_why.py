"""`--by time` in reports of a synthetic recording, whose figures tests/support/story.py sets."""

import csv
import io
import unittest
from pathlib import Path

from support import cgperf, report, row
from support.program import private_directory
from support.story import SECOND, write_story


class ByTime(unittest.TestCase):
    def setUp(self):
        self.story = write_story(Path(private_directory()), budgets=True)

    def test_a_total_keeps_its_one_stall_with_the_holder(self):
        sshd = row(report("replay", self.story, "--total", "--by", "time"), "/system.slice/sshd.service")
        (stall,) = sshd["stalls"]
        self.assertEqual((stall["time"], stall["comm"], stall["cause"], stall["duration_ns"]),
                         ("2026-03-02T10:15:09.500Z", "sshd", "queued_others", SECOND // 5))
        self.assertEqual(stall["holders"], [{"path": sshd["culprit"]["path"], "ns": SECOND // 5}])
        self.assertEqual(sshd["budget"]["sleep_ns"], 60 * 4 * SECOND)

    def test_a_span_in_the_past_has_its_limit_and_its_start(self):
        one = report("replay", self.story, "--total", "--by", "time", "--from", "+21s", "--to", "+25s")
        unit = row(one, "/system.slice/unit-7.service")
        self.assertEqual((unit["verdict"], unit["since"]), ("memory", "2026-03-02T10:15:19.000Z"))
        self.assertEqual((unit["limit"]["file"], unit["limit"]["value"]), ("memory.high", 9 << 20))
        self.assertEqual(unit["budget"]["memory_ns"], 4 * SECOND)
        self.assertIsNone(unit["culprit"])

    def test_csv_has_a_record_for_each_part(self):
        text = cgperf("replay", self.story, "--from", "end", "--by", "time", "-f", "csv", "unit-7.service").stdout
        (record,) = csv.DictReader(io.StringIO(text))
        self.assertEqual([record[key] for key in ("verdict", "entry", "subject")], ["memory", "part", "memory"])
        self.assertEqual(float(record["time_pct"]), 100)

    def test_an_older_recording_has_null_and_a_warning(self):
        old = write_story(Path(private_directory()))
        self.assertIsNone(row(report("replay", old, "--total", "--by", "time"), "/")["budget"])
        self.assertIn("--by time was not recorded", cgperf("replay", old, "--total", "--by", "time").stderr)
