"""The files and cgroup-fd backends on the real kernel, against cpu.stat and against BPF."""

import os
import shutil
import subprocess
import tempfile
import unittest

from support.host import CGPERF
from support.program import Reports, cgperf, environment, json_lines, row, total
from support.sandbox import Sandbox

MS = 1_000_000
PAGES = 20_000
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def watch(backend, *args, **options):
    events = [] if backend == "files" else ["-e", "page-faults"]
    common = ["--no-share", "--hierarchy", "unified", "-a", "-d", "0.1"]
    return Reports("--backend", backend, *events, *common, *args, **options)


def codes(one):
    return [warning["code"] for warning in one["warnings"]]


class FallbackBackends(unittest.TestCase):
    def setUp(self):
        self.box = Sandbox()
        self.addCleanup(self.box.close)
        self.outer = self.box.child("outer")
        self.inner = self.box.child("outer/inner")

    def assert_close(self, measured, expected, slack=2 * MS):
        self.assertAlmostEqual(measured, expected, delta=max(expected / 100, slack))

    def run_work(self):
        self.outer.work("spin", 200).wait()
        self.inner.work("spin", 300).wait()
        self.inner.work("touch", PAGES).wait()

    def test_files_gives_each_cgroup_its_own_share_of_cpu_stat(self):
        with watch("files") as reports:
            self.run_work()
            seen = reports.so_far()
        own = self.outer.cpu_ns() - self.inner.cpu_ns()
        self.assert_close(total(seen, self.inner.path, "cpu_ns"), self.inner.cpu_ns())
        self.assert_close(total(seen, self.outer.path, "self", "cpu_ns"), own)
        self.assertIsNone(row(seen[-1], self.inner.path)["switches"])

    def test_files_needs_no_privilege(self):
        with tempfile.TemporaryDirectory() as directory:
            os.chmod(directory, 0o755)
            command = [*NOBODY, shutil.copy(CGPERF, directory), "--backend", "files", "--no-share"]
            command += ["-b", "-f", "json", "-d", "0.1", self.box.path]
            process = subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE, text=True)
            with process:
                self.addCleanup(process.kill)
                lines = [process.stdout.readline()]
                self.inner.work("spin", 200).wait()
                self.box.child("last").work("spin", 5).wait()
                while "/last" not in lines[-1] and len(lines) < 300:
                    lines.append(process.stdout.readline())
                lines.append(process.stdout.readline())
                process.terminate()
        used = total(json_lines("".join(lines)), self.inner.path, "cpu_ns")
        self.assert_close(used, self.inner.cpu_ns())

    def test_files_refuses_to_count_some_cpus_only(self):
        result = cgperf("--backend", "files", "-C", "0", "-f", "json")
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("-C", result.stderr)

    def test_cgroup_fd_agrees_with_bpf_on_the_same_work(self):
        with watch("cgroup-fd") as by_fd, watch("bpf") as by_bpf:
            self.run_work()
            ours, theirs = by_fd.so_far(), by_bpf.so_far()
        for path in (self.outer.path, self.inner.path):
            keys = (path, "self", "cpu_ns")
            self.assert_close(total(ours, *keys), total(theirs, *keys))
        faults = (self.inner.path, "counts", "page-faults")
        self.assert_close(total(ours, *faults), PAGES, slack=0)
        self.assert_close(total(ours, *faults), total(theirs, *faults), slack=0)

    def test_cgroups_idle_and_unattributed_fill_the_cpus(self):
        for backend in ("files", "cgroup-fd"):
            with self.subTest(backend), watch(backend) as reports:
                self.inner.work("spin", 600).wait()
                seen = reports.so_far()
                rest = sum(one[part]["cpu_ns"] for one in seen for part in ("idle", "unattributed"))
                capacity = sum(one["cpu_count"] * one["interval_ns"] for one in seen)
                self.assertAlmostEqual((total(seen, "/", "cpu_ns") + rest) / capacity, 1, delta=0.03)

    def test_a_path_made_again_is_neither_lost_nor_counted_twice(self):
        for backend in ("files", "cgroup-fd"):
            parent = self.box.child(backend)
            with self.subTest(backend), watch(backend) as reports:
                for _ in range(3):
                    brief = parent.child("again")
                    brief.work("spin", 120).wait()
                    brief.remove()
                used = total(reports.so_far(), parent.path, "cpu_ns")
                # The clock of cgroup-fd includes time that a hypervisor took; cpu.stat does not.
                self.assertAlmostEqual(used / parent.cpu_ns(), 1, delta=0.1)

    def test_few_descriptors_leave_deep_cgroups_absent_and_say_so(self):
        each = 3 * os.cpu_count()
        above = sum(1 for _ in os.walk(self.box.mount))
        limit = 2 * each * (above + 50) + 100
        for number in range(limit // each):
            self.inner.child(str(number))
        deep = self.inner.child("0")
        with watch("cgroup-fd", prefix=["prlimit", f"--nofile={limit}"]) as reports:
            deep.work("touch", PAGES).wait()
            seen = reports.so_far()
        self.assertIn("depth_limited", codes(seen[-1]))
        self.assert_close(total(seen, self.box.path, "counts", "page-faults"), PAGES, slack=0)
        shown = [each["cpu_ns"] for each in seen[-1]["cgroups"] if each["path"] == deep.path]
        self.assertIn(shown, ([], [None]))

    def test_pid_finds_its_cgroup_from_inside_a_namespace(self):
        script = 'exec unshare -C "$0" --backend files --hierarchy unified --pid $$ -f json -d 0.05'
        process = self.inner.spawn(
            "sh", "-c", script, CGPERF, env=environment(), stdout=subprocess.PIPE, text=True
        )
        first = json_lines(process.communicate()[0])[0]["cgroups"][0]
        self.assertEqual(first["id"], self.inner.id)
