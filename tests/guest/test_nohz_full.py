"""The files backend on a CPU that has no tick to bring cpu.stat up to date."""

import unittest

from support import row, run_in_guest

SCRIPT = """
mkdir /sys/fs/cgroup/a
# Not `work spin`, which reads its own CPU clock and so keeps the files up to date.
taskset 2 sh -c 'while :; do :; done' &
echo $! >/sys/fs/cgroup/a/cgroup.procs
section tickless
cat /sys/devices/system/cpu/nohz_full
section files
su nobody -c 'CGPERF_SOCKET=/tmp/socket /root/cgperf --backend files -a -f json -d 0.5 -n 6'
"""


class NohzFull(unittest.TestCase):
    def test_a_spinning_thread_uses_one_cpu_in_every_interval(self):
        guest = run_in_guest(SCRIPT, arch="amd64", cpus=2, append="nohz_full=1 isolcpus=1 tsc=reliable")
        self.assertEqual(guest["tickless"].strip(), "1")
        shares = [row(one, "/a")["metrics"]["cpu_pct"] for one in guest.reports("files")]
        self.assertEqual(len(shares), 6)
        for share in shares:
            self.assertAlmostEqual(share, 100, delta=20, msg=shares)
