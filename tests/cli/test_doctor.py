"""`cgperf doctor`, against what the kernel and other commands say of this host."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import CGPERF, Reports, Sandbox, cgperf, environment, has_pmu, needs_pmu, report
from support.doctor import findings

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def hiding(directory):
    script = f'mount -t tmpfs none {directory} && exec "$@"'
    return ["unshare", "--mount", "--propagation", "private", "sh", "-c", script, "sh"]


class Doctor(unittest.TestCase):
    def examine(self, *args, status=0, **options):
        result = cgperf("doctor", *args, **options)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        self.assertLess(max(map(len, result.stdout.splitlines())), 80)
        self.assertNotIn("cgperf doctor", result.stdout)
        return findings(result.stdout)

    def test_it_agrees_with_the_kernel_and_with_a_report(self):
        found = self.examine("--hierarchy", "unified")
        paranoia = Path("/proc/sys/kernel/perf_event_paranoid").read_text().strip()
        self.assertIn(os.uname().release, found["kernel"])
        self.assertRegex(found["perf_event_paranoid"], f"^{paranoia}:")
        for subject in ("privilege", "BTF", "hierarchies", "bpf", "files", "waits", "profiling"):
            self.assertRegex(found[subject], "^yes", subject)
        self.assertRegex(found["cycles"], "^yes" if has_pmu() else "^no .*Remedy")
        self.assertRegex(found["in use"], "^bpf, on the unified tree")
        self.assertIn("none is running", found["collector"])
        for event in report("-d", "0.01")["events"]:
            self.assertRegex(found[event], "^yes")

    def test_it_examines_the_events_cpus_and_backend_that_were_asked_for(self):
        found = self.examine("-e", "cache-misses=page-faults", "-C", "0", "--backend", "bpf")
        self.assertEqual(found["cache-misses"], "yes counted as page-faults")
        self.assertIn("on 1 of", found["together"])
        self.assertFalse({"cycles", "files", "cgroup-fd"} & set(found))

    def test_wrong_options_get_one_line_and_no_findings(self):
        for args in (["-e", "cylces"], ["-C", "8000"], ["--hierarchy", "nonsense"]):
            result = cgperf("doctor", *args)
            self.assertEqual((result.returncode, result.stdout), (2, ""), args)
            self.assertEqual(result.stderr.count("\n"), 1)

    def test_without_privilege_it_says_what_sudo_would_give(self):
        with tempfile.TemporaryDirectory() as directory:
            os.chmod(directory, 0o755)
            command = [*NOBODY, shutil.copy(CGPERF, directory), "doctor", "--selftest"]
            output = subprocess.check_output(command, env=environment(), text=True)
            command[-2:] = ["profile"]
            refusal = subprocess.run(command, env=environment(), text=True, capture_output=True)
        self.assertIn("run it with sudo", refusal.stderr)
        found = findings(output)
        for subject in ("privilege", "bpf", "profiling"):
            self.assertRegex(found[subject], "^no .*Remedy: .*sudo")
        self.assertRegex(found["files"], "^yes")
        self.assertRegex(found["IPC and MPKI"], "^skipped not checked")

    def test_without_btf_the_bpf_backend_is_refused_with_the_reason(self):
        found = self.examine(prefix=hiding("/sys/kernel/btf"))
        self.assertRegex(found["BTF"], "^no")
        self.assertRegex(found["bpf"], "^no .*BTF.*Remedy")
        self.assertRegex(found["waits"], "^no")
        self.assertNotRegex(found["in use"], "^bpf")
        self.examine("--backend", "bpf", status=1, prefix=hiding("/sys/kernel/btf"))

    def test_a_pid_namespace_is_reported(self):
        self.assertRegex(self.examine()["processes"], "^yes")
        found = self.examine(prefix=["unshare", "--pid", "--fork", "--mount-proc"])
        self.assertRegex(found["processes"], "^partly .*PID namespace.*Remedy")

    def test_a_cgroup_namespace_promises_no_more_than_the_host(self):
        def moves(**options):
            return self.examine("--hierarchy", "unified", **options)["moved tasks"].split()[0]

        remount = 'umount -R /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup; exec "$@"'
        with Sandbox() as box:
            private = ["unshare", "--cgroup", "--mount", "--propagation", "private"]
            inside = moves(prefix=[*box.joining(), *private, "sh", "-ec", remount, "sh"])
        self.assertIn(inside, (moves(), "skipped"))

    def test_it_finds_a_running_collector(self):
        with Reports("-d", "0.1") as collector:
            found = self.examine("--socket", collector.socket)
        self.assertRegex(found["collector"], f"^yes pid {collector.process.pid},")

    def test_the_selftest_says_what_it_could_not_check(self):
        # In a PID namespace, where its own pid is not the one that the kernel reports.
        prefix = ["unshare", "--pid", "--fork", "--mount-proc"]
        found = self.examine("--selftest", "-e", "page-faults", "-C", "0", prefix=prefix)
        self.assertRegex(found["CPU time agrees"], "^passed")
        self.assertRegex(found["two tasks apart"], "^passed")
        self.assertRegex(found["plausible clock"], "^skipped not checked")
        self.assertRegex(found["IPC falls"], "^skipped")
        self.assertRegex(found["MPKI rises"], "^skipped")

    def test_the_selftest_fails_counters_that_do_not_follow_the_work(self):
        clocks = "cycles=cpu-clock,instructions=task-clock,cache-misses=page-faults"
        found = self.examine("--selftest", "-e", clocks, status=1)
        self.assertRegex(found["IPC falls"], "^FAILED")
        self.assertRegex(found["MPKI rises"], "^FAILED")

    def test_the_selftest_fails_a_clock_that_is_counted_as_misses(self):
        found = self.examine("--selftest", "-e", "cache-misses=cpu-clock", status=1)
        self.assertRegex(found["a miss a load"], "^FAILED")

    @needs_pmu
    def test_on_real_counters_ipc_falls_and_mpki_rises(self):
        found = self.examine("--selftest")
        self.assertRegex(found["IPC falls"], "^passed")
        has_misses = found["cache-misses"].startswith("yes") and found["together"].startswith("yes")
        self.assertRegex(found["MPKI rises"], "^passed" if has_misses else "^skipped")
        self.assertRegex(found["a miss a load"], "^passed" if has_misses else "^skipped")
        self.assertRegex(found["plausible clock"], "^passed")
