"""cgperf diff, on synthetic recordings of known figures."""

import csv
import unittest

from support import cgperf, report
from support.script import MS, Script

M = 1_000_000


def rows(result):
    by_name = {each["path"] or each["workload"]: each for each in result["cgroups"]}
    assert len(by_name) == len(result["cgroups"])
    return by_name


def codes(result):
    return [warning["code"] for warning in result["warnings"]]


def steady(ran, seconds=1, **options):
    script = Script(**options)
    for _ in range(seconds):
        script.sample(ran)
    return script.save()


def add_pod(script, name):
    script.make(f"/pods/{name}", workload="shop/web")
    script.make(f"/pods/{name}/{name}-main", workload="shop/web/main")
    return f"/pods/{name}/{name}-main/inner"


class ByPath(unittest.TestCase):
    def setUp(self):
        before = {"/s/a": (100 * MS, 2 * M, 4 * M, M, 100_000), "/s/b": (500 * MS,)}
        after = {"/s/a": (300 * MS, 4 * M, 4 * M, M, 300_000), "/s/b": (100 * MS,)}
        self.files = steady(before | {"/old": (30 * MS,)}, 2), steady(after | {"/new": (MS,)}, 5)

    def diff(self, *options):
        return rows(report("diff", *self.files, *options))

    def test_changes_are_of_rates_so_spans_may_differ_in_length(self):
        a = self.diff()["/s/a"]
        self.assertEqual(a["change"], {"cpu_pct": 20, "ipc": -1, "miss_pct": 20, "mpki": 50})
        self.assertEqual((a["before"]["cpu_ns"], a["after"]["cpu_ns"]), (200 * MS, 1500 * MS))

    def test_the_most_cpu_gained_or_lost_comes_first(self):
        self.assertEqual(list(self.diff()), ["/s/b", "/", "/s", "/s/a", "/old", "/new"])
        self.assertEqual(list(self.diff("--reverse", "--top", 2)), ["/new", "/old"])

    def test_what_appeared_or_vanished_has_one_side(self):
        old, new = self.diff()["/old"], self.diff()["/new"]
        self.assertEqual((old["match"], old["after"]), ("vanished", None))
        self.assertEqual((new["match"], new["before"]), ("appeared", None))
        self.assertEqual((old["change"]["cpu_pct"], new["change"]["ipc"]), (-3, None))

    def test_own_changes_add_up_to_the_roots(self):
        own = sum(each["change"]["cpu_pct"] for each in self.diff("--self").values())
        self.assertAlmostEqual(own, self.diff()["/"]["change"]["cpu_pct"])

    def test_rows_can_be_narrowed(self):
        self.assertEqual(set(self.diff("--depth", 1)), {"/", "/s", "/old", "/new"})
        self.assertEqual(set(self.diff("--filter", " /sys/fs/cgroup/S/A/ ")), {"/s/a"})

    def test_text_has_before_after_and_change(self):
        text = cgperf("diff", *self.files).stdout
        self.assertRegex(text, r"10\.0 +30\.0 +\+20\.0 +2\.00 +1\.00 +-1\.00 .* /s/a\n")
        self.assertIn("/old (vanished)", text)

    def test_faults_and_switches_stand_in_for_absent_counters(self):
        files = [steady({"/a": (MS, faults)}, 2, events=["page-faults"]) for faults in (100, 350)]
        text = cgperf("diff", *files).stdout
        self.assertRegex(text, r"CPU% .* FAULTS/s .* CGROUP\n(.*\n)*SWITCH/s .* CGROUP\n")
        self.assertRegex(text, r" 100 +350 +\+250 +/a\n(.*\n)* +1 +1 +0 +/a\n")
        self.assertNotIn("SWITCH/s", cgperf("diff", *self.files).stdout)

    def test_text_fits_80_columns_with_every_measure_and_the_name_last(self):
        lines = cgperf("diff", *self.files).stdout.splitlines()
        self.assertLessEqual(max(map(len, lines)), 80)
        self.assertEqual(
            [line.split() for line in lines if line.endswith(" /s/a")],
            ["10.0 30.0 +20.0 2.00 1.00 -1.00 /s/a".split(), "10.0 30.0 +20.0 25.0 75.0 +50.0 /s/a".split()],
        )

    def test_a_cgroup_keeps_its_subtree_and_depth_counts_from_it(self):
        self.assertEqual(set(self.diff("/s")), {"/s", "/s/a", "/s/b"})
        self.assertEqual(set(self.diff("s", "--depth", 0)), {"/s"})
        self.assertEqual(self.diff("old")["/old"]["match"], "vanished")
        result = cgperf("diff", *self.files, "/nowhere")
        self.assertEqual((result.returncode, "no cgroup '/nowhere'" in result.stderr), (1, True))

    def test_rows_go_by_the_change_in_the_sort_column(self):
        self.assertEqual(list(self.diff("/s", "-s", "mpki"))[-1], "/s/b")
        self.assertEqual(list(self.diff("-s", "name")), ["/", "/new", "/old", "/s", "/s/a", "/s/b"])

    def test_chosen_columns_are_compared(self):
        self.assertEqual(self.diff("-c", "cache_misses_per_s")["/s/a"]["change"]["cache_misses_per_s"], 200_000)
        text = cgperf("diff", *self.files, "-c", "cache-misses").stdout
        self.assertRegex(text, r"\nMISSES/s +AFTER +CHANGE +CGROUP\n(.*\n)* +100K +300K +\+200K +/s/a\n")
        self.assertEqual(cgperf("diff", *self.files, "-c", "ipcc").returncode, 2)
        self.assertIn("only figures", cgperf("diff", *self.files, "-c", "verdict").stderr)

    def test_csv_has_what_json_has(self):
        records = list(csv.DictReader(cgperf("diff", *self.files, "-f", "csv").stdout.splitlines()))
        self.assertEqual([each["path"] for each in records], list(self.diff()))
        a, old = (next(each for each in records if each["path"] == path) for path in ("/s/a", "/old"))
        self.assertEqual([float(a[f"{side}_ipc"]) for side in ("before", "after", "change")], [2, 1, -1])
        self.assertEqual((old["match"], old["after_cgroups"], old["after_cpu_pct"]), ("vanished", "0", ""))


