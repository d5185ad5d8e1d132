"""How often `cgperf why` is right about staged incidents, and how often it blames a healthy service.

SEEDS=N runs N seeds of each incident, and FIRST_SEED=N starts elsewhere.
"""

import os
import unittest
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Sequence

from support import incidents, row
from support.incidents import Incident, Trial, stage
from support.program import Json
from support.trials import Outcome, run_trials

ON_ONE_CPU = (
    incidents.memory_high,
    incidents.oom_kill,
    incidents.frozen,
    incidents.softirqs,
    incidents.new_hog,
    incidents.cpu_hog,
    incidents.io_max,
    incidents.disk_hog,
    incidents.thrashing,
    incidents.inode_lock,
    incidents.own_cpu_limit,
)
ON_TWO_CPUS = (
    incidents.program_lock,
    incidents.rare_stall,
    incidents.parent_cpu_limit,
    incidents.one_cpu_cpuset,
    incidents.real_time_hog,
)
FIRST_SEED, SEEDS = int(os.environ.get("FIRST_SEED") or 1), int(os.environ.get("SEEDS") or 4)
CONTROLS = 30 * SEEDS


def stage_all(kinds: Sequence[Incident], count: int) -> list[Trial]:
    return [stage(kind, FIRST_SEED + seed) for seed in range(count) for kind in kinds]


def count_right(outcomes: Sequence[Outcome], answer: Callable[[Outcome], Json]) -> tuple[float, str]:
    """The share that is right, and a table with each wrong answer below it."""
    kinds, wrong = defaultdict(list), []
    for outcome in outcomes:
        faults = outcome.trial.faults(answer(outcome))
        kinds[outcome.trial.name.partition("-")[0]].append(not faults)
        if faults:
            wrong.append(f"  wrong: {outcome.trial.name} on {outcome.trial.service}: {'; '.join(faults)}")
    right = len(outcomes) - len(wrong)
    table = [f"  {kind:<18} {sum(marks)} of {len(marks)}" for kind, marks in kinds.items()]
    heading = f"right in {right} of {len(outcomes)}, {right / len(outcomes):.1%}"
    return right / len(outcomes), "\n".join([heading, *table, *wrong])


class Incidents(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        # This guest runs in real time, so other guests would stall its CPUs and be an incident of their own.
        two_cpus = run_trials(stage_all(ON_TWO_CPUS, SEEDS), cpus=2)
        with ThreadPoolExecutor() as pool:
            guests = [
                pool.submit(run_trials, stage_all(ON_ONE_CPU, SEEDS)),
                pool.submit(run_trials, stage_all([incidents.healthy], CONTROLS)),
            ]
        one_cpu, cls.controls = (guest.result() for guest in guests)
        cls.harmed = one_cpu + two_cpus

    def measure(self, title: str, outcomes: Sequence[Outcome], answer: Callable[[Outcome], Json]) -> float:
        share, table = count_right(outcomes, answer)
        self.figures = f"{title}: {table}"
        return share

    def test_why_gives_the_staged_cause(self):
        share = self.measure("cgperf why", self.harmed, lambda each: each.live)
        self.assertGreaterEqual(share, 0.95, self.figures)

    def test_a_default_recording_gives_it_afterwards(self):
        share = self.measure("From the recording", self.harmed, lambda each: each.replayed)
        self.assertGreaterEqual(share, 0.95, self.figures)

    def test_a_healthy_service_is_not_blamed(self):
        self.assertGreater(self.measure("Controls", self.controls, lambda each: each.live), 0.99, self.figures)

    def test_nor_is_it_in_a_recording(self):
        share = self.measure("Controls from the recording", self.controls, lambda each: each.replayed)
        self.assertGreater(share, 0.99, self.figures)

    def test_the_advised_limit_clears_the_throttling(self):
        limited = [each for each in self.harmed if each.trial.verdict == "throttled"]
        self.assertEqual([each.trial.name for each in limited if not each.advice_cleared_throttling()], [])
        advised = [row(each.live, each.trial.victim)["limit"]["advised"] for each in limited]
        self.figures = f"The advised limit cleared the throttling in all {len(limited)}; in CPUs: {sorted(advised)}"
