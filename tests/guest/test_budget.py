"""The parts of the budget that need a controller, on the oldest kernel."""

import re

from support import run_in_guest
from support.budget import QUEUED, RUNNING, add, decode_printed, span
from support.exact import QUICK_BOOT, ExactCase

# Each cgroup's whole life is within a recording, so the kernel's totals for it can be compared.
SCRIPT = """
cd /sys/fs/cgroup
echo +cpu +memory >cgroup.subtree_control
mkdir limited limited/a limited/b woken hog tight
stop() {
    echo max >$1/cpu.max
    kill -9 $(find $1 -name cgroup.procs | xargs cat)
    wait_for $1/cgroup.events 'populated 0'
}
cgperf record --no-share -e page-faults -d 0.5 -o /tmp/out & recorder=$!
until [ -s /tmp/out ]; do sleep 0.2; done
echo 1 >hog/cpu.weight
work --cgroup hog spin forever &

echo '10000 100000' >limited/cpu.max
work --cgroup limited/a spin forever 2 &
work --cgroup limited/b spin forever 2 &
sleep 4
stop limited
section limited.stat && cat limited/cpu.stat

echo '10000 100000' >woken/cpu.max
work --cgroup woken spin forever &
work --cgroup woken nap forever 30 &
sleep 4
stop woken && stop hog

echo 4M >tight/memory.high
work --cgroup tight touch 4000 &
sleep 3
stop tight
section tight.pressure && cat tight/memory.pressure
sleep 0.6 && kill $recorder && wait $recorder
section recording && base64 /tmp/out
"""


class Linux510(ExactCase):
    OPTIONS: dict = {"arch": "amd64", "kernel": "5.10", "static": True}
    UNMEASURED = {"lock_ns"}

    @classmethod
    def setUpClass(cls):
        # With icount, the guest's time does not depend on how busy this machine is.
        cls.guest = run_in_guest(SCRIPT, icount=5, append=QUICK_BOOT, **cls.OPTIONS)
        cls.samples = decode_printed(cls.guest["recording"])

    def steady(self, path):
        """The samples that lie wholly within the cgroup's work."""
        samples = [one for one in self.samples if one.total(path)][2:-2]
        self.assertGreater(len(samples), 1)
        return samples

    def test_what_the_kernel_lacks_is_marked(self):
        self.assertEqual(self.samples[-1].unmeasured() - {"steal_ns"}, self.UNMEASURED)

    def test_throttled_threads_still_add_up(self):
        for path in ("/limited/a", "/limited/b", "/woken"):
            samples = self.steady(path)
            self.assert_near(add(samples, path), 2 * span(samples), 0.01, note=path)

    def test_a_parents_limit_throttles_each_thread_for_as_long_as_cpu_stat_says(self):
        stat = dict(line.split() for line in self.guest["limited.stat"].splitlines())
        for path in ("/limited/a", "/limited/b"):
            measured = add(self.samples, path, "throttled_ns")
            self.assert_near(measured, 2 * int(stat["throttled_usec"]) * 1000, 0.1, note=path)
            throttles = sum(one.budget(path)["throttles"] for one in self.samples)
            # A thread that gets no turn between two of them has one long wait.
            periods = int(stat["nr_throttled"])
            self.assertTrue(periods / 4 < throttles <= 2 * periods + 2, (throttles, periods))
        ran = add(self.samples, "/limited/a", *RUNNING) + add(self.samples, "/limited/b", *RUNNING)
        self.assert_near(ran, int(stat["usage_usec"]) * 1000, 0.05)

    def test_the_neighbour_that_runs_meanwhile_is_not_blamed(self):
        for path in ("/limited/a", "/woken"):
            samples = self.steady(path)
            blamed = sum(one.held(path, "/hog") for one in samples)
            # It may truly keep the CPU for one 4 ms tick of each 100 ms, after the limit lifts.
            self.assertLess(blamed, 0.06 * add(samples, path), path)
            causes = {each["cause"] for one in samples for each in one.rows("stalls", path)}
            self.assertEqual(causes, {"throttled"}, path)

    def test_a_thread_that_wakes_under_the_limit_is_throttled(self):
        samples = self.steady("/woken")
        # The spinner has 90%. The other sleeps for 30 ms of each period, and is stopped for the rest.
        self.assertGreater(add(samples, "/woken", "throttled_ns"), 1.4 * span(samples))
        self.assertLess(add(samples, "/woken", *QUEUED), 0.2 * span(samples))

    def test_the_stall_at_memory_high_is_that_of_pressure(self):
        some = int(re.findall(r"some .* total=(\d+)", self.guest["tight.pressure"])[0]) * 1000
        self.assertGreater(some, 1e9)
        self.assert_near(add(self.samples, "/tight", "memory_ns"), some, 0.05)
        causes = [each["cause"] for one in self.samples for each in one.rows("stalls", "/tight")]
        self.assertIn("memory", causes)
