"""The time from `cgperf --ssh HOST` to the first figures, beside `ssh HOST true`."""

import os
import re
import select
import subprocess
import time

from support import BUILD, CGPERF, Sandbox, environment
from support.sshd import Sshd

from .figures import MB, Figure, ratio, table
from .rig import Rig, check, crowd, started

ESCAPE = re.compile(rb"\x1b[\[(][\d;?]*[A-Za-z]")
# The first screen has the tree, and a dash for each figure.
FIGURES = re.compile(rb"(?s)(?=.*busy).*\d%")


def _first_figures_ms(command: list[object], env: dict[str, str]) -> float:
    ours, theirs = os.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    shown, began = b"", time.monotonic()
    with started(["setsid", "--ctty", *command], env=env, **streams) as process:
        while not FIGURES.match(ESCAPE.sub(b" ", shown)):
            check(select.select([ours], [], [], 10)[0] and time.monotonic() < began + 20, f"no figures: {shown[-300:]!r}")
            shown += os.read(ours, 1 << 16)
        taken = time.monotonic() - began
        os.write(ours, b"q")
        check(process.wait(10) == 0, "the browser failed")
    os.close(ours)
    os.close(theirs)
    return taken * 1000


def _login_ms(host: Sshd) -> float:
    began = time.monotonic()
    subprocess.run([host.ssh, "-n", "trusted", "true"], check=True)
    return (time.monotonic() - began) * 1000


def ssh(rig: Rig) -> list[str]:
    size = (BUILD / "static/cgperf").stat().st_size / MB
    with Sandbox() as box, crowd([box.child("busy")], 10), Sshd(direct=True) as bare, Sshd(direct=True) as full:
        full.install("cgperf", CGPERF)

        def browse(host: Sshd, *args: str) -> float:
            return _first_figures_ms(rig.cgperf(*args, box.path), environment(host.env | {"TERM": "xterm"}))

        ways = {
            "`ssh HOST true`": lambda: _login_ms(bare),
            "`cgperf` on the host itself": lambda: browse(bare),
            "`cgperf --ssh HOST`, with sudo; the host has cgperf": lambda: browse(full, "--ssh", "trusted"),
            f"The same, bringing the static file of {size:.1f} MB": lambda: browse(bare, "--ssh", "trusted"),
        }
        rounds = [[way() for way in ways.values()] for _ in rig.rounds(7)]
    figures = [Figure(times, "ms") for times in zip(*rounds)]
    rows = [[name, figure, ratio(figure, figures[0])] for name, figure in zip(ways, figures)]
    return [table(("Command", "Time", "Ratio to the login"), rows)]
