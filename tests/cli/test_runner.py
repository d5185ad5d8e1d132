"""tests/run never reports success for a test that did not succeed."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import NO_PMU, ROOT


class Runner(unittest.TestCase):
    def setUp(self):
        self.root = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.root)
        shutil.copytree(ROOT / "tests/support", self.root / "tests/support")
        for name in ("run", "suites"):
            shutil.copy(ROOT / "tests" / name, self.root / "tests")

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)

    def outcome(self, names, ci=""):
        command, variables = [self.root / "tests/run", *names.split()], os.environ | {"CI": ci}
        result = subprocess.run(command, env=variables, capture_output=True, text=True)
        return result.returncode, result.stdout.splitlines()[-1]

    def python_outcome(self, statement, ci=""):
        self.write(
            "tests/cli/test_x.py",
            "import os, unittest\nclass X(unittest.TestCase):\n"
            f"  def test_a(self): pass\n  def test_b(self): {statement}\n",
        )
        return self.outcome("cli/test_x", ci)

    def test_a_failure_or_a_crash_in_python_fails_the_run(self):
        for statement in ("self.fail()", "1 / 0", "os.abort()", "os._exit(0)"):
            with self.subTest(statement):
                self.assertEqual(self.python_outcome(statement), (1, "1 passed, 1 failed, 0 skipped"))

    def test_a_file_that_does_not_load_fails_the_run(self):
        self.assertEqual(self.python_outcome("("), (1, "0 passed, 1 failed, 0 skipped"))

    def test_ci_allows_a_skip_only_for_a_missing_pmu(self):
        skipped, failed = (0, "1 passed, 0 failed, 1 skipped"), (1, "1 passed, 1 failed, 0 skipped")
        self.assertEqual(self.python_outcome("self.skipTest('no tmux')"), skipped)
        self.assertEqual(self.python_outcome("self.skipTest('no tmux')", "true"), failed)
        self.assertEqual(self.python_outcome(f"self.skipTest({NO_PMU!r})", "true"), skipped)

    def test_a_unit_test_that_stops_early_or_leaks_fails_the_run(self):
        self.write("tests/unit/test_x.c", "")
        passing = "#!/bin/sh\necho '[ RUN      ] a'; echo '[       OK ] a'\n"
        for ending in ("echo '[ RUN      ] b'", "exit 23"):
            with self.subTest(ending):
                self.write("build/tests/unit/test_x", passing + ending)
                self.assertEqual(self.outcome("unit"), (1, "1 passed, 1 failed, 0 skipped"))

    def test_a_slow_suite_runs_only_when_it_is_named(self):
        self.write("tests/suites", "# name speed kind jobs\nshort quick host 1\nlong slow host 1\n")
        case = "import unittest\nclass X(unittest.TestCase):\n    def test_it(self): assert {}\n"
        self.write("tests/short/test_x.py", case.format(True))
        self.write("tests/long/test_x.py", case.format(False))
        self.assertEqual(self.outcome(""), (0, "1 passed, 0 failed, 0 skipped"))
        self.assertEqual(self.outcome("long"), (1, "0 passed, 1 failed, 0 skipped"))
