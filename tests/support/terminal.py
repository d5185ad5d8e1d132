"""Drives a program in a real terminal: tmux, with a server of its own.

    with Terminal("-d", "0.2", box.path, size=(100, 30)) as screen:    # cgperf with these options
        screen.wait_for("CGROUP")
        screen.keys("Down", "Enter")                                    # tmux's names for keys
        screen.type("/web")
        screen.click(column=5, row=4)                                   # counted from 0
        screen.keys("Enter", "q")
        assert screen.wait_for_exit() == 0

`command=["bash", "--norc"]` runs something else, with cgperf on its PATH. The working directory
is a fresh one, `screen.directory`, unless cwd is given.
"""

import os
import re
import shlex
import subprocess
from pathlib import Path
from typing import Callable, Optional, Sequence, Union

from .host import CGPERF, wait_until
from .program import SANITIZER_STATUS, Environment, environment, private_directory

Expectation = Union[str, re.Pattern, Callable[[str], object]]

CONFIGURATION = """
set -g default-terminal tmux-256color
set -g status off
set -g escape-time 0
set -g remain-on-exit on
set -g remain-on-exit-format ''
"""


class Terminal:
    def __init__(
        self,
        *args: object,
        size: tuple[int, int] = (80, 24),
        command: Sequence[object] = (CGPERF,),
        env: Environment = None,
        cwd: Union[str, Path, None] = None,
    ) -> None:
        self.directory = Path(cwd or private_directory())
        home = Path(private_directory())
        self._server = home / "tmux"
        (home / "tmux.conf").write_text(CONFIGURATION)
        path = f"{os.path.dirname(CGPERF)}:{os.environ['PATH']}"
        variables = environment({"TERM": "tmux-256color", "PATH": path} | (env or {}))
        self.socket = variables.get("CGPERF_SOCKET")
        # In a file, because tmux limits a command's length and gives ';' a meaning of its own.
        settings = [f"{name}={value}" for name, value in variables.items()]
        line = shlex.join(["exec", "env", "-i", *settings, *map(str, (*command, *args))])
        (home / "start").write_bytes(os.fsencode(f"cd {shlex.quote(str(self.directory))} && {line}"))
        session = ["new-session", "-d", "-x", size[0], "-y", size[1], "sh", home / "start"]
        self.tmux("-f", home / "tmux.conf", *session)

    def tmux(self, *args: object) -> str:
        command = ["tmux", "-u", "-S", *map(str, (self._server, *args))]
        result = subprocess.run(command, capture_output=True, timeout=30, check=False)
        if result.returncode != 0:
            raise AssertionError(f"{shlex.join(command)}: {result.stderr.decode()}")
        return result.stdout.decode(errors="replace")

    def query(self, variable: str) -> str:
        """One of tmux's format variables, such as alternate_on, cursor_flag or pane_tty."""
        return self.tmux("display-message", "-p", f"#{{{variable}}}").strip()

    @property
    def pid(self) -> int:
        return int(self.query("pane_pid"))

    def keys(self, *names: str) -> None:
        self.tmux("send-keys", "--", *(name.replace(";", r"\;") for name in names))

    def type(self, text: Union[str, bytes]) -> None:
        """Sends exactly these bytes."""
        self.tmux("send-keys", "-H", *(f"{byte:02x}" for byte in os.fsencode(text)))

    def click(self, column: int, row: int, times: int = 1) -> None:
        self.clicks(*[(column, row)] * times)

    def clicks(self, *places: tuple[int, int]) -> None:
        """They arrive together, as they can over a slow connection."""
        self.type(b"".join(self._mouse(0, *at) + self._mouse(0, *at, True) for at in places))

    def wheel(self, direction: str, column: int = 0, row: int = 5) -> None:
        self.type(self._mouse({"up": 64, "down": 65}[direction], column, row))

    def _mouse(self, button: int, column: int, row: int, release: bool = False) -> bytes:
        """In the encoding that the program asked the terminal for."""
        if self.query("mouse_any_flag") != "1":
            raise AssertionError("the program has not turned the mouse on")
        if self.query("mouse_sgr_flag") == "1":
            return f"\x1b[<{button};{column + 1};{row + 1}{'m' if release else 'M'}".encode()
        return b"\x1b[M" + bytes([32 + (3 if release else button), 33 + column, 33 + row])

    def resize(self, columns: int, rows: int) -> None:
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def capture(self, colours: bool = False) -> str:
        """The screen; with colours, attributes are kept as escape sequences."""
        return self.tmux("capture-pane", "-p", *(["-e"] if colours else []))

    def lines(self, colours: bool = False) -> list[str]:
        return self.capture(colours).split("\n")[:-1]

    def wait_for(self, wanted: Expectation, timeout: float = 15, colours: bool = False) -> str:
        """Waits for a text, a compiled pattern, or a function of the screen. Returns that screen."""
        if isinstance(wanted, str):
            return self._wait(lambda screen: wanted in screen, repr(wanted), timeout, colours)
        return self._wait(getattr(wanted, "search", wanted), repr(wanted), timeout, colours)

    def wait_until_gone(self, text: str, timeout: float = 15) -> str:
        return self._wait(lambda screen: text not in screen, f"{text!r} to go", timeout, False)

    def _wait(self, test: Callable[[str], object], what: str, timeout: float, colours: bool) -> str:
        screen = ""

        def holds() -> object:
            nonlocal screen
            screen = self.capture(colours)
            return test(screen)

        try:
            wait_until(holds, what, timeout)
        except AssertionError as error:
            raise AssertionError(f"{error}; the screen:\n{screen}") from None
        return screen

    def status(self) -> Optional[int]:
        """None while the program runs; minus the signal's number if one ended it."""
        if self.query("pane_dead") == "1":
            # tmux can miss a SIGCHLD while it updates utmp; another child makes it look again.
            self.tmux("run-shell", "true")
        ended = self.tmux("display-message", "-p", "#{pane_dead_status},#{pane_dead_signal}")
        code, signal = ended.strip().split(",")
        return -int(signal) if signal else int(code) if code else None

    def wait_for_exit(self, timeout: float = 15) -> Optional[int]:
        self._wait(lambda _: self.status() is not None, "the program to end", timeout, False)
        return self.status()

    def close(self) -> None:
        """Takes the terminal away, as a dropped connection does."""
        if not self._server.exists():
            return
        status, screen = self.status(), self.capture()
        self.tmux("kill-server")
        self._server.unlink(missing_ok=True)
        if status == SANITIZER_STATUS:
            raise AssertionError(f"a sanitizer stopped cgperf:\n{screen}")

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
