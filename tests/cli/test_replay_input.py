"""What replay and diff are given: directories, files that other tools changed, and synthetic bombs."""

import bz2
import gzip
import json
import lzma
import subprocess
import unittest
from pathlib import Path

from support import ROOT, cgperf, json_lines, report, row
from support.program import private_directory
from support.script import MS, SECOND, START, Script, columns

SYNTHETIC = ROOT / "tests/recordings/synthetic-v1.cgperf"


def save(content):
    file = Path(private_directory(), "input")
    file.write_bytes(content)
    return file


def measure_peak(*args):
    """The result, and the peak memory in MB."""
    file = Path(private_directory(), "peak")
    script = (
        "import resource, subprocess, sys; status = subprocess.call(sys.argv[2:]);"
        "open(sys.argv[1], 'w').write(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss));"
        "sys.exit(status)"
    )
    no_quarantine = {"ASAN_OPTIONS": "exitcode=99:quarantine_size_mb=0"}
    result = cgperf(*args, prefix=("python3", "-c", script, file), env=no_quarantine)
    return result, int(file.read_text()) // 1024


class Directory(unittest.TestCase):
    def setUp(self):
        self.directory = Path(private_directory())
        for number in (2, 3, 1):
            script = Script(start=START + 10 * number * SECOND)
            for second in range(2):
                script.sample({"/a": ((10 * number + second) * MS,)})
            self.part(number).write_bytes(script.frames())

    def part(self, number):
        return self.directory / f"cgperf-{number:08}-20260302T100000Z.cgperf"

    def used(self, *options, **how):
        result = cgperf("replay", self.directory, "-f", "json", *options, **how)
        self.assertEqual(result.returncode, 0, result.stderr)
        return [row(one, "/a")["cpu_ns"] // MS for one in json_lines(result.stdout)]

    def test_its_files_are_read_in_order_and_other_files_are_not(self):
        (self.directory / "notes.cgperf").write_text("no recording")
        self.part(4).touch()
        self.assertEqual(self.used(), [10, 11, 20, 21, 30, 31])
        self.assertEqual(self.used("--from", "10:00:21Z", "--to", "-1s"), [21, 30])

    def test_diff_takes_it_whole_or_in_spans(self):
        spans = report("diff", self.directory, "--before", "..+2s", "--after", "-2s..")
        whole = report("diff", self.directory, self.part(2))
        for result, expected in ((spans, [21, 61]), (whole, [123, 41])):
            sides = row(result, "/a")
            self.assertEqual([sides[side]["cpu_ns"] // MS for side in ("before", "after")], expected)

    def test_a_file_that_was_cut_costs_only_its_last_sample(self):
        self.part(2).write_bytes(self.part(2).read_bytes()[:-60])
        self.assertEqual(self.used(), [10, 11, 20, 30, 31])
        self.assertEqual(self.used("--from", "10:00:20Z"), [20, 30, 31])

    def test_it_may_have_more_files_than_the_soft_limit_on_descriptors(self):
        for number in range(4, 100):
            self.part(number).touch()
        self.assertEqual(self.used("--total", prefix=("prlimit", "--nofile=32:")), [123])

    def test_a_report_never_overwrites_one_of_its_files(self):
        before = self.part(2).read_bytes()
        self.assertEqual(cgperf("replay", self.directory, "-o", self.part(2)).returncode, 2)
        self.assertEqual(self.part(2).read_bytes(), before)


class Changed(unittest.TestCase):
    def test_the_cause_is_named_and_the_remedy_works(self):
        whole, text = SYNTHETIC.read_bytes(), subprocess.check_output(["zstdcat", SYNTHETIC], text=True)
        pretty = "".join(json.dumps(line, indent=2) + "\n" for line in json_lines(text))
        expected = row(report("replay", SYNTHETIC, "--total"), "/")["cpu_ns"]
        for content, cause, remedy in (
            (gzip.compress(whole), "gzip", "zcat"),
            (gzip.compress(whole, 0), "gzip", "zcat"),
            (lzma.compress(whole), "xz", "xzcat"),
            (bz2.compress(whole), "bzip2", None),
            (pretty.encode(), "several lines", None),
            (pretty.replace("\n", "\r\n").encode(), "several lines", None),
            (json.dumps(json_lines(text), indent=2).encode(), "JSON array", None),
            (json.dumps(json_lines(text)).encode(), "JSON array", None),
            (text.encode("utf-16"), "UTF-16", None),
            (("\ufeff" + text).encode("utf-16-be"), "UTF-16", None),
            (text.encode("utf-8-sig"), "byte order mark", None),
        ):
            file = save(content)
            with subprocess.Popen(["cat", file], stdout=subprocess.PIPE) as writer:
                piped = cgperf("replay", "-", stdin=writer.stdout)
            for result in (piped, cgperf("replay", file), cgperf("diff", file, SYNTHETIC)):
                self.assertEqual((result.returncode, result.stdout), (1, ""))
                self.assertRegex(result.stderr, f"(?s){cause}.*{remedy or ''}")
            if remedy:
                mended = save(subprocess.check_output(remedy.split(), input=content))
                self.assertEqual(row(report("replay", mended, "--total"), "/")["cpu_ns"], expected)


class Bombs(unittest.TestCase):
    def test_diff_keeps_no_paths_of_a_deep_tree(self):
        """They come to 1.4 GB on each side."""
        for naming in ({}, {"title": "pod", "workload": "deep"}):
            files = []
            for top, used in (("a", MS), ("b" if naming else "a", 3 * MS)):
                script = Script()
                script.make(f"/{top}", **naming)
                script.changes += [{"kind": "put", "id": at + 1, "parent": at, "name": "n" * 180} for at in range(2, 4000)]
                script.ids["deepest"] = 4000
                script.sample({"deepest": (used,)})
                files.append(script.save())
            result, peak = measure_peak("diff", *files, "--self", "-f", "json")
            [only] = json.loads(result.stdout)["cgroups"]
            self.assertEqual(only["match"], "workload" if naming else "path")
            self.assertEqual((only["before"]["cpu_ns"], only["after"]["cpu_ns"]), (MS, 3 * MS))
            self.assertLess(peak, 100)

    def test_text_that_expands_over_many_lines_is_refused(self):
        for field in ("name", "title", "frames"):
            script = Script()
            for _ in range(6):
                paths = [f"/{script.made + number}" for number in range(200)]
                for path in paths:
                    script.make(path)
                    script.changes[-1] |= {} if field == "frames" else {field: "n" * 16000}
                stacks = [{"id": script.ids[path], "frames": "n" * 16000, "count": 1} for path in paths]
                more = {"details": 8, "stacks": columns(stacks)} if field == "frames" else {}
                script.sample(dict.fromkeys(paths, (MS,)), **more)
                for path in paths:
                    script.remove(path)
            file = save(script.frames())
            self.assertLess(file.stat().st_size, 20_000)
            file = save(file.read_bytes() * 100)
            command = ["diff", file, file] if field == "title" else ["replay", file, "--total"]
            result, peak = measure_peak(*command)
            self.assertEqual((result.returncode, result.stdout), (1, ""))
            self.assertIn("expands past the limit", result.stderr)
            self.assertLess(peak, 200)