class Spans(unittest.TestCase):
    def diff(self, script, *options):
        spans = "--before", "..+2s", "--after", "+2s.."
        return rows(report("diff", script.save(), *spans, *options))

    def rollout(self):
        script = Script()
        old = [add_pod(script, name) for name in ("old1", "old2")]
        stays = add_pod(script, "stays")
        for _ in range(2):
            script.sample({path: (100 * MS, M, 2 * M) for path in (*old, stays)})
        for path in sorted((path for path in script.ids if "old" in path), reverse=True):
            script.remove(path)
        new = [add_pod(script, name) for name in ("new1", "new2", "new3")]
        script.sample({path: (200 * MS, M, M) for path in (*new, stays)})
        return script

    def test_a_rollout_compares_old_replicas_with_new_at_each_level(self):
        found = self.diff(self.rollout())
        for workload in ("shop/web", "shop/web/main", "shop/web/main/inner"):
            pair = found[workload]
            self.assertEqual([len(pair[side]["paths"]) for side in ("before", "after")], [2, 3])
            self.assertEqual((pair["change"]["cpu_pct"], pair["change"]["ipc"]), (40, -1))
        self.assertEqual(found["/pods/stays"]["change"]["cpu_pct"], 10)
        self.assertEqual({each["match"] for each in found.values()}, {"path", "workload"})

    def test_a_workload_names_all_its_replicas_and_follows_one_recording(self):
        found = self.diff(self.rollout(), "shop/web", "--depth", 0)
        self.assertEqual(set(found), {"shop/web", "/pods/stays"})
        self.assertEqual(found["shop/web"]["change"]["cpu_pct"], 40)
        self.assertIn("/pods", self.diff(self.rollout(), "/"))

    def test_no_replica_is_counted_twice(self):
        own = self.diff(self.rollout(), "--self").values()
        self.assertEqual(sum(each["before"]["cpu_ns"] for each in own), 600 * MS)
        self.assertEqual(sum(each["after"]["cpu_ns"] for each in own), 800 * MS)

    def test_a_workload_inside_itself_is_counted_once(self):
        script = Script()
        for name, seconds in (("old", 2), ("new", 1)):
            script.make(f"/{name}", workload="w")
            script.make(f"/{name}/in", workload="w")
            for _ in range(seconds):
                script.sample({f"/{name}/in": (100 * MS,)})
            script.remove(f"/{name}/in")
            script.remove(f"/{name}")
        self.assertEqual(self.diff(script)["w"]["before"]["metrics"]["cpu_pct"], 10)

    def test_a_path_made_again_is_one_row(self):
        script = Script()
        for _ in range(4):
            script.sample({"/cron": (100 * MS,)})
            script.remove("/cron")
        cron = self.diff(script)["/cron"]
        self.assertEqual((cron["match"], cron["after"]["cpu_ns"]), ("path", 200 * MS))

    def test_one_recording_needs_two_spans(self):
        for options in ([], ["--before", "..+1s"]):
            self.assertEqual(cgperf("diff", steady({"/a": (MS,)}), *options).returncode, 2)


