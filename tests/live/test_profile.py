"""`cgperf profile` on the real kernel, with programs whose hot functions are known."""

import json
import os
import random
import re
import shutil
import signal
import string
import struct
import subprocess
import time
from pathlib import Path

from support.folded import ProfileCase
from support.host import WORK, wait_until, workload
from support.program import Background, cgperf
from support.sandbox import Sandbox

SPLIT, MANGLED, JIT = workload("split"), workload("mangled"), workload("jit")
HOT, COLD = "seventy_percent", "thirty_percent"

# A simulated kernel that, like Apple's PMU, refuses cpu-clock unless it leaves guests out.
REFUSING_GUESTS = """
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

long syscall(long number, long a, long b, long c, long d, long e, long f)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	const struct perf_event_attr *attr = (void *)a;

	if (number != SYS_perf_event_open || attr->type != PERF_TYPE_SOFTWARE ||
	    attr->config != PERF_COUNT_SW_CPU_CLOCK || attr->exclude_guest)
		return real(number, a, b, c, d, e, f);
	errno = EOPNOTSUPP;
	return -1;
}
"""


def doubling_names(levels=34):
    """Mangled names in which each level holds the one before twice."""
    parts = [f"S{digit}_" for digit in (string.digits + string.ascii_uppercase)[1 : levels + 1]]
    printed = "_Z1fI1AIiiE" + "".join(f"S0_I{part}{part}E" for part in parts) + "Evv"
    # A pack expansion is searched before any of it is printed.
    searched = "_Z1fIDp1AI" + "S0_I" * levels + "iiE" + "".join(f"{part}E" for part in parts) + "Evv"
    digits = string.digits + string.ascii_lowercase + string.ascii_uppercase
    rust, previous = "INvC1a1fTuuE", len("INvC1a1f")
    for _ in range(levels):
        high, low = divmod(previous - 1, len(digits))
        previous = len(rust)
        rust += "T" + 2 * f"B{digits[high]}{digits[low]}_" + "E"
    return printed, searched, f"_R{rust}E"


