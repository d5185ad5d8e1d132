"""The time budget on the real kernel, against the kernel's own accounts of the same things."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import BUILD, cgperf, wait_until
from support.budget import BUDGET_DETAIL, QUEUED, RUNNING, Recorder, add, decode, span
from support.exact import BPF, CPUS, MS, LiveCase

LAST = CPUS[-1]
TICK_NS = 1_000_000_000 // os.sysconf("SC_CLK_TCK")


def real_time(priority):
    """For `preexec_fn`. Other work on the machine then delays the process little."""
    return lambda: os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(priority))


def python(code, *args):
    return (sys.executable, "-c", code, *args)


def halt(process):
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)


def schedstat(process):
    """Its threads' time on a CPU, and waiting for one."""
    tasks = Path(f"/proc/{process.pid}/task").iterdir()
    fields = [(task / "schedstat").read_text().split() for task in tasks]
    return sum(int(each[0]) for each in fields), sum(int(each[1]) for each in fields)


class Case(LiveCase):
    def setUp(self):
        super().setUp()
        self.job = self.box.child("job")
        self.path = self.job.path

    def record(self, *args):
        recorder = Recorder("-d", "0.1", *args, preexec_fn=real_time(3))
        self.addCleanup(recorder.stop)
        return recorder

    def await_threads(self, cgroup, count):
        wait_until(lambda: len(cgroup.read("cgroup.threads").split()) == count, "the threads")


class Sums(Case):
    def test_the_parts_fill_each_interval_whatever_the_threads_do(self):
        counts = {"spinning": 5, "switching": 2, "napping": 1, "sleeping": 3, "starved": 1}
        cgroups = {name: self.box.child(name) for name in counts}
        cgroups["spinning"].work("spin", "forever", 5)
        cgroups["switching"].work("pingpong", "forever")
        cgroups["napping"].work("nap", "forever", 3)
        for _ in range(3):
            cgroups["sleeping"].work("nap", 1, 1e6)
        starved = cgroups["starved"].work("spin", "forever", cpu=LAST)
        for name, count in counts.items():
            self.await_threads(cgroups[name], count)
        os.sched_setscheduler(starved.pid, os.SCHED_IDLE, os.sched_param(0))
        samples = self.record("-d", "0.5").take(3)
        for name, count in counts.items():
            for one in samples:
                total = one.total(cgroups[name].path)
                self.assert_near(total, count * one.interval_ns, 0.01, note=name)
        asleep = cgroups["sleeping"].path
        self.assertEqual(add(samples, asleep, "sleep_ns"), add(samples, asleep))
        self.assertEqual(samples[-1].rows("budgets", asleep), [])
        self.assertGreater(add(samples, cgroups["starved"].path, *QUEUED), 0.9 * span(samples))

    def test_threads_that_come_and_go_between_refreshes_are_counted(self):
        recorder = self.record()
        self.assertEqual(self.box.work("born", self.job.directory, 3000, 0.1).wait(), 0)
        samples = recorder.so_far()
        measured = add(samples, self.path, "user_ns", "kernel_ns", "interrupt_ns", "memory_ns")
        self.assert_near(measured, self.job.cpu_ns(), 0.02)

    def test_a_sleeper_that_is_moved_takes_its_time_along(self):
        other = self.box.child("other")
        code = "import threading, time; threading.Thread(target=time.sleep, args=[99]).start()"
        sleeper = self.job.spawn(*python(code))
        self.await_threads(self.job, 2)
        recorder = self.record()
        other.adopt(sleeper)
        samples = recorder.take(3)
        self.assertEqual(add(samples, self.path), 0)
        self.assert_near(add(samples, other.path), 2 * span(samples), 0.01)

    def test_room_is_made_for_threads_that_start_later(self):
        recorder = self.record()
        many = 2 * int(Path("/proc/loadavg").read_text().split()[3].split("/")[1])
        many += 3000 + 256 * os.cpu_count()
        code = "import _thread, time; _thread.stack_size(65536)\n"
        code += f"for _ in range({many}): _thread.start_new_thread(time.sleep, (99,))\ntime.sleep(99)"
        self.job.spawn(*python(code))
        self.await_threads(self.job, many + 1)
        samples = recorder.take(6)[-3:]
        self.assert_near(add(samples, self.path), (many + 1) * span(samples), 0.01)

    def test_each_thread_has_a_budget_of_its_own_on_demand(self):
        spinner = self.job.work("spin", "forever", 2, comm="spinner")
        sleeper = self.job.work("nap", 1, 1e6, comm="sleeper")
        self.await_threads(self.job, 3)
        (one,) = self.record("-d", "0.5", "--by", "thread", self.path).take(1)
        threads = one.rows("thread_budgets", self.path)
        expected = [(spinner.pid, "spinner")] * 2 + [(sleeper.pid, "sleeper")]
        self.assertEqual(sorted((each["pid"], each["comm"]) for each in threads), sorted(expected))
        for each in threads:
            parts = [each.get(part, 0) for part in (*RUNNING, *QUEUED, "sleep_ns")]
            self.assert_near(sum(parts), one.interval_ns, 0.01)
        self.assertEqual([each["comm"] for each in one.rows("processes", self.path)], ["spinner"])

    def test_no_budget_leaves_it_out(self):
        for option, expected in (((), BUDGET_DETAIL), (("--no-budget",), 0)):
            with tempfile.TemporaryDirectory() as directory:
                cgperf("record", *BPF, "-n", 1, "-d", "0.05", "-o", f"{directory}/r", *option)
                (one,) = decode(Path(directory, "r").read_bytes())
            self.assertEqual(one.line.get("details", 0) & BUDGET_DETAIL, expected)
            self.assertEqual("budgets" in one.line, bool(expected))


