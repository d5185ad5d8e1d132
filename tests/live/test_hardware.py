"""Hardware events on this machine's own PMU, beside `perf stat -a -G`."""

import os
import subprocess

from support import CGPERF, WORK, Sandbox, environment, needs_pmu
from support.exact import ExactCase
from support.guest import PRELUDE, GuestRun
from support.hardware import BesidePerf, script_beside_perf
from support.program import private_directory


@needs_pmu
class RealPmu(BesidePerf, ExactCase):
    @classmethod
    def setUpClass(cls):
        path = ":".join((os.path.dirname(CGPERF), os.path.dirname(WORK), os.environ["PATH"]))
        directory = private_directory()
        with Sandbox() as box:
            # User mode only: the two programs change cgroup at different points of a switch.
            script = PRELUDE + script_beside_perf(box.mount, box.path, ":u")
            result = subprocess.run(
                ["sh", "-c", script],
                env=environment({"PATH": path, "TMPDIR": directory}),
                cwd=directory,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                check=False,
            )
        if result.returncode != 0:
            raise AssertionError(result.stdout)
        cls.output = GuestRun(result.stdout)
