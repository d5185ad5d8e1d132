"""What a profile of nginx with gzip costs, beside `perf record --call-graph dwarf`."""

import contextlib
import functools
import os
import re
import shutil
import time
from pathlib import Path
from typing import Sequence

from support import CGPERF, Cgroup, Sandbox, servers
from support.folded import Profile, fold_perf_script

from .browser import browsing
from .figures import MB, TARGET_COLUMNS, Figure, against, beside, table
from .rig import Rig, check, started

SECONDS = 10
PERIOD_NS = 1003001


def _bytes_of(pid: str) -> int:
    """Its share of resident memory, with its ring buffers and BPF maps in full."""
    process = Path("/proc", pid)
    ring = r"(?m)^(\w+)-(\w+) .*\[perf_event\]$"
    rings = sum(int(end, 16) - int(start, 16) for start, end in re.findall(ring, (process / "maps").read_text()))
    maps = sum(
        int(size)
        for fd in (process / "fdinfo").iterdir()
        for size in re.findall(r"(?m)^memlock:\s+(\d+)", fd.read_text())
    )
    shares = re.findall(r"(?m)^Pss:\s+(\d+)", (process / "smaps_rollup").read_text())
    return rings + maps + 1024 * sum(map(int, shares))


def _run(cgroup: Cgroup, command: Sequence[object], output: Path) -> float:
    """Returns the most MB that all of its processes held at once, looking every few milliseconds."""
    most = 0
    with output.open("w") as file, started([*cgroup.joining(), *command], stdout=file) as process:
        while process.poll() is None:
            total = 0
            for pid in cgroup.read("cgroup.procs").split():
                with contextlib.suppress(OSError):
                    total += _bytes_of(pid)
            most = max(most, total)
            time.sleep(0.004)
    check(process.returncode == 0, f"{command[0]} failed")
    return most / MB


def _check_found(tool: str, samples: int, in_deflate: int) -> None:
    check(samples > 300 * SECONDS, f"{tool} took only {samples} samples")
    check(in_deflate > samples / 2, f"{tool} did not find deflate under nginx's output filter")


def _with_cgperf(rig: Rig, server: Cgroup, own: Cgroup) -> tuple[float, int]:
    options = ["--no-share", "-e", "cpu-clock", "--duration", SECONDS, "-f", "folded", "-o", "-"]
    peak = _run(own, [CGPERF, "profile", server.path, *options], rig.scratch / "stacks")
    stacks = Profile((rig.scratch / "stacks").read_text())
    share = stacks.percent_under("ngx_http_output_filter;.*;deflate")
    _check_found("cgperf", stacks.count(), round(stacks.count() * share / 100))
    return peak, stacks.count()


def _with_perf(rig: Rig, server: Cgroup, own: Cgroup, lean: bool = False) -> tuple[float, int]:
    """The distribution's perf, as the one that is built for counting has no unwinder."""
    perf, data, text = shutil.which("perf"), rig.scratch / "perf.data", rig.scratch / "stacks"
    period = PERIOD_NS * min(-(-(os.cpu_count() or 1) // 16), 10)
    record = [perf, "record", "-q", "-N", *(["-B"] if lean else []), "-e", "cpu-clock", "-c", period, "-o", data]
    record += ["--call-graph", "dwarf", "-p", server.read("cgroup.procs").strip(), "sleep", SECONDS]
    script = [perf, "script", "-i", data, *(["--no-inline", "-F", "ip,sym"] if lean else [])]
    peak = max(_run(own, record, text), _run(own, script, text))
    data.unlink()
    stacks = fold_perf_script(text.read_text().splitlines())
    wanted = {"ngx_http_output_filter", "deflate"}
    _check_found("perf", stacks.total(), sum(n for names, n in stacks.items() if wanted <= set(names)))
    return peak, stacks.total()


def _first_functions_ms(rig: Rig, server: Cgroup) -> float:
    with browsing(rig, server.path) as browser:
        browser.watch(1.2)
        pressed = time.monotonic()
        browser.send("f")
        check(browser.await_text("deflate"), "the browser showed no function of nginx")
        return (time.monotonic() - pressed) * 1000


TOOLS = {
    "cgperf": _with_cgperf,
    "perf `record` and `script`": _with_perf,
    "the same, lean": functools.partial(_with_perf, lean=True),
}
MEASURES = (("CPU from start to stacks", "ms", 0.3), ("Peak memory", "MB", 0.3), ("Taken", "samples", None))


def profile(rig: Rig) -> list[str]:
    runs: dict[str, list[tuple[float, ...]]] = {name: [] for name in TOOLS}
    with Sandbox() as box:
        server = box.child("server")
        servers.nginx(server, box.child("client"), rig.scratch)
        for turn in rig.rounds(3):
            for number, (name, tool) in enumerate(TOOLS.items()):
                own = box.child(f"tool{turn}-{number}")
                peak, samples = tool(rig, server, own)
                runs[name].append((own.cpu_ns() / 1e6, peak, samples))
        first = Figure([_first_functions_ms(rig, server) for _ in rig.rounds(5)], "ms")
    rows = []
    for at, (measure, unit, most) in enumerate(MEASURES):
        figures = {name: Figure([run[at] for run in runs[name]], unit) for name in TOOLS}
        ours = figures.pop("cgperf")
        rows += [beside(measure, ours, peer, theirs, most) for peer, theirs in figures.items()]
    rows.append(["From `f` to the first functions", first, "", "", "", *against(first, 1000)])
    return [table(TARGET_COLUMNS, rows)]
