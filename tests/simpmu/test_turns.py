"""A simulated Skylake with all of its counters, and with too few, so that groups take turns."""

import re

from support import row, total
from support.exact import codes
from support.known_rates import CACHES, PIPELINE, TASKS, KnownRatesCase, run_beside_tasks
from support.simpmu import CLOCK_HZ, parse_reads

SCRIPT = f"""
scrape() {{ wget -qO- http://127.0.0.1:19464/metrics; }}
serve() {{
    cgperf serve --listen 127.0.0.1:19464 -d 0.5 --max-cost off "$@" &
    server=$!
    until scrape 2>/dev/null | grep -q 'cpu_seconds.*slow'; do sleep 0.2; done
}}
# What is counted between two scrapes, and what a viewer sees meanwhile.
observe() {{
    section $1-before && scrape
    name=$1 && shift && once $name -n 2 -d 1 "$@"
    section $name-after && scrape
}}

serve
observe six && simpmu_reads
observe sets -c {CACHES},{PIPELINE}
kill $server && wait $server

simpmu_reset counters=3
once three

simpmu_reset counters=1
once one -d 0.3

simpmu_reset counters=2
once two
once added -e +page-faults
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
once fallback -d 0.3 --backend cgroup-fd
# Each of these cgroups runs for a moment, so most of them do in only one group's turn.
for each in $(seq 12); do mkdir /sys/fs/cgroup/brief$each; done
once brief stat -o - -- sh -c 'for each in /sys/fs/cgroup/brief*; do work --cgroup $each spin 1; sleep 0.03; done'
rmdir /sys/fs/cgroup/brief*
mkdir recordings && serve --record recordings
observe viewer
kill $server && wait $server
section replay && cgperf replay -b -f json recordings/*

simpmu_reset counters=4 watchdog=1
serve
observe watchdog
kill $server && wait $server
simpmu_reset counters=4 watchdog=2
serve
observe crowded
simpmu watchdog=0 && sleep 1.5
observe freed
kill $server && wait $server

simpmu_reset && simpmu stuck=cache-misses
watch reports -d 0.3
refreshes 6
section stuck-before && simpmu_reads
finish stuck && simpmu_reads
"""


