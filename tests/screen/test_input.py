"""What terminals really send, on a synthetic recording. The sequences are from xterm's manual."""

import re
import time
import unittest
from pathlib import Path

from support import ROOT, Terminal
from support.program import private_directory
from support.screen import wait_for_cursor
from support.story import write_story

TERMS = ("tmux-256color", "screen", "xterm-256color", "linux", "vt100")
KEYPAD = [f"KP{key}" for key in "0123456789.+-*/"]
UNBOUND = {
    "Ctrl-Right": "\x1b[1;5C",
    "Shift-F2": "\x1b[1;2Q",
    "Shift-keypad 1": "\x1bO2q",
    "F13": "\x1b[25~",
    "the console's F5": "\x1b[[E",
    "Alt-q": "\x1bq",
    "Alt-s": "\x1bs",
    "Alt-Backspace": "\x1b\x7f",
    "rxvt's Alt-Up": "\x1b\x1b[A",
    "Ctrl-q in kitty's form": "\x1b[113;5u",
    "focus": "\x1b[I\x1b[O",
    "the marks around a paste": "\x1b[200~\x1b[201~",
    "the cursor's position": "\x1b[12;40R",
    "a colour": "\x1b]11;rgb:0000/dddd/ffff\x07",
    "a version": "\x1bP>|seq 1.0\x1b\\",
    "a mouse's movement": "\x1b[<35;9;9M",
    "the same in the old form": "\x1b[MCq!",
}


class OnARecording(unittest.TestCase):
    def setUp(self):
        self.story = write_story(Path(private_directory()))

    def open(self, term="tmux-256color"):
        screen = self.enterContext(Terminal("replay", self.story, size=(120, 30), env={"TERM": term}))
        screen.wait_for("CGROUP")
        return screen


class Sequences(OnARecording):
    def test_the_keypad_types_what_is_on_its_keys(self):
        for term in TERMS:
            with self.subTest(term):
                screen = self.open(term)
                screen.keys("/", *KEYPAD)
                screen.wait_for("0123456789.+-*/")
                screen.keys("KPEnter", "q")
                self.assertEqual(screen.wait_for_exit(), 0)
                self.assertEqual(list(screen.directory.iterdir()), [])

    def test_no_other_sequence_closes_the_filter_or_types_into_it(self):
        for term in TERMS:
            screen = self.open(term)
            screen.keys("/")
            for number, (name, sequence) in enumerate(UNBOUND.items()):
                screen.type(f"\x15<{number}{sequence}>")
                with self.subTest(term=term, sequence=name):
                    screen.wait_for(f"<{number}>", timeout=5)

    def test_a_sequence_may_come_in_pieces(self):
        screen = self.open()
        screen.tmux("send-keys", "-l", "/<\x1b[1;", ";", "run-shell", "sleep 0.1", ";", "send-keys", "-l", "2q>")
        screen.wait_for("<>")

    def test_one_that_is_cut_short_does_not_swallow_later_keys(self):
        screen = self.open()
        screen.type("/<\x1b]11;")
        screen.wait_for(re.compile("^ *Filter.*<", re.M))
        time.sleep(0.6)
        screen.type(">")
        screen.wait_for("<>")

    def test_esc_twice_is_two_keys(self):
        screen = self.open()
        screen.keys("d", "?")
        screen.wait_for("cgperf help")
        screen.keys("Escape", "Escape")
        screen.wait_for(lambda shown: "CGROUP" in shown and "Esc back" not in shown)


class LinuxConsole(OnARecording):
    def test_it_is_sent_only_what_every_console_font_has(self):
        screen = self.open("linux")
        screen.keys("]", "]", "d")
        self.assertTrue(screen.wait_for("Esc").isascii())


class OverSsh(OnARecording):
    def test_the_documented_pipeline_leaves_every_key_to_the_browser(self):
        """The stand-in for ssh does as ssh(1) says: it reads its input, unless it is given -n."""
        line = re.search(r"^ssh .*\| cgperf replay -", (ROOT / "docs/guides/last-night.md").read_text(), re.M)[0]
        ssh = f'ssh() {{ cat {self.story}; [ "$1" = -n ] || cat >/dev/null; }}'
        screen = self.enterContext(Terminal(command=["sh", "-c", f"{ssh}; {line}"]))
        wait_for_cursor(screen, "/")
        for key in "/0123456789":
            screen.keys(key)
        screen.wait_for("0123456789")
