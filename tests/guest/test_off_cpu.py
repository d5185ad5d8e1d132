"""Off the CPU on the oldest kernel, where a task's registers have to be found without a helper."""

import unittest

from support import run_in_guest, workload
from support.folded import Profile

SCRIPT = """
mkdir /sys/fs/cgroup/a /v1 && mount -t cgroup -o cpuacct none /v1 && mkdir /v1/a
blocker stuck 1 &
echo $! >/sys/fs/cgroup/a/cgroup.procs && echo $! >/v1/a/cgroup.procs
for tree in unified:/sys/fs/cgroup cpuacct:/v1; do
    section ${tree%:*}
    cgperf profile /a --hierarchy ${tree%:*} --off-cpu -f folded -o folded -- \\
        sh -c "echo 0 >${tree#*:}/a/cgroup.procs && exec blocker cycle 3 >/dev/null"
    section ${tree%:*}-stacks && cat folded
done
"""


class Linux510(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.guest = run_in_guest(
            SCRIPT, arch="amd64", kernel="5.10", add=[workload("blocker")]
        )

    def test_new_blocks_and_old_ones_have_whole_stacks_in_either_hierarchy(self):
        for tree in ("unified", "cpuacct"):
            profile = Profile(self.guest[f"{tree}-stacks"].strip())
            for pattern in ("main;take_nap;.*nanosleep", "wait_for_pipe;.*pipe_read"):
                self.assertGreater(profile.percent_under(pattern), 0, self.guest.output)
            self.assertNotIn("bpf_", profile.text)
