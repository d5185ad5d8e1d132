"""Lost time on the screen, in a synthetic recording whose troubles are known, and live."""

import os
import re
import unittest
from pathlib import Path

from support import Sandbox, Terminal, workload
from support.program import private_directory
from support.screen import wait_for_cursor
from support.story import write_story

TO_CHECKOUT = ("/", "checkout", "Enter", "Escape")


class InARecording(unittest.TestCase):
    def open(self, start, **options):
        story = write_story(Path(private_directory()), **{"budgets": True} | options)
        self.screen = self.enterContext(Terminal("replay", story, "--from", start, size=(80, 24), env={"TZ": "UTC"}))

    def wait_for_words(self, words):
        self.screen.wait_for(lambda shown: words in " ".join(shown.split()))

    def test_the_first_screen_has_the_cause_beside_the_counters_and_only_that_in_colour(self):
        self.open("end")
        shown = self.screen.wait_for("unit-7.service")
        self.assertRegex(shown, r"CPU%. +IPC +IPC TREND +L3 MPKI +LOST% +BECAUSE")
        # It runs 5.88 threads and has 8.004 queued.
        self.assertRegex(shown, r"checkout.* 57\.6  batch/reindex")
        self.assertRegex(shown, r"unit-7\.service .* 100\.0  memory limit")
        lines = self.screen.lines(colours=True)
        red = r"\x1b\[31m"
        self.assertRegex(next(line for line in lines if "unit-7" in line), red + r" *100\.0")
        self.assertNotRegex(next(line for line in lines if "search" in line), red)

    def test_keys_visit_each_trouble_in_turn_and_select_its_victim(self):
        self.open("start")
        self.screen.wait_for(lambda shown: re.search(r"▆+ 10:16:00", shown))
        for victim, words in (("sshd.service", "stalled for 200ms at 10:15:09"),
                              ("unit-7.service", "since 10:15:19; it is at its own memory.high (9 MiB)"),
                              ("app", "running indexer, and is new"),
                              ("unit-7.service", "since 10:15:51")):
            self.screen.keys(")")
            self.wait_for_words(words)
            self.assertIn(f"{victim} ─", self.screen.capture())
        self.screen.keys(")")
        self.screen.wait_for("No later trouble")
        self.screen.keys("(")
        self.wait_for_words("running indexer")

    def test_why_leads_from_the_host_to_a_victim_and_on_to_the_culprits_processes(self):
        self.open("end")
        self.screen.wait_for("10:16:00")
        self.screen.keys("w", "End", "Up", "Enter")
        self.screen.wait_for("Advice: limit batch/reindex-x7k2p/worker")
        self.screen.keys("Down", "Enter")
        self.screen.wait_for("worker › processes")

    def test_a_cgroup_that_lost_nothing_is_told_so_in_a_sentence(self):
        self.open("end")
        self.screen.wait_for("10:16:00")
        self.screen.keys("/", "search", "Enter", "w")
        self.screen.wait_for("\n Nothing held it back")

    def test_a_recording_without_budgets_says_so(self):
        self.open("end", budgets=False)
        self.assertNotIn("LOST%", self.screen.wait_for("10:16:00"))
        self.screen.keys("(")
        self.screen.wait_for("was not measured")
        self.screen.keys("w")
        self.screen.wait_for("This was not recorded")


class Live(unittest.TestCase):
    def test_enter_on_a_part_opens_its_stacks(self):
        box = self.enterContext(Sandbox())
        box.spawn(workload("blocker"), "stuck", 3)
        screen = self.enterContext(Terminal("-d", "0.2", box.path, size=(120, 40)))
        screen.wait_for("BECAUSE")
        screen.keys("w")
        screen.wait_for("asleep")
        screen.keys("End", "Enter")
        self.assertIn("off-cpu:sleep, timed", screen.wait_for("wait_for_pipe"))
        screen.keys("Escape")
        screen.wait_for("asleep")

    def test_a_frozen_cgroup_is_marked_and_found_again_after_its_thaw(self):
        box = self.enterContext(Sandbox())
        box.child("job").work("spin", "forever", cpu=min(os.sched_getaffinity(0)))
        box.child("idle")
        screen = self.enterContext(Terminal("-d", "0.2", box.path, size=(80, 24)))
        screen.wait_for("BECAUSE")
        box.child("job").write("cgroup.freeze", 1)
        screen.wait_for(lambda shown: re.search(r"job .* frozen", shown))
        box.child("job").write("cgroup.kill", 1)
        screen.wait_until_gone("frozen")
        screen.keys("(")
        wait_for_cursor(screen, "job")
        screen.wait_for("paused")

    def test_no_budget_leaves_the_columns_out(self):
        box = self.enterContext(Sandbox())
        screen = self.enterContext(Terminal("-d", "0.2", "--no-budget", box.path))
        screen.wait_for("CGROUP")
        screen.keys("w")
        screen.wait_for("--no-budget was given")
        screen.keys("w")
        self.assertNotIn("LOST%", screen.wait_for("CGROUP"))
