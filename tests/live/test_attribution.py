"""Known work in nested cgroups, against the kernel's own accounts."""

import resource
import subprocess

from support import WORK, report, row, total
from support.exact import BPF, CPUS, LiveCase, rows

PAGES = 20_000


class Attribution(LiveCase):
    def test_nested_cgroups_get_their_cpu_time_and_faults(self):
        shop, web, batch = (self.box.child(name) for name in ("shop", "shop/web", "batch"))
        spins = ((shop, 200), (web, 400), (batch, 300))
        with self.watch() as reports:
            for process in [cgroup.work("spin", ms) for cgroup, ms in spins]:
                process.wait()
            web.work("touch", PAGES).wait()
            batch.work("touch", 3 * PAGES).wait()
            seen = reports.so_far()
        for cgroup in (self.box, shop, web, batch):
            self.assert_cpu(total(seen, cgroup.path, "cpu_ns"), cgroup.cpu_ns())
        self.assert_cpu(total(seen, shop.path, "self", "cpu_ns"), shop.cpu_ns() - web.cpu_ns())
        for cgroup, pages in ((web, PAGES), (batch, 3 * PAGES), (self.box, 4 * PAGES)):
            self.assert_faults(total(seen, cgroup.path, "counts", "page-faults"), pages, seen)
        self.assert_parents_add_up(seen)
        self.assert_nothing_lost(seen)

    def test_switches_between_cgroups_are_counted_for_the_task_that_left(self):
        ping, pong = self.box.child("ping"), self.box.child("pong")
        with self.watch(self.box.path) as reports:
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            ping.work("pingpong", 20_000, pong.directory, cpu=CPUS[0]).wait()
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            seen = reports.so_far()
        known = after.ru_nvcsw + after.ru_nivcsw - before.ru_nvcsw - before.ru_nivcsw
        self.assert_near(total(seen, self.box.path, "switches"), known, 0.01)
        for cgroup in (ping, pong):
            self.assertGreater(total(seen, cgroup.path, "switches"), 19_000)

    def test_a_task_that_never_sleeps_shows_in_every_interval(self):
        self.box.work("--wait", "spin", "forever", stdout=subprocess.PIPE).stdout.readline()
        with self.watch(self.box.path) as reports:
            reports.wait_for_lines(8)
            seen = reports.received()
        self.assertTrue(all(row(one, self.box.path)["cpu_ns"] for one in seen))

    def test_children_cloned_into_a_cgroup_count_there_from_birth(self):
        parent, nursery = self.box.child("parent"), self.box.child("nursery")
        with self.watch(self.box.path) as reports:
            self.assertEqual(parent.work("born", nursery.directory, 20, 20, cpu=CPUS[0]).wait(), 0)
            seen = reports.so_far()
        for cgroup in (parent, nursery):
            self.assert_cpu(total(seen, cgroup.path, "cpu_ns"), cgroup.cpu_ns())

    def test_stat_covers_one_run_of_its_command(self):
        command = [WORK, "--cgroup", self.box.directory, "touch", PAGES]
        one = report("stat", *BPF, "--", *command)
        counted = row(one, self.box.path)
        self.assert_faults(counted["counts"]["page-faults"], PAGES, [one])
        self.assert_cpu(counted["cpu_ns"], self.box.cpu_ns())

    def test_chosen_cpus_alone_are_counted(self):
        chosen, other = self.box.child("chosen"), self.box.child("other")
        with self.watch("-C", CPUS[-1]) as reports:
            other.work("spin", 200, cpu=CPUS[0]).wait()
            chosen.work("spin", 200, cpu=CPUS[-1]).wait()
            seen = reports.so_far()
        self.assert_cpu(total(seen, chosen.path, "cpu_ns"), chosen.cpu_ns())
        self.assertEqual(rows(seen, other.path), [])
        self.assertEqual({one["cpu_count"] for one in seen}, {1})
        self.assert_nothing_lost(seen)
