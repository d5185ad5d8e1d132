"""The s key."""

import os
import re
import unittest
from pathlib import Path

from support import CGPERF, Sandbox, Terminal, wait_until
from support.program import private_directory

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
