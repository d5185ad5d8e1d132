"""The flame graph and the function view, on synthetic stacks and on real programs."""

import re
import shutil
import unittest
from pathlib import Path

from support import Sandbox, Terminal
from support.host import workload
from support.program import private_directory
from support.screen import position, table, wait_for_cursor
from support.script import Script, columns
from support.stacks import BEFORE, STACKS, THREADS, add_stacks, deploy, recording


def wait_for_frame(screen, name, total=r"\S+"):
    screen.wait_for(re.compile(rf"TOTAL% {total}  SELF% \S+  {name}\s"))


def cells(shown):
    return [re.split(r"  +", line.strip()) for line in table(shown)]


class Flame(unittest.TestCase):
    def open(self, stacks=BEFORE, **options):
        screen = self.enterContext(Terminal("replay", recording(stacks), **options))
        screen.wait_for("CGROUP")
        screen.keys("F")
        screen.wait_for("flame graph")
        return screen

    def test_arrows_follow_the_calls_and_enter_zooms_until_escape(self):
        screen = self.open()
        wait_for_frame(screen, "main", "100.0")
        for key, name, total in (("Down", "serve", "80.0"), ("Down", "lookup", "50.0"), ("Right", "parse", "20.0"),
                                 ("Home", "all", "100.0"), ("End", "lookup", "10.0"), ("Up", "lookup", "50.0"),
                                 ("Left", "write", "15.0"), ("Up", "flush", "20.0")):
            screen.keys(key)
            wait_for_frame(screen, name, total)
        screen.keys("Enter")
        screen.wait_until_gone("serve")
        self.assertAlmostEqual(position(screen, "│write")[0], 1 + 78 / 4, delta=1)
        screen.keys("Escape")
        screen.wait_for("serve")
        screen.click(*position(screen, "│parse"))
        wait_for_frame(screen, "parse")

    def test_a_search_marks_frames_and_gives_their_share(self):
        screen = self.open()
        screen.keys("/", "look", "Enter")
        self.assertEqual(screen.wait_for("55.0% match").count("*"), 3)
        wait_for_frame(screen, "lookup", "50.0")
        for total in ("10.0", "5.0"):
            screen.keys("Tab")
            wait_for_frame(screen, "lookup", total)

    def test_without_colour_and_on_the_console_frames_have_edges(self):
        shown = self.open(env={"NO_COLOR": "1"}).wait_for("│flush")
        self.assertIn(" │flush" + "─" * 10 + "│serve" + "─" * 56 + "\n", shown)
        console = self.open(env={"TERM": "linux"}).wait_for("|flush")
        self.assertTrue(console.isascii(), console)

    def test_a_deep_graph_opens_where_it_branches_and_scrolls(self):
        trunk = "app;" + ";".join(f"f{n}" for n in range(40))
        screen = self.open({f"{trunk};left": 1, f"{trunk};right": 1})
        self.assertRegex(screen.wait_for("│right"), r"levels \d+-43 of 43")
        screen.keys("Home")
        screen.wait_for("levels 1-")
        screen.resize(3, 3)
        screen.keys("End", "Left", "Enter")
        screen.resize(80, 24)
        screen.wait_for("levels")

    def test_a_name_cannot_drive_the_terminal(self):
        self.open({"app;\x1b[2Jx": 1}).wait_for(r"│\x1b[2Jx")


