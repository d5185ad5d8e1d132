"""Runs a script in an x86 guest that has a simulated PMU, whose counts are made up and known.

    task = Task(ipc=1.5, private_mpki=20, shared_mpki=5)
    run = run_on_simulated_pmu(f'''
        mkdir /sys/fs/cgroup/a
        simpmu counters=2
        section two
        cgperf stat -f json -o - -- work --comm {task.comm} --cgroup /sys/fs/cgroup/a spin 200
    ''', family="zen4")

A CPU runs at CLOCK_HZ, and counts nothing while idle. A task has the rates that its name gives, or
else those of ORDINARY_TASK. On a small core its IPC is half as high. `simpmu NAME=VALUE...` changes
the PMU at any time. A MASK has a bit for each CPU, and an EVENT is a key of the family's `events`.

    counters=N        how many events a CPU can count at once
    watchdog=N        so many of them are taken: a group that needs them opens, and never runs
    read_ns=N         each read takes this much longer
    starved=MASK      these CPUs count a million times too slowly, until they are taken off the mask
    suspend=MASK      the events now running there jump by 2^47, then stand still until restarted
    hotplug_step=1    a driver's hotplug step runs on each CPU, though none comes or goes
    stuck=EVENT,...   these stand still, and so stay at zero if opened later; `none` frees them

`simpmu_reads` prints how often each event has been read, for `parse_reads`. `simpmu_reset` loads
the PMU afresh, once every event is closed. It takes the same settings, and `small_cpus=MASK`, which
divides the CPUs between two PMUs, cpu_core and cpu_atom.
"""

import re
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple

from .guest import GuestRun, run_in_guest
from .host import BUILD

CLOCK_HZ = 2_000_000_000


class Task(NamedTuple):
    ipc: float  # in steps of 0.01
    private_mpki: int
    shared_mpki: int

    @property
    def comm(self) -> str:
        return f"ipc{round(self.ipc * 100)}p{self.private_mpki}s{self.shared_mpki}"


ORDINARY_TASK = Task(ipc=1, private_mpki=2, shared_mpki=1)


@dataclass(frozen=True)
class Rate:
    """What an event counts: a weighted sum of four quantities, with weights in steps of 0.001."""

    cycles: float = 0
    instructions: float = 0
    private_misses: float = 0
    shared_misses: float = 0


CYCLES = Rate(cycles=1)
INSTRUCTIONS = Rate(instructions=1)
PRIVATE_MISSES = Rate(private_misses=1)
SHARED_MISSES = Rate(shared_misses=1)

# perf's type and config for each generic event. Any other event is a raw code, such as r412e.
GENERIC_CODES = {
    "cycles": (0, 0),
    "instructions": (0, 1),
    "cache-references": (0, 2),
    "cache-misses": (0, 3),
    "branches": (0, 4),
    "branch-misses": (0, 5),
    "L1-dcache-load-misses": (3, 0x10000),
    "dTLB-load-misses": (3, 0x10003),
}

COMMON = {
    "cycles": CYCLES,
    "instructions": INSTRUCTIONS,
    "branches": Rate(instructions=0.2),
    "branch-misses": Rate(instructions=0.003),
    "L1-dcache-load-misses": Rate(private_misses=4),
    "dTLB-load-misses": Rate(instructions=0.001),
    "rc0": INSTRUCTIONS,
}
# Intel's generic cache events are of the shared cache, which is asked what the private ones miss.
INTEL = COMMON | {
    "cache-references": PRIVATE_MISSES,
    "cache-misses": SHARED_MISSES,
    "r3c": CYCLES,
    "r4f2e": PRIVATE_MISSES,
    "r412e": SHARED_MISSES,
}
# AMD's are of the private L2.
AMD = COMMON | {
    "cache-references": Rate(private_misses=4),
    "cache-misses": PRIVATE_MISSES,
    "r76": CYCLES,
    "r964": PRIVATE_MISSES,
    "rf045": COMMON["dTLB-load-misses"],
}


# In a pipeline of `width` slots, an instruction retires in one slot and wastes a tenth of another.
# A tenth of all slots are empty. The rest are stalled, and three quarters of those for memory.
def _stalled(width: int, share: float = 1) -> Rate:
    return Rate(cycles=0.9 * width * share, instructions=-1.1 * share)


