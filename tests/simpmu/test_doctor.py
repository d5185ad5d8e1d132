"""`cgperf doctor` on the simulated PMU."""

import re
import unittest

from support.doctor import findings
from support.simpmu import run_on_simulated_pmu

SCRIPT = """
examine() { section $1 && shift && cgperf doctor --backend bpf "$@" || echo "status $?"; }
examine right --selftest
simpmu read_ns=50000 watchdog=1
examine slow
simpmu read_ns=0
examine cycles --selftest -e cycles,instructions,cache-misses=cycles
cd /sys/fs/cgroup && echo +memory >cgroup.subtree_control && mkdir -p small/inner
echo 60M >small/memory.max && echo $$ >small/inner/cgroup.procs
examine small --selftest
"""


class SimulatedPmu(unittest.TestCase):
    """A Skylake with six counters, whose memory is as fast as its caches."""

    @classmethod
    def setUpClass(cls):
        cls.guest = run_on_simulated_pmu(SCRIPT, icount=3)

    def test_right_counters_pass_what_can_be_checked(self):
        found = findings(self.guest["right"])
        self.assertNotRegex(self.guest["right"], r"status \d")
        self.assertEqual(found["plausible clock"], "passed 2.00 GHz, then 2.00 GHz")
        self.assertRegex(found["two tasks apart"], "^passed .* instructions a load")
        self.assertRegex(found["a miss a load"], "^skipped")

    def test_cycles_do_not_pass_for_misses(self):
        self.assertRegex(findings(self.guest["cycles"])["a miss a load"], "^FAILED")
        self.assertIn("status 1", self.guest["cycles"])

    def test_the_counters_left_are_those_that_neither_cgperf_nor_the_watchdog_has(self):
        for section, left in (("right", 6 - 4), ("slow", 6 - 4 - 1)):
            said = findings(self.guest[section])["counters left"]
            self.assertRegex(said, f"^{left} on CPU 0")
            self.assertEqual("A ratio takes two" in said, left < 2)

    def test_the_price_of_a_read_rises_by_what_the_pmu_adds(self):
        said = (findings(self.guest[section])["price of a read"] for section in ("right", "slow"))
        quick, slow = (int(re.match(r"(\d+) ns, so \d+ ns for the 4 ", each)[1]) for each in said)
        # The module waits at least that long, and takes some instructions to read its clock.
        self.assertTrue(50_000 <= slow - quick <= 55_000, (quick, slow))

    def test_the_selftest_keeps_within_an_ancestors_memory_limit(self):
        self.assertRegex(findings(self.guest["small"])["IPC and MPKI"], "^skipped .*memory.max leaves")
        self.assertNotRegex(self.guest["small"], r"status \d")
