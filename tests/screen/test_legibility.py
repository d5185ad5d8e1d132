"""What a newcomer must be able to find and read, on a narrow screen and on a wide one."""

import re
import unittest
from pathlib import Path

from support import Sandbox, Terminal, has_pmu
from support.program import private_directory
from support.screen import heading_at, name_of, names, table
from support.story import SECOND, write_story

BARS = "▁▂▃▄▅▆▇█"
TO_CHECKOUT = ("/", "checkout", "Enter", "Escape")


def line_with(lines, text):
    return next(line for line in lines if text in line)


def raising(code, message, first, last=None):
    """An edit to the story: a warning from one second until another."""

    def edit(second, line):
        if second == first:
            line["warnings"] = {"code": [code], "message": [message]}
        if second == last:
            line["warnings"] = None
        if second == first and code == "unseen_switches":
            line["unattributed"] = line["unattributed"] | {"cpu_ns": SECOND // 4}
            line["idle"] = line["idle"] | {"cpu_ns": line["idle"]["cpu_ns"] - SECOND // 4}

    return edit


class InARecording(unittest.TestCase):
    def open(self, *args, size=(80, 24), **options):
        story = write_story(Path(private_directory()), **{"budgets": True} | options)
        self.screen = self.enterContext(Terminal("replay", story, "--from", "end", *args, size=size, env={"TZ": "UTC"}))
        return self.screen.wait_for(re.compile(r"(?s)paused +2026-03-02 10:16:00.*q quit"))

    def test_eighty_columns_offer_the_keys_that_lead_further(self):
        shown = self.open()
        for hint in ("Enter drill", "/ filter", "Tab columns", "d detail", "p procs", "f functions", "w why", "? help"):
            self.assertIn(hint, shown)

    def test_on_a_wide_screen_figures_stay_near_their_names(self):
        self.open(size=(240, 50))
        for keys, shows in (((), "CPU%"), (("Tab",), "WAIT%"), (("Tab",), "WSS"), (("p",), "PID")):
            self.screen.keys(*keys)
            rows = table(self.screen.wait_for(shows))
            self.assertLessEqual(min(len(re.search(r"\w\S*( !)?( +)", row)[2]) for row in rows), 24, rows)

    def test_a_blank_column_gives_way_and_is_explained(self):
        self.open("-c", "cpu_pct,memory_pressure_pct,io_pressure_pct,io_write_bytes_per_s,tasks,cpu_weight,memory_bytes")
        lines = self.screen.lines()
        self.assertRegex(lines[heading_at(lines)], "TASKS +WEIGHT +MEM")
        self.screen.wait_for("no MEMPSI%, IOPSI%, WRITE/s: not recorded")

    def test_the_verdict_is_in_words_and_stands_out_and_a_lack_does_not(self):
        self.open(edit=raising("no_cache_events", "no such events", 1))
        self.screen.keys(*TO_CHECKOUT)
        self.screen.wait_for("q8w2n ─ Queued")
        for keys, shows in (((), "BECAUSE"), (("w",), "Advice:")):
            self.screen.keys(*keys)
            self.assertNotIn("cpu_neighbour", self.screen.wait_for(shows))
            self.assertRegex(line_with(self.screen.lines(colours=True), "a neighbour"), r"31m(\x1b\[\d+m)*Queued behind")
        self.assertRegex(line_with(self.screen.lines(colours=True), "no such events"), r"[\[;]2m(\x1b\[\d+m)*no such")

    def test_a_passing_warning_has_a_size_and_a_remedy_and_moves_no_row(self):
        calm = self.open(edit=raising("unseen_switches", "the kernel hid some switches", 59, 60))
        self.assertNotIn("hid some", calm)
        self.screen.keys("[")
        shown = self.screen.wait_for("hid some switches: up to 25% of a CPU")
        self.assertIn("--backend cgroup-fd", " ".join(shown.split()))
        self.assertEqual(heading_at(shown.split("\n")), heading_at(calm.split("\n")))

    def test_the_header_is_in_the_unit_of_the_rows(self):
        shown = self.open()
        self.assertIn("CPU 2204% of 6400%", shown)
        self.assertRegex(shown, r"▾ / .* 2204\.4 ")

    def test_a_row_with_more_never_has_a_lower_bar_and_no_bar_nears_the_row_above(self):
        def without_events(second, line):
            if not second:
                others = ["page-faults", "branches", "branch-misses", "cpu-migrations"]
                line["setup"]["events"] = dict.fromkeys(("name", "spec", "encoding"), others)

        shown = self.open(size=(160, 30), edit=without_events, extra={100: 0.46, 101: 0.14})
        self.assertIn("CPU TREND", shown)
        rows = [re.search(rf"([\d.]+)  [·{BARS}]*([{BARS}]) ", row) for row in table(shown)]
        heights = [BARS.index(row[2]) for row in sorted(filter(None, rows), key=lambda row: float(row[1]))]
        self.assertEqual(heights, sorted(heights))
        self.assertGreater(len(set(heights)), 2)
        self.assertLess(max(heights), BARS.index("▇"))

    def test_the_cursor_is_unbroken_across_a_trend(self):
        self.open()
        line = line_with(self.screen.lines(colours=True), "2204.4")
        reverse = False
        for codes, text in re.findall(r"\x1b\[([\d;]*)m([^\x1b]*)", line):
            reverse = "7" in codes.split(";") or (reverse and not {"0", "27", ""} & set(codes.split(";")))
            self.assertTrue(reverse or not text.strip(), line)

    def test_the_filter_finds_a_process_and_the_pane_is_then_of_that_process(self):
        def with_a_helper(second, line):
            if second:
                line["threads"]["pid"][line["threads"]["tid"].index(1212)] = 1212

        self.open(edit=with_a_helper)
        self.screen.keys("/", "java")
        self.screen.wait_for("Enter looks for a process")
        self.screen.keys("Enter")
        self.screen.wait_for(lambda shown: names(shown) == ["java"])
        self.screen.keys("d")
        # It keeps three tenths of its cgroup's 588%.
        self.assertIn("CPU% 176.4", self.screen.wait_for("process java (1210)"))

    def test_escape_stops_at_the_starting_cgroup_and_backspace_does_not(self):
        self.open("/kubepods.slice")
        self.screen.keys("Escape")
        self.assertNotIn("system.slice", self.screen.wait_for("Backspace goes up"))
        self.screen.keys("BSpace")
        self.screen.wait_for("system.slice")

    def test_a_culprit_that_does_not_fit_loses_its_suffix_and_not_its_name(self):
        def renamed(second, line):
            if second == 40:
                line["changes"] = {"kind": ["put"] * 2, "id": [40, 41], "parent": [10, 40], "name": ["batch", "reindex.service"]}

        self.assertRegex(self.open(edit=renamed), r"checkout.* 57\.6  reindex *\n")

    def test_a_holder_that_does_not_fit_keeps_its_own_name(self):
        for name, shown in (("reindex.service", "reindex.service: indexer"),
                            ("reindex-of-the-catalogue.service", "reindex-of-the-catalogue.service: …")):
            def renamed(second, line, name=name):
                if second == 40:
                    line["changes"] = {"kind": ["put"] * 2, "id": [40, 41], "parent": [10, 40], "name": ["batch.slice", name]}

            with self.subTest(name):
                self.open(edit=renamed)
                self.screen.keys("/", "checkout", "Enter", "w")
                self.assertIn(f"\n   {shown} ", self.screen.wait_for("TIME SPENT"))

    def test_a_large_share_of_very_little_time_says_so(self):
        def nearly_idle(second, line):
            if second == 60:
                line["budgets"]["queued_others_ns"][line["budgets"]["id"].index(3)] = 18_000_000

        sshd = next(row for row in table(self.open(size=(80, 70), edit=nearly_idle)) if name_of(row) == "sshd.service")
        self.assertIn("90.0  (minor)", sshd)


class Live(unittest.TestCase):
    def test_help_explains_ipc_only_where_it_is_counted(self):
        box = self.enterContext(Sandbox())
        screen = self.enterContext(Terminal(box.path, size=(120, 90)))
        screen.wait_for("CGROUP")
        screen.keys("?")
        self.assertEqual("Reading IPC" in screen.wait_for("Reading lost time"), has_pmu())
