"""For tests/run: runs one test program in a process of its own, and reads its cases' outcomes.

A program that crashes, hangs, leaks or runs no case always yields a failed case.
"""

import ast
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable, NamedTuple

CMOCKA_OUTCOMES = {"OK": "passed", "SKIPPED": "skipped", "FAILED": "failed"}


class Case(NamedTuple):
    name: str
    outcome: str
    detail: str = ""
    seconds: float = 0.0


class Job(NamedTuple):
    name: str
    command: list[str]
    parse: Callable[[str, str, str], list[Case]]

    def run(self, time_limit: int) -> tuple[list[Case], float]:
        start = time.monotonic()
        with tempfile.NamedTemporaryFile("r") as results:
            status, output = _execute(self.command, results.name, time_limit)
            cases = self.parse(self.name, output, results.read())
        if (status != 0 or not cases) and all(case.outcome != "failed" for case in cases):
            detail = f"{output[-8000:]}\nended with status {status} after {len(cases)} cases"
            cases.append(Case(self.name, "failed", detail))
        return cases, time.monotonic() - start


def _execute(command: list[str], results: str, time_limit: int) -> tuple[int, str]:
    environment = os.environ | {
        "CGPERF_TEST_RESULTS": results,
        "CMOCKA_MESSAGE_OUTPUT": "STDOUT",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONPATH": os.path.abspath("tests"),
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }
    # A file, since a pipe would stay open for as long as any process that a test left behind.
    with tempfile.TemporaryFile("w+", errors="backslashreplace") as log:
        try:
            process = subprocess.Popen(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        except OSError as error:
            return 127, f"{error}; `make test` builds it"
        note = _wait(process, time_limit)
        log.seek(0)
        return process.returncode, log.read() + note


def _wait(process: subprocess.Popen, time_limit: int) -> str:
    # SIGINT comes first because it lets a Python test remove its cgroups.
    for limit, ending in ((time_limit, signal.SIGINT), (10, signal.SIGKILL)):
        try:
            process.wait(limit)
            if ending == signal.SIGINT:
                return ""
        except subprocess.TimeoutExpired:
            process.send_signal(ending)
    process.wait()
    return f"\nstopped at the limit of {time_limit} s"


def _cmocka_cases(job: str, output: str, _results: str) -> list[Case]:
    cases = []
    for section in output.split("[ RUN      ] ")[1:]:
        name, _, text = section.partition("\n")
        end = re.search(r"\[ +(OK|SKIPPED|FAILED) +\] ", text)
        outcome, detail = (CMOCKA_OUTCOMES[end[1]], text[: end.start()]) if end else ("failed", text)
        cases.append(Case(f"{job}.{name}", outcome, "" if outcome == "passed" else detail))
    return cases


def _python_cases(job: str, output: str, results: str) -> list[Case]:
    suite, lines = job.partition("/")[0], results.splitlines()
    cases = [Case(*json.loads(line)) for line in lines if line != "end"]
    unfinished = [] if "end" in lines else [Case(job, "failed", f"{output[-8000:]}\nended early")]
    return [case._replace(name=f"{suite}/{case.name}") for case in cases] + unfinished


def cmocka_job(source: Path) -> Job:
    name = source.relative_to("tests").with_suffix("")
    return Job(str(name), [f"build/tests/{name}"], _cmocka_cases)


def python_jobs(file: Path, selector: str, split: bool) -> list[Job]:
    """One job for the file or, with split, one for each of its classes of tests."""
    selectors = [selector] if selector or not split else _test_classes(file) or [""]
    names = [f"{file.stem}.{each}".rstrip(".") for each in selectors]
    command = [sys.executable, "-m", "support.worker", str(file.parent)]
    return [Job(f"{file.parent.name}/{name}", [*command, name], _python_cases) for name in names]


def _test_classes(file: Path) -> list[str]:
    """Empty unless every class can be seen to hold tests, so that splitting never loses one."""
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError:
        return []
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
    plain = all(
        any(getattr(member, "name", "").startswith("test") for member in node.body)
        and node.bases
        for node in classes
    )
    return [node.name for node in classes] if plain else []
