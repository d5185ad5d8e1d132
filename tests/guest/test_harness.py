"""The guests and workloads that other tests trust, checked against perf."""

import re
import unittest

from support import run_in_guest


class EmulatedCounters(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.guest = run_in_guest(
            """
            section loop
            perf stat -x, -e instructions:u,cycles:u work instructions 100
            section pages
            perf stat -x, -e page-faults work touch 10000
            section held
            work hold 7 >held &
            wait_for held opened
            kill -USR1 $!
            wait_for held enabled
            perf stat -x, -e instructions true
            kill $!
            wait $!
            section released
            work has-pmu && echo counting
            """,
            icount=1,
            perf=True,
        )

    def counted(self, section, event):
        return int(re.search(rf"(?m)^(\d+),,{event}", self.guest[section])[1])

    def test_the_loop_runs_the_instructions_asked_for(self):
        self.assertAlmostEqual(self.counted("loop", "instructions"), 100e6, delta=0.1e6)

    def test_an_instruction_takes_two_cycles_at_shift_one(self):
        self.assertAlmostEqual(self.counted("loop", "cycles"), 200e6, delta=0.2e6)

    def test_each_touched_page_faults_once(self):
        self.assertAlmostEqual(self.counted("pages", "page-faults"), 10000, delta=100)

    def test_held_counters_are_lost_to_others_until_released(self):
        self.assertIn("<not counted>", self.guest["held"])
        self.assertEqual(self.guest["released"], "counting\n")
