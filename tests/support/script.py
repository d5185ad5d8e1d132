"""Writes synthetic recordings as plain lines or frames, from docs/development/recording-format.md alone.

    script = Script()
    script.make("/shop/web", workload="shop/web")
    script.sample({"/shop/web": (500 * MS, 2_000_000, 3_000_000)})   # CPU time, then each event
    script.remove("/shop/web")
    cgperf("replay", script.save())
"""

import json
import os
import struct
import subprocess
from typing import Any, Optional, Sequence

from .program import private_directory

MS = 1_000_000
SECOND = 1000 * MS
START = 1772445600 * SECOND  # 2026-03-02T10:00:00Z
EVENTS = ("cycles", "instructions", "cache-references", "cache-misses")


def columns(rows: Sequence[dict[str, Any]]) -> dict[str, list[Any]]:
    keys = dict.fromkeys(key for each in rows for key in each)
    return {key: [each.get(key) for each in rows] for key in keys}


def _marker(kind: int, length: int, time_ns: int, back: int) -> bytes:
    body = struct.pack("<II6sHIIQQ", 0x184D2A5C, 36, b"cgperf", 1, kind, length, time_ns, back)
    check = 2166136261
    for byte in body:
        check = (check ^ byte) * 16777619 % 2**32
    return body + struct.pack("<I", check)


class Script:
    """An event may be NAME=SPEC. Other keywords replace members of the setup."""

    def __init__(self, events: Sequence[str] = EVENTS, start: int = START, **setup: Any) -> None:
        self.time = start
        self.width = len(events)
        self.ids = {"/": 1}
        self.made = 1
        self.changes = [{"kind": "put", "id": 1, "parent": 0, "name": ""}]
        self.samples: list[dict[str, Any]] = []
        names, specs = ([each.split("=")[at] for each in events] for at in (0, -1))
        self.setup = {
            "version": 1,
            "host": "synthetic",
            "boot_id": "synthetic-1",
            "kernel": "6.12.0",
            "cpu_model": "Synthetic CPU",
            "backend": "bpf",
            "hierarchy": "unified",
            "mount": "/sys/fs/cgroup",
            "events": {"name": names, "spec": specs, "encoding": specs},
        } | setup

    def make(self, path: str, **naming: str) -> None:
        above, name = os.path.split(path)
        if above not in self.ids:
            self.make(above)
        self.ids[path] = self.made = self.made + 1
        change = {"kind": "put", "id": self.made, "parent": self.ids[above], "name": name}
        self.changes.append(change | ({"title": name} if naming else {}) | naming)

    def remove(self, path: str) -> None:
        self.changes.append({"kind": "remove", "id": self.ids.pop(path), "parent": 0, "name": ""})

    def _counts(self, figures: Sequence[int]) -> list[int]:
        return [*figures, *[0] * self.width][: 1 + self.width]

    def sample(
        self, ran: Optional[dict[str, Sequence[int]]] = None, interval: int = SECOND, **members: Any
    ) -> None:
        for path in ran or {}:
            if path not in self.ids:
                self.make(path)
        self.time += interval
        nothing = {"cpu_ns": 0, "switches": 0, "events": [0] * self.width}
        line = {"time_ns": self.time, "interval_ns": interval, "cpu_count": 4}
        line |= {"idle": nothing, "unattributed": nothing}
        if self.changes:
            line["changes"], self.changes = columns(self.changes), []
        if ran:
            cpu_ns, *events = zip(*map(self._counts, ran.values()))
            line["cgroups"] = {"id": [self.ids[path] for path in ran], "cpu_ns": cpu_ns}
            line["cgroups"] |= {"switches": [1] * len(ran), "events": events}
        self.samples.append(line | members)

    def text(self) -> str:
        nothing = {"cpu_ns": 0, "switches": 0, "events": [0] * self.width}
        key = {"key": True, "time_ns": 0, "interval_ns": 0, "setup": self.setup}
        key |= {"idle": nothing, "unattributed": nothing}
        return "".join(
            json.dumps(line, separators=(",", ":")) + "\n" for line in (key, *self.samples)
        )

    def frames(self) -> bytes:
        """Compressed, with markers, behind one key frame."""
        first, whole = self.samples[0], b""
        times = [first["time_ns"] - first["interval_ns"], *(each["time_ns"] for each in self.samples)]
        for time_ns, line in zip(times, self.text().encode().splitlines(keepends=True)):
            frame = subprocess.check_output(["zstd", f"--stream-size={len(line)}"], input=line)
            whole += _marker(2 if whole else 1, len(frame), time_ns, len(whole)) + frame
        return whole + _marker(3, 0, self.time, len(whole))

    def save(self, *later: "Script") -> str:
        """With any later scripts joined on."""
        path = os.path.join(private_directory(), "synthetic.jsonl")
        with open(path, "w", encoding="ascii") as file:
            file.writelines(each.text() for each in (self, *later))
        return path
