"""A task that never switches, alone on CPU 1, is moved to and fro from CPU 0."""

from support import run_in_guest, total
from support.exact import GUEST_WATCH, MS, QUICK_BOOT, ExactCase, cpu_stat_ns

# The kernel interrupts the task's CPU only once the tree has had a controller enabled. A stopped
# cgperf cannot help, so that the second run shows what the hook on that interrupt does alone.
SCRIPT = """
cd /sys/fs/cgroup
work --cpu 1 spin forever &
spinner=$!
shuttle() {
    mkdir $1 $1/short $1/long
    work shuttle $spinner 20 $1/short/cgroup.procs 40 $1/long/cgroup.procs 120
    echo $spinner >cgroup.procs
    section $1-known
    cat $1/short/cpu.stat $1/long/cpu.stat
}
watch /tmp/reports --backend bpf -d 0.5
shuttle unhooked
echo +pids >cgroup.subtree_control
kill -STOP $watcher
shuttle hooked
kill -CONT $watcher
finish reports
"""


class Checks:
    @classmethod
    def setUpClass(cls):
        options = {"arch": cls.arch, "kernel": cls.kernel, "append": f"isolcpus=1 {QUICK_BOOT}"}
        cls.guest = run_in_guest(GUEST_WATCH + SCRIPT, cpus=2, **options)

    def assert_split(self, name, share, slack):
        seen = self.guest.reports("reports")
        short, long = cpu_stat_ns(self.guest[f"{name}-known"])
        self.assertGreater(long - short, 400 * MS)
        self.assert_near(total(seen, f"/{name}/short", "cpu_ns"), short, share, slack)
        self.assert_near(total(seen, f"/{name}/long", "cpu_ns"), long, share, slack)

    # Two emulated CPUs share the host's with other tests, and either can stall in mid-move.
    def test_the_interrupt_settles_it_in_the_kernel(self):
        self.assert_split("hooked", 0.01, 100 * MS)

    def test_without_an_interrupt_it_is_settled_long_before_the_next_refresh(self):
        self.assert_split("unhooked", 0.01, 150 * MS)


class Kprobe(Checks, ExactCase):
    arch, kernel = "amd64", "6.1"


class Tracepoint(Checks, ExactCase):
    arch, kernel = "amd64", "6.12"
