"""`cgperf stat` runs its command as `env` would, and reports once."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from support import WORK, Background, Sandbox, Terminal, cgperf, report, row

# Prints who sent each SIGINT: 0 is the terminal. SIGTERM, which is passed on later, ends it.
LISTENER = """
import os, signal, sys
both = {signal.SIGINT, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, both)
if sys.argv[1] == "apart":
    os.setpgid(0, 0)
print("ready", flush=True)
while (info := signal.sigwaitinfo(both)).si_signo == signal.SIGINT:
    print(f"<from {info.si_pid}>", flush=True)
"""


class Stat(unittest.TestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = Path(directory.name)

    def script(self, name, text, mode):
        path = self.directory / name
        path.write_text(text)
        path.chmod(mode)
        return path

    def test_the_status_is_the_one_that_env_gives(self):
        for command in (
            ["true"],
            ["sh", "-c", "exit 42"],
            ["no-such-command"],
            [self.script("plain", "exit 0", 0o644)],
            [self.script("bare", 'exit "$1"', 0o755), "7"],
            [self.directory],
        ):
            expected = subprocess.call(["env", *command], stderr=subprocess.DEVNULL)
            self.assertEqual(cgperf("stat", "--", *command).returncode, expected, command)

    def test_a_command_that_is_killed_gives_128_plus_the_signal(self):
        self.assertEqual(cgperf("stat", "--", "sh", "-c", "kill -KILL $$").returncode, 137)

    def test_its_own_failure_is_125_and_runs_nothing(self):
        for args in (["/no/such"], ["-o", "/no/such/file"]):
            result = cgperf("stat", *args, "--", "echo", "ran")
            self.assertEqual((result.returncode, result.stdout), (125, ""))
        self.assertEqual(cgperf("stat", "-o", "/dev/full", "--", "true").returncode, 125)

    def test_the_command_keeps_its_input_output_and_options(self):
        result = cgperf("stat", "-f", "json", "--", "cat", "-n", input="line\n")
        self.assertEqual(result.stdout.split(), ["1", "line"])
        self.assertEqual(json.loads(result.stderr)["schema"], 1)

    def test_the_command_inherits_nothing_of_cgperfs(self):
        # The masks' upper digits hold the C library's own signals.
        masks = r"sed -En 's/^(SigIgn|SigBlk):.*(.{7})$/\2/p' /proc/self/status"
        look = ["sh", "-c", f"ulimit -Sn; ls /proc/$$/fd; {masks}"]
        prefix = ["prlimit", "--nofile=1000:4000"]
        expected = subprocess.check_output([*prefix, *look], stdin=subprocess.DEVNULL, text=True)
        result = cgperf("stat", "-o", self.directory / "out", "--", *look, prefix=prefix)
        self.assertEqual(result.stdout, expected)

    def test_no_inherited_signal_mask_or_disposition_makes_it_hang(self):
        def block_all():
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())

        def ignore_all():
            for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
                signal.signal(number, signal.SIG_IGN)

        for inherit in (block_all, ignore_all):
            with self.subTest(inherit.__name__):
                # The second stops counting first, and only then waits for the command.
                for words in (["stat"], ["record", "-n", 1, "-d", 0.1, "--force"]):
                    words += ["-o", self.directory / "out", "--", "sh", "-c", "sleep 0.3; exit 7"]
                    self.assertEqual(cgperf(*words, preexec_fn=inherit, timeout=15).returncode, 7)
                command = ["--", "sh", "-c", "echo; exec sleep 60"]
                for words, status in ((["stat", *command], 128 + signal.SIGTERM), (["-b"], 0)):
                    with Background(*words, preexec_fn=inherit) as run:
                        run.wait_for_lines(1)
                        self.assertEqual(run.stop(signal.SIGTERM), status)

    def test_one_report_covers_the_whole_run(self):
        with Sandbox() as box:
            command = [WORK, "--cgroup", box.directory, "spin", 300]
            one = report("stat", "-d", "0.05", box.path, "--", *command)
            self.assertAlmostEqual(row(one, box.path)["cpu_ns"], box.cpu_ns(), delta=15e6)
        self.assertGreater(one["interval_ns"], 300e6)

    def test_a_signal_reaches_the_command_and_the_report_is_still_written(self):
        with Background("stat", "-f", "json", "--", "sh", "-c", "echo up; exec sleep 60") as run:
            run.wait_for_lines(1)
            self.assertEqual(run.stop(signal.SIGTERM), 128 + signal.SIGTERM)
            self.assertEqual(json.loads(run.stderr)["schema"], 1)

    def test_an_interrupt_reaches_the_command_once(self):
        for group, typed in (("shared", True), ("apart", True), ("shared", False)):
            command = ["stat", "-o", "/dev/null", "--", sys.executable, "-c", LISTENER, group]
            with self.subTest(group=group, typed=typed), Terminal(*command) as screen:
                screen.wait_for("ready")
                pid = screen.pid
                if typed:
                    screen.keys("C-c")
                else:
                    os.kill(pid, signal.SIGINT)
                screen.wait_for("<from")
                os.kill(pid, signal.SIGTERM)
                self.assertEqual(screen.wait_for_exit(), 0)
                sender = 0 if typed and group == "shared" else pid
                self.assertEqual(re.findall(r"<from (\d+)>", screen.capture()), [str(sender)])
