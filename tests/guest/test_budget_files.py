"""What a default recording keeps from a real kernel's cgroup files, to explain lost time."""

import subprocess
import unittest

from support import ROOT, row, run_in_guest
from support.budget import decode_printed
from support.exact import QUICK_BOOT

MIB = 1 << 20
# /slow is awake before it writes, as a service is, so even its first bad interval has a rate.
SCRIPT = """
insmod brd.ko rd_nr=1 rd_size=16384
cd /sys/fs/cgroup
echo +cpu +memory +io >cgroup.subtree_control
cgperf record --no-share -d 0.5 -o /tmp/out & recorder=$!
until [ -s /tmp/out ]; do sleep 0.1; done
mkdir pod pod/app slow ice jobs
echo +memory >jobs/cgroup.subtree_control
mkdir jobs/stays jobs/goes jobs/decoy
echo '5000 50000' >pod/cpu.max
echo '1:0 wbps=2097152' >slow/io.max
work --cgroup pod/app spin forever & spinner=$!
work --cgroup slow nap forever 30 &
work --cgroup ice nap forever 30 &
wait_for ice/cgroup.procs $!
echo 1 >ice/cgroup.freeze
sh -c 'echo 0 >slow/cgroup.procs; exec dd if=/dev/zero of=/dev/ram0 bs=64k count=64 oflag=direct' 2>/dev/null
section files && cgperf why --backend files --duration 2 -f json /pod/app
kill $spinner
for job in stays goes; do
    echo 4M >jobs/$job/memory.max
    work --cgroup jobs/$job touch 8000 || true
done
work --cgroup jobs/decoy spin 5
rmdir jobs/goes jobs/decoy
sleep 1.2 && kill $recorder && wait $recorder
section recording && base64 /tmp/out
section kills && cgperf replay --total -a -f json -c oom_kills /tmp/out
section metrics && cgperf replay -f openmetrics /tmp/out
"""


class DefaultRecording(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        modules = subprocess.check_output([ROOT / "packaging/fetch", "block-modules"], text=True)
        cls.guest = run_in_guest(SCRIPT, arch="amd64", static=True, append=QUICK_BOOT, add=[modules.strip()])
        cls.samples = decode_printed(cls.guest["recording"])

    def rows(self, name, path):
        return [each for sample in self.samples for each in sample.rows(name, path)]

    def values(self, path, stat):
        return [each["value"] for each in self.rows("budget_readings", path) if each["gauge"] == stat]

    def test_it_has_the_limit_above_a_throttled_cgroup(self):
        self.assertEqual(set(self.values("/pod", "cpu_limit")), {100})
        self.assertEqual(set(self.values("/pod", "cpu_period_ns")), {50_000_000})
        self.assertGreater(sum(self.values("/pod", "cpu_throttled_periods")), 20)

    def test_without_bpf_pressure_gives_the_time_that_a_parents_limit_took(self):
        app = row(self.guest.report("files"), "/pod/app")
        budget = app["budget"]
        self.assertEqual((app["verdict"], app["limit"]["path"], budget["sleep_ns"]), ("throttled", "/pod", None))
        ran = budget["user_ns"] + budget["kernel_ns"]
        self.assertAlmostEqual(ran / (ran + budget["throttled_ns"] + budget["queued_others_ns"]), 0.1, delta=0.03)

    def test_it_has_a_disk_and_its_limit(self):
        disks = self.rows("disks", "/slow")
        self.assertEqual({(each["name"], each["write_bytes_limit"]) for each in disks}, {("ram0", 2 * MIB)})
        self.assertAlmostEqual(sum(each.get("write_bytes", 0) for each in disks) / MIB, 4, delta=0.5)

    def test_it_has_what_is_frozen(self):
        self.assertEqual(set(self.values("/ice", "frozen")), {1})

    def test_it_has_each_kill_even_in_a_cgroup_that_went(self):
        report = self.guest.report("kills")
        for path, kills in {"/": 2, "/jobs": 2, "/jobs/stays": 1, "/jobs/goes": 1, "/pod": 0}.items():
            with self.subTest(path=path):
                self.assertEqual(row(report, path)["metrics"]["oom_kills"], kills)
        self.assertEqual(self.values("/jobs/decoy", "oom_kills"), [])
        self.assertIn('cgperf_oom_kills_total{cgroup="/jobs/goes"} 1\n', self.guest["metrics"])
        self.assertIn('cgperf_oom_kills_total{cgroup="/jobs"} 0\n', self.guest["metrics"])
