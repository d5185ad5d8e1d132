"""cgroups for one test, below a uniquely named one on the cgroup2 mount. Nothing else is touched.

    with Sandbox() as box:
        web = box.child("shop/web")
        web.work("spin", 200, cpu=0).wait()     # the commands of tests/workloads/work.c
        web.path, web.directory, web.id, web.cpu_ns()

On leaving, the processes inside are killed and the cgroups are removed.
"""

import contextlib
import errno
import os
import secrets
import signal
import subprocess
from pathlib import Path
from typing import Any, Optional

from .host import WORK, wait_until


def _cgroup2_mount() -> Path:
    for line in Path("/proc/self/mounts").read_text(errors="surrogateescape").splitlines():
        _, directory, kind = line.split(" ")[:3]
        if kind == "cgroup2":
            return Path(directory)
    raise AssertionError("these tests need cgroup2 to be mounted")


class Cgroup:
    """`path` is as cgperf prints it; `directory` is under the mount."""

    def __init__(self, directory: Path, path: str, processes: list[subprocess.Popen]) -> None:
        directory.mkdir(exist_ok=True)
        self.directory = directory
        self.path = path
        self.id = directory.stat().st_ino
        self._processes = processes

    def child(self, relative: str) -> "Cgroup":
        """Makes it, and any cgroups on the way, unless they exist."""
        name, _, rest = relative.partition("/")
        if name in ("", ".", ".."):
            raise ValueError(f"{relative!r} is not below {self.path}")
        child = Cgroup(self.directory / name, f"{self.path}/{name}", self._processes)
        return child.child(rest) if rest else child

    def joining(self) -> list[object]:
        """A prefix that runs a command here."""
        return ["sh", "-c", 'echo 0 >"$0/cgroup.procs" && exec "$@"', self.directory]

    def spawn(self, *command: object, **options: Any) -> subprocess.Popen:
        """Starts any program here; a shell's joining and exec are charged here too."""
        return self._start([*self.joining(), *command], options)

    def work(
        self, *args: object, cpu: Optional[int] = None, comm: Optional[str] = None, **options: Any
    ) -> subprocess.Popen:
        """Starts `work ARGS`, which joins this cgroup just before it begins."""
        pin = [] if cpu is None else ["--cpu", cpu]
        name = [] if comm is None else ["--comm", comm]
        return self._start([WORK, *pin, *name, "--cgroup", self.directory, *args], options)

    def _start(self, command: list[object], options: dict[str, Any]) -> subprocess.Popen:
        options = {"stdin": subprocess.DEVNULL} | options
        self._processes.append(subprocess.Popen([str(word) for word in command], **options))
        return self._processes[-1]

    def adopt(self, process: subprocess.Popen) -> None:
        """Moves a running child of the test here."""
        self.write("cgroup.procs", process.pid)

    def read(self, file: str) -> str:
        return (self.directory / file).read_text()

    def write(self, file: str, value: object) -> None:
        (self.directory / file).write_text(str(value))

    def cpu_stat(self) -> dict[str, int]:
        pairs = (line.split() for line in self.read("cpu.stat").splitlines())
        return {key: int(value) for key, value in pairs}

    def cpu_ns(self) -> int:
        """The subtree's CPU time, by the kernel's own account."""
        return self.cpu_stat()["usage_usec"] * 1000

    def remove(self) -> None:
        """Kills what runs in the subtree, and removes it."""
        wait_until(self._try_to_remove, f"{self.directory} to empty")

    def _try_to_remove(self) -> bool:
        # find descends by file descriptor, so neither depth nor the length of a path limits it.
        self._kill()
        removal = ["find", self.directory, "-depth", "-type", "d", "-delete"]
        subprocess.run(removal, stderr=subprocess.DEVNULL, check=False)
        return not self.directory.exists()

    def _kill(self) -> None:
        try:
            self.write("cgroup.kill", 1)
        except OSError as error:
            # Before Linux 5.14 there is no cgroup.kill, and a threaded cgroup refuses it.
            if error.errno not in (errno.ENOENT, errno.EACCES, errno.EOPNOTSUPP):
                raise
            for threads in self.directory.glob("**/cgroup.threads"):
                with contextlib.suppress(OSError):
                    for thread in threads.read_text().split():
                        # Zero stands for a task outside this PID namespace.
                        if int(thread) > 0:
                            os.kill(int(thread), signal.SIGKILL)


class Sandbox(Cgroup):
    def __init__(self) -> None:
        self.mount = _cgroup2_mount()
        self.name = f"cgperf-test-{secrets.token_hex(4)}"
        super().__init__(self.mount / self.name, f"/{self.name}", [])

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        self.remove()
        for process in self._processes:
            # Leaving a Popen closes its pipes and reaps it.
            with contextlib.suppress(BrokenPipeError), process:
                pass

    def __enter__(self) -> "Sandbox":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
