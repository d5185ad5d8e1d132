"""The browser as a guest in someone's terminal."""

import os
import pty
import random
import re
import select
import shutil
import signal
import subprocess
import termios
import time
import unittest
from pathlib import Path

from support import CGPERF, Sandbox, Terminal, environment
from support.program import private_directory
from support.screen import cursor, figure, names, table, wait_for_cursor

COLOUR = re.compile(r"\x1b\[(\d+;)*[349][0-7](;\d+)*m")


class WithASandbox(unittest.TestCase):
    def setUp(self):
        self.box = self.enterContext(Sandbox())
        self.job = self.box.child("job")

    def open(self, *args, **options):
        screen = self.enterContext(Terminal("-d", "0.2", *args, self.box.path, **options))
        screen.wait_for("job")
        return screen


class Restoring(WithASandbox):
    def setUp(self):
        super().setUp()
        self.screen = self.enterContext(Terminal(command=["sh", "-i"], env={"PS1": "prompt$ "}))
        self.screen.wait_for("prompt$")
        self.modes = self.read_modes()
        self.screen.keys(f"cgperf {self.box.path}", "Enter")
        self.screen.wait_for("CGROUP")

    def read_modes(self):
        with open(self.screen.query("pane_tty"), "rb", buffering=0) as tty:
            return termios.tcgetattr(tty)

    def assert_restored(self):
        self.screen.wait_for(lambda shown: shown.count("prompt$") >= 2)
        flags = [self.screen.query(name) for name in ("alternate_on", "cursor_flag", "mouse_any_flag")]
        self.assertEqual(flags, ["0", "1", "0"])
        self.assertEqual(self.read_modes(), self.modes)

    def test_after_q(self):
        self.screen.keys("q")
        self.assert_restored()

    def test_after_f10(self):
        self.screen.keys("F10")
        self.assert_restored()

    def test_after_ctrl_c(self):
        self.screen.keys("C-c")
        self.assert_restored()

    def test_after_sigterm(self):
        shell = self.screen.pid
        os.kill(int(Path(f"/proc/{shell}/task/{shell}/children").read_text()), signal.SIGTERM)
        self.assert_restored()

    def test_during_ctrl_z_and_it_goes_on_afterwards(self):
        self.screen.keys("C-z")
        self.assert_restored()
        self.job.work("spin", "forever")
        self.screen.keys("fg", "Enter")
        self.screen.wait_for(lambda shown: (figure(shown, "job") or 0) > 5)
        self.screen.keys("Down")
        wait_for_cursor(self.screen, "job")


class OnABarePty(WithASandbox):
    def start(self, *args):
        self.master, slave = pty.openpty()
        termios.tcsetwinsize(slave, (24, 80))
        command = ["env", "--ignore-signal=HUP", CGPERF, *args, self.box.path]
        process = subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave,
                                   env=environment({"TERM": "xterm"}), start_new_session=True)
        self.addCleanup(lambda: (process.kill(), process.wait()))
        os.close(slave)
        self.first = b""
        while b"quit" not in self.first:
            self.assertTrue(select.select([self.master], [], [], 15)[0])
            self.first += os.read(self.master, 65536)
        return process

    def read_for(self, seconds):
        end, output = time.monotonic() + seconds, b""
        while select.select([self.master], [], [], max(end - time.monotonic(), 0))[0]:
            output += os.read(self.master, 65536)
        return output

    def test_it_exits_when_the_terminal_goes_away_without_a_hangup(self):
        process = self.start("-d", "1h")
        os.close(self.master)
        self.assertEqual(process.wait(15), 0)

    def test_it_sends_only_what_changed(self):
        self.start("-d", "0.1")
        self.addCleanup(os.close, self.master)
        self.read_for(0.5)
        later = self.read_for(1)
        self.assertTrue(later)
        for unchanged in (b"CGROUP", b"quit", b"\x1b[2J"):
            self.assertNotIn(unchanged, later)


