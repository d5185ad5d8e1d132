"""Tab, pressed in a real bash and a real zsh. What counts is the words that cgperf then receives."""

import os
import re
import shutil
import unittest
from pathlib import Path

from support import BUILD, Sandbox, Terminal, cgperf, wait_until
from support.program import private_directory

STAND_IN = """cgperf() { printf '%s\\0' "$@" >.part && mv .part .words; }\nPS1='ready> '\n"""
HOSTILE = ["$(touch ran)", "`touch ran`", "a;touch ran", "it's", 'say "a"', r"a\x2db", "* !x", "a:b=c@d", "網"]


class Completion:
    @classmethod
    def setUpClass(cls):
        cls.box = Sandbox()
        cls.addClassCleanup(cls.box.close)
        cls.box.child("shop/checkout")

    def setUp(self):
        self.screen = self.start(Path(private_directory()))
        self.addCleanup(self.screen.close)
        self.screen.wait_for("ready>")

    def words(self, typed):
        result = self.screen.directory / ".words"
        result.unlink(missing_ok=True)
        self.screen.type(f"cgperf {typed}\r")
        try:
            wait_until(result.exists, f"{typed!r} to run")
        except AssertionError as error:
            self.fail(f"{error}:\n{self.screen.capture()}")
        self.screen.wait_for(re.compile(r"ready>\s*\Z"))
        return os.fsdecode(result.read_bytes()).split("\0")[:-1]

    def test_commands_options_and_values(self):
        for typed, wanted in {
            "doct\t": "doctor",
            "-d 2 prof\t": "-d 2 profile",
            "serve --liste\t": "serve --listen",
            "record --fo\t": "record --force",
            "-f op\t": "-f openmetrics",
            "profile --format=f\t": "profile --format=folded",
            "diff -f c\t": "diff -f csv",
            "diff -f op\t": "diff -f op",
            "--backend cg\t": "--backend cgroup-fd",
            "--by process,ne\t": "--by process,neighbour",
            "--hierarchy un\t": "--hierarchy unified",
            "-bs mp\t": "-bs mpki",
            "--columns=ipc,throttled_p\t": "--columns=ipc,throttled_pct",
            "-e +cycles:u,maj\t": "-e +cycles:u,major-faults",
            "--filter doc\t": "--filter doc",
            "stat -- whoam\t": "stat -- whoami",
        }.items():
            self.assertEqual(self.words(typed), wanted.split(), typed)

    def test_each_colour_setting_is_one_that_cgperf_takes(self):
        for start in ("au", "al", "n"):
            words = self.words(f"--color {start}\t")
            self.assertGreater(len(words[1]), len(start))
            self.assertEqual(cgperf(*words, "--version").returncode, 0)

    def test_a_recording_is_a_file_and_then_comes_a_cgroup(self):
        (self.screen.directory / "last night.cgperf").touch()
        words = self.words(f"replay las\t{self.box.path}/s\t")
        self.assertEqual(words, ["replay", "last night.cgperf", f"{self.box.path}/shop/"])

    def test_cgroup_paths_in_each_form(self):
        for path in (self.box.path, self.box.name, str(self.box.directory)):
            self.assertEqual(self.words(f"{path[:-1]}\ts\tc\t"), [f"{path}/shop/checkout/"])

    def test_a_service_by_its_name(self):
        self.box.child(f"unit-{self.box.name}.service")
        self.assertEqual(self.words(f"unit-{self.box.name}\t"), [f"unit-{self.box.name}.service"])

    def test_hostile_cgroup_names_stay_text(self):
        for number, name in enumerate(HOSTILE):
            parent = self.box.child(f"{number}")
            below = parent.child(name).child("below")
            self.assertEqual(self.words(f"{parent.path}/\t\t"), [f"{below.path}/"], name)
        self.assertEqual(os.listdir(self.screen.directory), [".words"])

    def test_hostile_names_stay_text_inside_quotes(self):
        for number, name in enumerate(HOSTILE):
            parent = self.box.child(f"{number}")
            child = parent.child(name)
            for quote in "'\"":
                self.screen.type(f"cgperf {quote}{parent.path}/\t")
                # Whether the shell has closed the quote shows on the line.
                self.screen.type("X")
                line = self.screen.wait_for(re.compile(r"X\s*\Z")).split("ready>")[-1]
                closing = "" if line.rstrip().endswith(f"{quote}X") else quote
                self.screen.keys("C-u")
                words = self.words(f"{quote}{parent.path}/\t{closing}")
                self.assertIn(words, ([f"{child.path}/"], [f"{parent.path}/"]))
        self.assertEqual(os.listdir(self.screen.directory), [".words"])

    def test_listing_names_does_not_drive_the_terminal(self):
        parent = self.box.child("escapes")
        for name in ("\033]2;driven\007", "plain", "other"):
            parent.child(name)
        self.screen.type(f"cgperf {parent.path}/\t\t")
        self.screen.wait_for("plain")
        self.assertNotEqual(self.screen.query("pane_title"), "driven")


class Bash(Completion, unittest.TestCase):
    def start(self, home):
        (home / "rc").write_text(f". '{BUILD}/share/cgperf.bash'\n{STAND_IN}")
        command = ["bash", "--noprofile", "--rcfile", home / "rc"]
        return Terminal(command=command, env={"HOME": home}, size=(160, 50))


class Zsh(Completion, unittest.TestCase):
    def start(self, home):
        shutil.copy(BUILD / "share/cgperf.zsh", home / "_cgperf")
        setup = f"fpath=({home} $fpath)\nautoload compinit\ncompinit -u -D\nbindkey -e\n"
        (home / ".zshrc").write_text(setup + STAND_IN)
        return Terminal(command=["zsh", "-d"], env={"HOME": home, "ZDOTDIR": home}, size=(160, 50))
