"""`cgperf --ssh`, against a real sshd on loopback: files, signals, sudo, and bringing the program."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import tarfile
from pathlib import Path

from support import BUILD, CGPERF, cgperf, json_lines, report, wait_until
from support.program import private_directory
from support.remote import AWKWARD, OnAHost
from support.sshd import PASSWORD
from support.story import write_story

BRIEF = ("-d", "0.05", "--backend", "files")


class Commands(OnAHost):
    def test_a_command_gets_its_words_and_input_and_gives_its_output_and_status(self):
        words = [AWKWARD, "", "a\nb\n", "\\'\"`id`$(id)!*~", "}", "\udcff", "--ssh"]
        script = 'printf "<%s>" "$@"; cat; exit 255'
        result = self.run_as("root", "stat", *BRIEF, "--", "sh", "-c", script, "sh", *words, input="typed")
        self.assertEqual(result.stdout, "".join(f"<{word}>" for word in words) + "typed")
        self.assertEqual(result.returncode, 255)
        self.assertIn("CGROUP", result.stderr)

    def test_ctrl_c_ends_a_recording_whole_and_it_grows_here_meanwhile(self):
        screen = self.in_terminal(f"cgperf --ssh trusted record {shlex.join(BRIEF)} -o run.cgperf")
        file = self.here / "run.cgperf"
        first = wait_until(lambda: file.exists() and file.stat().st_size, "the recording to begin")
        wait_until(lambda: file.stat().st_size > first, "it to grow")
        screen.keys("C-c")
        screen.wait_for("status 0")
        self.assertNotIn("recording_cut", str(report("replay", file, "--total")["warnings"]))
        self.assertEqual(file.stat().st_mode & 0o777, 0o600)

    def test_a_dropped_connection_keeps_the_recording_and_ends_the_command(self):
        recorder = self.start("record", *BRIEF, "-o", "run.cgperf", "--", "sleep", "1000")
        file = self.here / "run.cgperf"
        wait_until(lambda: file.exists() and cgperf("replay", file, "-f", "json").stdout, "a sample")
        self.host.drop()
        self.assertEqual(recorder.process.wait(15), 125)
        self.assertIn("connection to trusted was lost", recorder.stderr)
        self.assertIn("recording_cut", str(report("replay", file, "--total")["warnings"]))

    def test_killing_it_here_ends_it_there(self):
        reports = self.start("-b", "-f", "json", *BRIEF, self.box.path)
        reports.wait_for_lines(2)
        clients = subprocess.check_output(["ps", "-ww", "-o", "args=", "--ppid", str(reports.process.pid)])
        self.addCleanup(shutil.rmtree, re.search(rb"ControlPath=(\S+)/socket", clients)[1])
        self.assertEqual(reports.stop(signal.SIGKILL), -signal.SIGKILL)

    def test_a_reader_that_has_had_enough_ends_it_silently(self):
        screen = self.in_terminal(f"cgperf --ssh root -b -f csv {shlex.join(BRIEF)} | head -c 4")
        self.assertRegex(screen.wait_for("status 0"), r"^\w{4}status 0\n*$")

    def test_a_failure_there_replaces_and_leaves_no_file_here(self):
        (self.here / "old").write_text("kept")
        for words in (("-o", "old"), ("record", "--force", "-o", "old"), ("record", "-o", "new")):
            result = self.run_as("root", *words, *BRIEF, f"{self.box.path}/absent")
            self.assertEqual(result.returncode, 1, result.stderr)
            self.assertIn("absent", result.stderr)
        self.assertEqual({path.name: path.read_text() for path in self.here.iterdir()}, {"old": "kept"})

    def test_what_cannot_work_is_refused_before_logging_in(self):
        (self.here / "old").touch()
        for words, cause in (
            (("record", "-o", "old"), "exists"),
            (("record", "-o", "new", "--max-size", "1M"), "--max-size"),
            (("-o", "absent/new"), "No such file"),
            (("-b", "-f", "openmetrics", "-o", "new"), "OpenMetrics"),
            (("--nonsense",), "unknown option"),
        ):
            self.assertIn(cause, self.run_as("root", *words).stderr)
        self.assertIn("cannot run ssh", self.run_as("root", env={"PATH": "/absent"}).stderr)
        self.assertEqual(self.host.logins(), 0)

    def test_a_refused_login_is_told_in_the_words_of_ssh(self):
        result = self.run_as("stranger@root")
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, "Permission denied.*\n.*cannot start on stranger@root")

    def test_the_users_own_shared_connection_and_awkward_settings_are_kept(self):
        with self.host.config.open("a") as config:
            config.write(f"ControlPath {self.host.root}/shared\nRequestTTY force\nRemoteCommand false\n")
        master = subprocess.Popen([self.host.ssh, "-MN", "root"], stdin=subprocess.DEVNULL)
        try:
            wait_until((self.host.root / "shared").exists, "the user's own connection")
            self.assertEqual(len(json_lines(self.run_as("root", "-f", "json", *BRIEF).stdout)), 1)
        finally:
            master.terminate()
            master.wait()
        self.assertEqual(self.host.logins(), 1)


class Program(OnAHost):
    def program_there(self):
        result = self.run_as("root", "stat", *BRIEF, "--", "sh", "-c", "readlink /proc/$PPID/exe")
        self.assertEqual(result.returncode, 0, result.stderr)
        return Path(result.stdout.splitlines()[-1])

    def test_the_hosts_own_is_used_only_if_it_is_this_version(self):
        self.host.install("cgperf", CGPERF)
        self.assertEqual(self.program_there(), self.host.bin / "cgperf")
        self.host.install_script("cgperf", "echo cgperf 0.0.1")
        self.assertEqual(self.program_there().parents[1], self.host.tmp)

    def test_a_noexec_tmp_and_a_talkative_login_are_no_obstacle(self):
        self.host.run_inside("mount", "--bind", "-o", "noexec", self.host.tmp, self.host.tmp)
        (self.host.home / ".bashrc").write_text("echo Welcome; printf 'no newline'; echo\n")
        self.assertEqual(self.program_there().parents[1], Path("/var/tmp"))
        (self.host.home / ".bashrc").unlink()

    def test_an_architecture_without_a_static_file_is_named(self):
        self.host.install_script("uname", "echo Linux riscv64")
        self.assertRegex(self.run_as("root").stderr, "^cgperf: root runs Linux riscv64, for which there is no")
        self.host.install_script("uname", "echo Linux aarch64")
        alone = shutil.copy(CGPERF, self.here)
        result = self.run_as("root", executable=alone)
        self.assertEqual(result.returncode, 1)
        self.assertIn("make static ARCH=arm64", result.stderr)

    def test_the_static_file_brings_itself(self):
        alone = shutil.copy(BUILD / "static/cgperf", self.here)
        self.assertIn("CGROUP", self.run_as("root", *BRIEF, executable=alone).stdout)


class Sudo(OnAHost):
    UID = ("stat", *BRIEF, "--", "id", "-u")

    def test_its_password_is_asked_on_the_terminal_and_redirected_output_stays_exact(self):
        screen = self.in_terminal("cgperf --ssh asked record -n 2 -d 0.05 -o - >run.cgperf")
        screen.wait_for("password for asked")
        screen.type(f"{PASSWORD}\r")
        self.assertNotIn(PASSWORD, screen.wait_for("status 0"))
        one = report("replay", self.here / "run.cgperf", "--total")
        self.assertNotRegex(str(one["warnings"]), "recording_|no_privilege")

    def test_with_no_terminal_it_says_that_it_is_not_root(self):
        result = self.run_as("asked", *self.UID)
        self.assertEqual(result.stdout, "64202\n")
        self.assertIn("sudo on asked wants a password", result.stderr)

    def test_it_can_be_turned_off(self):
        self.assertEqual(self.run_as("trusted", "--no-sudo", *self.UID).stdout, "64201\n")
        self.assertIn("--no-sudo has no effect without --ssh", cgperf("--no-sudo", *BRIEF).stderr)

    def test_a_recording_there_needs_it_only_if_it_is_private(self):
        story = write_story(Path(private_directory()))
        public = shutil.copy(story, self.host.bin)
        os.chmod(public, 0o644)
        expected = cgperf("replay", story, "--total").stdout
        for user, file in (("asked", public), ("trusted", story)):
            result = self.run_as(user, "replay", file, "--total")
            self.assertEqual((result.stdout, result.stderr), (expected, ""))


class Relay(OnAHost):
    def browse_with(self, stream):
        """A made-up cgperf on the host sends what the real one never would."""
        (self.host.root / "stream").write_bytes(stream)
        self.host.install_script("cgperf", f"""
            case $1 in --relay) cat {self.host.root}/stream; exec cat ;; esac
            case $3 in -V) exec {CGPERF} -V ;; esac
            sleep 1
        """)
        screen = self.in_terminal("cgperf --ssh root")
        return screen.wait_for(re.compile(r"status \d"))

    def packed(self, name):
        member = tarfile.TarInfo(name)
        member.size = 3
        return member.tobuf(tarfile.USTAR_FORMAT) + b"new".ljust(512, b"\0")

    def test_the_host_can_write_only_snapshots_here(self):
        (self.here / "cgperf-dir").mkdir()
        for stream in (*map(self.packed, (".profile", "cgperf-dir/../a.txt", "output")), b"noise" * 200):
            self.assertIn("did not ask for", self.browse_with(stream))
        self.assertEqual([path.name for path in self.here.rglob("*")], ["cgperf-dir"])

    def test_a_command_that_a_hang_up_does_not_end_is_killed(self):
        relay = subprocess.Popen([CGPERF, "--relay", self.here / "relay"], stdin=subprocess.PIPE)
        stubborn = ["sh", "-c", "trap '' HUP; echo started; exec cat"]
        command = [CGPERF, "--via-relay", self.here / "relay", "stat", *BRIEF, "--", *stubborn]
        with relay, subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as far:
            far.stdout.readline()
            relay.stdin.close()
            self.assertEqual(far.wait(15), -signal.SIGKILL)

    def test_a_snapshot_replaces_no_file(self):
        (self.here / "cgperf-a.txt").write_text("old")
        self.browse_with(self.packed("cgperf-a.txt"))
        files = {path.name: path.read_text() for path in self.here.iterdir()}
        self.assertEqual(files, {"cgperf-a.txt": "old", "cgperf-a-2.txt": "new"})
