"""The simulated PMU that other tests trust, checked with perf alone."""

import re
import unittest

from support.simpmu import CLOCK_HZ, Task, parse_reads, run_on_simulated_pmu

TASK = Task(ipc=1.5, private_mpki=20, shared_mpki=5)
SCRIPT = f"""
count() {{
    section $1 && events=$2 && shift 2
    perf stat -x, -a -C 1 -e $events -- "$@" || true
}}
taskset -p 1 $$ >/dev/null
work --comm {TASK.comm} --cpu 1 spin forever &
grep -E '^(vendor_id|cpu family|model)' /proc/cpuinfo >cpuinfo
section cpuinfo && cat cpuinfo
count rates '{{cycles,instructions,cache-misses,r4844,r1234,cpu-clock}}' sleep 0.5
simpmu counters=2
count too-many '{{cycles,instructions,cache-misses}}' true
simpmu watchdog=1
count watchdog '{{cycles,instructions}}' true
simpmu counters=6 watchdog=0 starved=2
count starved cycles sleep 0.1
simpmu starved=0 stuck=r4844
count stuck cycles,r4844 sleep 0.1
count suspend cycles sh -c 'echo 2 >/sys/module/simpmu/parameters/suspend; sleep 0.1'
simpmu_reset read_ns=20000000
count slow '{{cycles,instructions}}' true
simpmu_reads
simpmu_reset small_cpus=2
count small '{{cpu_atom/event=0x76/,cpu_atom/event=0xc0/}}' sleep 0.5
section cpus && cat /sys/bus/event_source/devices/cpu_*/cpus
section log && dmesg
"""


class SimulatedPmu(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.guest = run_on_simulated_pmu(SCRIPT, family="zen4", cpus=2, perf=True)

    def counts(self, section):
        found = re.findall(r"(?m)^([\d.]+),\w*,([^,]+),", self.guest[section])
        return {event: float(count) for count, event in found}

    def test_the_cpu_is_of_the_family_asked_for(self):
        self.assertRegex(self.guest["cpuinfo"], r"AuthenticAMD\n.*: 25\n.*: 17\n")

    def test_a_task_has_the_rates_in_its_name(self):
        counts = self.counts("rates")
        thousands = counts["instructions"] / 1000
        self.assertAlmostEqual(counts["cycles"] / counts["cpu-clock"] * 1000 / CLOCK_HZ, 1, delta=0.05)
        self.assertAlmostEqual(counts["instructions"] / counts["cycles"], 1.5, delta=0.03)
        self.assertAlmostEqual(counts["cache-misses"] / thousands, 20, delta=0.4)
        self.assertAlmostEqual(counts["r4844"] / thousands, 5, delta=0.1)
        self.assertEqual(counts["r1234"], 0)

    def test_a_group_needs_a_counter_for_each_event(self):
        self.assertIn("<not supported>", self.guest["too-many"])
        self.assertIn("<not counted>", self.guest["watchdog"])
        self.assertNotIn("<not supported>", self.guest["watchdog"])

    def test_a_starved_cpu_barely_counts_until_it_recovers(self):
        self.assertTrue(0 < self.counts("starved")["cycles"] < 100_000, self.guest["starved"])
        self.assertGreater(self.counts("stuck")["cycles"], CLOCK_HZ * 0.05)

    def test_a_stuck_event_stays_at_zero(self):
        self.assertEqual(self.counts("stuck")["r4844"], 0)

    def test_a_counter_jumps_at_a_suspend_and_then_stands_still(self):
        self.assertEqual(self.counts("suspend")["cycles"], 2**47)

    def test_reads_are_counted_and_can_be_slow(self):
        reads, counts = parse_reads(self.guest["slow"]), self.counts("slow")
        self.assertEqual((reads["cycles"], reads["instructions"], reads["r4844"]), (1, 1, 0))
        self.assertGreater(counts["cycles"], CLOCK_HZ * 0.02)

    def test_a_small_core_has_its_own_pmu_and_half_the_ipc(self):
        cycles, instructions = self.counts("small").values()
        self.assertAlmostEqual(instructions / cycles, 0.75, delta=0.015)
        self.assertEqual(self.guest["cpus"].split(), ["1", "0"])

    def test_the_kernel_has_no_complaint(self):
        self.assertNotRegex(self.guest["log"], r"(?m)(WARNING: CPU|BUG:)")
