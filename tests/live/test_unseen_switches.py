"""A switch that no hook sees, staged by switching CPU 0's hooks off for a moment."""

import contextlib
import ctypes
import json
import mmap
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from support import total
from support.exact import MS, LiveCase

SYS_PIDFD_GETFD = 438


@contextlib.contextmanager
def accounts_of(pid):
    """The map `cpus` of a cgperf that this test started. Its first byte enables CPU 0."""
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        if found := re.search(r"map_id:\s+(\d+)", info.read_text()):
            shown = subprocess.check_output(["bpftool", "-j", "map", "show", "id", found[1]])
            if json.loads(shown)["name"] == "cpus":
                break
    process = os.pidfd_open(pid)
    copy = ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, process, int(info.name), 0)
    os.close(process)
    with mmap.mmap(copy, mmap.PAGESIZE) as memory:
        os.close(copy)
        yield memory


class UnseenSwitches(LiveCase):
    def test_the_task_that_came_in_still_gets_its_time(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with self.watch() as reports:
            process = self.box.work("--wait", "spin", 300, cpu=0, **pipes)
            process.stdout.readline()
            reports.process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, reports.process.pid, os.WSTOPPED)
            with accounts_of(reports.process.pid) as accounts:
                self.addCleanup(os.sched_setaffinity, 0, os.sched_getaffinity(0))
                os.sched_setaffinity(0, os.sched_getaffinity(0) - {0})
                self.assertEqual(accounts[0], 1)
                before = self.box.cpu_ns()
                accounts[0] = 0
                process.stdin.close()
                while self.box.cpu_ns() < before + MS:
                    time.sleep(0.0002)
                accounts[0] = 1
                unseen = self.box.cpu_ns() - before
            process.wait()
            reports.process.send_signal(signal.SIGCONT)
            seen = reports.so_far()
        # Only the last turn has a record, should the task have had several meanwhile.
        self.assert_cpu(total(seen, self.box.path, "cpu_ns"), self.box.cpu_ns(), 3 * MS + unseen)
        self.assert_nothing_lost(seen)
