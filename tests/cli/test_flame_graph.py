"""Flame graphs, call trees and `diff --by function`, on synthetic stacks of known counts."""

import csv
import unittest
from pathlib import Path
from xml.etree import ElementTree

from support import cgperf, report
from support.program import private_directory
from support.script import MS, Script
from support.stacks import AFTER, BEFORE, add_stacks, deploy, recording

SVG = "{http://www.w3.org/2000/svg}"
SPANS = "--before", "..+12s", "--after", "+12s.."


class Picture:
    def __init__(self, *args):
        result = cgperf(*args, "-f", "svg")
        assert result.returncode == 0, result.stderr
        self.root = ElementTree.fromstring(result.stdout)
        self.frames = self.root.findall(f"{SVG}svg")
        self.captions = "\n".join(text.text for text in self.root.findall(f"{SVG}text"))

    def frame(self, name):
        (found,) = (each for each in self.frames if each[0].text.startswith((f"{name} (", f"{name}:")))
        return found

    def share(self, name):
        return round(float(self.frame(name).get("width")) / float(self.frame("all").get("width")), 3)

    def colour(self, name):
        return tuple(bytes.fromhex(self.frame(name)[1].get("fill")[1:]))


def box(frame):
    x, y, width = (float(frame.get(key)) for key in ("x", "y", "width"))
    return x, y, x + width


class Pictures(unittest.TestCase):
    def test_widths_are_shares_of_the_whole_span(self):
        picture = Picture("replay", recording(BEFORE, 3))
        self.assertEqual([picture.share(name) for name in ("main", "serve", "parse", "write")], [1, 0.8, 0.2, 0.15])
        self.assertEqual(picture.frame("parse")[0].text, "parse (app): 600 samples, 20.00%; in itself 20.00%")
        self.assertIn("3000 samples of cycles", picture.captions)

    def test_each_frame_stands_on_one_caller_and_overlaps_no_other(self):
        boxes = [box(frame) for frame in Picture("replay", recording(BEFORE)).frames]
        self.assertEqual(len(boxes), 11)
        for x, y, end in boxes[1:]:
            middle = (x + end) / 2
            below = [each for each in boxes if 0 < each[1] - y < 20 and each[0] <= x + 0.01 and end <= each[2] + 0.01]
            beside = [each for each in boxes if each[1] == y and each[0] < middle < each[2]]
            self.assertEqual((len(below), len(beside)), (1, 1))

    def test_a_name_that_ends_in_svg_implies_the_format_unless_one_is_given(self):
        path = Path(private_directory()) / "Graph.SVG"
        for command in (("replay", recording(BEFORE)), ("diff", recording(BEFORE), recording(AFTER))):
            self.assertEqual(cgperf(*command, "-o", path).stderr, "")
            self.assertEqual(ElementTree.parse(path).getroot().tag, f"{SVG}svg")
        cgperf("replay", recording(BEFORE), "-o", path, "-f", "folded")
        self.assertIn("/web;app;main;serve;parse 200\n", path.read_text())

    def test_hostile_names_stay_text(self):
        names = ["</text><script>alert(1)</script>", "a&b\"c'd]]>", "<!--", "\x1b[2J\x01", "x\uffff\ufffe", "日本" * 200]
        script = Script(host="<b>")
        add_stacks(script, {"/<i>": {f"<c>;{name}@<o>": 1 for name in names}}, event="<e>")
        file = script.save()
        for command in (("replay", file, "<i>", "--filter", "</f>"), ("diff", file, file)):
            picture = Picture(*command)
            tags = {each.tag.removeprefix(SVG) for each in picture.root.iter()}
            self.assertEqual(tags, {"svg", "rect", "text", "title"})
            for shown in (*names[:3], r"\x1b[2J\x01", r"x\xef\xbf\xbf\xef\xbf\xbe", names[5]):
                self.assertIn("(<o>)", picture.frame(shown)[0].text)
            self.assertRegex(picture.frame(names[5])[2].text, "^[日本]{10,30}…$")

    def test_a_filter_marks_frames_and_counts_recursion_once(self):
        picture = Picture("replay", recording(BEFORE), "--filter", " LOOKUP ")
        self.assertIn("55.0% of the samples", picture.captions)
        self.assertEqual(len(picture.frames), 11)

    def test_off_the_cpu_counts_are_time(self):
        file = recording({"app;main;nanosleep": 200_000}, event="off-cpu")
        self.assertIn("200000 microseconds", Picture("replay", file).frame("nanosleep")[0].text)
        self.assertRegex(cgperf("replay", file, "--by", "function").stdout, r"BLOCKED ms.*\nnanosleep +100.0 +100.0 +200.0 ")

    def test_a_bottomless_stack_and_an_empty_profile_are_drawn(self):
        self.assertEqual(len(Picture("replay", recording({"app" + ";f" * 100_000: 1})).frames), 1024)
        self.assertIn("no samples", Picture("replay", recording({"app;f": 0})).captions)

    def test_a_recording_without_stacks_is_refused(self):
        script = Script()
        script.sample({"/web": (MS,)})
        for command in (("replay", script.save()), ("diff", script.save(), recording(AFTER))):
            result = cgperf(*command, "-f", "svg")
            self.assertEqual((result.returncode, result.stdout), (1, ""))
            self.assertIn("record with --by function", result.stderr)


