"""Another user takes the PMU's six general counters, two at a time, and gives them back."""

import itertools

from support import row, run_in_guest
from support.exact import GUEST_WATCH, ExactCase, codes

# Only counters opened before cgperf's can push it off. With the first two taken, its three general
# ones still fit, but not beside a group that it has just let go of. The references are the
# misses under another spelling, or one counter would serve for both.
SCRIPT = """
mkdir /sys/fs/cgroup/a
for n in 1 2 3; do
    work hold 2 >held$n &
    eval holder$n=$!
    wait_for held$n opened
done
take() { eval kill -USR1 \\$holder$1; wait_for held$1 enabled; refreshes 4; }
give() { eval kill \\$holder$1; refreshes 5; }
events=cycles,instructions,cache-references=inst_retired,cache-misses=r8
work --cgroup /sys/fs/cgroup/a instructions 1000000 &
watch reports --backend bpf -d 0.1 -e $events
take 1; take 2; take 3
section late
cgperf --no-share --backend bpf -f json -d 0.1 -e $events
give 3; give 2
finish reports
"""


def state(one):
    metrics = row(one, "/a")["metrics"]
    shown = tuple(key for key in ("ipc", "mpki", "miss_pct") if metrics[key] is not None)
    return {(): "none", ("ipc", "mpki", "miss_pct"): "all"}.get(shown, "+".join(shown))


class Contention(ExactCase):
    @classmethod
    def setUpClass(cls):
        cls.guest = run_in_guest(GUEST_WATCH + SCRIPT, icount=3)
        cls.seen = cls.guest.reports("reports")

    def test_it_drops_the_references_then_everything_and_recovers_by_itself(self):
        # The interval in which the counters go may have had none of them.
        runs = [(key, len(list(run))) for key, run in itertools.groupby(map(state, self.seen))]
        lasting = [key for key, length in runs if length > 1]
        self.assertEqual(lasting, ["all", "ipc+mpki", "none", "ipc+mpki", "all"], runs)

    def test_no_ratio_is_wrong_at_any_point(self):
        # Both cache events are instructions here.
        for one, (key, known) in itertools.product(
            self.seen, {"ipc": 0.125, "miss_pct": 100, "mpki": 1000}.items()
        ):
            if (shown := row(one, "/a")["metrics"][key]) is not None:
                self.assert_near(shown, known, 0.01)

    def test_counts_cover_the_counted_time_and_no_more(self):
        for each in (row(one, "/a") for one in self.seen if state(one) != "none"):
            self.assert_near(each["counts"]["cycles"], each["counted_ns"], 0.005, 20_000)

    def test_whatever_is_missing_is_warned_of(self):
        for one in self.seen:
            each = row(one, "/a")
            short = state(one) != "all" or each["counted_ns"] < each["cpu_ns"]
            warned = codes(one) & {"counters_taken", "counters_reduced"}
            self.assertTrue(warned or not short, one)
        self.assertFalse(codes(self.seen[-1]) & {"counters_taken", "counters_reduced"})

    def test_cpu_time_goes_on_without_counters(self):
        self.assertTrue(all(row(one, "/a")["cpu_ns"] for one in self.seen))
        self.assert_nothing_lost(self.seen)

    def test_it_starts_on_a_full_pmu_and_says_so(self):
        late = self.guest.report("late")
        self.assertEqual(row(late, "/a")["counts"], dict.fromkeys(late["events"]))
        self.assertIn("counters_taken", codes(late))