class Agreement(Case):
    def test_running_and_queued_are_those_of_schedstat(self):
        for name, work in (("spin", ("spin", "forever", 5)), ("nap", ("nap", "forever", 0.2))):
            cgroup = self.box.child(name)
            process = cgroup.work(*work)
            self.await_threads(cgroup, 5 if name == "spin" else 1)
            hog = self.job.work("spin", "forever", len(CPUS))
            halt(process)
            recorder, before = self.record(), schedstat(process)
            process.send_signal(signal.SIGCONT)
            time.sleep(0.7)
            halt(process)
            ran, queued = (late - early for early, late in zip(before, schedstat(process)))
            samples = recorder.so_far()
            hog.kill()
            recorder.stop()
            self.assert_near(add(samples, cgroup.path, *RUNNING[:3]), ran, 0.01, MS, name)
            self.assert_near(add(samples, cgroup.path, *QUEUED), queued, 0.01, MS, name)
            waits = [each for one in samples for each in one.rows("waits", cgroup.path)]
            self.assert_near(sum(each["wait_ns"] for each in waits), queued, 0.01, MS, name)

    def test_user_and_kernel_are_those_of_cpu_stat(self):
        recorder = self.record()
        self.job.work("instructions", 1500).wait()
        self.job.spawn("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100", "status=none").wait()
        samples, stat = recorder.so_far(), self.job.cpu_stat()
        slack = 0.05 * stat["usage_usec"] * 1000
        self.assert_near(add(samples, self.path, "user_ns"), stat["user_usec"] * 1000, 0, slack)
        kernel = add(samples, self.path, "kernel_ns", "interrupt_ns")
        self.assert_near(kernel, stat["system_usec"] * 1000, 0, slack)

    def test_io_is_that_of_pressure(self):
        recorder = self.record()
        with tempfile.TemporaryDirectory(dir=BUILD) as directory:
            blocks = ("bs=2M", "count=50", "oflag=direct", "status=none")
            # Pressure is a mean over CPUs, so it is exact only on one.
            command = ("dd", "if=/dev/zero", f"of={directory}/file", *blocks)
            self.job.spawn(*command, preexec_fn=lambda: os.sched_setaffinity(0, [LAST])).wait()
        some = int(re.findall(r"some .* total=(\d+)", self.job.read("io.pressure"))[0]) * 1000
        self.assertGreater(some, 5 * MS)
        self.assert_near(add(recorder.so_far(), self.path, "io_ns"), some, 0.05)

    def test_interrupts_are_those_of_proc_stat(self):
        def ticks():
            fields = Path("/proc/stat").read_text().split()
            return int(fields[6]) + int(fields[7])

        code = """
import socket, time
ours = socket.socket(type=socket.SOCK_DGRAM)
ours.bind(("127.0.0.1", 0))
ours.connect(ours.getsockname())
while time.process_time() < 2:
    for _ in range(1000):
        ours.send(b"x")
"""
        recorder = self.record()
        first, before = len(recorder.so_far()), ticks()
        self.job.spawn(*python(code)).wait()
        known = (ticks() - before) * TICK_NS
        samples = recorder.so_far()[first - 1 :]
        everyone = sum(sum(one.line["budgets"].get("interrupt_ns", [])) for one in samples)
        # /proc/stat has only the ticks that happen to fall in them, which are about a hundred.
        self.assert_near(everyone, known, 0.35)
        self.assertGreater(add(samples, self.path, "interrupt_ns"), 0.7 * everyone)

    def test_steal_is_that_of_proc_stat_while_no_cpu_is_idle(self):
        for cpu in CPUS:
            self.job.work("spin", "forever", cpu=cpu)
        self.await_threads(self.job, len(CPUS))
        samples = self.record().take(8)
        if "steal_ns" in samples[0].unmeasured():
            self.skipTest("this kernel does not keep steal by task")
        measured = sum(sum(one.line["budgets"].get("steal_ns", [])) for one in samples)
        known = sum(one.line.get("steal_ns", 0) for one in samples)
        self.assert_near(measured, known, 0.02, 2 * len(CPUS) * TICK_NS)

    def test_a_frozen_cgroup_sleeps_and_is_marked_so(self):
        self.job.work("spin", "forever", 2)
        self.job.work("nap", 1, 1e6)
        self.await_threads(self.job, 3)
        recorder = self.record()
        self.job.write("cgroup.freeze", 1)
        wait_until(lambda: "frozen 1" in self.job.read("cgroup.events"), "the freeze")
        samples = recorder.take(3)
        self.assert_near(add(samples, self.path, "frozen_ns"), 3 * span(samples), 0.01)
        self.assertEqual(add(samples, self.path, "frozen_ns"), add(samples, self.path))
        self.job.write("cgroup.freeze", 0)
        self.assertEqual(add(recorder.take(2), self.path, "frozen_ns"), 0)

    def test_a_writer_behind_a_held_inode_lock_waits_for_a_lock(self):
        """The holder is starved inside its write, so the lock stays taken."""
        recorder = self.record()
        if "lock_ns" in recorder.received()[0].unmeasured():
            self.skipTest("this kernel has no tracepoints for locks")
        file = os.memfd_create("locked")
        self.addCleanup(os.close, file)
        code = "import os, sys\ndata = bytes(int(sys.argv[2]))\n"
        code += "while True: os.pwrite(int(sys.argv[1]), data, 0)"
        holders = self.box.child("holder")
        holders.work("spin", "forever", 2, cpu=LAST)
        holder = holders.spawn(*python(code, file, 64 << 20), pass_fds=[file])
        os.sched_setaffinity(holder.pid, [LAST])
        wait_until(lambda: os.fstat(file).st_size, "the first write")
        writer = self.job.spawn(*python(code, file, 1), pass_fds=[file])
        state = Path(f"/proc/{writer.pid}/stat")
        wait_until(lambda: state.read_text().split()[2] == "D", "the writer to block")
        os.sched_setscheduler(holder.pid, os.SCHED_IDLE, os.sched_param(0))
        samples = recorder.take(5)
        self.assertGreater(add(samples, self.path, "lock_ns"), 0.8 * span(samples))
        self.assertIn("lock", [each["cause"] for one in samples for each in one.rows("stalls", self.path)])


