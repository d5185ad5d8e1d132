"""Time in the browser, on a synthetic recording whose story is known."""

import re
import shlex
import unittest
from pathlib import Path

from support import Terminal, cgperf
from support.program import private_directory
from support.screen import figure, names, position, table
from support.story import write_story


def at(clock):
    return f"2026-03-02 {clock}"


class Replay(unittest.TestCase):
    def setUp(self):
        self.story = write_story(Path(private_directory()))
        self.screen = self.enterContext(
            Terminal("replay", self.story, "-d", "0.05", size=(140, 40), env={"TZ": "UTC"})
        )
        self.screen.wait_for(at("10:15:01"))

    def jump(self, clock):
        self.screen.keys("J", clock, "Enter")
        return self.screen.wait_for(at(clock))

    def test_each_step_moves_one_sample_however_fast_it_is_typed(self):
        self.screen.type("]" * 12 + "[" * 3)
        self.screen.wait_for(at("10:15:10"))

    def test_play_runs_to_the_end_and_says_so(self):
        self.screen.keys("Space")
        self.assertIn(at("10:16:00"), self.screen.wait_for("end of the recording"))

    def test_a_jump_shows_the_tree_of_that_time(self):
        self.jump("10:15:45")
        self.screen.wait_for("batch/reindex-x7k2p")
        self.jump("10:15:20")
        self.screen.wait_until_gone("batch/reindex-x7k2p")

    def test_a_time_outside_the_recording_is_explained(self):
        self.screen.keys("J", "11:00", "Enter")
        self.assertIn(at("10:15:01"), self.screen.wait_for("Go to:"))

    def test_a_click_on_the_timeline_seeks(self):
        self.screen.click(70, position(self.screen, "10:15:00 ")[1])
        self.screen.wait_for(re.compile(at("10:15:(29|30|31)")))

    def test_clicks_that_come_together_act_in_order_and_not_on_a_tree_that_a_seek_has_freed(self):
        timeline, fold = position(self.screen, "10:15:00 ")[1], position(self.screen, "▾ kubepods")
        self.screen.clicks((70, timeline), fold)
        self.assertIn("▾ kubepods", self.screen.wait_for(re.compile(at("10:15:(29|30|31)"))))
        self.screen.clicks(position(self.screen, "▾ kubepods"), (30, timeline))
        self.assertIn("▸ kubepods", self.screen.wait_for(re.compile(at("10:15:(09|10|11|12)"))))

    def test_a_removed_pod_is_marked_for_a_few_refreshes_then_goes(self):
        self.jump("10:15:51")
        self.screen.wait_for("search-5f8d7b-t4r6x (removed)")
        self.jump("10:15:55")
        self.screen.wait_until_gone("search-5f8d7b")

    def test_a_baseline_matches_a_new_pod_to_the_one_it_replaced(self):
        self.jump("10:15:35")
        self.screen.keys("b")
        shown = self.jump("10:15:58")
        self.assertEqual(figure(shown, "shop/search-6b9c4d-m2v8z"), 50.0)
        self.assertIsNone(figure(shown, "batch/reindex-x7k2p"))

    def test_only_the_slowed_job_and_those_above_it_are_marked(self):
        self.assertNotIn(" !", "".join(table(self.jump("10:15:38"))))
        shown = self.jump("10:15:48")
        marked = [name for name, line in zip(names(shown), table(shown)) if " !" in line]
        self.assertEqual(marked, ["/", "kubepods.slice", "shop/checkout-7d4f9c-q8w2n", "app"])

    def test_a_narrow_name_keeps_the_deployment_and_loses_the_hash(self):
        for width, name in ((76, "shop/checkout…q8w2n"), (60, "checkout…q8w2n"), (46, "checkout")):
            self.screen.resize(width, 24)
            self.screen.wait_for(lambda shown: name in names(shown))

    def test_a_filter_that_matches_nothing_says_so(self):
        self.screen.keys("/", "zzz")
        self.screen.wait_for("nothing matches")

    def test_the_command_in_a_snapshot_gives_the_same_table(self):
        self.jump("10:15:45")
        self.screen.keys("/", "shop", "Enter", ">", "r", "Tab", "s")
        self.screen.wait_for("Saved")
        header, saved = next(self.screen.directory.glob("cgperf-*.txt")).read_text().split("\n\n")[:2]
        command = shlex.split(re.search("Command: cgperf (.*)", header)[1])
        self.assertEqual(cgperf(*command).stdout.split("\n\n")[1], saved + "\n")
        self.assertIn("suspect batch/reindex", header)
