"""Runs cgperf, each time with a CGPERF_SOCKET of its own, so that it meets no other collector.

    result = cgperf("--help")                        # a CompletedProcess, with text
    first = report("-d", "0.2")                      # one JSON report
    with Reports("-d", "0.1", box.path) as reports:  # counting by the time it is entered
        box.work("spin", 200).wait()
        used = total(reports.so_far(), box.path, "cpu_ns")
    with Background("record", "-o", file) as recorder:
        assert recorder.stop() == 0
"""

import atexit
import functools
import json
import operator
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from typing import Any, Iterable, Optional, Sequence

from .host import CGPERF, wait_until

Json = dict[str, Any]
Environment = Optional[dict[str, Optional[str]]]

# A sanitizer's own status would be 1, which a test of a failure would take for a clean error.
SANITIZER_STATUS = 99
TEXT = {"encoding": "utf-8", "errors": "surrogateescape"}


def private_directory() -> str:
    """A fresh directory that goes when the test program ends."""
    path = tempfile.mkdtemp(prefix="cgperf-test-")
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    return path


def environment(changes: Environment = None) -> dict[str, str]:
    """The environment for one run of cgperf. A change to None removes the variable."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("LC_", "SUDO_", "TMUX"))
        and name not in ("NO_COLOR", "COLUMNS", "LINES", "COLORTERM", "COLORFGBG", "LANGUAGE")
    }
    fixed = {
        "CGPERF_SOCKET": os.path.join(private_directory(), "socket"),
        "LANG": "C.UTF-8",
        "ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}",
        # Under TERM=linux, ncurses would load the console's mouse library, which leaks.
        "NCURSES_GPM_TERMS": "none",
        "UBSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:print_stacktrace=1",
    }
    merged = inherited | fixed | (changes or {})
    return {name: str(value) for name, value in merged.items() if value is not None}


def _command(prefix: Sequence[object], args: Sequence[object]) -> list[str]:
    return [str(word) for word in (*prefix, CGPERF, *args)]


def cgperf(
    *args: object, env: Environment = None, prefix: Sequence[object] = (), **options: Any
) -> subprocess.CompletedProcess:
    """Runs it to its end. The prefix is a command to run it under; options go to subprocess.run."""
    defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 60, **TEXT}
    if "input" not in options:
        defaults["stdin"] = subprocess.DEVNULL
    result = subprocess.run(_command(prefix, args), env=environment(env), **defaults | options)
    if result.returncode == SANITIZER_STATUS and "--" not in args:
        raise AssertionError(f"a sanitizer stopped cgperf:\n{result.stderr}")
    return result


def json_lines(text: str) -> list[Json]:
    return [json.loads(line) for line in text.split("\n") if line]


def report(*args: object, **options: Any) -> Json:
    """The one JSON report of a run that must succeed. A command's name may come first."""
    split = args.index("--") if "--" in args else len(args)
    result = cgperf(*args[:split], "-f", "json", "-o", "-", *args[split:], **options)
    if result.returncode != 0:
        raise AssertionError(f"cgperf ended with status {result.returncode}:\n{result.stderr}")
    return json.loads(result.stdout)


def row(one_report: Json, path: str) -> Json:
    """The one cgroup of that path."""
    rows = [each for each in one_report["cgroups"] if each["path"] == path]
    if len(rows) != 1:
        paths = [each["path"] for each in one_report["cgroups"]]
        raise AssertionError(f"{len(rows)} rows for {path} among {paths[:50]}")
    return rows[0]


def total(reports: Iterable[Json], path: str, *keys: str) -> int:
    """Adds a field up over reports: total(reports, "/a", "self", "counts", "page-faults")."""
    rows = (each for one in reports for each in one["cgroups"] if each["path"] == path)
    return sum(functools.reduce(operator.getitem, keys, each) for each in rows)


class Background:
    """cgperf, running while the test goes on. `lines` collects its standard output."""

    def __init__(
        self, *args: object, env: Environment = None, prefix: Sequence[object] = (), **options: Any
    ) -> None:
        variables = environment(env)
        self.socket = variables.get("CGPERF_SOCKET")
        self.lines: list[str] = []
        self._errors = os.path.join(private_directory(), "stderr")
        with open(self._errors, "wb") as errors:
            self.process = subprocess.Popen(
                _command(prefix, args),
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                **TEXT | options,
            )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        with self.process.stdout as output:
            for line in output:
                self.lines.append(line)

    @property
    def stderr(self) -> str:
        with open(self._errors, **TEXT) as errors:
            return errors.read()

    def wait_for_lines(self, count: int, timeout: float = 30) -> None:
        wait_until(
            lambda: len(self.lines) >= count or not self._reader.is_alive(),
            f"line {count} from cgperf",
            timeout,
        )
        if len(self.lines) < count:
            raise AssertionError(f"cgperf ended with status {self.stop()}:\n{self.stderr}")

    def stop(self, how: int = signal.SIGTERM) -> int:
        """Signals it, unless it has ended, and returns its status."""
        # First, because a SIGCONT that arrives during LeakSanitizer's check at exit hangs it.
        if how != signal.SIGKILL:
            self.process.send_signal(signal.SIGCONT)
        self.process.send_signal(how)
        try:
            self.process.wait(15)
        finally:
            self.process.kill()
        self._reader.join(15)
        return self.process.returncode

    def __enter__(self) -> "Background":
        return self

    def __exit__(self, *_: object) -> None:
        if self.stop() == SANITIZER_STATUS:
            raise AssertionError(f"a sanitizer stopped cgperf:\n{self.stderr}")


class Reports(Background):
    """`cgperf -b -f json`, from its first report on."""

    def __init__(self, *args: object, **options: Any) -> None:
        super().__init__(*args, "-b", "-f", "json", **options)
        try:
            self.wait_for_lines(1)
        except BaseException:
            self.stop(signal.SIGKILL)
            raise

    def received(self) -> list[Json]:
        return [json.loads(line) for line in self.lines[:]]

    def so_far(self) -> list[Json]:
        """Every report, up to one that covers this moment. The next may already be on its way."""
        self.wait_for_lines(len(self.lines) + 2)
        return self.received()

    def next(self) -> Json:
        """A report that has not been printed yet."""
        count = len(self.lines)
        self.wait_for_lines(count + 1)
        return json.loads(self.lines[count])
