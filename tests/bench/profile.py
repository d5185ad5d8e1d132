"""What a profile of nginx with gzip costs, beside `perf record --call-graph dwarf`."""

import contextlib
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
PEER = "perf `record` and `script`"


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


def _with_perf(rig: Rig, server: Cgroup, own: Cgroup) -> tuple[float, int]:
    """The distribution's perf, as the one that is built for counting has no unwinder."""
    perf, data, text = shutil.which("perf"), rig.scratch / "perf.data", rig.scratch / "stacks"
    period = PERIOD_NS * min(-(-(os.cpu_count() or 1) // 16), 10)
    record = [perf, "record", "-q", "-N", "-B", "-e", "cpu-clock", "-c", period, "-o", data]
    record += ["--call-graph", "dwarf", "-p", server.read("cgroup.procs").strip(), "sleep", SECONDS]
    script = [perf, "script", "-i", data, "--no-inline", "-F", "ip,sym"]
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


def profile(rig: Rig) -> list[str]:
    cpu, memory, samples = ({_with_cgperf: [], _with_perf: []} for _ in range(3))
    with Sandbox() as box:
        server = box.child("server")
        servers.nginx(server, box.child("client"), rig.scratch)
        for turn in rig.rounds(3):
            for tool in cpu:
                own = box.child(f"{tool.__name__}{turn}")
                peak, count = tool(rig, server, own)
                cpu[tool].append(own.cpu_ns() / 1e6)
                memory[tool].append(peak)
                samples[tool].append(count)
        first = Figure([_first_functions_ms(rig, server) for _ in rig.rounds(5)], "ms")
    rows = [
        beside(measure, Figure(rounds[_with_cgperf], unit), PEER, Figure(rounds[_with_perf], unit), most)
        for measure, rounds, unit, most in (
            ("CPU from start to stacks", cpu, "ms", 0.3),
            ("Peak memory", memory, "MB", 0.3),
            ("Taken", samples, "samples", None),
        )
    ]
    rows.append(["From `f` to the first functions", first, "", "", "", *against(first, 1000)])
    return [table(TARGET_COLUMNS, rows)]