class Unlike(unittest.TestCase):
    RAN = {"/a": (MS, M, M, M, M)}

    def test_like_recordings_have_no_warning(self):
        self.assertEqual(codes(report("diff", steady(self.RAN), steady(self.RAN))), [])

    def test_another_host_warns(self):
        result = report("diff", steady(self.RAN), steady(self.RAN, host="other"))
        self.assertEqual(codes(result), ["hosts_differ"])

    def test_different_events_under_one_name_are_not_subtracted(self):
        events = "cycles", "instructions", "cache-references", "cache-misses=page-faults"
        for other in (steady(self.RAN, events=events), steady(self.RAN, cache_level="L1D")):
            result = report("diff", steady(self.RAN), other)
            self.assertEqual(codes(result), ["events_differ"])
            self.assertEqual(
                rows(result)["/a"]["change"],
                {"cpu_pct": 0, "ipc": 0, "miss_pct": None, "mpki": None},
            )

    def test_a_cgroup_that_was_counted_in_its_parent_has_no_change(self):
        blind = Script()
        blind.make("/a")
        blind.sample({"/": (MS,)}, blind_depth=1)
        a = rows(report("diff", blind.save(), steady(self.RAN)))["/a"]
        self.assertEqual((a["before"]["cpu_ns"], a["change"]["cpu_pct"]), (None, None))

    def test_a_name_cannot_drive_the_terminal(self):
        file = steady({"/\x1b[2Jx": (MS,)}, host="\x1b[2J")
        text = cgperf("diff", file, file).stdout
        self.assertIn("[2Jx", text)
        self.assertNotIn("\x1b", text)


def with_budgets(spent, seconds):
    """`spent` has each cgroup's parts, in milliseconds a second. A pod is a replica of shop/web."""
    script = Script()
    for path in spent:
        script.make(path, **({"workload": "shop/web"} if "pod" in path else {}))
    budgets = {"id": [script.ids[path] for path in spent]}
    for part in ("user", "memory", "throttled"):
        budgets[f"{part}_ns"] = [each.get(part, 0) * MS for each in spent.values()]
    ran = {path: (each["user"] * MS,) for path, each in spent.items() if "user" in each}
    for _ in range(seconds):
        script.sample(ran, details=4 | 16, unmeasured_parts=1 << 3, budgets=budgets)
    return script.save()


class Budgets(unittest.TestCase):
    def setUp(self):
        before = {"/busy": {"user": 100}, "/db": {"user": 500}, "/pod1": {"user": 200}, "/stuck": {"memory": 10}}
        after = {"/busy": {"user": 900}, "/db": {"user": 100, "memory": 900}, "/stuck": {"memory": 20}}
        after |= {"/pod2": {"user": 100, "throttled": 100}, "/pod3": {"user": 100, "throttled": 500}}
        self.files = with_budgets(before, 2), with_budgets(after, 5)

    def test_lost_time_is_compared_by_default(self):
        db = rows(report("diff", *self.files))["/db"]
        self.assertAlmostEqual(db["change"]["lost_pct"], 90, places=3)
        self.assertEqual((db["after"]["budget"]["memory_ns"], db["after"]["budget"]["steal_ns"]), (4500 * MS, None))
        self.assertIn("LOST%", cgperf("diff", *self.files, "-f", "text").stdout)

    def test_by_time_adds_up_replicas_and_puts_the_greatest_change_in_loss_first(self):
        found = rows(report("diff", *self.files, "--by", "time", "--self"))
        self.assertEqual(list(found), ["/db", "shop/web", "/stuck", "/busy"])
        self.assertEqual(found["shop/web"]["change"]["throttled_wait_pct"], 60)
        self.assertAlmostEqual(found["shop/web"]["change"]["lost_pct"], 75, places=3)
        self.assertIsNone(found["/db"]["change"]["steal_pct"])

    def test_the_text_has_a_line_for_each_part_that_there_was(self):
        text = cgperf("diff", *self.files, "--by", "time", "--self", "-f", "text").stdout
        lines = [line.split()[:4] for line in text.splitlines() if line.endswith(" /db")]
        expected = [["LOST%", "0.0", "90.0", "+90.0"], ["USER%", "50.0", "10.0", "-40.0"]]
        self.assertEqual(lines, [*expected, ["RECLAIM%", "0.0", "90.0", "+90.0"]])

    def test_a_side_without_a_budget_is_named(self):
        files = steady({"/db": (MS,)}), self.files[1]
        self.assertIsNone(rows(report("diff", *files))["/db"]["change"]["lost_pct"])
        self.assertIn("the side before has no time budget", cgperf("diff", *files, "--by", "time").stderr)
