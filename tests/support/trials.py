"""Runs trials of support.incidents one after another in one guest, and collects cgperf's answers.

    for outcome in run_trials([stage(memory_high, seed=1), stage(healthy, seed=2)]):
        outcome.trial.faults(outcome.live), outcome.trial.faults(outcome.replayed)

The guest's clock starts at 03:00, and a default `cgperf record` runs throughout.
"""

import base64
import tempfile
from pathlib import Path
from typing import NamedTuple, Sequence

from .exact import QUICK_BOOT
from .guest import GuestRun, run_in_guest
from .incidents import Trial
from .program import Json, report
from .services import install_services

# The guest runs 125 million instructions a second, however busy the host is, and skips idle time.
# With two CPUs it runs in real time instead, since QEMU 7 would then starve one of them.
CLOCK = "3,sleep=off"
DAY = "2030-01-01"
# Each question fetches the collector's history, which soon costs more than a new collector.
TRIALS_PER_RECORDING = 7


class Outcome(NamedTuple):
    trial: Trial
    guest: GuestRun
    live: Json
    replayed: Json

    def throttled_periods(self, moment: str) -> int:
        """From cpu.stat, at a moment that apply_advice names."""
        return int(dict(map(str.split, self.guest[f"{self.trial.name}.{moment}"].splitlines()))["nr_throttled"])

    def advice_cleared_throttling(self) -> bool:
        before, applied, later = map(self.throttled_periods, ("throttled", "applied", "later"))
        return before > 0 and later == applied


def start_decoy(trial: Trial) -> list[str]:
    """It takes all the CPU time that nobody wants, holds memory, and loads the disk that nobody uses."""
    lines = [f"put {trial.decoy} cpu.idle 1", f"run {trial.decoy} work instructions 1000000"]
    if trial.limit and trial.limit[1].startswith("memory"):
        lines.append(f"run {trial.decoy} dd if=/dev/zero of=/tmp/ballast bs=1M count=8")
    if trial.uses_disks:
        lines.append(f"run {trial.decoy} dd if=/dev/nullb1 of=/dev/null bs=64k iflag=direct")
    return lines


def trial_script(trial: Trial, cpus: int = 1) -> str:
    others = (trial.client, trial.decoy, trial.neighbour)
    staging = [
        f"run {trial.client} {trial.load}",
        *start_decoy(trial),
        f"sleep {trial.healthy_s:.2f}",
        f"section {trial.name}.times && date +%T",
        *trial.harm,
    ]
    question = "cgperf why -f json -o /tmp/answer --duration"
    if trial.fills_cpu:
        # cgperf takes a second or more of this CPU to start, and would itself be the newest hog.
        staging = [f"{question} 6 -- sh -c 'echo >/tmp/asked; sleep 6' &", "asker=$!", "read -r _ </tmp/asked", *staging]
        staging.append("wait $asker")
    else:
        staging.append(f"{question} 3")
    lines = [
        f"put {trial.parent} cgroup.subtree_control '+cpu +cpuset +memory +io'",
        f"move parked/{trial.service} {trial.victim}",
        *(f"put {each} cpuset.cpus 0" for each in (trial.client, trial.decoy, "cgperf") if cpus > 1),
        *trial.before,
        *staging,
        f"date +%T && section {trial.name} && cat /tmp/answer",
        f"section {trial.name}.end",
        *trial.after,
        f"remove {' '.join(others)}",
        f"[ ! -d $CGROUPS{trial.victim} ] || move {trial.victim} parked/{trial.service}",
        f"remove {trial.parent}",
    ]
    return "\n".join(lines) + "\n"


def replay_trial(guest: GuestRun, trial: Trial, number: int, directory: str) -> Json:
    """What the recording says of the time from the harm to the end of the question."""
    file = Path(directory, f"recording-{number}")
    file.write_bytes(base64.b64decode(guest[file.name]))
    start, end = guest[f"{trial.name}.times"].split()
    return report("replay", file, "--from", start, "--to", end, "--total", "--by", "time", env={"TZ": "UTC"})


def run_trials(trials: Sequence[Trial], *, cpus: int = 1) -> list[Outcome]:
    services = sorted({trial.service for trial in trials})
    disks = ["disks"] if "postgresql" in services or any(trial.uses_disks for trial in trials) else []
    script = f". ./stage.sh\nset_up_cgroups\n{'set_up_disks' if disks else ''}\n"
    script += "".join(f"start_{service}\n" for service in services) + f"date -s '{DAY} 03:00:00'\n"
    for number, first in enumerate(range(0, len(trials), TRIALS_PER_RECORDING)):
        batch = "".join(trial_script(each, cpus) for each in trials[first : first + TRIALS_PER_RECORDING])
        file = f"recording-{number}"
        script += f"start_recorder {file}\n{batch}stop_recorder\nsection {file} && base64 {file}\n"
    with tempfile.TemporaryDirectory() as directory:
        install_services(Path(directory), services + disks)
        options = {"arch": "amd64", "static": True, "append": QUICK_BOOT, "timeout": 300 + 90 * len(trials)}
        guest = run_in_guest(script, cpus=cpus, icount=CLOCK if cpus == 1 else None, add=[directory], **options)
        return [
            Outcome(
                trial,
                guest,
                guest.report(trial.name),
                replay_trial(guest, trial, index // TRIALS_PER_RECORDING, directory),
            )
            for index, trial in enumerate(trials)
        ]
