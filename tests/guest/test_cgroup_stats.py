"""Limits, the working set and bytes through the device mapper, from a real kernel's cgroup files."""

import subprocess
import unittest

from support import ROOT, row, run_in_guest

MIB = 1 << 20
SCRIPT = """
insmod brd.ko rd_nr=1 rd_size=65536
insmod dm-mod.ko
export DM_DISABLE_UDEV=1
dmsetup create lower --table '0 131072 linear /dev/ram0 0'
dmsetup create upper --table '0 131072 linear /dev/dm-0 0'
cd /sys/fs/cgroup
echo +cpu +cpuset +memory +io >cgroup.subtree_control
mkdir pod pinned tiny cached layers0 layers1 layers2
echo +cpu +memory >pod/cgroup.subtree_control
mkdir pod/container
echo '20000 100000' >pod/cpu.max
echo 200M >pod/memory.max
echo 150M >pod/memory.high
echo 1 >pinned/cpuset.cpus
echo '1000 1000000' >tiny/cpu.max

cat >/tmp/write <<'END'
layers=0
for disk in ram0 dm-0 dm-1; do
    echo 0 >layers$layers/cgroup.procs
    dd if=/dev/zero of=/dev/$disk bs=1M count=32 oflag=direct 2>/dev/null
    layers=$((layers + 1))
done
# A rate is over the time between two readings of the file, which is a little longer than the interval.
sleep 3
END
section written
cgperf stat -a -f json -o - -c io_write_bytes_per_s -- sh -e /tmp/write

# A device's page cache is dropped when it is last closed.
exec 7</dev/ram0
sh -c 'echo 0 >cached/cgroup.procs; exec dd if=/dev/ram0 of=/dev/null bs=1M count=48' 2>/dev/null
work --cgroup pod/container spin forever &
wait_for pod/container/cgroup.procs $!
limits=cpu_limit,effective_cpu_limit,memory_high_bytes,effective_memory_limit_bytes
section limits
cgperf -a -f json -c $limits,effective_throttled_pct,verdict,memory_bytes,memory_working_set_bytes
section text
cgperf -a -f text -d 0.1 -c effective_cpu_limit /tiny
"""


class CgroupFiles(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        modules = subprocess.check_output([ROOT / "packaging/fetch", "block-modules"], text=True)
        cls.guest = run_in_guest(SCRIPT, arch="amd64", cpus=2, add=[modules.strip(), "/sbin/dmsetup"])

    def metrics(self, path):
        return row(self.guest.report("limits"), path)["metrics"]

    def test_bytes_count_once_through_any_number_of_layers(self):
        report = self.guest.report("written")
        for layers in range(3):
            with self.subTest(layers=layers):
                rate = row(report, f"/layers{layers}")["metrics"]["io_write_bytes_per_s"]
                self.assertAlmostEqual(rate * report["interval_ns"] / 1e9 / MIB, 32, delta=2)

    def test_a_container_has_the_limits_of_its_pod(self):
        container = self.metrics("/pod/container")
        self.assertEqual(container["effective_cpu_limit"], 0.2)
        self.assertEqual(container["effective_memory_limit_bytes"], 150 * MIB)
        self.assertEqual(self.metrics("/pod")["memory_high_bytes"], 150 * MIB)

    def test_a_container_that_spins_is_throttled_for_what_its_pod_may_not_use(self):
        container = self.metrics("/pod/container")
        self.assertEqual(container["verdict"], "throttled")
        self.assertAlmostEqual(container["effective_throttled_pct"], 80, delta=20)

    def test_a_cpuset_is_a_limit(self):
        self.assertEqual(self.metrics("/pinned")["effective_cpu_limit"], 1)

    def test_the_smallest_limit_is_not_shown_as_zero(self):
        self.assertRegex(self.guest["text"], r"/tiny +0\.001\n")

    def test_the_working_set_leaves_out_what_was_read_once(self):
        cached = self.metrics("/cached")
        self.assertGreaterEqual(cached["memory_bytes"], 48 * MIB)
        self.assertLess(cached["memory_working_set_bytes"], 8 * MIB)
