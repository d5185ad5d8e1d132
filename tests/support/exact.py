"""What the tests of the BPF backend's exactness share.

    class Moves(LiveCase):
        def test_it(self):
            with self.watch() as reports:
                self.box.work("spin", 200).wait()
                seen = reports.so_far()
            self.assert_cpu(total(seen, self.box.path, "cpu_ns"), self.box.cpu_ns())

With CGPERF_TEST_ERRORS=FILE, each comparison appends its measured error to that file.
"""

import ctypes
import os
import re
import struct
import unittest
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import Any, Iterable

from .program import Json, Reports
from .sandbox import Sandbox

MS = 1_000_000
CPUS = sorted(os.sched_getaffinity(0))
BPF = ("--backend", "bpf", "--no-share", "--hierarchy", "unified", "-e", "page-faults")
# A kernel argument: the self-tests of its ciphers take an emulator seconds.
QUICK_BOOT = "cryptomgr.notests"

# For guest scripts: `watch FILE OPTION...` starts reports, `refreshes N` waits for N more of them,
# and `finish SECTION` prints them, up to one that covers this moment.
GUEST_WATCH = """
watch() {
    file=$1 && shift && : >$file
    cgperf --no-share --max-cost off -b -f json "$@" >$file 2>$file.errors &
    watcher=$!
    refreshes 1
}
refreshes() {
    wanted=$(($(wc -l <$file) + $1))
    until [ $(wc -l <$file) -ge $wanted ]; do
        kill -0 $watcher || { cat $file.errors; exit 1; }
        sleep 0.05
    done
}
finish() { refreshes 2; kill $watcher; wait $watcher; section $1; cat $file; }
"""


def codes(*reports: Json) -> set[str]:
    return {warning["code"] for one in reports for warning in one["warnings"]}


def rows(reports: Iterable[Json], path: str) -> list[Json]:
    return [each for one in reports for each in one["cgroups"] if each["path"] == path]


def amounts(account: Json) -> dict[str, int]:
    """What an account adds to a sum, to which an event that was not counted adds nothing."""
    times = {key: account[key] for key in ("cpu_ns", "counted_ns", "switches")}
    return times | {event: count or 0 for event, count in account["counts"].items()}


def add_up(accounts: Iterable[Json]) -> dict[str, int]:
    sums: dict[str, int] = defaultdict(int)
    for account in accounts:
        for key, value in amounts(account).items():
            sums[key] += value
    return dict(sums)


def machine_accounts(reports: Iterable[Json]) -> dict[str, int]:
    """Everything in some reports on /, whether or not it has a cgroup."""
    parts = ((one["cgroups"][0], one["idle"], one["unattributed"]) for one in reports)
    return add_up(account for accounts in parts for account in accounts)


def listed(reports: Iterable[Json], path: str, name: str, key: str) -> dict[int, dict[str, int]]:
    """A cgroup's `--by` list, added up over reports: listed(seen, "/a", "processes", "pid")."""
    entries = defaultdict(list)
    for each in rows(reports, path):
        for entry in each[name]:
            entries[entry[key]].append(entry)
    return {identity: add_up(accounts) for identity, accounts in entries.items()}


def descriptors(pid: int) -> list[str]:
    """What a process holds open, but for the files that a refresh reads and closes, and the one hook
    that is attached whenever the kernel first hides a switch."""
    targets = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        try:
            if "sched_exit_tp" not in Path(f"/proc/{pid}/fdinfo/{link.name}").read_text():
                targets.append(os.readlink(link))
        except FileNotFoundError:
            continue
    return sorted(each for each in targets if not each.startswith(("/proc/", "/sys/devices/")))


def cpu_stat_ns(text: str) -> list[int]:
    """The CPU times in the text of some cpu.stat files."""
    return [int(usec) * 1000 for usec in re.findall(r"usage_usec (\d+)", text)]


