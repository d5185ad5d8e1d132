"""The browser on a pseudo-terminal of 160×50, whose output is read and dropped."""

import contextlib
import fcntl
import os
import select
import struct
import subprocess
import termios
import time
from pathlib import Path
from typing import Iterator, Optional, Sequence

from support import Cgroup

from .rig import Invalid, Rig, Tree, check, started

# Output that pauses for this long has finished a screen.
SILENCE = 0.04
# As xterm sends them in application mode.
UP, DOWN, RIGHT, LEFT, HOME, END = (f"\x1bO{letter}" for letter in "ABCDHF")
PAGE_UP, PAGE_DOWN, BACKSPACE, ENTER, ESCAPE = "\x1b[5~", "\x1b[6~", "\x7f", "\r", "\x1b"


class Browser:
    def __init__(self, process: subprocess.Popen, terminal: int, snapshots: Path) -> None:
        self.pid, self._terminal, self._snapshots = process.pid, terminal, snapshots

    def _read(self, timeout: float) -> bytes:
        if not select.select([self._terminal], [], [], max(timeout, 0))[0]:
            return b""
        try:
            return os.read(self._terminal, 1 << 16)
        except OSError as error:
            raise Invalid("the browser ended") from error

    def watch(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._read(deadline - time.monotonic()):
            pass

    def await_screen(self, timeout: float = 10) -> Optional[float]:
        """The time of the next screen's last byte, or None if none begins."""
        drawn = None
        while self._read(SILENCE if drawn else timeout):
            drawn = time.monotonic()
        return drawn

    def await_text(self, text: str, timeout: float = 10) -> bool:
        deadline, output = time.monotonic() + timeout, b""
        while text.encode() not in output and time.monotonic() < deadline:
            output += self._read(deadline - time.monotonic())
        return text.encode() in output

    def send(self, key: str) -> None:
        os.write(self._terminal, key.encode())

    def press(self, key: str) -> float:
        """The milliseconds until the screen has been drawn again."""
        self.watch(0)
        pressed = time.monotonic()
        self.send(key)
        drawn = self.await_screen()
        if drawn is None:
            raise Invalid(f"the browser drew nothing for the key {key!r}")
        return (drawn - pressed) * 1000

    def _listed(self) -> set[str]:
        """Every word in a snapshot of the view, with paths cut to their last names."""
        self.press("s")
        words: set[str] = set()
        for snapshot in self._snapshots.iterdir():
            words.update(word.rpartition("/")[2] for word in snapshot.read_text().split())
            snapshot.unlink()
        return words

    def lists(self, cgroups: Sequence[Cgroup]) -> bool:
        return {each.directory.name for each in cgroups} <= self._listed()

    def check_counted(self, tree: Tree, running: Sequence[Cgroup]) -> None:
        """From the whole tree, unfolded. Hiding what is idle must leave the workload."""
        check(self.lists(tree.others), "the browser did not list every cgroup")
        self.press("a")
        check(self.lists(running), "the browser missed the workload")
        check(not self.lists(tree.others), "the browser did not hide idle cgroups")
        self.press("a")


@contextlib.contextmanager
def browsing(rig: Rig, *args: object, shared: bool = False) -> Iterator[Browser]:
    snapshots = rig.scratch / "snapshots"
    snapshots.mkdir(exist_ok=True)
    command = rig.cgperf("--snapshot-dir", snapshots, *args, shared=shared)
    environment = os.environ | {"TERM": "xterm-256color", "LC_ALL": "C.UTF-8"}
    with contextlib.ExitStack() as stack:
        ours, theirs = os.openpty()
        stack.callback(os.close, ours)
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
        with open(theirs, "r+b", buffering=0) as terminal:
            streams = {"stdin": terminal, "stdout": terminal}
            process = stack.enter_context(
                started(["setsid", "--ctty", *command], env=environment, **streams)
            )
        browser = Browser(process, ours, snapshots)
        check(browser.await_screen(), "the browser drew nothing")
        yield browser
