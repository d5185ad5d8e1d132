"""Waits and verdicts on the real kernel, against arrangements whose cause is known."""

import contextlib
import os
import signal
import time
import unittest
from pathlib import Path

from support import Reports, Sandbox, cgperf, report, row, total, wait_until
from support.host import HIGH

FIRST, LAST = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))


def run_delay(process):
    tasks = Path(f"/proc/{process.pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[1]) for task in tasks)


class Neighbours(unittest.TestCase):
    def setUp(self):
        self.box = Sandbox()
        self.addCleanup(self.box.close)
        self.victim = self.box.child("victim")
        self.hog = self.box.child("hog")

    def spin(self, cgroup, cpu, threads=1):
        process = cgroup.work("spin", "forever", threads, cpu=cpu, **HIGH)
        wait_until(lambda: len(cgroup.read("cgroup.threads").split()) >= threads, "the threads")
        return process

    def judged(self, *args):
        return report("--by", "neighbour", "-d", "0.5", *args, self.box.path, **HIGH)

    def test_reading_the_files_of_20000_cgroups_loses_nothing_of_those_that_run(self):
        many = 20000
        for number in range(many):
            self.hog.child(str(number))
        files = "cpu_pressure_pct,memory_pressure_pct,io_pressure_pct"
        with Reports("-d", "0.5", "--by", "neighbour", "-c", files, **HIGH) as reports:
            self.assertEqual(self.box.work("tour", self.hog.directory, many, cpu=LAST).wait(), 0)
            seen = reports.so_far()
        ran = {each["path"] for one in seen for each in one["cgroups"] if each["cpu_ns"]}
        self.assertEqual(sum(path.startswith(f"{self.hog.path}/") for path in ran), many)

    def test_the_hog_is_named_first_and_a_busy_bystander_is_not(self):
        bystander = self.box.child("bystander")
        self.spin(self.victim, LAST)
        self.spin(self.hog, LAST)
        self.spin(bystander, FIRST)
        one = self.judged("-s", "wait_pct")
        victim = row(one, self.victim.path)
        self.assertEqual(victim["verdict"], "cpu_neighbour")
        self.assertIn("hog held the CPU", victim["evidence"])
        worst = victim["neighbours"][0]
        self.assertEqual((worst["id"], worst["path"]), (self.hog.id, self.hog.path))
        self.assertGreater(worst["wait_ns"], 0.8 * victim["wait_ns"])
        self.assertGreater(worst["preemptions"], 0)
        self.assertNotIn(bystander.path, [each["path"] for each in victim["neighbours"]])
        self.assertEqual(one["cgroups"][-1]["path"], bystander.path)
        self.assertEqual(row(one, self.box.path)["verdict"], "self")

    def test_the_text_report_gives_the_verdict_in_a_sentence(self):
        self.spin(self.victim, LAST)
        self.spin(self.hog, LAST)
        text = cgperf("--by", "neighbor", "-d", "0.3", self.victim.path, **HIGH).stdout
        self.assertRegex(text, rf"Verdict: {self.victim.path}: cpu_neighbour: .* hog held the CPU")
        self.assertRegex(text, rf"NEIGHBOUR.*\n{self.hog.path} ")

    def test_neighbours_that_switch_every_few_microseconds_are_still_named(self):
        other = self.box.child("other")
        self.spin(self.victim, LAST)
        self.hog.work("pingpong", "forever", other.directory, cpu=LAST, **HIGH)
        wait_until(lambda: other.read("cgroup.threads"), "the partner")
        victim = row(self.judged(), self.victim.path)
        self.assertEqual(victim["verdict"], "cpu_neighbour")
        # The victim waits whenever either runs, so each has the share that it has of their CPU time.
        used = {each.path: each.cpu_ns() for each in (self.hog, other)}
        waits = {each["path"]: each["wait_ns"] for each in victim["neighbours"]}
        both = sum(waits[path] for path in used)
        self.assertGreater(both, 0.9 * victim["wait_ns"])
        for path, ns in used.items():
            self.assertAlmostEqual(waits[path] / both, ns / sum(used.values()), delta=0.03)

    def test_two_threads_on_one_cpu_have_themselves_to_blame(self):
        self.spin(self.victim, LAST, threads=2)
        self.assertEqual(row(self.judged(), self.victim.path)["verdict"], "self")

    def test_alone_there_is_none_and_no_claim_about_the_cache(self):
        self.spin(self.victim, LAST)
        with Reports("--by", "neighbour", "-a", "-d", "0.2", self.box.path, **HIGH) as reports:
            # On a busy machine it is alone only in some intervals.
            def calm():
                one = reports.next()
                return row(one, self.victim.path)["verdict"] == "none" and one

            one = wait_until(calm, "a verdict of none")
        self.assertIn("the cache was not checked", row(one, self.victim.path)["evidence"])
        self.assertEqual(row(one, self.hog.path)["verdict"], "unknown")

    def test_a_backend_without_waits_gives_null_and_not_zero(self):
        self.spin(self.victim, LAST)
        victim = row(self.judged("--backend", "files", "--no-budget"), self.victim.path)
        self.assertEqual([victim[key] for key in ("wait_ns", "neighbours")], [None, None])
        self.assertEqual(victim["verdict"], "unknown")

    def test_no_wait_is_a_difference_that_wrapped_around(self):
        self.spin(self.victim, FIRST)
        args = ("--by", "neighbour", "--hierarchy", "unified", "-d", "0.02")
        with Reports(*args, **HIGH) as reports:
            reports.wait_for_lines(50)
        waits = [each["wait_ns"] for one in reports.received() for each in one["cgroups"]]
        self.assertTrue(0 < max(waits) < 1000 * time.monotonic_ns(), max(waits))

    def starve_victim(self):
        """Beside the hog, a SCHED_IDLE task gets a turn every few seconds at most."""
        victim = self.spin(self.victim, LAST)
        self.spin(self.hog, LAST)
        os.sched_setscheduler(victim.pid, os.SCHED_IDLE, os.sched_param(0))
        with contextlib.suppress(OSError):
            Path(f"/proc/{victim.pid}/autogroup").write_text("19")

    def test_a_starved_cgroup_waits_for_all_of_each_interval(self):
        self.starve_victim()
        with Reports("--by", "neighbour", "-d", "0.2", self.box.path, **HIGH) as reports:
            seen = [reports.next() for _ in range(6)]
        for one in seen:
            victim = row(one, self.victim.path)
            self.assertAlmostEqual((victim["wait_ns"] + victim["cpu_ns"]) / one["interval_ns"], 1, delta=0.1)
            self.assertEqual(victim["verdict"], "cpu_neighbour")
            self.assertEqual(victim["neighbours"][0]["path"], self.hog.path)
        self.assertIn(0, [row(one, self.victim.path)["cpu_ns"] for one in seen])

    def test_a_flat_list_has_a_cgroup_that_only_waited(self):
        self.starve_victim()
        with Reports("--flat", "-c", "wait_pct", "-d", "0.1", self.box.path, **HIGH) as reports:
            self.assertIn(0, [row(reports.next(), self.victim.path)["cpu_ns"] for _ in range(5)])

    def assert_wait_matches_schedstat(self, *work, cpu):
        def settled(process):
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
            return run_delay(process), total(reports.so_far(), self.victim.path, "wait_ns")

        with Reports("--by", "neighbour", "-d", "0.1", self.box.path) as reports:
            victim = self.victim.work(*work, cpu=cpu)
            wait_until(lambda: self.victim.read("cgroup.procs"), "the victim")
            for each in {FIRST, LAST}:
                self.hog.work("spin", "forever", cpu=each)
            before = settled(victim)
            victim.send_signal(signal.SIGCONT)
            time.sleep(1)
            after = settled(victim)
        expected, measured = (late - early for early, late in zip(before, after))
        self.assertGreater(expected, 50e6)
        self.assertAlmostEqual(measured, expected, delta=0.05 * expected)

    def test_the_wait_of_a_pinned_task_matches_schedstat(self):
        self.assert_wait_matches_schedstat("spin", "forever", cpu=LAST)

    def test_the_wait_of_threads_that_may_migrate_matches_schedstat(self):
        self.assert_wait_matches_schedstat("spin", "forever", 2 * os.cpu_count() + 1, cpu=None)
