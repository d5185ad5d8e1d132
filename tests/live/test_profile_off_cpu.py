"""Stacks weighted by time blocked, against what the blocked programs' own clocks saw."""

import sys
import tempfile
from pathlib import Path

from support import cgperf, report, wait_until, workload
from support.folded import Profile, ProfileCase

BLOCKER = workload("blocker")
# Threads that write to one file, and so wait for its inode's lock.
WRITERS = """
import mmap, os, threading
def write():
    fd = os.open("shared", os.O_WRONLY | os.O_CREAT | os.O_DIRECT)
    for _ in range(10):
        os.write(fd, mmap.mmap(-1, 1 << 18))
        os.ftruncate(fd, 0)
for _ in range(3):
    threading.Thread(target=write).start()
"""
# Has pages that are in use paged out, and reads them back. Pressure calls that a memory stall.
REFAULTS = """
import mmap, os
MADV_PAGEOUT = 21
with open("pages", "w+b", buffering=0) as file:
    file.write(os.urandom(4 << 20))
    os.fsync(file.fileno())
    pages = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
    for _ in range(5):
        for _ in range(3):
            os.pread(file.fileno(), len(pages), 0)
        sum(pages[::4096])
        pages.madvise(MADV_PAGEOUT)
        sum(pages[::4096])
"""


def time_under(profile, pattern):
    return profile.percent_under(pattern) * profile.count() / 100


