"""Which cache is counted on a simulated Zen 4, and what the browser shows there."""

import re
import shutil

from support.doctor import findings
from support.exact import codes
from support.known_rates import CACHES, PIPELINE, TASKS, KnownRatesCase, run_beside_tasks
from support.simpmu import CLOCK_HZ, parse_reads

SCRIPT = f"""
once default
once generic -e cycles,instructions,cache-references,cache-misses
once mixed -e +cache-misses=r4844
once sets -d 1.5 -c {CACHES},{PIPELINE},memory_bound_pct
simpmu stuck=r4844
once filtered
section doctor && cgperf doctor --backend bpf

simpmu_reset starved=1
watch reports -d 0.3
simpmu starved=0 && refreshes 3
finish recovered

simpmu_reset counters=2
once scarce -c ipc,llc_mpki,backend_bound_pct,frontend_bound_pct
section scarce-doctor && cgperf doctor --backend bpf

simpmu_reset
export LOCPATH=/root LANG=C.utf8 TERMINFO=/root SHELL=/bin/sh
tmux new-session -d -x 120 -y 40 cgperf
show() {{
    for try in $(seq 100); do
        if tmux capture-pane -p >screen && grep -qE "$2" screen; then break; fi
        sleep 0.3
    done
    section $1 && cat screen && simpmu_reads
}}
show counters 'slow.* 0[.]40 '
tmux send-keys Tab Tab Tab
show caches 'slow.* 80[.]0 .* 5[.]0 .* 3[.]0 '
tmux send-keys BTab BTab BTab
show back 'L3 MPKI'
sleep 2
show later 'L3 MPKI'
sleep 1
show last 'L3 MPKI'
tmux send-keys / slow Enter End d
show pane 'IPC is low'
tmux set-option remain-on-exit on && tmux send-keys q
simpmu_reset counters=2
tmux respawn-pane -k
show restarted 'slow.* 0[.]40 '
tmux send-keys / slow Enter End d
show opened 'path /slow'
# In the first, short interval, a turn can be too brief to measure to a hundredth.
sleep 2
show turns 'path /slow'
"""


class Zen4(KnownRatesCase):
    @classmethod
    def setUpClass(cls):
        terminal = [shutil.which("tmux"), "/usr/lib/locale", "/lib/terminfo"]
        cls.guest = run_beside_tasks(SCRIPT, family="zen4", icount=3, add=terminal)

    def assert_private(self, one):
        self.assertEqual(one["cache_level"], "L2")
        for path, task in TASKS.items():
            self.assert_figure(one, path, "mpki", task.private_mpki)
            self.assert_figure(one, path, "miss_pct", 25)

    def test_the_default_is_the_shared_cache(self):
        one = self.guest.report("default")
        self.assertEqual(one["cache_level"], "L3")
        self.assert_known(one, "ipc,mpki", absent="miss_pct")
        self.assertFalse(codes(one) - {"high_cost"})

    def test_naming_the_generic_events_gives_them(self):
        self.assert_private(self.guest.report("generic"))

    def test_a_shared_event_that_stays_at_zero_gives_way_to_the_private_one(self):
        self.assert_private(self.guest.report("filtered"))
        self.assertEqual(findings(self.guest["doctor"])["cache-misses"], "yes")

    def test_a_cpu_that_is_starved_at_the_start_does_not_cost_the_shared_cache(self):
        last = self.guest.reports("recovered")[-1]
        self.assertEqual(last["cache_level"], "L3")
        self.assert_known(last, "ipc,mpki")

    def test_two_counters_keep_the_columns_that_matter_most(self):
        self.assert_known(self.guest.report("scarce"), "llc_mpki,backend_bound_pct,frontend_bound_pct")
        self.assertRegex(findings(self.guest["scarce-doctor"])["together"], "^partly .*take turns")

    def test_the_pane_gives_the_time_of_a_count_from_another_turn(self):
        words = re.sub(r"\s+", " ", self.guest["turns"])
        misses, ms = re.search(r"cache-misses (\d+) in its own turn of ([\d.]+)ms", words).groups()
        slow = TASKS["/slow"]
        self.assert_near(int(misses), float(ms) * CLOCK_HZ * slow.ipc * slow.shared_mpki / 1e6, 0.01)
        self.assertNotIn("own turn", self.guest["pane"])

    def test_misses_are_not_divided_by_the_references_of_another_level(self):
        one = self.guest.report("mixed")
        self.assertEqual(one["cache_level"], "L3")
        self.assert_known(one, "ipc,mpki", absent="miss_pct")

    def test_the_caches_and_pipeline_sets(self):
        self.assert_known(self.guest.report("sets"), f"ipc,mpki,{CACHES},{PIPELINE},memory_bound_pct")

    def test_the_browser_shows_ipc_and_the_shared_cache(self):
        screen = self.guest["counters"]
        self.assertIn("L3 MPKI", screen)
        self.assertNotRegex(screen, "MISS%|=r4844")
        self.assertRegex(screen, r"fast .* 2\.50 .* 2\.0 ")
        self.assertRegex(screen, r"slow .* 0\.40 .* 5\.0 ")

    def test_a_set_is_counted_only_while_it_is_shown(self):
        self.assertRegex(self.guest["caches"], r"slow .* 80\.0 +20\.0 +5\.0 +1\.00 +3\.0 ")
        reads = {name: parse_reads(self.guest[name]) for name in ("counters", "later", "last")}
        self.assertEqual(reads["counters"]["r964"], 0)
        self.assertGreater(reads["later"]["r964"], 0)
        self.assertEqual(reads["last"]["r964"], reads["later"]["r964"])
        self.assertEqual(reads["last"]["rc1"], 0)

    def test_the_pane_says_what_bounds_a_low_ipc(self):
        words = re.sub(r"\s+", " ", self.guest["pane"])
        self.assertIn("IPC is low: 62% of its pipeline is stalled for data from the caches", words)
