"""Where the browser opens a recording, from a file and from a pipe."""

import unittest

from support import Sandbox, Terminal, cgperf
from support.program import private_directory
from support.script import MS, Script

UTC = {"TZ": "UTC"}


class Opening(unittest.TestCase):
    def test_it_opens_where_the_cgroup_first_exists(self):
        script = Script()
        for second in range(200):
            script.sample({"/late/worker" if second >= 120 else "/early": (420 * MS,)})
        with Terminal("replay", script.save(), "/late", env=UTC) as screen:
            self.assertIn("10:02:0", screen.wait_for("worker"))

    def test_a_cgroup_that_never_exists_is_an_error(self):
        script = Script()
        script.sample({"/early": (MS,)})
        with Terminal("replay", script.save(), "/late") as screen:
            self.assertEqual(screen.wait_for_exit(), 1)
            self.assertIn("no cgroup '/late'", screen.capture())

    def test_the_recording_of_a_subtree_opens_there(self):
        file = f"{private_directory()}/part"
        with Sandbox() as box:
            box.child("web/worker").work("spin", "forever")
            cgperf("record", "-o", file, "-n", 2, "-d", "0.1", f"{box.path}/web", check=True)
        for command in (f"cgperf replay {file}", f"cat {file} | cgperf replay -"):
            with self.subTest(command), Terminal(command=["sh", "-c", command]) as screen:
                screen.wait_for("worker")

    def test_a_pipe_shows_samples_as_they_come_and_keys_still_work(self):
        with Sandbox() as box:
            pipe = f"cgperf record -d 0.1 -o - {box.path} | cgperf replay - {box.path}"
            box.child("first").work("spin", "forever")
            with Terminal(command=["sh", "-c", pipe]) as screen:
                screen.wait_for("first")
                box.child("second").work("spin", "forever")
                screen.wait_for("second")
                screen.keys("q")
                self.assertEqual(screen.wait_for_exit(), 0)
