"""A running task that is moved leaves its earlier time behind, and takes its later time along."""

import os
import subprocess

from support import total, wait_until
from support.exact import CPUS, MS, LiveCase

MOVES = 20


class Moves(LiveCase):
    def setUp(self):
        super().setUp()
        self.short, self.long = self.box.child("short"), self.box.child("long")

    def start_spinning(self, threads):
        options = {"cpu": CPUS[-1], "stdout": subprocess.PIPE}
        process = self.box.work("--wait", "spin", "forever", threads, **options)
        process.stdout.readline()
        return process

    def shuttle(self, task, file):
        stays = (self.short.directory / file, 20, self.long.directory / file, 60)
        self.assertEqual(self.box.work("shuttle", task, MOVES, *stays, cpu=CPUS[0]).wait(), 0)

    def assert_split(self, seen, slack):
        self.assert_cpu(total(seen, self.box.path, "cpu_ns"), self.box.cpu_ns())
        for cgroup in (self.short, self.long):
            self.assertGreater(cgroup.cpu_ns(), 10 * MS)
            self.assert_cpu(total(seen, cgroup.path, "cpu_ns"), cgroup.cpu_ns(), slack)

    def test_a_task_that_moves_itself(self):
        with self.watch(self.box.path, delay=0.25) as reports:
            self.box.work("move", MOVES, self.short.directory, 20, self.long.directory, 60).wait()
            self.assert_split(reports.so_far(), 2 * MS)

    def test_a_task_moved_from_another_cpu(self):
        with self.watch(self.box.path, delay=0.25) as reports:
            process = self.start_spinning(1)
            self.shuttle(process.pid, "cgroup.procs")
            process.kill()
            process.wait()
            self.assert_split(reports.so_far(), 2 * MS)

    def test_one_thread_moved_between_threaded_cgroups(self):
        for cgroup in (self.short, self.long):
            cgroup.write("cgroup.type", "threaded")
        with self.watch(self.box.path, delay=0.25) as reports:
            process = self.start_spinning(2)
            tasks = f"/proc/{process.pid}/task"
            others = wait_until(lambda: set(os.listdir(tasks)) - {str(process.pid)}, "a thread")
            self.shuttle(others.pop(), "cgroup.threads")
            process.kill()
            process.wait()
            self.assert_split(reports.so_far(), 2 * MS)
