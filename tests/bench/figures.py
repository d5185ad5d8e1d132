"""Robust statistics, and Markdown tables of figures beside their targets."""

import statistics
from dataclasses import dataclass
from typing import Iterable, Optional, Sequence

MB = 1e6
TARGET_COLUMNS = ("Measure", "cgperf", "Beside", "Its figure", "Ratio", "Target", "Result")


def quantile(values: Iterable[float], share: float) -> float:
    ordered = sorted(values)
    below, fraction = divmod(share * (len(ordered) - 1), 1)
    low, high = ordered[int(below)], ordered[min(int(below) + 1, len(ordered) - 1)]
    return low + (high - low) * fraction


@dataclass(frozen=True)
class Figure:
    """The median of some rounds, and half the distance between their quartiles."""

    rounds: Sequence[float]
    unit: str

    @property
    def value(self) -> float:
        return statistics.median(self.rounds)

    @property
    def spread(self) -> float:
        return (quantile(self.rounds, 0.75) - quantile(self.rounds, 0.25)) / 2

    def __str__(self) -> str:
        size = abs(self.value)
        places = 0 if self.unit == "ns" or size >= 100 else 1 if size >= 10 else 2
        spread = f" ± {self.spread:,.{places}f}" if len(self.rounds) > 1 else ""
        return f"{self.value:,.{places}f}{spread} {self.unit}"


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def verdict(value: float, limit: float, spread: float = 0) -> str:
    word = "met" if value <= limit else "**missed**"
    return word + (", within the spread" if abs(value - limit) < spread else "")


def ratio(ours: Figure, theirs: Figure) -> str:
    """A ratio to something that cannot be told from zero means nothing."""
    return f"{ours.value / theirs.value:.3g}×" if theirs.value > theirs.spread else "-"


def beside(
    measure: str, ours: Figure, peer: str, theirs: Figure, most: Optional[float] = None
) -> list[object]:
    """A row of TARGET_COLUMNS, whose target, if it has one, is a ratio."""
    row: list[object] = [measure, ours, peer, theirs, ratio(ours, theirs)]
    if most is None:
        return row + ["", ""]
    spread = ours.spread + most * theirs.spread
    return row + [f"≤ {most:g}×", verdict(ours.value, most * theirs.value, spread)]


def against(ours: Figure, most: float) -> list[str]:
    """The last two cells of a row whose target is absolute."""
    return [f"≤ {most:g} {ours.unit}", verdict(ours.value, most, ours.spread)]
