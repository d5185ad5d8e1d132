"""Reports from recordings: synthetic ones of known figures, and a real one from an arm64 guest."""

import json
import os
import random
import shutil
import subprocess
import unittest
from pathlib import Path

from support import CGPERF, ROOT, cgperf, json_lines, report, row
from support.program import private_directory
from support.script import MS, SECOND, START, Script
from support.story import write_story

SYNTHETIC = ROOT / "tests/recordings/synthetic-v1.cgperf"
ARM64 = ROOT / "tests/recordings/arm64-guest-v1.cgperf"


def replay(*args, **options):
    result = cgperf("replay", *args, "-f", "json", **options)
    if result.returncode:
        raise AssertionError(result.stderr)
    return json_lines(result.stdout)


def codes(one):
    return [warning["code"] for warning in one["warnings"]]


def used(reports, path="/a"):
    return [row(one, path)["cpu_ns"] // MS for one in reports]


def ramp(count=10, **options):
    """/a uses N ms in the Nth second."""
    script = Script(**options)
    for number in range(1, count + 1):
        script.sample({"/a": (number * MS, 20_000 * number, 10_000)})
    return script


class Spans(unittest.TestCase):
    def setUp(self):
        self.file = ramp().save()

    def test_every_sample_is_reported_unless_n_stops_it(self):
        self.assertEqual(used(replay(self.file)), list(range(1, 11)))
        self.assertEqual(used(replay(self.file, "-n", 2)), [1, 2])
        self.assertEqual(used(replay(self.file, "-n", 3, "--total")), [6])

    def test_a_span_is_the_same_however_it_is_typed(self):
        for first, last in (
            ("+2s", "+5s"),
            ("-8s", "5 seconds ago"),
            ("11:00:02", "11:00:05"),
            ("10:00:02 UTC", "2026-03-02T10:00:05.000Z"),
            ("1.7", "5.2"),
        ):
            with self.subTest(first):
                reports = replay(self.file, "--from", first, "--to", last, env={"TZ": "CET-1"})
                self.assertEqual(used(reports), [3, 4, 5])

    def test_spans_that_meet_share_no_sample(self):
        for seam in ("+3s", "+3.4s", "+3.5s", "+3.6s"):
            halves = replay(self.file, "--to", seam) + replay(self.file, "--from", seam)
            self.assertEqual(used(halves), list(range(1, 11)), seam)

    def test_a_moment_has_the_sample_that_covers_it(self):
        for moment, expected in (("start", 1), ("+3.2s", 4), ("+3.8s", 4), ("end", 10)):
            self.assertEqual(used(replay(self.file, "--from", moment, "--to", moment)), [expected])

    def test_a_span_that_overhangs_is_clipped(self):
        for span in (["--from", "9:00Z", "--to", "11:00Z"], ["--from", "-5m"], ["--to", "+5m"]):
            self.assertEqual(used(replay(self.file, *span)), list(range(1, 11)), span)
        self.assertEqual(used(replay(self.file, "--from", "-2s", "--to", "now")), [9, 10])
        self.assertEqual(cgperf("replay", self.file, "--from", "+5m").returncode, 2)

    def test_a_pipe_has_spans_too(self):
        self.assertEqual(used(replay("-", "--from", "-2s", input=ramp().text())), [9, 10])

    def test_a_total_adds_counts_and_then_divides(self):
        whole = report("replay", self.file, "--total")
        self.assertEqual((used([whole]), whole["interval_ns"]), ([55], 10 * SECOND))
        self.assertAlmostEqual(row(whole, "/a")["metrics"]["ipc"], 10 / (2 * 55), places=4)

    def test_openmetrics_is_one_exposition_of_the_span(self):
        text = cgperf("replay", self.file, "--to", "+4s", "-f", "openmetrics").stdout
        self.assertEqual(text.count("# EOF"), 1)
        self.assertRegex(text, r'cgperf_cpu_seconds_total\{cgroup="/a".*\} 0\.010*\n')

    def test_a_delay_adds_samples_up_and_keeps_the_rest(self):
        self.assertEqual(used(replay(self.file, "-d", "3s")), [6, 15, 24, 10])
        self.assertEqual(used(replay(self.file, "-d", "3s", "-n", 2)), [6, 15])
        self.assertEqual(used(replay(self.file, "-d", "100ms")), list(range(1, 11)))

    def test_a_total_keeps_every_cgroup_that_ran_however_long_ago(self):
        script = Script()
        for number in range(3000):
            script.make(f"/idle{number}")
            script.sample({f"/job{number}": (MS,)})
            script.remove(f"/idle{number}")
            script.remove(f"/job{number}")
        whole = report("replay", script.save(), "--total")
        self.assertEqual(len(whole["cgroups"]), 3001)
        self.assertEqual((used([whole], "/"), whole["unattributed"]["cpu_ns"]), ([3000], 0))


class Cgroups(unittest.TestCase):
    def setUp(self):
        self.script = ramp(3)
        self.script.sample({"/late.service": (7 * MS,)})
        self.script.sample({"/late.service": (8 * MS,)})

    def test_a_cgroup_is_reported_from_when_it_appears(self):
        file = self.script.save()
        self.assertEqual(used(replay(file, "late"), "/late.service"), [7, 8])
        self.assertEqual(used(replay(file, "late", "--total"), "/late.service"), [15])

    def test_one_that_never_appears_names_the_nearest(self):
        for options in ([], ["--total"]):
            result = cgperf("replay", self.script.save(), "/lote.service", *options)
            self.assertEqual((result.returncode, result.stdout), (1, ""))
            self.assertIn("nearest is /late.service", result.stderr)

    def test_the_total_of_a_restarted_service_says_that_it_is_the_last_run(self):
        self.script.remove("/late.service")
        self.script.sample({"/late.service": (5 * MS,)})
        whole = report("replay", self.script.save(), "late", "--total")
        self.assertIn("cgroup_remade", codes(whole))


class Faults(unittest.TestCase):
    def test_other_events_are_never_added_in(self):
        later = ramp(2, events=["page-faults"], start=START + 60 * SECOND)
        file = ramp(3).save(later)
        self.assertEqual(used(replay(file, "-d", "1m")), [6, 3])
        self.assertEqual(used(replay(file, "--total", "--from", "10:01:00Z")), [3])
        for options in (["--total"], ["-f", "csv"]):
            result = cgperf("replay", file, *options)
            self.assertEqual(result.returncode, 1)
            self.assertIn("2026-03-02T10:01:0", result.stderr)

    def test_bad_input_leaves_the_output_file_alone(self):
        file, output = ramp().save(), Path(private_directory(), "report")
        output.write_text("precious")
        for status, options in (
            (2, ["--from", "teatime"]),
            (2, ["--from", "+5s", "--to", "+1s"]),
            (2, ["-c", "nonsense"]),
            (2, ["-c", "nonsense", "--total"]),
            (1, ["/absent"]),
            (1, ["-f", "folded"]),
            (3, ["--require", "memory_bytes"]),
        ):
            result = cgperf("replay", file, "-o", output, *options)
            self.assertEqual((result.returncode, output.read_text()), (status, "precious"), options)

    def test_a_filter_that_matches_nothing_says_so(self):
        script = Script()
        script.make("/asleep")
        script.sample({"/awake": [MS]})
        for options, said in (
            (["awake"], False),
            (["asleep"], True),
            (["asleep", "--all"], False),
            (["absent", "--all", "--flat"], True),
        ):
            text = cgperf("replay", script.save(), "--filter", *options).stdout
            self.assertEqual("matches the filter" in text, said, options)

    def test_titles_stand_over_their_figures_however_long_all_names_are(self):
        for length in (10, 200, 250):
            script = Script()
            script.sample({f"/{'a' * length}": [500 * MS], f"/{'b' * (length - 5)}": [MS]})
            title, *rows = cgperf("replay", script.save(), "--flat", "-c", "cpu").stdout.splitlines()[-3:]
            self.assertEqual({len(each) for each in rows}, {len(title)})

    def test_what_was_not_recorded_names_the_option_that_adds_it(self):
        bare, full = ramp().save(), write_story(Path(private_directory()))
        for option, name in (
            *(("--by", by) for by in ("process", "thread", "cpu", "neighbour", "function")),
            ("-c", "memory_bytes"),
        ):
            for how in (["-n", 2], ["--total"]):
                result = cgperf("replay", bare, option, name, *how)
                self.assertEqual(result.returncode, 0)
                self.assertEqual(result.stderr.count(f"record {option} {name}` adds it"), 1)
                self.assertEqual(cgperf("replay", full, option, name, *how).stderr, "")

    def test_a_report_never_overwrites_its_recording(self):
        file = ramp().save()
        for command in (["replay", file], ["diff", file, file]):
            self.assertEqual(cgperf(*command, "-o", file).returncode, 2)
        self.assertEqual(Path(file).read_text(), ramp().text())

    def test_an_endless_pipe_of_something_else_is_refused(self):
        with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as writer:
            result = cgperf("replay", "-", "--from", "+1s", stdin=writer.stdout)
            writer.kill()
        self.assertIn("not a cgperf recording", result.stderr)

    def test_a_cut_or_a_flip_warns_twice_and_changes_no_figure(self):
        whole, chance = SYNTHETIC.read_bytes(), random.Random(5)
        known = {one["time"]: row(one, "/") for one in replay(SYNTHETIC)}
        file = Path(private_directory(), "hurt")
        for at in chance.sample(range(len(whole) // 4, len(whole) - 1), 8):
            flipped = whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :]
            for content in (whole[:at], flipped):
                file.write_bytes(content)
                result = cgperf("replay", file, "-f", "json")
                reports = json_lines(result.stdout)
                self.assertEqual(result.returncode, 0)
                self.assertRegex(result.stderr, "warning: .*(breaks off|damaged)")
                self.assertRegex(" ".join(sum(map(codes, reports), [])), "recording_")
                for one in reports:
                    self.assertEqual(row(one, "/"), known[one["time"]])


class RealRecording(unittest.TestCase):
    """In QEMU at -icount 1, where an instruction takes two cycles, /loop ran 100 million."""

    def test_version_one_from_arm64_replays_whole_with_its_ipc(self):
        result = cgperf("replay", ARM64, "--total", "-f", "json")
        loop = row(json.loads(result.stdout), "/loop")
        self.assertEqual(result.stderr, "")
        self.assertAlmostEqual(loop["counts"]["instructions"], 100e6, delta=3e6)
        self.assertAlmostEqual(loop["metrics"]["ipc"], 0.5, delta=0.005)
        self.assertIsNone(loop["metrics"]["mpki"])

    def test_there_is_a_report_for_each_line_with_an_interval(self):
        lines = json_lines(subprocess.check_output(["zstdcat", ARM64], text=True))
        self.assertEqual(
            [one["interval_ns"] for one in replay(ARM64)],
            [line["interval_ns"] for line in lines if line["interval_ns"]],
        )

    def test_it_needs_no_privilege_and_nothing_of_this_host(self):
        directory = private_directory()
        os.chmod(directory, 0o755)
        program = shutil.copy(CGPERF, directory)
        bare = 'mount -t tmpfs none /sys && exec setpriv --reuid=65534 "$0" replay - -f json'
        with open(ARM64, "rb") as file:
            output = subprocess.check_output(["unshare", "-m", "sh", "-c", bare, program], stdin=file)
        self.assertEqual(json_lines(output.decode()), replay(ARM64))

    def test_stacks_replay_as_folded_lines(self):
        self.assertIn(";work;main ", cgperf("replay", SYNTHETIC, "-n", 1, "-f", "folded").stdout)
