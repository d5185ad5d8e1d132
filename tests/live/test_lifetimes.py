"""cgroups that are brief, deep, made again or made in storms, and a monitor that is held up."""

import os
import resource
import signal
import time

from support import total, wait_until
from support.exact import CPUS, MS, LiveCase, codes, rows

STOPPED_SECONDS = float(os.environ.get("CGPERF_TEST_STOPPED_SECONDS", 2.5))
# More than a CPU's page of the accounts holds, and more notices than the ring buffer does.
TOO_MANY = 6000


class Lifetimes(LiveCase):
    def churn(self, cgroup, count, ms):
        """Returns the page faults that it took."""
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt
        self.assertEqual(cgroup.work("churn", cgroup.directory, count, ms, cpu=CPUS[0]).wait(), 0)
        return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt - before

    def churned(self, seen):
        prefix = f"{self.box.path}/churn-"
        every = (each for one in seen for each in one["cgroups"])
        return {each["path"] for each in every if each["path"].startswith(prefix)}

    def test_a_cgroup_of_5_ms_counts_under_its_own_path_and_in_its_parent(self):
        with self.watch(delay=0.25) as reports:
            self.churn(self.box, 40, 5)
            seen = reports.so_far()
        for number in range(40):
            path = f"{self.box.path}/churn-{number}"
            self.assertGreaterEqual(total(seen, path, "cpu_ns"), 4.95 * MS)
        self.assertTrue(any(each["removed"] for each in rows(seen, f"{self.box.path}/churn-0")))
        self.assert_cpu(total(seen, self.box.path, "cpu_ns"), self.box.cpu_ns(), 40 * 100_000)
        self.assert_parents_add_up(seen)

    def test_a_removed_cgroup_is_shown_for_a_few_refreshes_and_then_goes(self):
        with self.watch("-a", self.box.path) as reports:
            self.churn(self.box, 1, 5)
            reports.wait_for_lines(len(reports.lines) + 12)
            seen = reports.received()
        shown = rows(seen, f"{self.box.path}/churn-0")
        self.assertGreaterEqual(sum(each["removed"] for each in shown), 2)
        self.assertEqual(self.churned(seen[-1:]), set())

    def test_a_path_made_again_is_a_new_cgroup(self):
        known = {}
        with self.watch(self.box.path, delay=0.4) as reports:
            for ms in (20, 40, 60):
                again = self.box.child("again")
                again.work("spin", ms).wait()
                known[again.id] = again.cpu_ns()
                again.remove()
            found = rows(reports.so_far(), again.path)
        self.assertEqual({each["id"] for each in found}, set(known))
        for identity, ns in known.items():
            self.assert_cpu(sum(each["cpu_ns"] for each in found if each["id"] == identity), ns)

    def dig(self, top, depth, name):
        """Returns the deepest cgroup's path, and a short way to its directory."""
        directory = os.open(top.directory, os.O_RDONLY)
        for _ in range(depth):
            os.mkdir(name, dir_fd=directory)
            above, directory = directory, os.open(name, os.O_RDONLY, dir_fd=directory)
            os.close(above)
        self.addCleanup(os.close, directory)
        return top.path + f"/{name}" * depth, f"/proc/{os.getpid()}/fd/{directory}"

    def test_paths_past_path_max_count_whether_made_before_or_after_the_start(self):
        old, new = self.box.child("old"), self.box.child("new")
        deepest = {old: self.dig(old, 120, "o" * 60)}
        with self.watch(self.box.path, "--by", "process") as reports:
            deepest[new] = self.dig(new, 30, "n" * 255)
            pids = {}
            for top, (_, directory) in deepest.items():
                process = self.box.work("--cgroup", directory, "spin", 200)
                self.assertEqual(process.wait(), 0)
                pids[top] = process.pid
            seen = reports.so_far()
        for top, (path, _) in deepest.items():
            self.assert_cpu(total(seen, path, "self", "cpu_ns"), top.cpu_ns())
            self.assert_cpu(total(seen, top.path, "cpu_ns"), top.cpu_ns())
            found = {entry["pid"] for each in rows(seen, path) for entry in each["processes"]}
            self.assertEqual(found, {pids[top]})

    def test_a_storm_within_one_interval_names_every_cgroup(self):
        with self.watch(delay=2) as reports:
            faults = self.churn(self.box, TOO_MANY, 0.01)
            last = f'/churn-{TOO_MANY - 1}"'
            wait_until(lambda: any(last in line for line in reports.lines[:]), "the last cgroup")
            seen = reports.received()
        self.assertEqual(len(self.churned(seen)), TOO_MANY)
        self.assertFalse({"table_full", "lost_changes"} & codes(*seen))
        self.assert_faults(total(seen, self.box.path, "counts", "page-faults"), faults, seen)
        self.assert_busy(total(seen, self.box.path, "cpu_ns"), self.box.cpu_ns())

    def assert_no_ghost(self, box):
        storm = box.work("churn", box.directory, 10**8, 0)
        with self.watch("-a", box.path) as reports:
            storm.kill()
            storm.wait()
            last = reports.so_far()[-1]
        self.assertEqual(reports.stderr, "")
        there = {each.stat().st_ino for each in box.directory.iterdir() if each.is_dir()}
        self.assertEqual({each["id"] for each in last["cgroups"][1:] if not each["removed"]}, there)

    def test_cgroups_that_vanish_during_the_first_walk_leave_no_error_and_no_ghost(self):
        # One start seldom meets every race with the hooks' attaching.
        for start in range(8):
            self.assert_no_ghost(self.box.child(f"start{start}"))

    def test_a_stopped_monitor_loses_nothing(self):
        steady = self.box.child("steady")
        with self.watch() as reports:
            reports.process.send_signal(signal.SIGSTOP)
            process = steady.work("spin", "forever")
            self.churn(self.box, 20, 5)
            time.sleep(STOPPED_SECONDS)
            process.kill()
            process.wait()
            reports.process.send_signal(signal.SIGCONT)
            seen = reports.so_far()
        self.assertGreater(max(one["interval_ns"] for one in seen), STOPPED_SECONDS * 1e9)
        self.assertEqual(len(self.churned(seen)), 20)
        for cgroup in (steady, self.box):
            self.assert_cpu(total(seen, cgroup.path, "cpu_ns"), cgroup.cpu_ns())
        self.assert_nothing_lost(seen)

    def test_what_overflows_is_unattributed_with_a_warning_and_the_tree_recovers(self):
        doomed = self.box.child("doomed")
        with self.watch("-a") as reports:
            reports.process.send_signal(signal.SIGSTOP)
            faults = self.churn(self.box, TOO_MANY, 0.01)
            doomed.remove()
            unannounced = self.box.child("unannounced")
            reports.process.send_signal(signal.SIGCONT)
            during = reports.so_far()
            unannounced.work("spin", 200).wait()
            seen = reports.so_far()
        self.assertLessEqual({"table_full", "lost_changes"}, codes(*during))
        named = total(during, self.box.path, "counts", "page-faults")
        unnamed = sum(one["unattributed"]["counts"]["page-faults"] for one in during)
        self.assertLess(named, 0.99 * faults)
        self.assertGreater(named + unnamed, 0.99 * faults)
        self.assert_nothing_lost(seen)
        self.assert_cpu(total(seen, unannounced.path, "cpu_ns"), unannounced.cpu_ns())
        below = (each for each in seen[-1]["cgroups"] if each["parent_id"] == self.box.id)
        self.assertEqual([each["id"] for each in below if not each["removed"]], [unannounced.id])
        self.assertFalse({"table_full", "lost_changes"} & codes(seen[-1]))
