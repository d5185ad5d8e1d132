"""Looks into a running cgperf's hook on switches, and counts its BPF instructions."""

import contextlib
import functools
import json
import re
import subprocess
from pathlib import Path
from typing import Iterator, Optional

from .monitors import HOLD
from .rig import Rig, check, started

# A switch within a cgroup calls none of the program's own functions, and is seldom timed.
LEAVES_THE_PATH = re.compile(r"call (pc|bpf_ktime_get_ns)")


def _bpftool(*args: object) -> str:
    return subprocess.check_output(["bpftool", *map(str, args)], text=True)


@contextlib.contextmanager
def held_by_cgperf(rig: Rig, kind: str, name: str) -> Iterator[int]:
    """Starts a cgperf of its own, and yields the id of its `prog` or `map` of that name."""
    with started([*rig.cgperf("stat", "-o", "/dev/null"), *HOLD]) as process:
        check(process.stdout.readline(), "cgperf did not start counting")
        info = "".join(file.read_text() for file in Path(f"/proc/{process.pid}/fdinfo").iterdir())
        ids = {
            json.loads(_bpftool("-j", kind, "show", "id", each)).get("name"): int(each)
            for each in re.findall(rf"{kind}_id:\s+(\d+)", info)
        }
        check(name in ids, f"cgperf holds no {kind} named {name}")
        yield ids[name]


def count_instructions(rig: Rig) -> tuple[int, int]:
    """The most that a switch within a cgroup runs, and the whole program's length."""
    with held_by_cgperf(rig, "prog", "on_switch") as program:
        text = _bpftool("prog", "dump", "xlated", "id", program)
    listing = {int(at): code for at, code in re.findall(r"(?m)^ *(\d+): \(..\) (.*)", text)}

    @functools.cache
    def longest_from(at: int) -> Optional[int]:
        code = listing[at]
        if code == "exit":
            return 1
        if LEAVES_THE_PATH.match(code):
            return None
        # A load of 64 bits takes two addresses.
        onward = [] if code.startswith("goto") else [at + 1 if at + 1 in listing else at + 2]
        onward += [at + 1 + int(offset) for offset in re.findall(r"goto pc([+-]\d+)", code)]
        return max((1 + length for length in map(longest_from, onward) if length), default=None)

    within = longest_from(0)
    check(within, "every path through on_switch makes a call")
    return within, len(listing)