class Functions(unittest.TestCase):
    def test_enter_lists_callers_and_callees(self):
        with Terminal("replay", recording(BEFORE), "--by", "function") as screen:
            wait_for_cursor(screen, "lookup")
            screen.keys("Enter")
            self.assertEqual(
                [row[:3] for row in cells(screen.wait_for("called by"))],
                [["called by serve", "40.0", "50.0"], ["called by lookup", "10.0", "10.0"],
                 ["called by flush", "5.0", "5.0"], ["lookup", "55.0", "55.0"], ["calls lookup", "10.0", "10.0"]],
            )
            screen.keys("Home", "Enter")
            self.assertEqual(
                [row[0] for row in cells(screen.wait_for("called by main"))],
                ["called by main", "serve", "calls lookup", "calls parse", "calls zip"],
            )
            screen.keys("Escape")
            screen.wait_for("called by flush")

    def test_a_baseline_shows_what_a_rollout_changed(self):
        with Terminal("replay", deploy(), "--from", "+11s") as screen:
            screen.wait_for("CGROUP")
            screen.keys("b", "J", "10:00:24", "Enter", "/", "new1", "Enter")
            wait_for_cursor(screen, "new1")
            screen.keys("f")
            rows = cells(screen.wait_for("ΔSELF/s"))
            self.assertEqual([row[:2] for row in rows if row[1] != "0"],
                             [["parse", "+400"], ["compress", "+100"], ["zip", "-100"]])
            screen.keys("F")
            self.assertRegex(screen.wait_for(">parse"), r"│flush +>serve.*\n.*│lookup +>parse +<")

    def test_the_baselines_own_intervals_do_not_dilute_the_change(self):
        script = Script()
        for count in (100,) * 5 + (300,) * 2:
            add_stacks(script, {"/web": {"app;parse": count}})
        with Terminal("replay", script.save(), "--by", "function", "--from", "+4.5s") as screen:
            screen.wait_for("over the last 5s")
            screen.keys("b", "]", "]")
            self.assertEqual(cells(screen.wait_for("over the last 2s"))[0][:2], ["parse", "+200"])

    def test_samples_of_another_event_are_not_added_in(self):
        script = Script()
        add_stacks(script, {"/web": {"app;slow": 9}})
        add_stacks(script, {"/web": {"app;missing": 1}}, event="cache-misses")
        with Terminal("replay", script.save(), "--by", "function", "--from", "end") as screen:
            self.assertNotIn("slow", screen.wait_for("cache-misses, sampled over the last 1s"))

    def test_the_hint_for_a_jit_is_shown_with_the_functions(self):
        hint = "Java methods have no names; run `jcmd 7 Compiler.perfmap`"
        file = recording({"java;[unknown]": 9}, warnings=columns([{"code": "no_jit_names", "message": hint}]))
        for view in ("function", "stack"):
            with Terminal("replay", file, "--by", view) as screen:
                self.assertIn(hint, screen.wait_for("[unknown]"))

    def test_stacks_that_name_no_process_are_not_passed_off_as_one_process(self):
        thread = {"id": [2], "pid": [7], "tid": [7], "comm": ["app"], "cpu_ns": [1], "switches": [1], "events": [[0]] * 4}
        with Terminal("replay", recording(BEFORE, details=STACKS | THREADS, threads=thread), "--by", "process") as screen:
            wait_for_cursor(screen, "app")
            screen.keys("f")
            screen.wait_for("no stacks by process")


class Live(unittest.TestCase):
    def setUp(self):
        self.box = self.enterContext(Sandbox())

    def test_f_on_a_process_or_thread_profiles_only_that(self):
        self.box.work("spin", "forever", comm="spinner")
        twin = shutil.copy(workload("split"), Path(private_directory()) / "twin")
        self.box.spawn(twin, 60_000, "thread")
        with Terminal("-d", "0.2", self.box.path, "--by", "function") as screen:
            screen.wait_for(re.compile(r"(?s)(?=.*seventy_percent)(?=.*  work\n)"))
            screen.keys("p", "/", "twin", "Enter")
            wait_for_cursor(screen, "twin")
            screen.keys("f")
            screen.wait_for(re.compile(r"(?s)twin \(\d+\) › functions.*seventy_percent"))
            screen.keys("/", "alternate", "Enter")
            screen.wait_for(re.compile(r"alternate +\S+ +(100|9\d)\.\d "))
            screen.keys("Escape")
            wait_for_cursor(screen, "twin")
            screen.keys("Enter")
            wait_for_cursor(screen, "worker")
            screen.keys("F")
            screen.wait_for(re.compile(r"(?s)worker \(\d+\) › flame graph.*│seventy_percent"))

    def test_enter_on_a_column_of_misses_samples_its_event(self):
        """Page faults stand in for cache misses, so that any host will do."""
        self.box.work("spin", "forever")
        self.box.spawn("sh", "-c", f"while :; do {workload('work')} touch 5000; sleep 0.05; done")
        events = "instructions=cpu-clock,cache-misses=page-faults"
        with Terminal("-d", "0.2", self.box.path, "-e", events, "-s", "mpki") as screen:
            screen.wait_for("Enter sample these")
            screen.keys("Enter")
            screen.wait_for(lambda shown: "page-faults, sampled" in shown and "touch" in "".join(table(shown)[:1]))
            screen.wait_for("the event of MPKI")
            screen.keys("Escape")
            screen.wait_for("CGROUP")
            screen.keys("f")
            screen.wait_for(re.compile("(cycles|cpu-clock), sampled"))
