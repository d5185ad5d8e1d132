"""`kubectl cgperf` with a mock kubectl, whose pods are this machine. `runtimes` has a real cluster."""

import json
import os
import signal
import subprocess
import unittest
from pathlib import Path

from support import BUILD, ROOT, Sandbox, cgperf, environment, report, wait_until
from support.program import private_directory

# The node's root is the test's own.
KUBECTL = r"""#!/bin/bash
case "$*" in
'get pods '*) echo "$COLLECTOR" ;;
'get pod '*--watch*) echo Running && exec sleep 60 ;;
'get pod '*) echo "Running $NAMESPACE worker" ;;
'get node '*) echo worker ;;
'create '*) cat >created ;;
'delete '*) echo "$3" >deleted ;;
'exec '*) while [ "$1" != -- ]; do shift; done && shift && exec "${@/#\/proc\/1\/root//}" ;;
*) exit 9 ;;
esac
"""


class Plugin(unittest.TestCase):
    def setUp(self):
        box = self.enterContext(Sandbox())
        self.pod = box.child("web")
        self.here, programs = Path(private_directory()), Path(private_directory())
        (programs / "kubectl").write_text(KUBECTL)
        (programs / "kubectl").chmod(0o755)
        self.env = {
            "PATH": f"{programs}:{BUILD}:{os.environ['PATH']}",
            "NAMESPACE": box.path[1:],
            "COLLECTOR": "cgperf-abcde true",
        }

    def start(self, *words, child=(), **env):
        return self.enterContext(subprocess.Popen(
            [ROOT / "packaging/kubernetes/kubectl-cgperf", "web", *words, "--no-share", *child],
            env=environment(self.env | env), cwd=self.here, text=True, start_new_session=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        ))

    def finish(self, plugin, status=0):
        output, errors = plugin.communicate(timeout=30)
        self.assertEqual(plugin.returncode, status, errors)
        return output

    def test_every_command_takes_the_options_that_the_plugin_adds(self):
        for command in ("why", "profile", "record"):
            with self.subTest(command):
                words = (command, "--duration", "0.2", "-o", command)
                self.finish(self.start(*words, LC_ALL="C", NO_COLOR="1"))
                self.assertGreater((self.here / command).stat().st_size, 0)
        with self.subTest("stat"):
            self.finish(self.start("stat", child=("--", "sh", "-c", "exit 7"), LC_ALL="C", NO_COLOR="1"), 7)
        with self.subTest("doctor"):
            self.finish(self.start("doctor", LC_ALL="C", NO_COLOR="1"))

    def test_a_flame_graph_is_chosen_by_the_name_of_the_file_here(self):
        self.pod.work("spin", 5000)
        self.finish(self.start("profile", "--duration", "0.5", "-o", "a b.svg"))
        self.assertRegex((self.here / "a b.svg").read_text(), r"(?s)<svg.*main")

    def test_a_debug_pod_of_the_image_starts_at_the_pod_and_is_deleted(self):
        plugin = self.start("--image", "own/cgperf", "-d", "0.1", "-f", "json", COLLECTOR="")
        self.assertEqual(json.loads(self.finish(plugin))["cgroups"][0]["path"], self.pod.path)
        created = (self.here / "created").read_text()
        self.assertIn("image: 'own/cgperf'", created)
        self.assertIn("name: " + (self.here / "deleted").read_text(), created)

    def test_ctrl_c_ends_a_recording_whole_and_deletes_the_debug_pod(self):
        file = self.here / "run.cgperf"
        plugin = self.start("record", "--image", "own/cgperf", "-d", "0.1", "-o", file, COLLECTOR="")
        wait_until(lambda: file.exists() and cgperf("replay", file, "-f", "json").stdout, "a sample")
        os.killpg(plugin.pid, signal.SIGINT)
        self.finish(plugin)
        warnings = report("replay", file, "--total")["warnings"]
        self.assertNotIn("recording_cut", [warning["code"] for warning in warnings])
        self.assertTrue((self.here / "deleted").exists())

    def test_a_failure_leaves_the_file_that_was_there(self):
        (self.here / "old").write_text("kept")
        self.finish(self.start("--no-such-option", "-o", "old"), status=2)
        self.assertEqual((self.here / "old").read_text(), "kept")
