"""Profiles as folded stacks, from cgperf or from `perf script`.

    profile = Profile(text)
    profile.count("memcpy", comm="nginx"), profile.percent("memcpy"), profile.percent_under("main")
"""

import re
import unittest
from collections import Counter
from pathlib import Path
from typing import Any, Iterable, Optional

from .program import cgperf, private_directory
from .sandbox import Sandbox


class Profile:
    def __init__(self, text: str) -> None:
        self.text = text
        self.stacks: list[tuple[str, str, list[str], int]] = []
        for line in text.splitlines():
            names, count = line.rsplit(" ", 1)
            path, comm, *frames = names.split(";")
            self.stacks.append((path, comm, frames, int(count)))

    def count(self, innermost: str = "", path: Optional[str] = None, comm: Optional[str] = None) -> int:
        return sum(
            count
            for its_path, its_comm, frames, count in self.stacks
            if innermost in frames[-1] and path in (None, its_path) and comm in (None, its_comm)
        )

    def percent(self, innermost: str, **where: str) -> float:
        return 100 * self.count(innermost, **where) / max(self.count(**where), 1)

    def percent_under(self, pattern: str, comm: Optional[str] = None) -> float:
        """Of the samples in whose frames, joined by semicolons, the pattern matches whole ones."""
        found = sum(
            count
            for _, its_comm, frames, count in self.stacks
            if comm in (None, its_comm) and re.search(f";({pattern});", f";{';'.join(frames)};")
        )
        return 100 * found / max(self.count(comm=comm), 1)


class ProfileCase(unittest.TestCase):
    def setUp(self) -> None:
        self.box = Sandbox()
        self.addCleanup(self.box.close)
        self.directory = Path(private_directory())

    def profile(self, script: str, *options: object, **run: Any) -> Profile:
        """Of the sandbox, while a shell in its child `job` runs the script. $BOX is its directory."""
        output = self.directory / "folded"
        job = self.box.child("job")
        command = ["sh", "-ec", f"echo 0 >{job.directory}/cgroup.procs\n{script}"]
        arguments = ["profile", self.box.path, "-f", "folded", "-o", output, *options]
        result = cgperf(
            *arguments, "--", *command, env={"BOX": self.box.directory}, cwd=self.directory, **run
        )
        self.assertEqual(result.returncode, 0, result.stderr)
        self.stderr = result.stderr
        return Profile(output.read_text(errors="replace"))


def fold_perf_script(lines: Iterable[str]) -> Counter[tuple[str, ...]]:
    """Counts the stacks, outermost frame first, that `perf script` prints."""
    stacks: Counter[tuple[str, ...]] = Counter()
    frames: list[str] = []
    for line in [*lines, ""]:
        if frame := re.fullmatch(r"\t *\w+ (.*?)(\+0x\w+)?( \([^()]*\))?", line):
            frames.append(frame[1])
        elif frames:
            stacks[tuple(reversed(frames))] += 1
            frames = []
    return stacks
