"""What the tests of sharing have in common. Each test has a socket of its own.

    class Viewers(SharingTest):
        def test_it(self):
            collector, viewer = self.viewer(), self.viewer()
            greeting = Client(self, self.box.child("tenant")).greeting
"""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys

from .exact import LiveCase
from .program import Reports, private_directory, total

PAGES = 20000
NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
WITHOUT_CAPABILITIES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]

# The kernel takes a socket's credentials from whoever connects it, not from whoever then uses it.
CONNECT = """
import os, socket, sys
if int(sys.argv[3]):
    os.setuid(int(sys.argv[3]))
connection = socket.socket(fileno=int(sys.argv[1]))
connection.connect(sys.argv[2])
print(flush=True)
sys.stdin.read()
"""


def held(pid, kind):
    """How many of the process's fds are of that kind."""
    count = 0
    for fd in os.listdir(f"/proc/{pid}/fd"):
        with contextlib.suppress(FileNotFoundError):
            count += bool(re.match(f"anon_inode:.?{kind}", os.readlink(f"/proc/{pid}/fd/{fd}")))
    return count


def resident_kb(pid):
    with open(f"/proc/{pid}/status") as status:
        return int(re.search(r"VmRSS:\s*(\d+)", status.read())[1])


def faults(reports, path):
    return total(reports, path, "counts", "page-faults")


def public_directory():
    path = private_directory()
    os.chmod(path, 0o755)
    return path


def warnings_of(one):
    return {each["code"]: each["message"] for each in one["warnings"]}


class SharingTest(LiveCase):
    def setUp(self):
        super().setUp()
        self.stack = contextlib.ExitStack()
        self.addCleanup(self.stack.close)
        self.directory = public_directory()
        self.socket = os.path.join(self.directory, "socket")
        self.options = ["--socket", self.socket, "-e", "page-faults"]

    def viewer(self, delay=0.2):
        return self.stack.enter_context(Reports(*self.options, "-d", delay, self.box.path))

    def assert_one_counts(self, processes):
        pids = [each.process.pid for each in processes]
        counting = [pid for pid in pids if held(pid, "perf_event")]
        self.assertEqual(len(counting), 1)
        self.assertEqual([pid for pid in pids if held(pid, "bpf")], counting)

    def assert_all_see_known_work(self, viewers, name):
        work = self.box.child(name)
        work.work("touch", PAGES).wait()
        work.work("spin", 200).wait()
        for viewer in viewers:
            reports = viewer.so_far()
            self.assert_faults(faults(reports, work.path), PAGES, reports)
            self.assert_cpu(total(reports, work.path, "cpu_ns"), work.cpu_ns())


class Client:
    """Speaks the protocol over a connection that a process in `cgroup` made."""

    def __init__(self, test, cgroup, uid=NOBODY, prefix=()):
        self.socket = test.stack.enter_context(socket.socket(socket.AF_UNIX))
        fd = self.socket.fileno()
        self.process = cgroup.spawn(
            *(*prefix, sys.executable, "-c", CONNECT, fd, test.socket, uid),
            pass_fds=[fd],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        test.assertEqual(self.process.stdout.readline(), b"\n")
        self.socket.settimeout(20)
        self.lines = test.stack.enter_context(self.socket.makefile("rb"))
        self.heard = []
        self.greeting = self.read()

    def read(self):
        with contextlib.suppress(ConnectionResetError):
            if line := self.lines.readline():
                self.heard.append(json.loads(line))
                return self.heard[-1]
        return None

    def send(self, ask, **members):
        self.socket.sendall(json.dumps({"ask": ask, **members}).encode() + b"\n")

    def ask(self, ask, **members):
        """The last message of the answer, or None if the connection was closed."""
        self.send(ask, **members)
        while (message := self.read()) and message["share"] in ("background", "part"):
            pass
        return message