class Trees(unittest.TestCase):
    def test_by_stack_lists_callers_before_their_callees(self):
        calls = report("replay", recording(BEFORE), "--by", "stack")["cgroups"][0]["stacks"]
        self.assertEqual(
            [(each["level"], each["name"], each["self_pct"], each["total_pct"]) for each in calls[2:9]],
            [(2, "main", 0, 100), (3, "flush", 0, 20), (4, "lookup", 5, 5), (4, "write", 15, 15),
             (3, "serve", 0, 80), (4, "lookup", 40, 50), (5, "lookup", 10, 10)],
        )

    def test_the_threads_that_had_one_stack_share_its_folded_line(self):
        file = recording({"app:7:7;main": 3, "app:7:8;main": 4})
        self.assertEqual(cgperf("replay", file, "-f", "folded").stdout, "/web;app;main 7\n")


class Changes(unittest.TestCase):
    def changes(self, *args):
        return {each["name"]: each["change"] for each in report("diff", *args, "--by", "function")["functions"]}

    def test_only_what_changed_has_a_change_though_every_share_did(self):
        found = self.changes(recording(BEFORE, 2), recording(AFTER, 5))
        moved = {name: each["self_per_s"] for name, each in found.items() if each["self_per_s"]}
        self.assertEqual(list(moved.items()), [("parse", 400), ("compress", 100), ("zip", -100)])
        self.assertEqual((found["serve"]["total_per_s"], found["lookup"]["total_per_s"]), (400, 0))
        self.assertAlmostEqual(found["lookup"]["self_pct"], 100 * 550 / 1400 - 55, places=4)

    def test_a_workload_is_followed_across_its_rollout(self):
        found = self.changes(deploy(), "shop/web", *SPANS)
        self.assertEqual((found["parse"]["self_per_s"], "tick" in found), (800, False))
        self.assertEqual(set(self.changes(deploy(), "cron", *SPANS)), {"main", "tick"})
        self.assertEqual(self.changes(deploy(), "/pods", "--self", *SPANS), {})

    def test_text_and_csv(self):
        command = "diff", recording(BEFORE), recording(AFTER), "--by", "function"
        self.assertRegex(cgperf(*command).stdout, r"FUNCTION\n +200 +600 +\+400 +200 +600 +\+400  parse \(app\)\n")
        (record,) = csv.DictReader(cgperf(*command, "-f", "csv", "--filter", "zip").stdout.splitlines())
        self.assertEqual((record["object"], float(record["change_self_per_s"])), ("libz.so", -100))

    def test_what_grew_is_red_what_shrank_is_blue_and_what_vanished_is_there(self):
        picture = Picture("diff", recording(BEFORE, 2), recording(AFTER, 5))
        redness = {name: picture.colour(name)[0] - picture.colour(name)[2] for name in ("compress", "parse", "write", "zip")}
        self.assertTrue(redness["compress"] > redness["parse"] > redness["write"] == 0 > redness["zip"], redness)
        self.assertEqual(picture.share("zip"), round(100 / 2400, 3))

    def test_different_events_are_not_compared(self):
        result = cgperf("diff", recording(BEFORE), recording(AFTER, event="cpu-clock"), "--by", "function")
        self.assertEqual((result.returncode, "do not compare" in result.stderr), (1, True))