class ProfileTest(ProfileCase):
    def assert_split(self, profile, **where):
        self.assertGreater(profile.count(**where), 100, profile.text)
        self.assertAlmostEqual(profile.percent(HOT, **where), 70, delta=5, msg=profile.text)
        self.assertAlmostEqual(profile.percent(COLD, **where), 30, delta=5, msg=profile.text)

    def test_two_functions_read_70_and_30_under_their_callers(self):
        profile = self.profile(f"{SPLIT} 1200")
        self.assert_split(profile, path=f"{self.box.path}/job", comm="split")
        self.assertRegex(profile.text, rf";main;alternate;{HOT} \d+")

    def test_cgperfs_own_work_is_left_out_of_the_cgroup_that_it_runs_in(self):
        enter = self.box.child("shell").joining()
        profile = self.profile(f"head -c 20M /dev/zero | cksum; {SPLIT} 600", prefix=enter)
        self.assertGreater(profile.count(comm="split"), 100)
        # A child counts until it has its own name, which is far less than a sample's time.
        self.assertLess(profile.count(path=f"{self.box.path}/shell"), 20, profile.text)

    def test_it_agrees_with_perf_record_on_the_same_run(self):
        profile = self.profile(f"perf record -q -N -B -e cpu-clock -F 1499 -o data {SPLIT} 1500")
        script = ["perf", "script", "-i", self.directory / "data", "-F", "ip,sym"]
        lines = subprocess.check_output(script, text=True).splitlines()
        for function in (HOT, COLD):
            expected = 100 * sum(function in line for line in lines) / len(lines)
            self.assertGreater(expected, 20)
            self.assertAlmostEqual(profile.percent(function, comm="split"), expected, delta=5)

    def test_a_program_in_another_mount_namespace_is_read_there(self):
        # Outside the namespace, another program is at the same path.
        (self.directory / "bin").mkdir()
        shutil.copy(MANGLED, self.directory / "bin/app")
        inside = f"mount -t tmpfs none bin && cp {SPLIT} bin/app && exec bin/app 1200"
        self.assert_split(self.profile(f"unshare --mount sh -c '{inside}'"), comm="app")

    def test_a_process_from_before_is_named_though_its_file_is_deleted(self):
        program = shutil.copy(SPLIT, self.directory)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = self.box.child("old").spawn(program, 1200, "wait", **pipes)
        process.stdout.readline()
        os.unlink(program)
        fds = [process.stdin.fileno(), process.stdout.fileno()]
        script = f"echo >/proc/{os.getpid()}/fd/{fds[0]}; cat /proc/{os.getpid()}/fd/{fds[1]}"
        self.assert_split(self.profile(script), path=f"{self.box.path}/old", comm="split")

    def test_very_short_processes_are_named_after_they_exit(self):
        profile = self.profile(f"for run in $(seq 200); do {SPLIT} 3; done")
        self.assertGreater(profile.count(HOT) + profile.count(COLD), 300, profile.text)
        self.assertNotRegex(profile.text, r";alternate;split\+0x")

    def test_forked_children_and_threads_keep_their_symbols(self):
        profile = self.profile(f"{SPLIT} 300 fork; {SPLIT} 300 thread")
        self.assertGreater(profile.count(HOT, comm="split"), 100, profile.text)
        self.assertGreater(profile.count(HOT, comm="worker"), 100, profile.text)

    def test_a_file_that_is_rewritten_or_deleted_lends_no_names_to_another(self):
        profile = self.profile(
            f"""ln -s app first; ln -s app second; ln -s app third
            cp {SPLIT} app; ./first 800
            cp {MANGLED} app; ./second 1500
            rm app; cp {SPLIT} app; ./third 1500; rm app"""
        )
        self.assertEqual(profile.count("::", comm="first") + profile.count("::", comm="third"), 0)
        self.assertEqual(profile.count("_percent", comm="second"), 0)
        # Each one's last samples are still waiting to be unwound when the next takes its inode.
        for comm, name in (("first", "_percent"), ("second", "::"), ("third", "_percent")):
            self.assertGreater(profile.percent(name, comm=comm), 95, profile.text)

    def test_samples_go_to_the_cgroup_of_their_moment_and_others_are_left_out(self):
        with Sandbox() as outside:
            outside.spawn(MANGLED, 60000)
            profile = self.profile(
                f"""{SPLIT} 200; mkdir $BOX/new; echo 0 >$BOX/new/cgroup.procs; {SPLIT} 600""",
                *("-e", "cpu-clock"),
            )
        job, new = (profile.count(path=f"{self.box.path}/{name}") for name in ("job", "new"))
        self.assertEqual(job + new, profile.count())
        self.assertAlmostEqual(100 * new / (job + new), 75, delta=8, msg=profile.text)
        self.assertEqual(profile.count(comm="mangled"), 0)

    def test_counts_follow_the_event_rather_than_time(self):
        profile = self.profile(
            f"""{WORK} --comm many touch 90000
            {WORK} --comm few touch 30000; {WORK} --comm few spin 150""",
            *("-e", "page-faults"),
        )
        many, few = profile.count(comm="many"), profile.count(comm="few")
        self.assertAlmostEqual(100 * many / (many + few), 75, delta=5, msg=profile.text)

    def test_chosen_cpus_alone_are_sampled_and_keep_their_names(self):
        first, *_, last = sorted(os.sched_getaffinity(0))
        # It starts on a CPU that is not sampled, so its exec goes unseen.
        profile = self.profile(
            f"""taskset -c {last} {MANGLED} 200
            mkfifo go ready; taskset -c {last} {SPLIT} 1200 wait <>go >ready &
            read line <ready; taskset -pc {first} $! >/dev/null; echo >go; wait""",
            *("-C", first),
        )
        self.assert_split(profile, comm="split")
        self.assertEqual(profile.count(comm="mangled"), 0)

    def test_cxx_and_rust_names_are_demangled(self):
        profile = self.profile(f"{MANGLED} 300")
        for name in ("shop::Basket<int>::total", "store::cart::checkout", "store::stock::reserve"):
            self.assertGreater(profile.percent(name, comm="mangled"), 10, profile.text)

    def test_jit_code_is_named_from_the_map_in_its_own_namespaces(self):
        inside = f"exec 3<{JIT} && mount -t tmpfs none /tmp && exec /dev/fd/3 1600"
        profile = self.profile(f"unshare --mount --pid --fork --mount-proc sh -c '{inside}'")
        for name in ("first tier", "second tier"):
            self.assertGreater(profile.percent(name), 35, profile.text)

    def test_a_pipe_in_place_of_a_jit_map_blocks_nothing(self):
        inside = (
            f"exec 3<{JIT} && mount -t tmpfs none /tmp && mkfifo /tmp/perf-$$.map && "
            "exec /dev/fd/3 300 /dev/null"
        )
        profile = self.profile(f"unshare --mount sh -c '{inside}'", timeout=15)
        self.assertGreater(profile.count("[unknown]") + profile.count("[jit]"), 100, profile.text)

    def test_kernel_frames_are_named(self):
        profile = self.profile("dd if=/dev/zero of=/dev/null bs=64k count=100000 status=none")
        self.assertRegex(profile.text, r";dd;.*;vfs_read\b")

    def test_stripped_code_goes_by_its_functions_offset_and_its_nearest_named_caller(self):
        subprocess.run(["strip", "-K", "main", "-o", self.directory / "bare", SPLIT], check=True)
        listing = subprocess.check_output(["nm", SPLIT], text=True)
        start = int(re.search(rf"(\w+) t {HOT}", listing)[1], 16)
        profile = self.profile("./bare 600")
        self.assertAlmostEqual(profile.percent(f"bare+{start:#x} under main", comm="bare"), 70, delta=10)

    def test_malformed_programs_do_not_spoil_the_profile(self):
        # The kernel runs a file whatever its section headers say.
        whole = Path(SPLIT).read_bytes()
        (sections,) = struct.unpack_from("<Q", whole, 0x28)
        for seed in range(6):
            chance, image = random.Random(seed), bytearray(whole)
            for _ in range(40 << seed):
                image[chance.randrange(sections, len(image))] = chance.randrange(256)
            (self.directory / f"bad{seed}").write_bytes(image)
            (self.directory / f"bad{seed}").chmod(0o755)
        profile = self.profile(f"for bad in ./bad?; do $bad 50; done; {SPLIT} 200")
        for seed in range(6):
            self.assertGreater(profile.count(comm=f"bad{seed}"), 10, profile.text)
        self.assertGreater(profile.percent("_percent", comm="split"), 80, profile.text)

    def test_a_name_that_doubles_at_each_level_costs_no_other_name(self):
        for name in doubling_names():
            with self.subTest(name=name[:20]):
                rename = ["objcopy", f"--redefine-sym={COLD}={name}", SPLIT, "app"]
                subprocess.run(rename, cwd=self.directory, check=True)
                profile = self.profile("./app 300", timeout=15)
                self.assertEqual(self.stderr, "")
                self.assertGreater(profile.percent(HOT, comm="app"), 50)
                self.assertNotRegex(profile.text, r";alternate;app\+0x")

    def test_a_helper_that_stays_root_parses_no_program(self):
        without_setuid = ("setpriv", "--bounding-set=-setuid", "--inh-caps=-setuid")
        profile = self.profile(f"{SPLIT} 300", prefix=without_setuid)
        self.assertRegex(self.stderr, "symbols of .* are missing: .*CAP_SETUID")
        self.assertEqual(profile.count("_percent"), 0)
        self.assertGreater(profile.count("split+0x"), 100, profile.text)

    def test_the_clock_of_a_time_namespace_makes_no_difference(self):
        behind = -int(time.monotonic() / 2)
        for offset in (behind, 10**6):
            with self.subTest(offset=offset):
                shifted = ("unshare", "--fork", f"--monotonic={offset}", f"--boottime={offset}")
                self.assert_split(self.profile(f"{SPLIT} 900", prefix=(*shifted, "--time")))

    def test_an_event_that_is_refused_at_first_is_tried_again_as_counters_are(self):
        library = self.directory / "refusing.so"
        build = ["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-xc", "-", "-o", library]
        subprocess.run(build, input=REFUSING_GUESTS, text=True, check=True)
        preload = ("env", f"LD_PRELOAD={library}", "ASAN_OPTIONS=verify_asan_link_order=0")
        profile = self.profile(f"{SPLIT} 300", "-e", "cpu-clock", prefix=preload)
        self.assertGreater(profile.count(HOT), 100, profile.text)

    def profile_with_stuck_kallsyms(self, *options):
        """In the background, while its cgroup works in the kernel."""
        os.mkfifo(self.directory / "fifo")
        script = f'mount --bind {self.directory}/fifo /proc/kallsyms && exec "$@"'
        self.box.child("job").spawn("timeout", 4, "dd", "if=/dev/zero", "of=/dev/null", "bs=64k")
        return Background(
            *("profile", self.box.path, "-e", "cpu-clock", "-f", "json", *options),
            prefix=("unshare", "--mount", "sh", "-c", script, "sh"),
        )

    def test_slow_symbols_do_not_prolong_sampling_and_are_named_as_the_cause(self):
        with self.profile_with_stuck_kallsyms("--duration", "1s", "-d", "0.2") as profiler:
            profiler.wait_for_lines(1, timeout=40)
        report = json.loads(profiler.lines[0])
        self.assertAlmostEqual(report["interval_ns"] / 1e9, 1, delta=0.5)
        samples = sum(function["samples"] for function in report["functions"])
        self.assertAlmostEqual(samples / (report["cgroups"][0]["cpu_ns"] / 1e6), 1, delta=0.2)
        warnings = {warning["code"]: warning["message"] for warning in report["warnings"]}
        self.assertIn("timed out", warnings["no_kernel_symbols"])
        self.assertNotIn("kptr_restrict", warnings["no_kernel_symbols"])

    def test_a_signal_ends_the_wait_for_symbols_and_keeps_the_profile(self):
        with self.profile_with_stuck_kallsyms("--duration", "0.5s") as profiler:
            maps = Path(f"/proc/{profiler.process.pid}/maps")
            wait_until(lambda: "[perf_event]" in maps.read_text(), "sampling to start")
            wait_until(lambda: "[perf_event]" not in maps.read_text(), "sampling to stop", 10)
            self.assertEqual(profiler.stop(signal.SIGINT), 0)
        report = json.loads(profiler.lines[0])
        self.assertIn("profile_unfinished", [warning["code"] for warning in report["warnings"]])
        self.assertGreater(sum(function["samples"] for function in report["functions"]), 20)

    def test_an_overflow_is_reported_and_later_samples_have_names(self):
        cpu = min(os.sched_getaffinity(0))
        # Each fork and exit takes about 50 bytes of a 512 KiB buffer that nobody is reading.
        profile = self.profile(
            f"""kill -STOP $PPID; {WORK} --cpu {cpu} fork 7000 1; kill -CONT $PPID
            sleep 0.2; taskset -c {cpu} {SPLIT} 300"""
        )
        self.assertRegex(self.stderr, r"[1-9]\d* samples were lost")
        self.assertGreater(profile.percent("_percent", comm="split"), 80, profile.text)

    def test_more_than_one_event_is_refused(self):
        result = cgperf("profile", "-e", "cpu-clock,page-faults", "--duration", "0.1")
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("one event", result.stderr)