class OffCpu(ProfileCase):
    def assert_agrees_with_its_clock(self, profile):
        seen = dict(line.split() for line in (self.directory / "seen").read_text().splitlines())
        for function, leaf in (("take_nap", "nanosleep"), ("take_lock", "futex")):
            found = time_under(profile, f"_start;.*;main;(run_cycles.*;)?{function};.*{leaf}.*")
            self.assertAlmostEqual(found / int(seen[function]), 1, delta=0.05, msg=profile.text)

    def make_disk_directory(self):
        """The usual temporary directory may be in memory."""
        return self.enterContext(tempfile.TemporaryDirectory(dir=Path(BLOCKER).parent))

    def start_stuck(self, threads, cgroup):
        process = cgroup.spawn(BLOCKER, "stuck", threads)
        tasks = Path(f"/proc/{process.pid}/task")
        wait_until(
            lambda: [") S " in (task / "stat").read_text() for task in tasks.iterdir()]
            == [True] * (threads + 1),
            "every thread to block",
        )

    def test_a_sleep_and_a_lock_each_have_their_stack_and_their_time(self):
        profile = self.profile(f"{BLOCKER} cycle 3 >seen", "--off-cpu")
        self.assert_agrees_with_its_clock(profile)
        self.assertNotRegex(profile.text, "bpf_")
        self.assertEqual(self.stderr, "")

    def test_threads_blocked_since_before_count_for_the_whole_profile(self):
        self.start_stuck(300, self.box.child("job"))
        self.start_stuck(7, self.box.child("other"))
        result = cgperf("profile", self.box.child("job").path, "--off-cpu", "--duration=1s", "-f", "folded")
        profile = Profile(result.stdout)
        main = time_under(profile, "_start;.*;main;.*pause.*")
        self.assertGreater(main, 950_000, result.stdout)
        readers = time_under(profile, "start_thread;wait_for_pipe;.*pipe_read")
        self.assertAlmostEqual(readers / main, 300, delta=3, msg=result.stdout)
        self.assertEqual(result.stderr, "")
        # A busy machine can end the profile late, and its interval says how late.
        one = report("profile", self.box.child("other").path, "--off-cpu", "--duration=0.5s")
        each_ms = sum(function["self_ms"] for function in one["functions"]) / 8
        self.assertTrue(475 < each_ms < one["interval_ns"] / 1e6, (each_ms, one["interval_ns"]))

    def test_a_programs_functions_are_listed_by_their_total_and_no_advice_is_refused(self):
        self.start_stuck(3, self.box)
        one = report("profile", self.box.path, "--off-cpu", "--duration=0.2s")
        totals = [each["total_pct"] for each in one["functions"] if not each["self_ms"]]
        self.assertGreater(len(set(totals)), 1)
        self.assertEqual(totals, sorted(totals, reverse=True))
        self.assertNotRegex(str(one["warnings"]), "use -C|--no-budget")

    def test_a_thread_counts_from_when_it_is_moved_in_until_it_is_moved_out(self):
        pid = self.box.child("outside").spawn(BLOCKER, "stuck", 0).pid
        inside, outside = (self.box.child(name) for name in ("inside", "outside"))
        script = f"""
            sleep 0.5; echo {pid} >{inside.directory}/cgroup.procs; date +%s%6N >&2
            sleep 1; echo {pid} >{outside.directory}/cgroup.procs; date +%s%6N >&2; sleep 0.5"""
        result = cgperf("profile", inside.path, "--off-cpu", "-f", "folded", "--", "sh", "-ec", script)
        first, last = map(int, result.stderr.split())
        # A move is noticed at the next sweep.
        self.assertAlmostEqual(Profile(result.stdout).count(), last - first, delta=250_000)

    def test_rare_long_waits_stay_exact_beside_threads_that_switch_without_pause(self):
        profile = self.profile(f"{BLOCKER} chatter 3 >seen", "--off-cpu")
        self.assert_agrees_with_its_clock(profile)
        self.assertGreater(time_under(profile, "send_pings|answer_pings"), 0)
        self.assertIn("estimated from a random share", self.stderr)
        self.assertNotIn("lost", self.stderr)

    def test_a_part_has_only_its_own_stacks(self):
        script = f"cd {self.make_disk_directory()}; {BLOCKER} sync 20; {BLOCKER} cycle 1 >/dev/null"
        io, sleep = (self.profile(script, "-e", f"off-cpu:{part}") for part in ("io", "sleep"))
        self.assertGreater(time_under(io, "main;sync_file.*;fsync"), 0, io.text)
        self.assertEqual(time_under(io, "take_nap"), 0, io.text)
        self.assertGreater(time_under(sleep, "take_nap"), 190_000, sleep.text)

    def profile_python(self, source, part):
        (self.directory / "job.py").write_text(source)
        script = f"sleep 0.1; cd {self.make_disk_directory()}; {sys.executable} {self.directory}/job.py"
        profile = self.profile(script, "-e", f"off-cpu:{part}")
        self.assertEqual(profile.count("nanosleep"), 0, profile.text)
        return profile

    def test_a_kernel_lock_has_a_name(self):
        profile = self.profile_python(WRITERS, "lock")
        self.assertGreater(time_under(profile, "do_truncate|vfs_write"), 0, profile.text)

    def test_a_memory_stall_has_a_name(self):
        profile = self.profile_python(REFAULTS, "memory")
        if "total=0\n" in self.box.read("memory.pressure"):
            self.skipTest("this kernel does not count those refaults as stalls")
        self.assertGreater(time_under(profile, "filemap_fault"), 0, profile.text)

    def test_a_pid_namespace_has_whole_stacks_too(self):
        unshare = ["unshare", "--pid", "--fork", "--mount-proc"]
        profile = self.profile(f"{BLOCKER} cycle 1 >seen", "--off-cpu", "--no-share", prefix=unshare)
        self.assert_agrees_with_its_clock(profile)

    def test_what_cannot_be_done_is_refused_with_its_cause(self):
        for options, words in (
            (("--off-cpu", "-e", "cycles"), "leave out -e"),
            (("--off-cpu", "-C", "0"), "leave out -C"),
            (("-e", "off-cpu:user"), ":io, :lock, :memory or :sleep"),
        ):
            result = cgperf("profile", self.box.path, "--duration=0.1s", *options)
            self.assertNotEqual(result.returncode, 0)
            self.assertIn(words, result.stderr)
