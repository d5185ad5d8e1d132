"""Runs the chosen parts, and writes their tables to stdout, build/bench/ and perhaps the docs."""

import argparse
import datetime
import os
import platform
import re
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import CGPERF, ROOT, has_pmu

from .budget import budget
from .keys import keys
from .profile import profile
from .publish import with_block, with_headlines, with_host
from .refresh import refresh
from .rig import HARDWARE, PROGRAMS, SOFTWARE, Invalid, Rig, busy_cpus, wait_for_quiet
from .scrape import scrape
from .soak import soak
from .ssh import ssh
from .switch import shape, switch
from .synthetic import recording, scale

PARTS = {
    part.__name__: part
    for part in (switch, shape, budget, refresh, keys, scale, recording, scrape, profile, ssh, soak)
}
PAGE, README = ROOT / "docs/performance.md", ROOT / "README.md"
NOTABLY_BUSY_CPUS = 0.1


def _output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def describe(rig: Rig) -> str:
    facts = dict(re.findall(r"^\s*([^:\n]+):\s+(.+)$", _output("lscpu"), re.MULTILINE))
    virtual = f" under {facts['Hypervisor vendor']}" if "Hypervisor vendor" in facts else ""
    source = Path(rig.perf).parent.name.removeprefix("perf-").partition(".tar")[0]
    return (
        f"{facts.get('Model name', platform.machine())}, {os.cpu_count()} CPUs{virtual}, "
        f"Linux {platform.release()}; {_output(CGPERF, '-V').splitlines()[0]}, perf from {source}; "
        f"{'hardware' if rig.events == HARDWARE else 'no PMU, so software'} events `{rig.events}`; "
        f"{datetime.date.today()}."
    )


def caveats(rig: Rig) -> list[str]:
    wait_for_quiet()
    busy, found = busy_cpus(0.5), []
    if busy >= NOTABLY_BUSY_CPUS:
        found.append(f"Other work kept {busy:.1f} CPUs busy before this part.")
    if rig.quick:
        found.append("**A quick run: these figures only show that the benchmark works.**")
    return found


def run(name: str, options: argparse.Namespace) -> None:
    began, saved = time.monotonic(), PROGRAMS / f"{name}.md"
    saved.unlink(missing_ok=True)
    # /tmp may be in memory, and a recording is to be read from a disk.
    with tempfile.TemporaryDirectory(prefix="cgperf-bench-", dir="/var/tmp") as scratch:
        rig = Rig(options.perf, HARDWARE if has_pmu() else SOFTWARE, options.quick, Path(scratch))
        host, notes = describe(rig), caveats(rig)
        text = "\n\n".join([*PARTS[name](rig), *notes]) + "\n"
    print(f"## {name}\n\n{text}\n{host}\n", flush=True)
    print(f"({name} took {time.monotonic() - began:.0f} s)\n", file=sys.stderr)
    saved.write_text(f"{text}\n{host}\n")
    if options.publish:
        PAGE.write_text(with_host(with_block(PAGE.read_text(), name, text), name, host))
        README.write_text(with_headlines(README.read_text(), rig.headlines))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("--perf", required=True, help="a perf that has --bpf-counters")
    purpose = parser.add_mutually_exclusive_group()
    purpose.add_argument(
        "--quick", action="store_true", help="few rounds, to try the benchmark itself"
    )
    purpose.add_argument("--publish", action="store_true", help=f"put the tables in {PAGE.name}")
    parser.add_argument("parts", nargs="*", help="the default is all but soak")
    options = parser.parse_args()
    options.parts = " ".join(options.parts).lower().replace(",", " ").split()
    for name in set(options.parts) - set(PARTS):
        parser.error(f"there is no part '{name}'; choose from: {' '.join(PARTS)}")
    return options


def main() -> int:
    options, status = parse_options(), 0
    # Unwinding removes the cgroups.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    # perf holds an fd for each cgroup, and without BPF one for each event of each.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    os.environ["LC_ALL"] = "C.UTF-8"
    for name in options.parts or [name for name in PARTS if name != "soak"]:
        try:
            run(name, options)
        except (Invalid, AssertionError, subprocess.SubprocessError) as failure:
            print(f"bench: {name} has no figures: {failure}", file=sys.stderr)
            status = 1
    return status


sys.exit(main())
