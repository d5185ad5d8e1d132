"""Hardware events on the simulated PMU, against its known rates, cpu.stat and `perf stat -a -G`."""

from support import row
from support.exact import ExactCase, add_up, amounts, cpu_stat_ns
from support.hardware import FAST, SLOW, BesidePerf, script_beside_perf
from support.simpmu import CLOCK_HZ, run_on_simulated_pmu

SCRIPT = f"""
cd /sys/fs/cgroup && mkdir ping pong mixed
events=cycles,instructions,cache-references,cache-misses
# Enough rounds to dwarf the moment that the child spends in ping under its own name.
count switches -e $events -- work --comm {FAST.comm} --cgroup ping pingpong 10000 pong {SLOW.comm}
count processes -e $events --by process -- sh -c \\
    'work --comm {FAST.comm} --cgroup mixed spin 100 & work --comm {SLOW.comm} --cgroup mixed spin 300; wait'
section cpu.stat && cat mixed/cpu.stat
"""


class Checks(BesidePerf):
    @classmethod
    def setUpClass(cls):
        # perf's cgroup events open only once the tree has had a controller.
        script = "echo +pids >/sys/fs/cgroup/cgroup.subtree_control"
        script += script_beside_perf("/sys/fs/cgroup", "", "") + SCRIPT
        cls.output = run_on_simulated_pmu(script, kernel=cls.kernel, icount=2, perf=True)

    def assert_rates(self, account, task, share):
        counts = account["counts"]
        thousands = counts["instructions"] / 1000
        self.assert_near(counts["instructions"] / counts["cycles"], task.ipc, share)
        self.assert_near(counts["cache-references"] / thousands, task.private_mpki, share)
        self.assert_near(counts["cache-misses"] / thousands, task.shared_mpki, share)

    def test_the_whole_machine_agrees_with_perf(self):
        inner, counted, _ = self.machine_instructions()
        self.assert_near(counted, inner, 0.01)

    def test_tasks_that_run_together_have_their_own_ipc(self):
        for path, task in (("/a", FAST), ("/b", SLOW), ("/b/inner", SLOW)):
            ipc = row(self.output.report("together"), path)["metrics"]["ipc"]
            self.assert_near(ipc, task.ipc, 0.002)

    def test_tasks_that_switch_every_few_microseconds_have_their_own_rates(self):
        for path, task in (("/ping", FAST), ("/pong", SLOW)):
            self.assert_rates(row(self.output.report("switches"), path), task, 0.01)

    def test_processes_of_one_cgroup_have_their_own_rates(self):
        cgroup = row(self.output.report("processes"), "/mixed")
        found = {each["comm"]: each for each in cgroup["processes"]}
        for task in (FAST, SLOW):
            self.assert_rates(found[task.comm], task, 0.002)
        self.assertEqual(add_up(cgroup["processes"]), amounts(cgroup["self"]))

    def test_a_cgroup_has_the_cycles_of_its_cpu_time(self):
        cycles = row(self.output.report("processes"), "/mixed")["counts"]["cycles"]
        self.assert_near(cycles, cpu_stat_ns(self.output["cpu.stat"])[0] * CLOCK_HZ / 1e9, 0.01)


class Linux510(Checks, ExactCase):
    kernel = "5.10"


class Linux612(Checks, ExactCase):
    kernel = "6.12"
