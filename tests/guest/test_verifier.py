"""The oldest kernel that is supported, whose verifier is the strictest."""

import unittest

from support import row
from support.exact import codes
from support.simpmu import run_on_simulated_pmu

COUNTS = range(1, 13)
# The verifier sees other code for each number of events, with and without a limit, and on v1.
SCRIPT = f"""
simpmu counters=12
mkdir /sys/fs/cgroup/a /v1 && mount -t cgroup -o cpuacct none /v1 && mkdir /v1/a
count() {{
    section $1 && tree=$2 && shift 2
    cgperf stat --no-share --backend bpf -f json -o - "$@" -- work --cgroup $tree/a spin 20
}}
section release && uname -r
events=cycles
for n in $(seq {COUNTS[-1]}); do
    for cost in off 100; do
        count $n-$cost /sys/fs/cgroup --hierarchy unified -e $events --max-cost $cost
    done
    last=$events events=$events,e$n=instructions
done
for tree in unified:/sys/fs/cgroup cpuacct:/v1; do
    count ${{tree%:*}} ${{tree#*:}} --hierarchy ${{tree%:*}} -e $last --max-cost 100 \\
        --by thread,neighbour,function
done
section hotplug
cgperf stat --no-share --backend bpf --hierarchy unified -f json -o - -e cycles -- sh -c \\
    'echo 1 >/sys/module/simpmu/parameters/hotplug_step; work --cgroup /sys/fs/cgroup/a spin 20'
"""


class Linux510(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.guest = run_on_simulated_pmu(SCRIPT, kernel="5.10")

    def test_any_number_of_events_is_counted(self):
        self.assertRegex(self.guest["release"], r"\A5\.10\.")
        for count in COUNTS:
            for cost in ("off", 100):
                counts = row(self.guest.report(f"{count}-{cost}"), "/a")["counts"]
                self.assertEqual(len(counts), count)
                self.assertTrue(all(counts.values()), counts)

    def test_the_programs_for_waits_and_profiles_load(self):
        for hierarchy in ("unified", "cpuacct"):
            one = self.guest.report(hierarchy)
            self.assertFalse(codes(one) & {"no_waits", "no_profile"}, one["warnings"])
            self.assertIn("work", [each["comm"] for each in row(one, "/a")["threads"]])

    def test_a_hotplug_step_without_hotplug_loses_no_counts(self):
        one = self.guest.report("hotplug")
        self.assertEqual(row(one, "/a")["counted_ns"], row(one, "/a")["cpu_ns"])
        self.assertFalse(codes(one) & {"cpu_hotplug", "counters_taken"})
