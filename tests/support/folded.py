"""Profiles as folded stacks, from cgperf or from `perf script`.

    profile = Profile(text)
    profile.count("memcpy", comm="nginx"), profile.percent("memcpy"), profile.percent_under("main")
"""

import re
from collections import Counter
from typing import Iterable, Optional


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