class Skylake(KnownRatesCase):
    width = 4

    @classmethod
    def setUpClass(cls):
        cls.guest = run_beside_tasks(SCRIPT, family="skylake", icount=3)

    def last(self, section):
        return self.guest.reports(section)[-1]

    def growth(self, section, metric, path, event):
        def read(when):
            lines = re.findall(rf"(?m)^{metric}\{{(.*)\}} (\S+)$", self.guest[f"{section}-{when}"])
            labels = {f'cgroup="{path}"', f'event="{event}"'}
            return sum(float(value) for text, value in lines if labels <= set(text.split(",")))

        return read("after") - read("before")

    def assert_exported(self, section, misses_metric):
        for path, task in TASKS.items():
            for metric, above, below, known in (
                ("cgperf_events_total", "instructions", "cycles", task.ipc),
                (misses_metric, "cache-misses", "instructions", task.shared_mpki / 1000),
            ):
                counts = [self.growth(section, metric, path, event) for event in (above, below)]
                self.assertTrue(all(counts), self.guest[f"{section}-after"])
                self.assert_near(counts[0] / counts[1], known, 0.01)

    def test_with_enough_counters_nothing_takes_turns(self):
        one = self.last("six")
        self.assertEqual(one["cache_level"], "L3")
        self.assert_known(one, "ipc,mpki,miss_pct")
        self.assertFalse(codes(one) - {"high_cost"})
        self.assertNotIn("event_counted_ns", row(one, "/fast"))
        self.assert_exported("six", "cgperf_events_total")

    def test_a_viewer_brings_the_events_of_its_columns_and_spoils_no_export(self):
        reads = parse_reads(self.guest["six-after"])
        self.assertEqual({event for event in reads if reads[event] and event[0] == "r"}, set())
        self.assert_known(self.last("sets"), f"ipc,mpki,miss_pct,{CACHES},{PIPELINE}")
        self.assert_exported("sets", "cgperf_events_total")

    def test_three_counters_lose_only_the_references(self):
        for one in (self.last("three"), self.last("watchdog")):
            self.assert_known(one, "ipc,mpki", absent="miss_pct")
            self.assertNotIn("event_turns", codes(one))
            self.assertEqual(row(one, "/fast")["counted_ns"], row(one, "/fast")["cpu_ns"])
        self.assert_exported("watchdog", "cgperf_events_total")

    def test_two_counters_take_turns_live_in_a_viewer_and_in_a_recording(self):
        for section in ("two", "viewer", "crowded"):
            self.assert_known(self.last(section), "ipc,mpki", absent="miss_pct")
            self.assertIn("event_turns", codes(self.last(section)))
        busiest = max(self.guest.reports("replay"), key=lambda one: total([one], "/fast", "cpu_ns"))
        self.assert_known(busiest, "ipc,mpki", absent="miss_pct")
        self.assertTrue(self.last("viewer")["shared"])

    def test_a_software_event_needs_no_counter(self):
        self.assert_known(self.last("added"), "ipc,mpki")
        self.assertIn("page-faults", self.last("added")["events"])

    def test_one_counter_leaves_the_bpf_backend_and_software_events(self):
        one = self.last("one")
        self.assertEqual((one["backend"], list(one["events"])), ("bpf", ["page-faults"]))
        self.assertIn("no_pmu", codes(one))

    def test_a_backend_without_turns_says_why_it_has_no_misses(self):
        self.assert_known(self.last("fallback"), "ipc", absent="mpki")
        self.assertIn("no_turns", codes(self.last("fallback")))

    def test_counts_are_those_of_their_turns_and_are_not_scaled(self):
        for section in ("two", "viewer", "crowded"):
            for path, task in TASKS.items():
                cgroup = row(self.last(section), path)
                counts, times = cgroup["counts"], cgroup["event_counted_ns"]
                misses_per_s = CLOCK_HZ * task.ipc * task.shared_mpki / 1000
                self.assert_near(counts["cycles"], times["cycles"] * CLOCK_HZ / 1e9, 0.01)
                self.assert_near(counts["cache-misses"], times["cache-misses"] * misses_per_s / 1e9, 0.01)
                self.assert_near(times["cycles"] + times["cache-misses"], cgroup["cpu_ns"], 0.01)

    def test_sums_hold_while_groups_take_turns(self):
        for section in ("sets", "two", "brief", "viewer", "replay", "crowded"):
            self.assert_parents_add_up(self.guest.reports(section))
        brief = self.last("brief")["cgroups"]
        self.assertTrue(any(each["counts"]["cache-misses"] and not each["counted_ns"] for each in brief))
        self.assert_nothing_lost(self.guest.reports("replay"))

    def test_prometheus_has_each_ratio_from_one_group(self):
        for section in ("viewer", "crowded"):
            self.assert_exported(section, "cgperf_group_events_total")

    def test_counters_that_come_free_are_taken_back(self):
        one = self.last("freed")
        self.assert_known(one, "ipc,mpki,miss_pct")
        self.assertFalse(codes(one) & {"event_turns", "counters_reduced"})
        self.assert_exported("freed", "cgperf_group_events_total")

    def test_a_stuck_event_is_absent_and_no_longer_read(self):
        for one in self.guest.reports("stuck"):
            self.assert_known(one, "ipc", absent="mpki,miss_pct")
            self.assertIn("counter_stuck", codes(one))
        before, after = (parse_reads(self.guest[name]) for name in ("stuck-before", "stuck"))
        self.assertEqual(after["cache-misses"], before["cache-misses"])
        self.assertGreater(after["cycles"], before["cycles"])
