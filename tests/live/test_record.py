"""cgperf record on the real kernel, read back by replay, diff and zstdcat."""

import os
import signal
import subprocess
from pathlib import Path

from support import CGPERF, WORK, Background, Reports, Terminal
from support import cgperf, environment, json_lines, report, row, total, wait_until
from support.exact import LiveCase, codes
from support.program import private_directory

PAGES = 20_000
FAST = ["--hierarchy", "unified", "-e", "page-faults", "-d", "0.05"]


class Recording(LiveCase):
    def setUp(self):
        super().setUp()
        self.web = self.box.child("shop/web")
        self.file = Path(private_directory(), "recording")

    def record(self, *args, **options):
        return cgperf("record", "-o", self.file, *FAST, *args, **options)

    def start(self, *args, **options):
        recorder = Background("record", "-o", self.file, *FAST, *args, **options)
        self.addCleanup(recorder.__exit__)
        wait_until(lambda: self.file.exists() and self.file.stat().st_size, "the recording")
        return recorder

    def replay(self, *args):
        return json_lines(cgperf("replay", self.file, "-f", "json", *args).stdout)

    def total(self, *args):
        return report("replay", self.file, "--total", *args)

    def touch(self, cgroup):
        return [WORK, "--cgroup", cgroup.directory, "touch", PAGES]

    def assert_touched(self, one, cgroup, runs=1):
        """Around a switch that the kernel does not announce, counts are unattributed."""
        counted = cgroup["counts"]["page-faults"]
        partial = cgroup["counted_ns"] < cgroup["cpu_ns"]
        elsewhere = one["unattributed"]["counts"]["page-faults"] if partial else 0
        self.assertLessEqual(counted, runs * PAGES * 1.01)
        self.assertGreaterEqual(counted + elsewhere, runs * PAGES * 0.99)

    def test_the_total_has_the_known_counts_of_a_cgroup_that_is_gone(self):
        recorder = self.start()
        job = self.box.child("job")
        job.work("touch", PAGES).wait()
        job.work("spin", 300).wait()
        used = job.cpu_ns()
        job.remove()
        self.assertEqual(recorder.stop(), 0)
        whole = self.total(job.path)
        self.assert_touched(whole, row(whole, job.path))
        self.assert_cpu(row(whole, job.path)["cpu_ns"], used, used // 50)
        self.assertEqual((row(whole, job.path)["id"], row(whole, job.path)["removed"]), (job.id, True))

    def test_a_signal_saves_the_unfinished_interval(self):
        for how in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            self.file.unlink(missing_ok=True)
            recorder = self.start("-d", "1h")
            self.web.work("touch", PAGES).wait()
            self.assertEqual(recorder.stop(how), 0)
            (only,) = self.replay()
            self.assert_touched(only, row(only, self.web.path))
            self.assertNotIn("recording_cut", codes(only))

    def test_a_recording_has_exactly_the_counts_that_a_live_viewer_saw(self):
        recorder = self.start()
        with Reports(*FAST, env={"CGPERF_SOCKET": recorder.socket}) as viewer:
            self.web.work("touch", PAGES).wait()
            self.web.work("spin", 100).wait()
            live = viewer.so_far()
        self.assertEqual(recorder.stop(), 0)
        self.assertTrue(live[0]["shared"])
        replayed = self.replay()
        for keys in (["cpu_ns"], ["switches"], ["counts", "page-faults"]):
            self.assertEqual(*(total(each, self.web.path, *keys) for each in (live, replayed)))

    def test_what_by_and_columns_ask_for_is_there(self):
        self.web.work("spin", "forever", comm="spinner", cpu=0)
        asked = ["--by", "process,cpu,neighbour", "-c", "cpu_pressure_pct"]
        result = self.record("-n", 6, *asked, self.box.path)
        self.assertEqual(result.returncode, 0, result.stderr)
        web = row(self.total(*asked), self.web.path)
        self.assertIn("spinner", [each["comm"] for each in web["processes"]])
        self.assertIn(0, [each["cpu"] for each in web["cpus"]])
        self.assertIsNotNone(web["wait_ns"])
        self.assertIsNotNone(web["metrics"]["cpu_pressure_pct"])

    def test_a_subtree_names_nothing_outside_and_its_ancestors_stay_exact(self):
        secret = self.box.child("secret-old")
        recorder = self.start(self.web.path, "--by", "thread,neighbour")
        inner = self.web.child("inner")
        for cgroup in (secret, self.box.child("secret-new/below"), inner):
            cgroup.work("touch", PAGES, comm="inside" if cgroup is inner else "secret").wait()
        self.assertEqual(recorder.stop(), 0)
        self.assertNotIn(b"secret", subprocess.check_output(["zstdcat", self.file]))
        self.assertEqual(self.total()["cgroups"][0]["id"], self.web.id)
        whole = self.total("/")
        self.assertIn("subtree_only", codes(whole))
        self.assert_touched(whole, row(whole, inner.path))
        self.assert_touched(whole, row(whole, self.box.path), runs=3)
        self.assertEqual(row(whole, self.box.path)["self"]["cpu_ns"], 0)

    def test_a_subtree_follows_a_service_that_restarts(self):
        recorder = self.start(self.web.path)
        for _ in range(3):
            self.web.work("touch", PAGES).wait()
            self.web.remove()
            self.web = self.box.child("shop/web")
        self.assertEqual(recorder.stop(), 0)
        whole = self.total("/")
        runs = [each for each in whole["cgroups"] if each["path"] == self.web.path]
        self.assertEqual(len(runs), 3)
        for each in runs:
            self.assert_touched(whole, each)

    def test_diff_does_not_call_what_was_not_recorded_new(self):
        other, part = self.box.child("other"), self.file.with_name("part")
        cgperf("record", "-o", part, *FAST, self.web.path, "--", *self.touch(self.web))
        self.record("--", *self.touch(other))
        result = report("diff", part, self.file)
        self.assertIn("subtrees_differ", codes(result))
        self.assertEqual(row(result, other.path)["match"], "unrecorded")
        self.assertEqual(row(result, self.web.path)["after"]["cpu_ns"], 0)

    def test_a_whole_recording_behind_a_subtrees_opens_at_the_root_again(self):
        joined = self.file.with_name("joined")
        with open(joined, "wb") as file:
            for root in (self.web.path, "/"):
                cgperf("record", "-o", "-", "-n", 1, *FAST, root, stdout=file)
        part, whole = json_lines(cgperf("replay", joined, "-f", "json").stdout)
        self.assertEqual([one["cgroups"][0]["path"] for one in (part, whole)], [self.web.path, "/"])
        self.assertEqual((part["gap"], whole["gap"]), (False, True))

    def test_a_commands_output_stays_out_of_a_piped_recording(self):
        script = 'echo noise; "$@"; exit 7'
        command = [CGPERF, "record", "-o", "-", *FAST, "--", "sh", "-c", script, "sh"]
        with subprocess.Popen(
            command + list(map(str, self.touch(self.web))),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment(),
        ) as recorder:
            whole = report("replay", "-", "--total", stdin=recorder.stdout)
            self.assertEqual((recorder.stderr.read(), recorder.wait()), (b"noise\n", 7))
        self.assert_touched(whole, row(whole, self.web.path))
        self.assertNotIn("recording_damaged", codes(whole))

    def test_a_pipe_is_reported_while_it_is_being_written(self):
        command = [CGPERF, "record", "-o", "-", *FAST]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment()
        ) as recorder:
            result = cgperf("replay", "-", "-n", 3, "-f", "json", stdin=recorder.stdout)
            recorder.terminate()
        self.assertEqual(len(json_lines(result.stdout)), 3)

    def test_a_reader_that_leaves_is_a_failure_only_if_it_cuts_something_short(self):
        for limit, status in (([], 0), (["-n", "9999"], 1), (["--duration", "1h"], 1)):
            with subprocess.Popen(
                [CGPERF, "record", "-o", "-", *FAST, *limit],
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=environment(),
            ) as recorder:
                recorder.stdout.read(1)
                recorder.stdout.close()
                complained = b"Broken pipe" in recorder.stderr.read()
                self.assertEqual((recorder.wait(), complained), (status, bool(status)), limit)

    def test_a_terminal_is_refused_and_so_is_no_output(self):
        with Terminal("record", "-o", "-") as screen:
            self.assertEqual(screen.wait_for_exit(), 2)
        self.assertEqual(cgperf("record").returncode, 2)

    def test_sigkill_loses_no_whole_sample(self):
        recorder = self.start()
        wait_until(lambda: len(self.replay()) >= 3, "three samples")
        before = [one["cgroups"] for one in self.replay()]
        recorder.stop(signal.SIGKILL)
        result = cgperf("replay", self.file, "-f", "json")
        after = json_lines(result.stdout)
        self.assertEqual([one["cgroups"] for one in after[: len(before)]], before)
        self.assertIn("recording_cut", codes(after[-1]))
        self.assertIn("breaks off", result.stderr)

    def test_a_full_disk_is_an_error_and_keeps_what_was_written(self):
        disk = private_directory()
        script = f'mount -t tmpfs -o size=8k none {disk} && "$@"; s=$?; cp {disk}/r {self.file}; exit $s'
        result = cgperf(
            *["record", "-o", f"{disk}/r", *FAST, "-d", "10ms", self.box.path],
            prefix=["unshare", "-m", "sh", "-c", script, "sh"],
        )
        self.assertEqual(result.returncode, 1)
        self.assertIn("No space left", result.stderr)
        self.assertGreater(len(self.replay()), 3)

    def test_max_size_keeps_the_newest_samples(self):
        recorder = self.start("--max-size", "16k", "-d", "10ms", self.box.path)
        first = wait_until(self.replay, "a sample")[0]["time"]

        def has_dropped():
            self.assertLessEqual(self.file.stat().st_size, 16 << 10)
            return self.replay("-n", 1)[0]["time"] > first

        wait_until(has_dropped, "the oldest samples to go")
        self.assertEqual(recorder.stop(), 0)
        self.assertEqual(row(self.total("-a"), self.web.path)["id"], self.web.id)
        self.assertEqual(os.listdir(self.file.parent), [self.file.name])

    def test_only_a_recording_that_starts_replaces_a_file_and_it_is_private(self):
        self.file.write_text("precious")
        self.file.chmod(0o666)
        for status, args in (
            (1, ["-n", 1]),
            (1, ["--force", "/no/such/cgroup"]),
            (2, ["--force", "-c", "nonsense"]),
            (2, ["--force", "--max-size", "1k"]),
            (3, ["--force", "--require", "ipc"]),
            (127, ["--force", "--", "no-such-program"]),
        ):
            result = self.record(*args)
            self.assertEqual((result.returncode, self.file.read_text()), (status, "precious"), args)
        self.assertEqual(self.record("--force", "-n", 2, umask=0).returncode, 0)
        self.assertEqual((self.file.stat().st_mode & 0o777, len(self.replay())), (0o600, 2))
