"""What the BPF backend holds while it runs, and what it leaves."""

import json
import re
import signal
import subprocess
from pathlib import Path

from support import Background, cgperf, wait_until
from support.exact import BPF, CPUS, LiveCase, descriptors


def held_by(pid):
    info = "".join(file.read_text() for file in Path(f"/proc/{pid}/fdinfo").iterdir())
    return {(kind, int(id)) for kind, id in re.findall(r"(?m)^(prog|map|link)_id:\s+(\d+)", info)}


def still_there(objects):
    def exists(kind, identity):
        command = ["bpftool", kind, "show", "id", str(identity)]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0

    return {each for each in objects if exists(*each)}


class Footprint(LiveCase):
    def descriptors_of(self, *args):
        with self.watch(*args, self.box.path) as reports:
            self.box.work("fork", 20, 1).wait()
            reports.so_far()
            return [re.sub(r"\d+", "", each) for each in descriptors(reports.process.pid)]

    def test_thousands_of_cgroups_take_no_descriptor_and_no_watch(self):
        few = self.descriptors_of()
        for number in range(2000):
            self.box.child(f"{number % 40}/{number}")
        many = self.descriptors_of("-a")
        self.assertEqual(len(many), len(few))
        self.assertIn("anon_inode:[perf_event]", many)
        self.assertNotIn("anon_inode:inotify", many)

    def test_processes_threads_and_cpus_take_no_descriptor(self):
        plain = len(self.descriptors_of())
        for by in ("process", "thread", "cpu"):
            self.assertEqual(len(self.descriptors_of("--by", by)), plain, by)

    def test_sigkill_leaves_nothing_in_the_kernel_though_the_command_lives_on(self):
        command = ["sh", "-c", 'echo 0 >"$0/cgroup.procs"; echo up; exec sleep 60 >&-']
        args = ["stat", *BPF, "--by", "neighbour", "--", *command, self.box.directory]
        with Background(*args) as stat:
            stat.wait_for_lines(1)
            stat.process.send_signal(signal.SIGSTOP)
            objects = held_by(stat.process.pid)
            self.assertEqual({kind for kind, _ in still_there(objects)}, {"prog", "map", "link"})
            stat.stop(signal.SIGKILL)
        wait_until(lambda: not still_there(objects), "the kernel to free the programs and maps")
        survivor = self.box.read("cgroup.procs").split()[0]
        self.assertEqual([each for each in descriptors(survivor) if "anon_inode" in each], [])

    def test_too_few_descriptors_is_said_at_whatever_step_they_run_out(self):
        for limit in range(8, 200):
            prefix = ["prlimit", f"--nofile={limit}"]
            cpus = ",".join(map(str, CPUS[:2]))
            result = cgperf(*BPF, "-C", cpus, "-f", "json", "-d", 0.05, prefix=prefix)
            if result.returncode == 0:
                break
            with self.subTest(limit):
                self.assertEqual(result.returncode, 1)
                self.assertRegex(result.stderr, r"\Acgperf: .*(descriptors|open files).*\n\Z")
        self.assertGreater(limit, 8)
        self.assertGreater(json.loads(result.stdout)["interval_ns"], 0)
