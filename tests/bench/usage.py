"""What a running process has used, by the kernel's account."""

import time
from dataclasses import dataclass
from pathlib import Path

from .figures import MB


def cpu_ms(pid: int) -> float:
    """User and system time of all its threads, from the clock of clock_getcpuclockid(3)."""
    return time.clock_gettime_ns(~pid << 3 | 2) / 1e6


@dataclass(frozen=True)
class Footprint:
    """In MB. The resident figures leave out mapped BPF maps, which `bpf` has in full."""

    resident: float
    peak_resident: float
    bpf: float
    fds: int

    @property
    def total(self) -> float:
        return self.resident + self.bpf

    @property
    def peak(self) -> float:
        return self.peak_resident + self.bpf


def _fields(path: Path) -> dict[str, str]:
    try:
        return dict(line.split(":", 1) for line in path.read_text().splitlines() if ":" in line)
    except FileNotFoundError:
        return {}


def _resident_bytes(process: Path) -> tuple[int, int]:
    """Outside BPF maps, and inside."""
    sizes, in_map = [0, 0], False
    for line in (process / "smaps").read_text(errors="replace").splitlines():
        words = line.split()
        if not words[0].endswith(":"):
            in_map = line.endswith("bpf-map")
        elif words[0] == "Rss:":
            sizes[in_map] += int(words[1]) * 1024
    return sizes[0], sizes[1]


def footprint(pid: int) -> Footprint:
    process = Path(f"/proc/{pid}")
    fds = [_fields(path) for path in (process / "fdinfo").iterdir()]
    # Two fds can stand for one map or program.
    objects = {
        (fd.get("map_id"), fd.get("prog_id")): int(fd["memlock"]) for fd in fds if "memlock" in fd
    }
    resident, mapped = _resident_bytes(process)
    peak = int(_fields(process / "status")["VmHWM"].split()[0]) * 1024
    return Footprint(
        resident / MB, max(peak - mapped, resident) / MB, sum(objects.values()) / MB, len(fds)
    )
