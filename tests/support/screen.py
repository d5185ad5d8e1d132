"""Reading cgperf's screen in a Terminal: its rows, its cursor and its figures."""

import re
from typing import Optional

from .host import wait_until
from .terminal import Terminal

_GUIDES = " │├└─▾▸…"
_HEADING = re.compile(r" (CGROUP|PROCESS|THREAD|CPU|NEIGHBOUR|FUNCTION)[▲▼]?  +[A-ZΔ]")
_REVERSE = re.compile(r"\x1b\[(\d+;)*7(;\d+)*m")
_STYLE = re.compile(r"\x1b\[[\d;]*m")


def heading_at(lines: list[str]) -> int:
    return next((y for y, line in enumerate(lines) if _HEADING.match(line)), len(lines))


def table(screen: str) -> list[str]:
    """The lines between the heading and the first rule or blank line."""
    lines, rows = screen.split("\n"), []
    for line in lines[heading_at(lines) + 1 :]:
        if not line.strip() or line.startswith(" ─"):
            break
        rows.append(line)
    return rows


def name_of(line: str) -> str:
    return line.lstrip(_GUIDES).split(" ")[0]


def names(screen: str) -> list[str]:
    return [name_of(line) for line in table(screen)]


def figure(screen: str, name: str) -> Optional[float]:
    """The first figure in the row of that name."""
    line = next((line for line in table(screen) if name_of(line) == name), "")
    match = re.search(r"  ([-+]?\d+\.?\d*)( |$)", line)
    return float(match[1]) if match else None


def cursor(terminal: Terminal) -> Optional[str]:
    """The name in the row that is drawn in reverse."""
    coloured = terminal.lines(colours=True)
    plain = [_STYLE.sub("", line) for line in coloured]
    rows = range(heading_at(plain) + 1, len(plain))
    return next((name_of(plain[y]) for y in rows if _REVERSE.search(coloured[y])), None)


def wait_for_cursor(terminal: Terminal, name: str) -> None:
    try:
        wait_until(lambda: cursor(terminal) == name, f"the cursor to be on {name}")
    except AssertionError as error:
        raise AssertionError(f"{error}; it is on {cursor(terminal)}:\n{terminal.capture()}") from None


def wait_for_names(terminal: Terminal, *wanted: str) -> str:
    return terminal.wait_for(lambda screen: names(screen) == list(wanted))


def position(terminal: Terminal, text: str) -> tuple[int, int]:
    """The column and row at which a text first stands."""
    lines = terminal.wait_for(text).split("\n")
    return next((line.index(text), y) for y, line in enumerate(lines) if text in line)
