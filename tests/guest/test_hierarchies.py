"""The BPF backend on pure v1, hybrid and pure v2 mounts, and on a kernel that refuses it."""

from support import row, run_in_guest, total
from support.exact import GUEST_WATCH, ExactCase, codes, rows

SCRIPT = """
top=/sys/fs/cgroup
count() { section $1 && shift && cgperf stat --no-share -f json -o - "$@"; }
mount -t tmpfs none $top
for each in cpu,cpuacct blkio pids; do
    mkdir $top/$each && mount -t cgroup -o $each none $top/$each
done
cpu=$top/cpu,cpuacct
mkdir -p $cpu/old/inner $top/blkio/disk $top/pids/few
everywhere="--cgroup $cpu/old/inner --cgroup $top/blkio/disk --cgroup $top/pids/few"
count v1 -- work $everywhere instructions 100
count v1-blkio --hierarchy blkio --by process -- work $everywhere instructions 100

watch renames --backend bpf --hierarchy cpu -d 0.2
work --cgroup $cpu/old/inner instructions 100
refreshes 2
mv $cpu/old $cpu/new
mkdir $cpu/made $top/pids/elsewhere
work --cgroup $cpu/new/inner instructions 50
work move 20 $cpu/new 10 $cpu/made 30
finish renames

mkdir $top/unified && mount -t cgroup2 none $top/unified
mkdir $top/unified/service
both="--cgroup $top/unified/service --cgroup $top/pids/few"
count hybrid -- work $both instructions 100
count hybrid-pids --hierarchy pids -- work $both instructions 100

umount $cpu $top/blkio $top/pids $top/unified $top
mount -t cgroup2 none $top
count v2 -- work --cgroup $top/service instructions 100

echo +memory >$top/cgroup.subtree_control
mount -t securityfs none /sys/kernel/security
echo confidentiality >/sys/kernel/security/lockdown
count refused -- work --cgroup $top/service instructions 100
section insisted
cgperf --no-share --backend bpf -f json || echo status $?
section verbose
cgperf --no-share --backend bpf -f json --verbose 2>&1 | grep -c '^processed .* insns'
"""


class Hierarchies(ExactCase):
    @classmethod
    def setUpClass(cls):
        cls.guest = run_in_guest(GUEST_WATCH + SCRIPT, icount=1, cgroups=False)

    def assert_counted(self, section, hierarchy, path, backend="bpf"):
        one = self.guest.report(section)
        self.assertEqual((one["backend"], one["hierarchy"]), (backend, hierarchy))
        self.assert_near(row(one, path)["counts"]["instructions"], 100e6, 0.015)
        return one

    def test_pure_v1(self):
        self.assert_counted("v1", "cpuacct", "/old/inner")

    def test_a_v1_controller_that_the_kernel_knows_by_another_name(self):
        one = self.assert_counted("v1-blkio", "blkio", "/disk")
        self.assertEqual([each["comm"] for each in row(one, "/disk")["processes"]], ["work"])

    def test_either_tree_of_a_hybrid_host(self):
        self.assert_counted("hybrid", "unified", "/service")
        self.assert_counted("hybrid-pids", "pids", "/few")

    def test_pure_v2(self):
        self.assert_counted("v2", "unified", "/service")

    def test_a_renamed_cgroup_keeps_its_identity_and_its_children_follow(self):
        seen = self.guest.reports("renames")
        self.assertEqual(len({each["id"] for each in rows(seen, "/old") + rows(seen, "/new")}), 1)
        self.assert_near(total(seen, "/old/inner", "counts", "instructions"), 100e6, 0.015)
        self.assert_near(total(seen, "/new/inner", "counts", "instructions"), 50e6, 0.015)

    def test_v1_follows_moves_and_new_cgroups_of_its_own_tree(self):
        seen = self.guest.reports("renames")
        self.assert_near(total(seen, "/made", "cpu_ns"), 300e6, 0.01)
        self.assertEqual(rows(seen, "/elsewhere"), [])
        self.assert_nothing_lost(seen)

    def test_auto_falls_back_and_says_why_with_no_verifier_dump(self):
        one = self.assert_counted("refused", "unified", "/service", "cgroup-fd")
        self.assertIn("backend_fallback", codes(one))
        self.assertRegex(self.guest["refused"], r"\A\{.*cannot load the BPF programs.*\n\Z")

    def test_bpf_that_was_asked_for_fails_in_one_line_and_verbose_tells_more(self):
        self.assertRegex(self.guest["insisted"], r"\Acgperf: cannot load the BPF.*\nstatus 1\n\Z")
        self.assertIn("verifier refused", self.guest["insisted"])
        self.assertGreater(int(self.guest["verbose"]), 0)
