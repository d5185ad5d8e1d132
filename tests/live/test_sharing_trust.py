"""Who counts as root, at either end of a socket that the test has made."""

import json
import os
import shutil
import subprocess
import sys

from support.host import CGPERF, wait_until
from support.program import Background, environment
from support.sharing import AS_NOBODY, WITHOUT_CAPABILITIES, Client, SharingTest, warnings_of

# Runs a command as uid 0 with every capability, in a user namespace whose maps read as the host's.
IN_TWIN_NAMESPACE = [
    sys.executable,
    "-c",
    """
import ctypes, os, sys
CLONE_NEWUSER = 0x10000000
reader, writer = os.pipe()
if not os.fork():
    os.read(reader, 1)
    for name in ("uid_map", "gid_map"):
        with open(f"/proc/{os.getppid()}/{name}", "w") as file:
            file.write("0 0 4294967295")
    os._exit(0)
result = ctypes.CDLL(None).unshare(CLONE_NEWUSER)
os.write(writer, b" ")
assert (result, os.wait()[1]) == (0, 0)
os.execvp(sys.argv[1], sys.argv[1:])
""",
]
OWN_PIDS = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]

# A mock collector. It tries to send its greeting under the viewer's PID, as a real one does.
GREET = """
import os, socket, struct, sys
listener = socket.socket(socket.AF_UNIX)
os.umask(0)
listener.bind(sys.argv[1])
listener.listen()
print(flush=True)
while True:
    connection = listener.accept()[0]
    pid = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
    line = b'{"share":"refusal","reason":"the mock was believed"}\\n'
    proof = (socket.SOL_SOCKET, socket.SCM_CREDENTIALS, struct.pack("3i", pid, 0, 0))
    try:
        connection.sendmsg([line], [proof])
    except (PermissionError, ProcessLookupError):
        connection.send(line)
"""


def without(capability):
    return ["setpriv", f"--bounding-set=-{capability}"]


class Trust(SharingTest):
    def setUp(self):
        super().setUp()
        self.mine = self.box.child("mine")
        self.program = shutil.copy(CGPERF, self.directory)

    def serve(self, prefix=()):
        arguments = ["serve", "--allow-users", *self.options]
        serve = self.stack.enter_context(Background(*arguments, prefix=prefix))
        wait_until(lambda: os.path.exists(self.socket), "the socket")
        return serve

    def start(self, prefix, *arguments):
        return self.mine.spawn(
            *(*prefix, self.program, "-f", "json", "-d", 0.1, *arguments, self.box.path),
            env=environment({"CGPERF_SOCKET": self.socket}),
            stdout=subprocess.PIPE,
        )

    def report(self, prefix):
        return json.loads(self.start(prefix).stdout.read())

    def test_root_of_a_namespace_with_the_hosts_uid_map_is_a_user(self):
        with self.serve():
            greeting = Client(self, self.mine, uid=0, prefix=IN_TWIN_NAMESPACE).greeting
            self.assertEqual((greeting["restricted"], greeting["root"]), (True, self.mine.id))
            self.assertFalse(Client(self, self.mine, uid=0).greeting["restricted"])
        self.viewer()
        refusal = Client(self, self.mine, uid=0, prefix=IN_TWIN_NAMESPACE).greeting
        self.assertIn("only root", refusal["reason"])

    def test_root_that_the_collector_may_not_inspect_is_a_user(self):
        self.serve(without("sys_ptrace"))
        self.assertTrue(Client(self, self.mine, uid=0).greeting["restricted"])

    def verdicts(self, listener_prefix, viewer_prefixes):
        """For each viewer, whether it believed a mock collector."""
        command = [*listener_prefix, sys.executable, "-c", GREET, self.socket]
        mock = self.mine.spawn(*command, stdout=subprocess.PIPE)
        self.assertEqual(mock.stdout.readline(), b"\n")
        reasons = [warnings_of(self.report(each))["not_shared"] for each in viewer_prefixes]
        os.unlink(self.socket)
        for reason in reasons:
            self.assertRegex(reason, "was believed|not trusted")
        return ["was believed" in reason for reason in reasons]

    def test_a_viewer_believes_no_uid_0_but_real_root(self):
        viewers = [[], AS_NOBODY, [*OWN_PIDS, *AS_NOBODY]]
        for name, listener, expected in (
            ("root", [], [True, True, True]),
            ("root that cannot prove it", without("sys_admin"), [True, False, False]),
            ("no capabilities", WITHOUT_CAPABILITIES, [False] * 3),
            ("another user namespace", IN_TWIN_NAMESPACE, [False] * 3),
            ("and its own PIDs", [*IN_TWIN_NAMESPACE, *OWN_PIDS], [False] * 3),
        ):
            with self.subTest(name):
                self.assertEqual(self.verdicts(listener, viewers), expected)

    def test_a_read_only_mount_is_enough_and_outlasts_a_restart(self):
        script = 'mount --bind -o ro "$0" "$0" && ! test -w "$0" && exec "$@"'
        read_only = ["unshare", "--mount", "sh", "-c", script, self.directory]
        with self.serve():
            viewer = self.start(read_only, "-b")
            reports = (json.loads(viewer.stdout.readline()) for _ in range(300))
            self.assertTrue(next(reports)["shared"])
        alone = next(each for each in reports if not each["shared"])
        self.assertIn("Read-only", warnings_of(alone)["not_shared"])
        self.serve()
        self.assertTrue(any(each["shared"] for each in reports))
