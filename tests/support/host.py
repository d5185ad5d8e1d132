"""Where the built programs are, what this machine can do, and waiting for things on it."""

import contextlib
import functools
import os
import subprocess
import time
import unittest
from pathlib import Path
from typing import Callable, TypeVar

T = TypeVar("T")

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
CGPERF = str(ROOT / os.environ.get("CGPERF_TEST_PROGRAM", "build/cgperf"))
WORK = str(BUILD / "workloads/work")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cgperf"

# The one reason for a skip that CI accepts.
NO_PMU = "no hardware PMU"

os.environ["PATH"] += f":/usr/sbin:/sbin:{CACHE}/prometheus/usr/bin:{CACHE}/nginx/usr/sbin"
os.environ["PATH"] += f":{CACHE}/openssh-server/usr/sbin"


def workload(name: str) -> str:
    """The program built from tests/workloads/NAME.c or NAME.cc."""
    return str(BUILD / "workloads" / name)


@functools.cache
def has_pmu() -> bool:
    """Whether this machine counts instructions, asked of the kernel rather than of cgperf."""
    return subprocess.run([WORK, "has-pmu"], check=False).returncode == 0


def needs_pmu(test: T) -> T:
    """Decorates a test or class that can run only on real counters."""
    return unittest.skipUnless(has_pmu(), NO_PMU)(test)


def wait_until(condition: Callable[[], T], what: str, timeout: float = 15) -> T:
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}")
        time.sleep(0.02)
    return result


def take_priority():
    """So that the machine's other work gets little of the CPU."""
    os.setsid()
    os.nice(-40)
    with contextlib.suppress(OSError):
        Path("/proc/self/autogroup").write_text("-20")


# For cgperf too, which would otherwise take seconds to start beside the work.
HIGH = {"preexec_fn": take_priority}
