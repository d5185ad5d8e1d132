"""The base of the tests of `cgperf --ssh`: each has an sshd, a cgroup and a directory of its own."""

import os
import unittest
from pathlib import Path

from .host import CGPERF, wait_until
from .program import Background, cgperf, private_directory
from .sandbox import Sandbox
from .sshd import Sshd
from .terminal import Terminal

AWKWARD = "it's $HOME; a b"


class OnAHost(unittest.TestCase):
    """Every test also checks that nothing is left on the host."""

    def setUp(self):
        self.host = self.enterContext(Sshd())
        self.here = Path(private_directory())
        self.box = self.enterContext(Sandbox())

    def tearDown(self):
        try:
            wait_until(lambda: not self.host.leftovers(), "the host to be clean")
        except AssertionError:
            self.fail(f"left on the host: {self.host.leftovers()}")

    def run_as(self, user, *args, **options):
        """With no terminal, as from cron."""
        options = {"env": self.host.env, "cwd": self.here, "start_new_session": True} | options
        return cgperf("--ssh", user, *args, **options)

    def start(self, *args):
        return self.enterContext(Background("--ssh", "trusted", *args, env=self.host.env, cwd=self.here))

    def in_terminal(self, line):
        """A shell's command line, after which the terminal stays and shows the status."""
        env = {"PATH": f"{os.path.dirname(CGPERF)}:{self.host.env['PATH']}"}
        command = ["sh", "-c", f"trap : INT; {line}; echo status $?; exec cat"]
        return self.enterContext(Terminal(command=command, env=env, cwd=self.here, size=(150, 30)))
