"""A few of the slow suite's incidents, on redis. Each answer follows from the staging."""

import unittest

from support import incidents
from support.trials import run_trials

CHOSEN = (incidents.memory_high, incidents.oom_kill, incidents.parent_cpu_limit, incidents.healthy)


class Redis(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        outcomes = run_trials([incidents.stage(incident, 1, ["redis"]) for incident in CHOSEN])
        cls.outcomes = dict(zip(CHOSEN, outcomes))

    def test_why_gives_the_staged_cause(self):
        for outcome in self.outcomes.values():
            with self.subTest(outcome.trial.name):
                self.assertEqual(outcome.trial.faults(outcome.live), [])

    def test_a_default_recording_gives_it_afterwards(self):
        for outcome in self.outcomes.values():
            with self.subTest(outcome.trial.name):
                self.assertEqual(outcome.trial.faults(outcome.replayed), [])

    def test_the_advised_limit_clears_the_throttling(self):
        self.assertTrue(self.outcomes[incidents.parent_cpu_limit].advice_cleared_throttling())
