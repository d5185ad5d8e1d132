"""`cgperf why` on the real kernel, against arrangements whose cause is known."""

import os
import time
import unittest

from support import Sandbox, cgperf, report, row, wait_until
from support.host import HIGH

FIRST, LAST = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))


class Why(unittest.TestCase):
    def setUp(self):
        self.box = self.enterContext(Sandbox())
        self.victim, self.hog = self.box.child("victim"), self.box.child("hog")

    def start(self, cgroup, *work, **options):
        cgroup.work(*work, **options, **HIGH)
        wait_until(lambda: cgroup.read("cgroup.threads"), "its thread")

    def why(self, *args):
        return report("why", "--duration", "1", *args, **HIGH)

    def test_the_hog_is_the_culprit_and_the_budget_adds_up(self):
        decoy = self.box.child("decoy")
        self.start(self.victim, "spin", "forever", cpu=LAST)
        self.start(self.hog, "spin", "forever", cpu=LAST, comm="greedy")
        self.start(decoy, "spin", "forever", cpu=FIRST)
        one = self.why(self.box.path)
        victim = row(one, self.victim.path)
        self.assertEqual((victim["verdict"], victim["culprit"]["path"]), ("cpu_neighbour", self.hog.path))
        self.assertEqual(victim["culprit"]["processes"], "greedy")
        spent = sum(ns or 0 for ns in victim["budget"].values())
        self.assertAlmostEqual(spent / one["interval_ns"], 1, delta=0.01)
        self.assertEqual({each["path"] for each in one["victims"]}, {self.victim.path, self.hog.path})
        self.assertEqual(row(one, self.box.path)["verdict"], "self")
        text = cgperf("why", "--duration", "0.5", self.victim.path, **HIGH).stdout
        self.assertRegex(text, r"Verdict: .* hog held the CPU .* running greedy\nAdvice: +limit hog")
        self.assertRegex(text, rf"queued behind others .*\n  {self.hog.path}: greedy")

    def test_a_frozen_cgroup_leads_the_host_and_a_sleeper_is_not_blamed(self):
        self.start(self.victim, "spin", "forever", cpu=LAST)
        self.start(self.hog, "nap", "forever", 60000)
        self.victim.write("cgroup.freeze", 1)
        wait_until(lambda: "frozen 1" in self.victim.read("cgroup.events"), "the freeze")
        time.sleep(0.1)
        one = self.why("--all", self.box.path)
        self.assertEqual(row(one, self.victim.path)["verdict"], "frozen")
        sleeper = row(one, self.hog.path)
        self.assertEqual(sleeper["verdict"], "none")
        self.assertIn(f"cgperf profile --off-cpu {self.hog.path}", sleeper["advice"])
        self.assertAlmostEqual(sleeper["budget"]["sleep_ns"] / one["interval_ns"], 1, delta=0.01)
        text = cgperf("why", "--duration", "0.3", **HIGH).stdout
        self.assertRegex(text, rf"{self.victim.path}\n +frozen: ")

    def test_it_lasts_as_long_as_a_command_and_has_its_status(self):
        done = cgperf("why", self.box.path, "--", "sh", "-c", "sleep 0.3; exit 7")
        self.assertEqual(done.returncode, 7)
        self.assertIn("Verdict:", done.stdout)

    def test_the_default_text_report_ends_with_lost_time_unless_that_is_turned_off(self):
        self.assertRegex(cgperf("-d", "0.1", self.box.path).stdout, r"CGROUP +CPU% .* LOST% +BECAUSE\n")
        self.assertNotIn("LOST%", cgperf("-d", "0.1", "--no-budget", self.box.path).stdout)
