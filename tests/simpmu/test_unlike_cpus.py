"""Two simulated CPUs, of which the second counts falsely, or is a small core."""

from support import row
from support.exact import codes
from support.known_rates import PIPELINE, TASKS, KnownRatesCase, known_figures, run_beside_tasks

BACKENDS = ("bpf", "cgroup-fd")
# The host can hold up a virtual CPU between two of its reads, so the intervals are long.
SCRIPT = f"""
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
after() {{ refreshes $2 && section $backend-$1 && tail -n 1 reports; }}
for backend in {" ".join(BACKENDS)}; do
    simpmu_reset counters=12
    watch reports -d 1 --backend $backend -c ghz
    simpmu starved=2 && after starved 3
    simpmu starved=0 && after recovered 4
    simpmu suspend=2 && after resumed 5
    finish $backend
done
simpmu_reset small_cpus=2
once hybrid -d 1.5 -c {PIPELINE},memory_bound_pct,l2_mpki,llc_mpki
"""


class AlderLake(KnownRatesCase):
    @classmethod
    def setUpClass(cls):
        cls.guest = run_beside_tasks(SCRIPT, family="alderlake", cpus=2)

    def test_what_ran_on_a_starved_cpu_has_no_counts(self):
        for backend in BACKENDS:
            with self.subTest(backend):
                one = self.guest.report(f"{backend}-starved")
                self.assertIn("counters_implausible", codes(one))
                self.assert_figure(one, "/fast", "ipc", TASKS["/fast"].ipc)
                for path in ("/slow", "/"):
                    self.assertGreater(row(one, path)["cpu_ns"], 0)
                    self.assertEqual(set(row(one, path)["counts"].values()), {None})
                    self.assert_figure(one, path, "ipc", None)

    def test_counts_return_once_they_are_true_again(self):
        for section in (f"{backend}-{state}" for backend in BACKENDS for state in ("recovered", "resumed")):
            with self.subTest(section):
                self.assert_known(self.guest.report(section), "ipc,mpki,miss_pct")
                # A starved CPU has the same ratios, at a millionth of the clock.
                self.assertGreater(row(self.guest.report(section), "/slow")["metrics"]["ghz"], 1)
                self.assertNotIn("counters_implausible", codes(self.guest.report(section)))

    def test_the_jump_of_a_suspend_is_in_no_account(self):
        for backend in BACKENDS:
            for one in self.guest.reports(backend):
                for account in (*one["cgroups"], one["idle"], one["unattributed"]):
                    self.assertLess(max(count or 0 for count in account["counts"].values()), 2**40)

    def test_each_type_of_core_has_its_own_ipc(self):
        one = self.guest.report("hybrid")
        self.assert_figure(one, "/fast", "ipc", TASKS["/fast"].ipc)
        self.assert_figure(one, "/slow", "ipc", TASKS["/slow"].ipc / 2)
        self.assert_known(one, "mpki,miss_pct,llc_mpki")

    def test_the_codes_of_a_big_core_are_not_used_on_a_small_one(self):
        one, known = self.guest.report("hybrid"), known_figures(TASKS["/fast"], self.width)
        for key in (*PIPELINE.split(","), "memory_bound_pct", "l2_mpki"):
            self.assert_figure(one, "/fast", key, known[key])
            self.assert_figure(one, "/slow", key, None)
