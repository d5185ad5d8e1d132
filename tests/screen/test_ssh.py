"""`cgperf --ssh`, against a real sshd on loopback. The slow suite `ssh` has the rest."""

import json
import re
import shlex
import string

from support import WORK, cgperf, row, wait_until
from support.remote import AWKWARD, OnAHost
from support.screen import wait_for_cursor

PAGES = 5000


class Report(OnAHost):
    def test_known_work_is_counted_through_sudo_with_one_login_in_an_awkward_cgroup(self):
        awkward = self.box.child(AWKWARD)
        self.host.install("work", WORK)
        work = [self.host.bin / "work", "--cgroup", awkward.directory, "touch", PAGES]
        options = ["-e", "page-faults", "-f", "json", "-o", AWKWARD, awkward.path]
        result = self.run_as("trusted", "stat", *options, "--", *work)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        one = json.loads((self.here / AWKWARD).read_text())
        faults = row(one, awkward.path)["counts"]["page-faults"]
        self.assertLess(faults, PAGES + 200)
        self.assertGreaterEqual(faults + one["unattributed"]["counts"]["page-faults"], PAGES)
        self.assertEqual(self.host.logins(), 1)


class Browser(OnAHost):
    def open(self, *args):
        self.awkward = self.box.child(AWKWARD)
        self.awkward.child("web").work("spin", "forever")
        words = shlex.join(["--ssh", "trusted", "-d", "0.2", *args, self.awkward.path])
        screen = self.in_terminal(f"cgperf {words}")
        # The tree is drawn before the first interval has ended.
        screen.wait_for(re.compile(r"└── web +\d"))
        return screen

    def test_every_key_arrives(self):
        screen = self.open()
        screen.keys("Down")
        wait_for_cursor(screen, "web")
        # After Enter, ssh would take ~. as an order to hang up.
        for text in ("~." + string.punctuation, string.ascii_letters + string.digits + " é"):
            screen.keys("/", "Enter")
            screen.type("~./\x15")
            for key in text:
                screen.type(key)
            screen.wait_for(text)
            screen.keys("C-u", "Enter")
        screen.resize(100, 20)
        screen.wait_for(lambda shown: "q quit" in shown.split("\n")[19].lower())
        screen.keys("C-z", "?")
        screen.wait_for("cgperf help")
        screen.keys("C-c")
        screen.wait_for("status 0")

    def test_a_snapshot_lands_here_at_once_and_outlives_a_dropped_connection(self):
        (self.here / "kept").mkdir()
        screen = self.open("--snapshot-dir", "kept")
        screen.keys("s")
        name = re.search(r"Saved (\S+) on your own machine", screen.wait_for("Saved"))[1]
        file = self.here / "kept" / name
        text = wait_until(lambda: file.exists() and file.read_text(), "the snapshot")
        self.assertIn(AWKWARD, text)
        self.assertIn("cgperf --ssh trusted", text)
        screen.keys("S")
        history = file.with_name(re.search(r"Saved (\S+)", screen.wait_for("for cgperf replay"))[1])
        wait_until(lambda: history.exists() and history.read_bytes(), "the recording")
        self.assertIn(AWKWARD, cgperf("replay", history, "-b", "-a").stdout)
        self.host.drop()
        shown = screen.wait_for("status 1")
        self.assertIn("connection to trusted was lost", shown)
        self.assertIn(f"saved kept/{name}", shown)
        modes = ("alternate_on", "mouse_any_flag", "keypad_cursor_flag", "cursor_flag")
        self.assertEqual([screen.query(mode) for mode in modes], ["0", "0", "0", "1"])
        screen.type("echoed")
        screen.wait_for("echoed")
