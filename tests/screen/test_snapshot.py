"""The s and S keys."""

import os
import re
import unittest
from pathlib import Path

from support import CGPERF, Sandbox, Terminal, cgperf, wait_until
from support.program import json_lines, private_directory
from support.story import write_story

LONG_NAME = "a-name-far-too-long-for-any-column-" * 3


class Snapshot(unittest.TestCase):
    def setUp(self):
        self.box = self.enterContext(Sandbox())
        for number in range(60):
            self.box.child(f"job-{number}")
        self.box.child(LONG_NAME)

    def open(self, *args, **options):
        screen = self.enterContext(Terminal("-d", "1h", *args, self.box.path, size=(100, 24), **options))
        screen.wait_for(re.compile(r"job-0 +0\.0"))
        return screen

    def save(self, screen):
        screen.keys("s")
        return Path(re.search(r"Saved (\S+)", screen.wait_for("Saved "))[1])

    def test_it_holds_rows_that_were_off_the_screen_and_whole_names(self):
        screen = self.open()
        self.assertNotIn("job-59", screen.capture())
        path = self.save(screen)
        self.assertEqual(path.parent, screen.directory)
        self.assertRegex(path.name, r"^cgperf-.+-\d{8}-\d{6}\.txt$")
        text = path.read_text()
        for wanted in ("job-59", LONG_NAME, os.uname().release, "Events:", "Verdict:", "Command:"):
            self.assertIn(wanted, text)
        self.assertRegex(text, r"\d{4}-\d\d-\d\dT[\d:.]+Z, interval")
        self.assertNotIn("\x1b", text)

    def test_files_are_read_for_rows_that_were_off_the_screen(self):
        screen = self.open("-c", "cpu_pct,cpu_pressure_pct")
        self.assertRegex(self.save(screen).read_text(), r"job-59 +0\.0 +0\.0")

    def test_it_never_overwrites_or_follows_a_link(self):
        screen = self.open()
        first = self.save(screen)
        target = screen.directory / "target"
        first.with_stem(first.stem + "-2").symlink_to(target)
        first.write_text("mine")
        screen.keys("s")
        wait_until(first.with_stem(first.stem + "-3").exists, "a third name")
        self.assertEqual(first.read_text(), "mine")
        self.assertFalse(target.exists())

    def test_under_sudo_it_belongs_to_the_invoking_user(self):
        status = self.save(self.open(env={"SUDO_UID": 1234, "SUDO_GID": 4321})).stat()
        self.assertEqual((status.st_uid, status.st_gid), (1234, 4321))

    def test_a_read_only_directory_gives_way_to_tmpdir(self):
        spare = private_directory()
        self.assertEqual(self.save(self.open(cwd="/proc", env={"TMPDIR": spare})).parent, Path(spare))

    def test_a_failure_says_why_and_leaves_the_browser_running(self):
        screen = self.open("--snapshot-dir", "/nonexistent")
        screen.keys("s")
        screen.wait_for("No such file or directory")
        screen.keys("End")
        screen.wait_for("job-59")

    def test_a_full_disk_leaves_no_half_of_a_file(self):
        screen = self.open(command=["prlimit", "--fsize=500", CGPERF])
        screen.keys("s")
        screen.wait_for("No snapshot")
        self.assertEqual(list(screen.directory.iterdir()), [])
        self.assertIsNone(screen.status())

    def test_a_full_disk_leaves_no_half_of_a_recording(self):
        screen = self.open(command=["prlimit", "--fsize=500", CGPERF])
        screen.keys("S")
        screen.wait_for("No recording")
        self.assertEqual(list(screen.directory.iterdir()), [])

    def test_a_live_history_replays_with_a_cgroup_that_has_gone(self):
        screen = self.open("-d", "0.1", env={"SUDO_UID": 1234})
        brief = self.box.child("brief")
        brief.work("spin", 100).wait()
        used_ns = brief.cpu_ns()
        brief.remove()
        self.box.child("a-later-one")
        screen.keys("/", "a-later")
        screen.wait_for("a-later-one")
        screen.keys("Escape")
        screen.wait_until_gone("filter:")
        screen.keys("S")
        path = Path(re.search(r"Saved (\S+)", screen.wait_for("Saved "))[1])
        self.assertEqual((path.stat().st_uid, path.stat().st_mode & 0o777), (1234, 0o600))
        reports = json_lines(cgperf("replay", path, "-b", "-f", "json", self.box.path).stdout)
        replayed_ns = sum(one["cpu_ns"] for each in reports for one in each["cgroups"] if one["path"] == brief.path)
        self.assertAlmostEqual(replayed_ns / used_ns, 1, delta=0.1)


class OfAKnownStory(unittest.TestCase):
    def save(self, *keys, **options):
        self.story = write_story(Path(private_directory()), budgets=True, **options)
        screen = self.enterContext(Terminal("replay", self.story, "--from", "end", size=(120, 24), env={"TZ": "UTC"}))
        screen.wait_for(re.compile(r"▆█ 10:16:00"))
        screen.keys(*keys)
        return Path(re.search(r"Saved (\S+)", screen.wait_for("Saved "))[1])

    def test_the_page_has_the_verdict_its_history_graphs_and_what_is_missing(self):
        page = " ".join(self.save("Tab", "Tab", "/", "checkout", "Enter", "s").read_text().split())
        for wanted in ("Queued behind a neighbour: it lost 57%", "Advice: limit batch/reindex", "queued behind others 57.2",
                       "CPU% 588.0", "IPC 0.90", "LOST% 57.6", "10:15:19 to 10:15:25 /system.slice/unit-7.service"):
            self.assertIn(wanted, page)
        self.assertRegex(page, r"No long waits 10:15:4[012] Queued behind a neighbour: batch/reindex")
        self.assertRegex(page, r"█{20}.* What could not be measured - no .*WRITE/s")

    def test_the_page_of_the_why_view_has_its_table_once_and_says_what_it_covers(self):
        page = self.save("/", "checkout", "Enter", "w", "s").read_text()
        self.assertEqual(page.count("TIME SPENT"), 1)
        self.assertIn("covers the last 10s", page)

    def test_a_history_has_a_verdict_as_a_whole_although_a_live_screen_starts_without_a_budget(self):
        def starting(second, line):
            if second == 1:
                line["details"] = 15
                del line["budgets"], line["processes"]

        saved = self.save("S", edit=starting)
        self.assertIn("queued behind its own", cgperf("replay", saved, "--total", "--by", "time", "--depth", "0").stdout)

    def test_the_saved_history_gives_the_reports_that_its_source_gave(self):
        saved = self.save("S")
        again, before = (json_lines(cgperf("replay", path, "-b", "-a", "-f", "json").stdout) for path in (saved, self.story))
        self.assertEqual(len(again), 60)
        self.assertEqual(again, before)
