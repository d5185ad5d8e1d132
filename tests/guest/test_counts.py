"""Loops of known length on an emulated PMU, through its real driver."""

from support import row, run_in_guest
from support.exact import QUICK_BOOT, ExactCase, add_up, amounts, codes

SCRIPT = """
cd /sys/fs/cgroup && mkdir -p a b/inner && cd
a=/sys/fs/cgroup/a b=/sys/fs/cgroup/b/inner
count() { section $1 && shift && cgperf stat --no-share --backend bpf -f json -o - "$@"; }

count loops -- sh -c "work --cgroup $a instructions 100 & work --cgroup $b instructions 300; wait"
count mpki -e cycles,instructions:u,cache-misses=page-faults -- \\
    sh -c "work --cgroup $a instructions 100; work --cgroup $a touch 10000"
count processes -e cycles:u,instructions=instructions:u --by process -- \\
    sh -c "for n in 50 100 150; do work --comm loop\\$n --cgroup $a instructions \\$n & done; wait"
count moves -- work move 20 $a 10 $b 30
section too-many
cgperf --no-share -f json -e cycles,a=r8,b=r8,c=r8,d=r8,e=r8,f=r8,g=r8,h=r8 || echo status $?
"""


class Linux61(ExactCase):
    kernel, shift = "6.1", 1

    @classmethod
    def setUpClass(cls):
        cls.guest = run_in_guest(SCRIPT, kernel=cls.kernel, icount=cls.shift, append=QUICK_BOOT)

    def test_loops_that_run_together_get_their_own_instructions(self):
        one = self.guest.report("loops")
        for path, known in (("/a", 100e6), ("/b/inner", 300e6), ("/b", 300e6)):
            self.assert_near(row(one, path)["counts"]["instructions"], known, 0.015)
        self.assert_parents_add_up([one])

    def test_ipc_is_what_the_emulator_was_told(self):
        for path in ("/", "/a", "/b"):
            ipc = row(self.guest.report("loops"), path)["metrics"]["ipc"]
            self.assert_near(ipc, 1 / 2**self.shift, 0.002)

    def test_ipc_stands_alone_where_cache_events_do_not_open(self):
        one = self.guest.report("loops")
        self.assertEqual(list(one["events"]), ["cycles", "instructions"])
        self.assertIn("no_cache_events", codes(one))
        self.assertIsNone(row(one, "/a")["metrics"]["miss_pct"])
        self.assertIsNone(row(one, "/a")["metrics"]["mpki"])

    def test_mpki_is_known_faults_over_known_instructions(self):
        self.assert_near(row(self.guest.report("mpki"), "/a")["metrics"]["mpki"], 0.1, 0.01)

    def test_three_processes_get_their_own_instructions(self):
        cgroup = row(self.guest.report("processes"), "/a")
        found = {each["comm"]: each["counts"]["instructions"] for each in cgroup["processes"]}
        self.assertEqual(set(found), {"loop50", "loop100", "loop150"})
        for millions in (50, 100, 150):
            self.assert_near(found[f"loop{millions}"], millions * 1e6, 0.01)
        self.assertEqual(add_up(cgroup["processes"]), amounts(cgroup["self"]))

    def test_a_task_that_moves_itself_leaves_its_cycles_behind(self):
        # The emulated CPU runs one cycle a nanosecond. Joining takes some too.
        for path, known in (("/a", 100e6), ("/b", 300e6)):
            cycles = row(self.guest.report("moves"), path)["counts"]["cycles"]
            self.assert_near(cycles, known, 0.01, 3e6)

    def test_more_events_than_fit_is_refused_with_how_many_do(self):
        self.assertRegex(self.guest["too-many"], r"\Acgperf: 9 events.* 7 fit.*\nstatus 1\n")