SKYLAKE = INTEL | {
    "r151": COMMON["L1-dcache-load-misses"],
    "r1ff1": PRIVATE_MISSES,
    "re08": COMMON["dTLB-load-misses"],
    "r2c2": INSTRUCTIONS,
    "r10e": Rate(instructions=1.06),
    "r10d": Rate(instructions=0.01),
    "r19c": Rate(cycles=0.4),
}
GOLDEN_COVE = INTEL | {
    "r151": COMMON["L1-dcache-load-misses"],
    "r1f25": PRIVATE_MISSES,
    "re12": COMMON["dTLB-load-misses"],
    "r400": Rate(cycles=6),
    "r2c2": INSTRUCTIONS,
    "r19c": Rate(cycles=0.65),
    "r10ad": Rate(cycles=0.05),
    "r2a4": _stalled(6),
    "r10a4": _stalled(6, 0.75),
}
# Its prefetcher's fills, rff72, stay at zero.
ZEN4 = AMD | {
    "r4844": SHARED_MISSES,
    "rff44": COMMON["L1-dcache-load-misses"],
    "rc1": INSTRUCTIONS,
    "r7aa": Rate(instructions=1.1),
    "r1000001a0": Rate(cycles=0.6),
    "r100001ea0": _stalled(6),
    "r2d6": Rate(cycles=0.4),
    "ra2d6": Rate(cycles=0.3),
}


class Family(NamedTuple):
    vendor: str
    family: int
    model: int
    counters: int  # fixed and programmable together
    events: dict[str, Rate]  # a raw code that is not here opens, and stays at zero


FAMILIES = {
    "skylake": Family("GenuineIntel", 6, 85, 6, SKYLAKE),
    "icelake": Family("GenuineIntel", 6, 106, 11, INTEL),
    "sapphirerapids": Family("GenuineIntel", 6, 143, 11, GOLDEN_COVE),
    "alderlake": Family("GenuineIntel", 6, 151, 8, GOLDEN_COVE),
    "zen2": Family("AuthenticAMD", 23, 49, 6, AMD | {"r4843": SHARED_MISSES}),
    "zen3": Family("AuthenticAMD", 25, 1, 6, AMD | {"r4844": SHARED_MISSES}),
    "zen4": Family("AuthenticAMD", 25, 17, 6, ZEN4),
    "zen5": Family(
        "AuthenticAMD", 26, 2, 6, AMD | {"r4844": SHARED_MISSES, "r100004865": SHARED_MISSES}
    ),
}

PRELUDE = """
simpmu() {
    for setting; do echo "${setting#*=}" >/sys/module/simpmu/parameters/${setting%%=*}; done
}
simpmu_reads() { cat /sys/module/simpmu/parameters/reads; }
simpmu_reset() {
    # The kernel frees a BPF map's events a moment after their process has ended.
    while [ -d /sys/module/simpmu ]; do rmmod simpmu 2>/dev/null || sleep 0.05; done
    insmod /root/simpmu.ko $simpmu_family "$@"
}
simpmu_reset
"""


def _format_code(name: str, rate: Rate) -> str:
    kind, config = GENERIC_CODES.get(name) or (4, int(name.removeprefix("r"), 16))
    weights = (str(round(weight * 1000)) for weight in astuple(rate))
    return ":".join((name, str(kind), f"{config:x}", *weights))


def parse_reads(text: str) -> dict[str, int]:
    """The last output of `simpmu_reads` in a text. Raw codes that a family lacks are `unknown`."""
    return {name: int(count) for name, count in re.findall(r"(?m)^reads (\S+) (\d+)$", text)}


def run_on_simulated_pmu(
    script: str, *, family: str = "skylake", kernel: str = "6.1", **options: Any
) -> GuestRun:
    """The kernel is 5.10, 6.1 or 6.12. The other options are those of `run_in_guest`."""
    cpu = FAMILIES[family]
    codes = ",".join(_format_code(name, rate) for name, rate in cpu.events.items())
    return run_in_guest(
        f"simpmu_family='counters={cpu.counters} codes={codes}'{PRELUDE}{script}",
        arch="amd64",
        kernel=kernel,
        model=f"qemu64,vendor={cpu.vendor},family={cpu.family},model={cpu.model}",
        add=[BUILD / "simpmu" / kernel / "simpmu.ko", *options.pop("add", ())],
        append=f"cryptomgr.notests mitigations=off {options.pop('append', '')}",
        **options,
    )