class Looks(WithASandbox):
    def test_any_size_is_survived_in_any_view_and_recovered_from(self):
        self.job.work("spin", "forever")
        screen = self.open()
        for key in ("d", "p", "c", "n", "?"):
            screen.keys(key)
            for size in ((1, 1), (38, 10), (2, 60), (300, 2), (9, 5)):
                screen.resize(*size)
                time.sleep(0.05)
            screen.resize(100, 30)
            screen.keys("Escape")
            screen.wait_for(lambda shown: names(shown)[1:] == ["job"] and "quit" in shown.split("\n")[29])

    def test_a_narrow_screen_keeps_names_and_cpu(self):
        self.job.work("spin", "forever")
        self.open(size=(38, 12)).wait_for(lambda shown: (figure(shown, "job") or 0) > 5)

    def test_colours_leave_the_background_alone(self):
        shown = self.open().capture(colours=True)
        self.assertRegex(shown, COLOUR)
        self.assertNotRegex(shown, r"\x1b\[(\d+;)*4[0-8](;\d+)*m")

    def test_without_colour_the_cursor_still_shows(self):
        for args, env in (((), {"NO_COLOR": "1"}), (("--color", "never"), {}), ((), {"TERM": "vt100"})):
            with self.subTest(args=args, env=env):
                screen = self.open(*args, env=env)
                self.assertNotRegex(screen.capture(colours=True), COLOUR)
                self.assertEqual(cursor(screen), self.box.path)

    def test_any_locale_and_terminal_name_will_do(self):
        self.box.child("日")
        for env in ({"LANG": "C"}, {"LANG": "xx_YY.UTF-8"}, {"LANG": "C", "TERM": "no-such-terminal"}):
            with self.subTest(env):
                self.assertTrue(self.open(env=env).wait_for(r"\xe6\x97\xa5").isascii())

    def test_a_terminal_that_cannot_move_the_cursor_is_told_so(self):
        with Terminal(env={"TERM": "dumb"}, size=(120, 24)) as screen:
            self.assertEqual(screen.wait_for_exit(), 1)
            screen.wait_for("-b for reports")

    def test_names_do_not_drive_the_terminal_or_move_the_columns(self):
        for name in ("\x1b]0;owned\x07", "\x1b[2J\r\t", "日本語" * 20, "e\u0301\u202e", "\udc9b\udcff", "%s%n"):
            self.box.child(name)
        screen = self.open()
        shown = screen.wait_for(lambda shown: len(re.findall(r" 0\.0 ", "\n".join(table(shown)))) == 8)
        self.assertIn(r"\x1b]0;owned\x07", shown)
        self.assertIn("%s%n", shown)
        self.assertNotIn("owned", screen.query("pane_title"))
        # In the columns that tmux gives them: two for each of these, and none for the accent.
        cells = [re.sub("[日本語]", "xx", line.replace("\u0301", "")) for line in table(shown)]
        self.assertEqual(len({line.index(" 0.0 ") for line in cells}), 1)

    def test_without_privilege_it_browses_cpu_use_and_says_to_use_sudo(self):
        self.job.work("spin", "forever")
        home = Path(private_directory())
        home.chmod(0o755)
        as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", shutil.copy(CGPERF, home)]
        screen = self.open(command=as_nobody, cwd=home)
        self.assertIn("sudo", screen.wait_for(lambda shown: (figure(shown, "job") or 0) > 5))
        screen.keys("p")
        screen.wait_for("cannot be measured")

    def test_seeded_random_keys_under_churn_break_nothing(self):
        self.job.work("churn", self.job.directory, 10**6, 2)
        screen, chance = self.open(), random.Random(1)
        keys = [*"jkgG*/<>rtxadpcnf []{}b+-?J", "Enter", "BSpace", "Escape", "Tab", "Left", "Right", "NPage"]
        for _ in range(60):
            screen.keys(*chance.choices(keys, k=8))
        screen.keys("C-c")
        self.assertEqual(screen.wait_for_exit(60), 0)
