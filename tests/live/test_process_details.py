"""Command lines, states, users and programs; and processes and budgets without BPF or root."""

import csv
import io
import os
import pwd
import signal
import subprocess
from pathlib import Path

from support import cgperf, report, row, wait_until
from support.budget import Recorder, add, decode
from support.exact import BPF, CPUS, MS, LiveCase, listed, rows
from support.program import Reports, private_directory
from support.sharing import AS_NOBODY, NOBODY

FILES = ("--backend", "files", "--hierarchy", "unified")
SECRET = "hunter2"
HOSTILE = f'--password={SECRET} \x1b[2J"a,b"\nc'


class Details(LiveCase):
    def start_sleeper(self, prefix=()):
        """A shell that waits for input, with an argument that is secret and tries not to be text."""
        process = self.box.spawn(*prefix, "sh", "-c", "read line", HOSTILE, stdin=subprocess.PIPE)
        stat = Path(f"/proc/{process.pid}/stat")
        wait_until(lambda: "(sh) S" in stat.read_text(encoding="utf-8"), "the shell to wait")
        return process

    def processes(self, *args):
        result = report(*args, "-d", 0.1, "--by", "process", self.box.path)
        return {each["pid"]: each for each in result["cgroups"][0]["processes"]}

    def test_a_sleeping_process_is_listed_with_all_and_described(self):
        sleeper, spinner = self.start_sleeper(AS_NOBODY), self.box.work("spin", "forever")
        for backend in (BPF, FILES):
            with self.subTest(backend=backend[1]):
                self.assertNotIn(sleeper.pid, self.processes(*backend))
                found = self.processes(*backend, "-a")
                described = [found[sleeper.pid][key] for key in ("comm", "state", "user", "command", "cpu_ns")]
                user = pwd.getpwuid(NOBODY).pw_name
                self.assertEqual(described, ["sh", "S", user, f"sh -c read line {HOSTILE}", 0])
                self.assertEqual((found[spinner.pid]["state"], found[spinner.pid]["user"]), ("R", "root"))

    def test_a_command_line_stays_text(self):
        self.start_sleeper()
        arguments = (*BPF, "-a", "-d", 0.1, "--by", "process", self.box.path)
        text = cgperf(*arguments, "-f", "text").stdout
        self.assertIn(SECRET, text)
        self.assertNotIn("\x1b", text)
        self.assertNotIn("\nc\n", text)
        header, record = csv.reader(io.StringIO(cgperf(*arguments, "-f", "csv").stdout))
        self.assertEqual((header[-3:], record[-3:-1]), (["state", "user", "command"], ["S", "root"]))
        self.assertIn(SECRET, record[-1])

    def record(self, *args):
        path = Path(private_directory(), "recording")
        cgperf("record", *BPF, "-d", 0.1, "-n", 2, "-o", path, *args, self.box.path)
        return path

    def test_a_recording_has_command_lines_only_when_asked(self):
        self.box.spawn("sh", "-c", "while :; do :; done", SECRET)
        for args in ([], ["--by", "process"], ["--by", "process", "-c", "command"], ["--command-lines"]):
            with self.subTest(args=args):
                lines = str([sample.line for sample in decode(self.record(*args).read_bytes())])
                self.assertEqual(SECRET in lines, args == ["--command-lines"])

    def test_a_default_recording_shows_its_busiest_processes(self):
        spinner = self.box.work("spin", "forever", comm="spinner")
        whole = row(report("replay", "--total", "--by", "process,command", self.record()), self.box.path)
        busiest = whole["processes"][0]
        self.assertEqual((busiest["pid"], busiest["comm"], busiest["switches"]), (spinner.pid, "spinner", None))
        self.assertGreater(busiest["cpu_ns"], whole["cpu_ns"] / 2)
        self.assertEqual(whole["commands"][0]["comm"], "spinner")

    def test_short_lived_processes_add_up_by_program(self):
        with self.watch("--by", "command", self.box.path, delay=0.2) as reports:
            for name, count in (("cc1", 20), ("ld", 5)):
                for index in range(count):
                    self.box.child(f"job{index % 2}").work("spin", 10, comm=name).wait()
            seen = reports.so_far()
        found = listed(seen, self.box.path, "commands", "comm")
        self.assert_cpu(found["cc1"]["cpu_ns"], 200 * MS, 40 * MS)
        self.assert_cpu(found["ld"]["cpu_ns"], 50 * MS, 10 * MS)
        self.assertEqual(sum(each["cpu_ns"] for each in found.values()), sum(each["cpu_ns"] for each in rows(seen, self.box.path)))


class WithoutBpf(LiveCase):
    def test_a_user_gets_the_time_of_processes_and_threads(self):
        with Reports(*FILES, "-d", 0.1, "--by", "process,thread", self.box.path, prefix=AS_NOBODY) as reports:
            process = self.box.work("spin", "forever", 2, comm="spinner")
            wait_until(lambda: self.box.cpu_ns() > 400 * MS, "some work")
            process.send_signal(signal.SIGSTOP)
            seen = reports.so_far()
        threads = {each["tid"] for one in rows(seen, self.box.path) for each in one["threads"]}
        self.assertEqual({str(tid) for tid in threads if tid}, set(os.listdir(f"/proc/{process.pid}/task")))
        measured = sum(each["cpu_ns"] for one in rows(seen, self.box.path) for each in one["processes"] if each["pid"] == process.pid)
        self.assert_cpu(measured, self.box.cpu_ns(), 20 * MS)

    def test_the_budget_has_what_pressure_tells_and_no_more(self):
        if not (self.box.directory / "cpu.pressure").exists():
            self.skipTest("this kernel has no pressure files")
        with Recorder("-d", 0.1, backend=FILES) as recorder:
            one, other = self.box.child("one"), self.box.child("other")
            for process in [each.work("spin", 300, cpu=CPUS[0]) for each in (one, other)]:
                process.wait()
            samples = recorder.so_far()
        pressure_ns = 1000 * int(one.read("cpu.pressure").split("total=")[1].split()[0])
        self.assertGreater(pressure_ns, 100 * MS)
        self.assert_near(add(samples, one.path, "queued_others_ns"), pressure_ns, 0.1)
        self.assert_cpu(add(samples, one.path, "user_ns", "kernel_ns"), one.cpu_ns())
        self.assert_near(add(samples, one.path, "kernel_ns"), 1000 * one.cpu_stat()["system_usec"], 0.1, 20 * MS)
        self.assertLessEqual({"queued_self_ns", "interrupt_ns", "steal_ns", "lock_ns", "sleep_ns"}, samples[-1].unmeasured())
        self.assertFalse({"user_ns", "queued_others_ns"} & samples[-1].unmeasured())
