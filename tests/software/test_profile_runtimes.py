"""Java, Node and Python: the hint is given while names are missing, and following it gives them."""

import re
import shutil
import subprocess
import unittest
from pathlib import Path

from support import ROOT, Sandbox, cgperf
from support.folded import Profile
from support.program import private_directory

PROGRAMS = ROOT / "tests/workloads/runtimes"


class Runtimes(unittest.TestCase):
    def setUp(self):
        self.box = Sandbox()
        self.addCleanup(self.box.close)
        self.directory = private_directory()

    def start(self, *command):
        process = self.box.spawn(*command, cwd=self.directory, stdout=subprocess.PIPE)
        self.addCleanup(Path(f"/tmp/perf-{process.pid}.map").unlink, missing_ok=True)
        self.assertEqual(process.stdout.readline(), b"ready\n")
        return process

    def profile(self):
        """The profile, and the words between backquotes in its warning."""
        result = cgperf("profile", self.box.path, "--duration", 2, "-f", "folded", "-o", "-")
        self.assertEqual(result.returncode, 0, result.stderr)
        hint = re.search("have no names; .*?`(.*?)`", result.stderr)
        return Profile(result.stdout), hint[1].split() if hint else None

    def test_java(self):
        subprocess.run(["javac", "-d", self.directory, PROGRAMS / "Squares.java"], check=True)
        process = self.start("java", "-XX:+PreserveFramePointer", "-XX:-Inline", "-XX:-UsePerfData", "Squares")
        self.addCleanup(Path(f"/tmp/.java_pid{process.pid}").unlink, missing_ok=True)
        _, command = self.profile()
        self.assertEqual(command[:2], ["jcmd", str(process.pid)])
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        profile, hint = self.profile()
        self.assertIsNone(hint)
        self.assertGreater(profile.percent("Squares.square"), 80, profile.text)
        self.assertGreater(profile.percent_under("start_thread;.*Squares.square.*"), 80, profile.text)

    def test_node(self):
        process = self.start("node", PROGRAMS / "squares.js")
        _, flags = self.profile()
        process.kill()
        self.start("node", *flags, "--no-turbo-inlining", PROGRAMS / "squares.js")
        profile, hint = self.profile()
        self.assertIsNone(hint)
        self.assertGreater(profile.percent("square "), 80, profile.text)
        self.assertGreater(profile.percent_under("node::Start;.*square .*"), 80, profile.text)

    def test_python(self):
        python = next(filter(None, (shutil.which(f"python3.{minor}") for minor in range(12, 20))), None)
        if not python:
            self.skipTest("Python 3.12 or later is not on the PATH")
        process = self.start(python, PROGRAMS / "squares.py")
        _, flags = self.profile()
        process.kill()
        self.start(python, *flags, PROGRAMS / "squares.py")
        profile, hint = self.profile()
        self.assertIsNone(hint)
        self.assertGreater(profile.percent_under("Py_BytesMain;.*;py::main:.*;py::square:.*"), 90, profile.text)
