"""`cgperf doctor` with an emulated PMU that has no cache events, and with no cgroups."""

import unittest

from support import run_in_guest
from support.doctor import findings


class EmulatedPmu(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.guest = run_in_guest(
            """
            section unmounted
            cgperf doctor || echo "status $?"
            mount -t cgroup2 none /sys/fs/cgroup
            echo +pids >/sys/fs/cgroup/cgroup.subtree_control
            section selftest
            cgperf doctor --selftest
            """,
            icount=3,
            cgroups=False,
        )
        cls.found = findings(cls.guest["selftest"])

    def test_each_event_is_judged_by_itself(self):
        self.assertEqual((self.found["cycles"], self.found["instructions"]), ("yes", "yes"))
        self.assertRegex(self.found["cache-references"], "^no .*do not have it Remedy")
        self.assertRegex(self.found["together"], "^partly")

    def test_everything_else_works(self):
        for subject in ("bpf", "cgroup-fd", "files", "moved tasks", "waits", "profiling"):
            self.assertRegex(self.found[subject], "^yes", subject)

    def test_the_loops_read_the_emulators_fixed_ipc(self):
        for loop in ("resident loop", "pointer chase"):
            self.assertRegex(self.found[loop], "IPC 0.1[23], MPKI -")

    def test_the_selftest_neither_passes_nor_fails_what_an_emulator_cannot_show(self):
        self.assertRegex(self.found["CPU time agrees"], "^passed")
        self.assertRegex(self.found["IPC falls"], "^skipped .*emulator")
        self.assertRegex(self.found["MPKI rises"], "^skipped .*no cache events")

    def test_without_a_cgroup_mount_it_gives_the_remedy_and_fails(self):
        self.assertRegex(findings(self.guest["unmounted"])["hierarchies"], "^no .*Remedy: .*mount")
        self.assertIn("status 1", self.guest["unmounted"])
