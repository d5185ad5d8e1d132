"""The CSV report, read back by Python's csv module, on synthetic recordings."""

import csv
import io
import os
import subprocess
import unittest
from pathlib import Path

from support import ROOT, cgperf
from support.program import private_directory
from support.script import MS, Script
from support.story import write_story

SYNTHETIC = ROOT / "tests/recordings/synthetic-v1.cgperf"


def raw(file, *options, **more):
    result = cgperf("replay", file, "-f", "csv", *options, encoding=None, errors=None, **more)
    assert result.returncode == 0, result.stderr
    return result.stdout.decode()


def records(file, *options):
    header, *rest = csv.reader(io.StringIO(raw(file, *options), newline=""), strict=True)
    assert len(set(header)) == len(header), header
    assert all(len(each) == len(header) for each in rest)
    return [dict(zip(header, each)) for each in rest]


def recording(*names, **options):
    script = Script(**options)
    for _ in range(2):
        script.sample({f"/{name}": (1234 * MS, 2_000_000, 3_000_000) for name in names})
    return script.save()


class Csv(unittest.TestCase):
    def test_there_is_one_header_and_every_line_ends_in_crlf(self):
        text = raw(recording("a"))
        self.assertEqual((text.count("\r\n"), text.count("\n"), text.count("cpu_pct")), (5, 5, 1))

    def test_numbers_are_raw_and_what_was_not_measured_is_empty(self):
        a = records(recording("a"))[1]
        self.assertEqual((a["self_cpu_ns"], a["cycles"]), ("1234000000", "2000000"))
        self.assertEqual((float(a["ipc"]), a["miss_pct"], a["page_faults"]), (1.5, "", ""))

    def test_the_default_columns_are_the_same_without_a_pmu(self):
        bare = records(recording("a", events=["page-faults"]))
        self.assertEqual(list(bare[0]), list(records(recording("a"))[0]))

    def test_self_and_flat_add_the_cgroups_own_metrics_after_the_usual_columns(self):
        script = Script()
        script.sample({"/a": (250 * MS, 1_000_000, 500_000), "/a/b": (500 * MS, 1_000_000, 3_500_000)})
        file = script.save()
        usual = list(records(file)[0])
        for option in ("--self", "--flat"):
            (a,) = (each for each in records(file, option) if each["path"] == "/a")
            self.assertEqual(list(a)[: len(usual)], usual)
            figures = [float(a[key]) for key in ("cpu_pct", "ipc", "self_cpu_pct", "self_ipc")]
            self.assertEqual(figures, [75, 2, 25, 0.5])

    def test_functions_have_their_shares_and_neighbours_their_score(self):
        story = write_story(Path(private_directory()))
        found = records(story, "--from", "end", "--by", "function")
        shares = {each["function"]: (float(each["self_pct"]), float(each["total_pct"]))
                  for each in found if each["id"] == "21"}
        self.assertEqual((shares["hash_lookup"], shares["serve"]), ((70, 70), (0, 100)))
        found = records(story, "--by", "neighbour")
        scores = [each["cache_score"] for each in found if (each["id"], each["neighbour_id"]) == ("21", "41")]
        self.assertGreater(float(scores[-1]), 0.35)

    def test_any_name_stays_in_its_field(self):
        names = "a,b", 'say "hi"', "a;b", " edge ", "größe", '","'
        found = {each["path"] for each in records(recording(*names))}
        self.assertEqual(found, {"/", *(f"/{name}" for name in names)})
        self.assertEqual(raw(recording("a\r\nb")).count("\n"), 5)

    def test_no_field_is_a_formula_and_paths_stay_as_they_are(self):
        names = "=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", '=A1,"x"'
        found = records(recording(*names, host="=host"))
        for each in found:
            for field in each.values():
                self.assertNotRegex(field, r"^\s*[-=+@]")
        self.assertIn("'=1+1", [each["name"] for each in found])
        self.assertIn("/=1+1", [each["path"] for each in found])

    def test_it_is_the_same_in_any_locale(self):
        locales, file = private_directory(), recording("größe")
        source = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n'
        build = ["localedef", "-c", "-f", "UTF-8", os.path.join(locales, "comma")]
        subprocess.run(build, input=source.encode(), capture_output=True, check=False)
        comma = {"LOCPATH": locales, "LC_NUMERIC": "comma"}
        printed = subprocess.check_output(["/usr/bin/printf", "%.1f", "1"], env=comma)
        self.assertEqual(printed, b"1,0")
        for variables in (comma | {"LANG": None}, {"LC_ALL": "C"}, {"TZ": "JST-9"}):
            self.assertEqual(raw(file, env=variables), raw(file))

    def test_a_breakdown_has_a_record_for_each_entry(self):
        for by, expected in (
            ("process", {"pid": "400", "cpu_ns": "176113632"}),
            ("thread", {"pid": "400", "tid": "401", "comm": r"100%\xff"}),
            ("cpu", {"cpu": "1", "cycles": "574853274"}),
            ("function", {"function": "main", "samples": "9"}),
        ):
            found = records(SYNTHETIC, "-n", 1, "--by", by)
            (one,) = (each for each in found if each["id"] == "1000619")
            self.assertEqual({key: one[key] for key in expected}, expected)

    def test_a_neighbour_has_a_record_beside_its_victim(self):
        script = Script()
        waits = {"id": [2], "holder": [3], "wait_ns": [400 * MS], "preemptions": [7]}
        script.sample({"/a": (500 * MS,), "/b": (500 * MS,)}, details=4, waits=waits)
        (one,) = records(script.save(), "--by", "neighbour")
        self.assertEqual(
            [one[key] for key in ("path", "neighbour_path", "wait_ns", "verdict")],
            ["/a", "/b", "400000000", "cpu_neighbour"],
        )
