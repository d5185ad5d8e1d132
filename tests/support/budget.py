"""Budgets as a recording has them, which is before anything is rolled up or judged.

    with Recorder("-d", "0.2") as recorder:
        one, two = recorder.take(2)
    one.budget("/web")["sleep_ns"], one.total("/web"), one.rows("stalls", "/web")

`decode(bytes)` gives the samples of a whole recording, such as one that a guest printed in base64.
"""

import base64
import collections
import json
import signal
import subprocess
from pathlib import Path
from typing import Any, Iterable, Iterator, Optional

from .exact import BPF
from .host import wait_until
from .program import Background, Json, private_directory

RUNNING = ("user_ns", "kernel_ns", "interrupt_ns", "steal_ns")
QUEUED = ("queued_self_ns", "queued_others_ns")
PARTS = (*RUNNING, *QUEUED, "throttled_ns", "memory_ns", "io_ns", "lock_ns", "sleep_ns")
BUDGET_DETAIL = 16


def _rows(columns: Optional[Json]) -> list[Json]:
    plain = {name: each for name, each in (columns or {}).items() if name != "events"}
    return [dict(zip(plain, values)) for values in zip(*plain.values())]


class Sample:
    def __init__(self, line: Json, ids: dict[str, int]) -> None:
        self.line = line
        self.ids = ids
        self.interval_ns: int = line["interval_ns"]

    def rows(self, name: str, path: str) -> list[Json]:
        return [each for each in _rows(self.line.get(name)) if each["id"] == self.ids.get(path)]

    def budget(self, path: str) -> collections.Counter[str]:
        budget: collections.Counter[str] = collections.Counter()
        for each in self.rows("budgets", path) + self.rows("sleepers", path):
            budget.update({name: value for name, value in each.items() if name != "id"})
        return budget

    def total(self, path: str, parts: Iterable[str] = PARTS) -> int:
        budget = self.budget(path)
        return sum(budget[part] for part in parts)

    def held(self, path: str, holder: str) -> int:
        """How long the one waited for a CPU that the other had."""
        waits = self.rows("waits", path)
        return sum(each["wait_ns"] for each in waits if each["holder"] == self.ids.get(holder))

    def unmeasured(self) -> set[str]:
        bits = self.line.get("unmeasured_parts", 0)
        return {part for bit, part in enumerate(PARTS) if bits >> bit & 1}


def add(samples: Iterable[Sample], path: str, *parts: str) -> int:
    return sum(one.total(path, parts or PARTS) for one in samples)


def span(samples: Iterable[Sample]) -> int:
    return sum(one.interval_ns for one in samples)


def _samples(lines: Iterable[bytes]) -> Iterator[Sample]:
    paths: dict[int, str] = {}
    ids: dict[str, int] = {}
    for text in lines:
        line = json.loads(text)
        for change in _rows(line.get("changes")):
            if change["kind"] == "put":
                parent = change.get("parent")
                path = f"{paths[parent].rstrip('/')}/{change['name']}" if parent else "/"
                paths[change["id"]], ids[path] = path, change["id"]
        if line["interval_ns"]:
            yield Sample(line, ids)


def decode(recording: bytes) -> list[Sample]:
    """One that is still being written may end in part of a line."""
    plain = subprocess.run(["zstd", "-dc"], input=recording, capture_output=True, check=False)
    return list(_samples(plain.stdout.split(b"\n")[:-1]))


def decode_printed(text: str) -> list[Sample]:
    return decode(base64.b64decode(text))


class Recorder(Background):
    """`cgperf record`, read while it runs, from its first sample on."""

    def __init__(self, *args: object, backend: Iterable[str] = BPF, **options: Any) -> None:
        self.file = Path(private_directory(), "recording")
        super().__init__("record", *backend, "-o", self.file, *args, **options)
        try:
            wait_until(self.received, "the first sample")
        except BaseException:
            self.stop(signal.SIGKILL)
            raise

    def received(self) -> list[Sample]:
        return decode(self.file.read_bytes()) if self.file.exists() else []

    def so_far(self) -> list[Sample]:
        """Every sample, up to one that covers this moment."""
        count = len(self.received()) + 2
        return wait_until(lambda: self.received()[count - 1 :] and self.received(), "a sample")

    def take(self, count: int) -> list[Sample]:
        """That many samples, all of which begin after this moment."""
        first = len(self.received()) + 2
        wait_until(lambda: len(self.received()) >= first + count, f"{count} samples", 60)
        return self.received()[first : first + count]
