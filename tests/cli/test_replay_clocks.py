"""Recordings whose clock or CPUs changed, or whose parts are out of order.

The three real ones were made in QEMU guests by the first release.
"""

import itertools
import random
import re
import subprocess
import unittest
from datetime import datetime, timezone
from pathlib import Path

from support import ROOT, cgperf, json_lines, report, row
from support.program import private_directory
from support.script import MS, SECOND, START, Script

STEPPED, SUSPEND, HOTPLUG = (
    ROOT / f"tests/recordings/{name}.cgperf" for name in ("clock-stepped", "suspend", "hotplug")
)


def read_lines(file):
    lines = json_lines(subprocess.check_output(["zstdcat", file], text=True))
    return [line for line in lines if line["interval_ns"]]


def replay(*args):
    result = cgperf("replay", *args, "-f", "json")
    assert result.returncode == 0, result.stderr
    return json_lines(result.stdout)


def marked(reports, code):
    """The positions of the reports that have the warning."""
    return [at for at, one in enumerate(reports) if code in (each["code"] for each in one["warnings"])]


def gaps(reports):
    return [at for at, one in enumerate(reports) if one["gap"]]


def used(reports):
    return [row(one, "/a")["cpu_ns"] // MS for one in reports]


def part(first, last, interval=SECOND, **setup):
    """/a uses N ms in the Nth interval since START."""
    script = Script(start=START + (first - 1) * interval, **setup)
    for number in range(first, last + 1):
        script.sample({"/a": (number * MS,)}, interval)
    return script


def save(content):
    file = Path(private_directory(), "joined")
    file.write_bytes(content)
    return file


def both_forms(*scripts):
    return scripts[0].save(*scripts[1:]), save(b"".join(each.frames() for each in scripts))


def stamp(time_ns):
    return f"{datetime.fromtimestamp(time_ns // SECOND, timezone.utc):%FT%T}.{time_ns % SECOND:09}Z"


class ClockSet(unittest.TestCase):
    """After 11 samples the clock went back an hour, and after 13 more forward by three."""

    def test_a_span_from_the_start_or_to_the_end_has_every_sample(self):
        intervals = [line["interval_ns"] for line in read_lines(STEPPED)]
        self.assertEqual(len(intervals), 37)
        for span in ([], ["--from", "start"], ["--to", "end"], ["--from", "8:00Z", "--to", "13:00Z"]):
            self.assertEqual([one["interval_ns"] for one in replay(STEPPED, *span)], intervals, span)
            self.assertEqual(replay(STEPPED, "--total", *span)[0]["interval_ns"], sum(intervals))

    def test_each_jump_is_named_where_it_happened(self):
        reports = replay(STEPPED)
        self.assertEqual(marked(reports, "recording_out_of_order"), [11])
        self.assertEqual((marked(reports, "recording_gap"), gaps(reports)), ([24], [24]))
        self.assertEqual(marked(reports, "recording_overlap"), [])
        said = cgperf("replay", STEPPED, "-f", "csv").stderr
        self.assertRegex(said, r"(?s)back by 3612\.6 s at 2026-03-02T10:00:12Z.*forward by 10793\.8 s")

    def test_any_span_has_the_samples_whose_middles_it_holds(self):
        lines, chance = read_lines(STEPPED), random.Random(1)
        middles = [line["time_ns"] - line["interval_ns"] // 2 for line in lines]
        for file in (STEPPED, save(subprocess.check_output(["zstdcat", STEPPED]))):
            for _ in range(25):
                first, last = sorted(each + MS for each in chance.sample(middles, 2))
                expected = [line["interval_ns"] for line, at in zip(lines, middles) if first <= at < last]
                span = ["--from", stamp(first), "--to", stamp(last)]
                self.assertEqual([one["interval_ns"] for one in replay(file, *span)], expected, span)
                sides = ["--before", f"{stamp(first)}..{stamp(last)}", "--after", ".."]
                self.assertEqual(report("diff", file, *sides)["before"]["interval_ns"], sum(expected))

    def test_time_that_the_clock_showed_twice_gives_both_and_warns(self):
        script = part(1, 9)
        script.time -= 7 * SECOND
        for number in range(103, 110):
            script.sample({"/a": (number * MS,)})
        for file in both_forms(script):
            reports = replay(file, "--from", "+3s", "--to", "+5s")
            self.assertEqual(used(reports), [4, 5, 104, 105])
            self.assertEqual(marked(reports, "recording_out_of_order"), [2])


class Joins(unittest.TestCase):
    def test_a_span_finds_its_samples_in_files_of_any_order(self):
        for order in itertools.permutations((1, 5, 9)):
            numbers = [number for first in order for number in range(first, first + 4)]
            for file in both_forms(*(part(first, first + 3) for first in order)):
                for first, last in ((0, 12), (2, 10), (3, 6), (4, 8), (9, 11)):
                    span = ["--from", f"+{first}s", "--to", f"+{last}s"]
                    expected = [number for number in numbers if first < number <= last]
                    self.assertEqual(used(replay(file, *span)), expected, (order, span))
                    self.assertEqual(used(replay(file, "--total", *span)), [sum(expected)])
                whole = replay(file, "--total")
                self.assertEqual(bool(marked(whole, "recording_out_of_order")), order != (1, 5, 9))
                self.assertFalse(marked(whole, "recording_overlap"))

    def test_files_that_overlap_warn_on_what_is_counted_twice(self):
        for second, expected in ((part(4, 8), [5, 6]), (part(1, 5), [5, 6, 7, 8, 9]), (part(6, 8), [])):
            for file in both_forms(part(1, 5), second):
                self.assertEqual(marked(replay(file), "recording_overlap"), expected)
                self.assertEqual("twice" in cgperf("replay", file, "--total").stderr, bool(expected))
                self.assertEqual("twice" in cgperf("diff", file, file).stderr, bool(expected))

    def test_two_hosts_at_one_time_do_not_overlap(self):
        file = part(1, 5).save(part(1, 5, boot_id="other"))
        self.assertEqual(marked(replay(file), "recording_overlap"), [])


class Gaps(unittest.TestCase):
    def test_a_suspend_is_a_gap_and_a_hotplug_is_none(self):
        reports = replay(SUSPEND)
        self.assertEqual((gaps(reports), marked(reports, "recording_gap")), ([6], [6]))
        self.assertTrue(replay(SUSPEND, "--total")[0]["gap"])
        self.assertEqual(gaps(replay(HOTPLUG)), [])
        self.assertEqual(cgperf("replay", HOTPLUG).stderr, "")

    def test_a_missing_line_is_a_gap_at_any_interval(self):
        for interval in (20 * MS, SECOND, 60 * SECOND):
            script = part(1, 6, interval)
            del script.samples[3]
            reports = replay(script.save())
            self.assertEqual((gaps(reports), marked(reports, "recording_gap")), ([3], [3]))

    def test_any_line_missing_from_the_middle_of_a_recording_is_noticed(self):
        text = subprocess.check_output(["zstdcat", ROOT / "tests/recordings/synthetic-v1.cgperf"])
        lines = text.splitlines(keepends=True)
        key = max(at for at, line in enumerate(lines) if b'"key":true' in line)
        for at in (3, key - 2, key - 1, key + 1):
            whole = replay(save(b"".join(lines[:at] + lines[at + 1 :])), "--total")
            self.assertEqual((gaps(whole), marked(whole, "recording_gap")), ([0], [0]), at)

    def test_a_repeated_line_warns(self):
        script = part(1, 4)
        script.samples.insert(2, script.samples[1])
        self.assertEqual(marked(replay(script.save()), "recording_out_of_order"), [2])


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