class Stalls(Case):
    def test_one_stall_of_20_ms_is_found_timed_and_given_to_its_holder(self):
        hog, decoy = self.box.child("hog"), self.box.child("decoy")
        decoy.work("spin", "forever", cpu=CPUS[0])
        code = """
import sys, time
print(flush=True)
for line in sys.stdin:
    began = time.time_ns()
    while time.time_ns() - began < int(line):
        pass
    print(began, time.time_ns(), flush=True)
"""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        holder = hog.spawn(*python(code), **pipes)
        holder.stdout.readline()
        os.sched_setaffinity(holder.pid, [LAST])
        os.sched_setscheduler(holder.pid, os.SCHED_FIFO, os.sched_param(2))
        victim = self.job.work("nap", "forever", 0.1, cpu=LAST, comm="victim", preexec_fn=real_time(1))
        self.await_threads(self.job, 1)
        recorder = self.record()
        # A longer one in an earlier interval must not hide it.
        for length in (40 * MS, 20 * MS):
            print(length, file=holder.stdin, flush=True)
            began, ended = map(int, holder.stdout.readline().split())
            samples = recorder.so_far()
        stalls = [each for one in samples for each in one.rows("stalls", self.path)]
        stalls = [each for each in stalls if abs(each["start_ns"] - began) < 2 * MS]
        worst = max(stalls, key=lambda each: each["duration_ns"])
        self.assert_near(worst["duration_ns"], ended - began, 0.05)
        self.assertEqual((worst["pid"], worst["tid"]), (victim.pid, victim.pid))
        self.assertEqual((worst["comm"], worst["cause"]), ("victim", "queued_others"))
        self.assertEqual(worst["holder0"], hog.id)
        self.assertGreater(worst["holder0_ns"], 0.9 * (ended - began))
        longest = max(one.budget(self.path)["wait_max_ns"] for one in samples)
        self.assertGreaterEqual(longest, worst["duration_ns"])

    def test_a_stall_that_spans_refreshes_is_one_stall_that_grows(self):
        victim = self.job.work("spin", "forever", cpu=LAST)
        self.box.child("hog").work("spin", "forever", 2, cpu=LAST)
        self.await_threads(self.job, 1)
        recorder = self.record("-d", "0.05")
        os.sched_setscheduler(victim.pid, os.SCHED_IDLE, os.sched_param(0))
        lengths = {}
        for one in recorder.take(12):
            for each in one.rows("stalls", self.path):
                lengths.setdefault(each["start_ns"], []).append(each["duration_ns"])
        longest = max(lengths.values(), key=len)
        self.assertGreater(len(longest), 3, lengths)
        self.assertEqual(longest, sorted(set(longest)))