class ExactCase(unittest.TestCase):
    def assert_near(
        self, measured: float, known: float, share: float, slack: float = 0, note: str = ""
    ) -> None:
        if log := os.environ.get("CGPERF_TEST_ERRORS"):
            with open(log, "a", encoding="utf-8") as file:
                print(self.id(), known, f"{measured - known:+}", file=file)
        self.assertAlmostEqual(measured, known, delta=max(known * share, slack), msg=note or None)

    def assert_parents_add_up(self, reports: Iterable[Json]) -> None:
        for one in reports:
            children = defaultdict(list)
            for each in one["cgroups"]:
                children[each["parent_id"]].append(each)
            for each in one["cgroups"]:
                self.assertEqual(amounts(each), add_up([each["self"], *children[each["id"]]]))

    def assert_nothing_lost(self, reports: list[Json]) -> None:
        """The accounts of reports on / fill the CPUs for the time that passed on the wall clock."""
        self.assertGreater(len(reports), 1, "the first report only starts the clock")
        times = [datetime.fromisoformat(one["time"].replace("Z", "+00:00")) for one in reports]
        used = sum(machine_accounts([one])["cpu_ns"] // one["cpu_count"] for one in reports[1:])
        # A report is dated after its flush, and cgperf can lose the CPU in between.
        self.assert_near(used, round((times[-1] - times[0]).total_seconds() * 1e9), 0.01, 50 * MS)


def _open_fault_counter(cpu: int) -> int:
    number = {"x86_64": 298, "aarch64": 241}[os.uname().machine]  # perf_event_open
    software, page_faults, size = 1, 2, 64
    attr = struct.pack("IIQ", software, size, page_faults).ljust(size, b"\0")
    fd = ctypes.CDLL(None, use_errno=True).syscall(number, attr, -1, cpu, -1, 0)
    if fd < 0:
        raise OSError(ctypes.get_errno(), f"cannot count the page faults of CPU {cpu}")
    os.set_inheritable(fd, False)
    return fd


class CheckedReports(Reports):
    """Reports, beside counters of the same CPUs' page faults that cgperf has no part in."""

    def __init__(self, *args: object, **options: Any) -> None:
        cpus = [args[args.index("-C") + 1]] if "-C" in args else range(os.cpu_count())
        self._counters = [_open_fault_counter(cpu) for cpu in cpus]
        super().__init__(*args, **options)
        self._at_first_report = self._read_faults()
        # For each length that so_far() has had, the least and the most that those reports can hold.
        self.fault_bounds: dict[int, tuple[int, int]] = {}

    def _read_faults(self) -> int:
        return sum(struct.unpack("Q", os.read(fd, 8))[0] for fd in self._counters)

    def so_far(self) -> list[Json]:
        least = self._read_faults() - self._at_first_report
        reports = super().so_far()
        self.fault_bounds[len(reports)] = least, self._read_faults()
        return reports

    def __exit__(self, *_: object) -> None:
        for fd in self._counters:
            os.close(fd)
        super().__exit__()


def _stolen_ticks() -> int:
    return int(Path("/proc/stat").read_text(encoding="ascii").split()[8])


class LiveCase(ExactCase):
    def setUp(self) -> None:
        self.box = Sandbox()
        self.addCleanup(self.box.close)
        self._stolen_before = _stolen_ticks()

    def watch(self, *args: object, delay: object = 0.1, **options: Any) -> Reports:
        self._watched = CheckedReports(*BPF, "-d", delay, *args, **options)
        return self._watched

    def assert_nothing_lost(self, reports: list[Json]) -> None:
        """For what so_far() gave in the latest watch(). Its page faults are checked too."""
        super().assert_nothing_lost(reports)
        least, most = self._watched.fault_bounds[len(reports)]
        counted = machine_accounts(reports)["page-faults"]
        self.assertTrue(least <= counted <= most, f"{counted} faults, not {least} to {most}")

    def assert_faults(self, measured: int, known: int, reports: Iterable[Json]) -> None:
        """Within 1%. Faults that cgperf could not attribute are missing like any others."""
        unattributed = sum(one["unattributed"]["counts"]["page-faults"] for one in reports)
        self.assert_near(measured, known, 0.01, note=f"{unattributed} were unattributed")

    def assert_busy(self, measured: int, known: int) -> None:
        """For thousands of wake-ups, each of which cpu.stat dates before its switch."""
        self.assert_cpu(measured, known, known // 8)

    def assert_cpu(self, measured: int, known: int, slack: int = 2 * MS) -> None:
        """Within 1%. The scheduler leaves out time that a hypervisor took, and cgperf cannot."""
        stolen = _stolen_ticks()
        # The count is of whole ticks, so there may be nearly one more.
        ticks = stolen - self._stolen_before + 1 if stolen and measured > known else 0
        stolen = ticks * 1000 * MS // os.sysconf("SC_CLK_TCK")
        self.assert_near(measured, known, 0, max(known // 100, slack) + stolen)
