"""Runs a busybox shell script as root in a QEMU guest that has `cgperf` and `work` on its PATH.

    run = run_in_guest('''
        mkdir /sys/fs/cgroup/a
        section loop
        cgperf stat -f json -o - -- work --cgroup /sys/fs/cgroup/a instructions 100
    ''', icount=1)
    run["loop"], run.report("loop"), run.reports("loop")

`section NAME` starts a named part of the output, which includes standard error. `wait_for FILE
TEXT` waits for a text to appear in a file. The script runs under `set -e`, and must succeed. A boot
takes seconds, so run one script in setUpClass and check its sections in several tests.
"""

import re
import subprocess
import tempfile
from pathlib import Path
from typing import Sequence, Union

from .host import BUILD, ROOT
from .program import Json, json_lines

VMRUN = str(ROOT / "tests/guest/vmrun")
PRELUDE = """set -e
export CGPERF_SOCKET=$(mktemp -d)/socket
section() { printf '\\n@@section %s\\n' "$1"; }
wait_for() { until grep -qsF -- "$2" "$1"; do sleep 0.05; done; }
"""


class GuestRun:
    def __init__(self, output: str) -> None:
        self.output = output
        parts = re.split(r"\n@@section (.*)\n", output)
        self.sections = dict(zip(parts[1::2], parts[2::2]))

    def __getitem__(self, name: str) -> str:
        if name not in self.sections:
            raise AssertionError(f"no section {name!r} in:\n{self.output}")
        return self.sections[name]

    def reports(self, name: str) -> list[Json]:
        """The section's JSON lines; others, such as warnings, are passed over."""
        return json_lines("\n".join(re.findall(r"(?m)^\{.*", self[name])))

    def report(self, name: str) -> Json:
        reports = self.reports(name)
        if len(reports) != 1:
            raise AssertionError(f"{len(reports)} reports in section {name!r}:\n{self[name]}")
        return reports[0]


def run_in_guest(
    script: str,
    *,
    arch: str = "arm64",
    kernel: str = "6.1",
    cpus: int = 1,
    icount: Union[int, str, None] = None,
    cgroups: bool = True,
    static: bool = False,
    perf: bool = False,
    add: Sequence[object] = (),
    append: str = "",
    model: str = "",
    timeout: int = 180,
) -> GuestRun:
    """With static, the guest gets the static cgperf and so no library. See `vmrun --help` too."""
    built = BUILD / "arm64" if arch == "arm64" else BUILD
    options = ["--arch", arch, "--kernel", kernel, "--cpus", cpus, "--timeout", timeout]
    options += ["--model", model, "--append", append]
    options += [] if icount is None else ["--icount", icount]
    options += ([] if cgroups else ["--no-cgroups"]) + (["--perf"] if perf else [])
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "script").write_text(PRELUDE + script, "utf-8", "surrogateescape")
        program = built / ("static/cgperf" if static else "cgperf")
        for path in (directory, program, built / "workloads/work", *add):
            options += ["--add", path]
        command = [VMRUN, *map(str, options), "--", "sh", "script"]
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    output = result.stdout.decode(errors="surrogateescape")
    if result.returncode != 0:
        errors = result.stderr.decode(errors="replace")
        raise AssertionError(f"the guest ended with {result.returncode}:\n{output[-6000:]}{errors}")
    return GuestRun(output)
