"""A cgroup split by process, thread and CPU."""

import resource
import signal

from support import total
from support.exact import CPUS, MS, LiveCase, add_up, amounts, listed, rows


class Processes(LiveCase):
    def assert_adds_up(self, seen, name, whole=lambda each: each["self"]):
        ran = [each for each in rows(seen, self.box.path) if each["cpu_ns"]]
        self.assertTrue(ran)
        for each in ran:
            self.assertEqual(add_up(each[name]), amounts(whole(each)))

    def test_three_processes_each_get_their_cpu_time(self):
        with self.watch("--by", "process", self.box.path) as reports:
            started = {ms: self.box.work("spin", ms, comm=f"spin{ms}") for ms in (200, 300, 500)}
            for process in started.values():
                process.wait()
            seen = reports.so_far()
        found = listed(seen, self.box.path, "processes", "pid")
        self.assertEqual(set(found), {process.pid for process in started.values()})
        for ms, process in started.items():
            self.assert_cpu(found[process.pid]["cpu_ns"], ms * MS)
        names = set(listed(seen, self.box.path, "processes", "comm"))
        self.assertEqual(names, {"spin200", "spin300", "spin500"})
        self.assert_adds_up(seen, "processes")

    def test_a_process_has_its_last_name_whichever_cpu_saw_the_first(self):
        with self.watch("--by", "process", self.box.path, delay=0.5) as reports:
            for early, late in [(CPUS[0], CPUS[-1]), (CPUS[-1], CPUS[0])] * 5:
                self.box.work("--cpu", late, "--comm", "child", "spin", 1, cpu=early, comm="parent").wait()
            seen = reports.so_far()
        names = {entry["pid"]: entry["comm"] for each in rows(seen, self.box.path) for entry in each["processes"]}
        self.assertEqual(list(names.values()), ["child"] * 10)

    def test_three_processes_each_get_their_faults(self):
        with self.watch("--by", "process", self.box.path) as reports:
            started = {pages: self.box.work("touch", pages) for pages in (10_000, 20_000, 40_000)}
            for process in started.values():
                process.wait()
            seen = reports.so_far()
        found = listed(seen, self.box.path, "processes", "pid")
        for pages, process in started.items():
            self.assert_faults(found[process.pid]["page-faults"], pages, seen)

    def test_threads_are_told_apart_and_add_up_to_their_process(self):
        with self.watch("--by", "thread", self.box.path) as by_thread:
            with self.watch("--by", "process", self.box.path) as by_process:
                process = self.box.work("spin", 200, 3)
                process.wait()
                threads, processes = by_thread.so_far(), by_process.so_far()
        found = listed(threads, self.box.path, "threads", "tid")
        self.assertEqual(len(found), 3)
        for thread in found.values():
            self.assert_cpu(thread["cpu_ns"], 200 * MS)
        self.assertEqual(set(listed(threads, self.box.path, "threads", "pid")), {process.pid})
        whole = listed(processes, self.box.path, "processes", "pid")
        self.assert_cpu(whole[process.pid]["cpu_ns"], 600 * MS)
        self.assert_adds_up(threads, "threads")

    def test_a_thousand_short_processes_lose_nothing(self):
        with self.watch("--by", "process", self.box.path, delay=0.3) as reports:
            before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt
            parent = self.box.work("fork", 1000, 100, cpu=CPUS[0])
            parent.wait()
            faults = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt - before
            seen = reports.so_far()
        found = listed(seen, self.box.path, "processes", "pid")
        self.assertNotIn(None, found)
        self.assertEqual(len(found), 1001)
        whole = [each for each in found.values() if each["counted_ns"] == each["cpu_ns"]]
        self.assertGreater(sum(each["page-faults"] >= 100 for each in whole), 0.99 * len(whole))
        self.assert_faults(sum(each["page-faults"] for each in found.values()), faults, seen)
        self.assert_busy(total(seen, self.box.path, "cpu_ns"), self.box.cpu_ns())
        self.assert_adds_up(seen, "processes")

    def test_processes_beyond_a_full_page_stay_in_their_cgroup(self):
        with self.watch("--by", "process", self.box.path) as reports:
            reports.process.send_signal(signal.SIGSTOP)
            self.box.work("fork", 3500, 0, cpu=CPUS[0]).wait()
            reports.process.send_signal(signal.SIGCONT)
            seen = reports.so_far()
        self.assertIn(None, listed(seen, self.box.path, "processes", "pid"))
        self.assert_busy(total(seen, self.box.path, "cpu_ns"), self.box.cpu_ns())
        self.assert_adds_up(seen, "processes")

    def test_each_cpu_gets_what_was_pinned_to_it(self):
        with self.watch("--by", "cpu", self.box.path) as reports:
            self.box.work("spin", 200, cpu=CPUS[0]).wait()
            self.box.child("below").work("spin", 400, cpu=CPUS[-1]).wait()
            seen = reports.so_far()
        found = listed(seen, self.box.path, "cpus", "cpu")
        self.assert_cpu(found[CPUS[0]]["cpu_ns"], 200 * MS)
        self.assert_cpu(found[CPUS[-1]]["cpu_ns"], 400 * MS)
        self.assert_adds_up(seen, "cpus", lambda each: each)
