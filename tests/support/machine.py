"""A whole Debian 13 in QEMU, with systemd, sshd and container runtimes, that stays up between commands.

    with Machine() as machine:
        machine.put(BUILD / "some/file")                # into /usr/local/bin, or to="/a/directory"
        machine.run("systemctl start docker && docker import /root/image.tar work")
        machine.report("-d 1")

`cgperf` (the static file) and `work` are on its PATH. /root/image.tar is a root file system of busybox and
`work`, to import as an image. No runtime is started. The user `ann` has no privileges. The guest
can reach no network; `forwarded` ports of its address are reached at the same ports of our loopback.
"""

import base64
import shutil
import subprocess
import tarfile
import tempfile
import time
from pathlib import Path
from typing import Sequence

from .host import BUILD, ROOT, WORK
from .metrics import free_port
from .program import Json, json_lines

ADDRESS = "10.0.2.15"
NEEDLESS = ("ldconfig", "systemd-udev-trigger", "serial-getty@ttyS0", "getty-static", "user@0")
NETWORK = f"""[Service]
ExecStartPre=modprobe virtio_net
ExecStartPre=ip address replace {ADDRESS}/24 dev eth0
ExecStartPre=ip link set eth0 up
ExecStartPre=ip route replace default via 10.0.2.2
TimeoutStartSec=infinity
"""


def fetch(*what: str) -> Path:
    return Path(subprocess.check_output([ROOT / "packaging/fetch", *what], text=True).strip())


def write_root_file_system(path: Path) -> None:
    """A tar file of busybox, with a link for each of its commands, and `work`."""
    busybox = fetch("busybox", "amd64")
    with tarfile.open(path, "w") as tar:
        for name in ("bin", "dev", "etc", "proc", "run", "sys", "tmp", "usr"):
            directory = tarfile.TarInfo(name)
            directory.type, directory.mode = tarfile.DIRTYPE, 0o755
            tar.addfile(directory)
        tar.add(busybox, "bin/busybox")
        tar.add(WORK, "bin/work")
        for name in set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}:
            link = tarfile.TarInfo(f"bin/{name}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            tar.addfile(link)


class Machine:
    def __init__(self, forwarded: Sequence[int] = ()) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="cgperf-machine."))
        self.ssh_config = self.directory / "ssh_config"
        self.ssh = ["ssh", "-F", str(self.ssh_config)]
        self._forwarded = forwarded
        self._processes: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> "Machine":
        try:
            self._boot()
            write_root_file_system(self.directory / "image.tar")
            self.put(self.directory / "image.tar", to="/root")
            self.put(BUILD / "static/cgperf", WORK)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for process in reversed(self._processes):
            process.kill()
            process.wait()
        shutil.rmtree(self.directory)

    def spawn(self, *command: object) -> None:
        """Starts a program on the host that ends with the machine. Its output is in `directory`/NAME.log."""
        with open(self.directory / f"{Path(str(command[0])).name}.log", "ab") as log:
            process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *map(str, command)],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=self.directory,
            )
        self._processes.append(process)

    def attempt(self, script: str, timeout: float = 300) -> subprocess.CompletedProcess[str]:
        """Runs a bash script as root, under `set -e`."""
        return subprocess.run(
            [*self.ssh, "guest", f"set -e\n{script}"],
            stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="surrogateescape",
            timeout=timeout, check=False,
        )

    def run(self, script: str, timeout: float = 300) -> str:
        """The standard output of a script that must succeed."""
        result = self.attempt(script, timeout)
        if result.returncode != 0:
            raise AssertionError(f"{script}\nended with {result.returncode}:\n{result.stdout}{result.stderr}")
        return result.stdout

    def report(self, arguments: str = "") -> Json:
        """One report of every cgroup, idle or not."""
        return json_lines(self.run(f"cgperf -f json -a -n 1 -d 0.5 {arguments}"))[0]

    def put(self, *files: object, to: str = "/usr/local/bin") -> None:
        with tempfile.TemporaryFile() as archive:
            with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
                for file in files:
                    tar.add(str(file), Path(str(file)).name)
            archive.seek(0)
            subprocess.run([*self.ssh, "guest", f"mkdir -p {to} && tar -xo -C {to}"], stdin=archive, check=True)

    def offer(self, port: int) -> None:
        """Lets the guest reach a port of our loopback, at the same port of its own."""
        subprocess.run([*self.ssh, "-O", "forward", "-R", f"{port}:127.0.0.1:{port}", "guest"], check=True)

    def _boot(self) -> None:
        files, port, key = fetch("runtimes"), free_port(), self.directory / "key"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        self.ssh_config.write_text(f"""Host guest
            HostName 127.0.0.1
            Port {port}
            User root
            IdentityFile {key}
            IdentitiesOnly yes
            BatchMode yes
            LogLevel ERROR
            StrictHostKeyChecking accept-new
            UserKnownHostsFile {self.directory}/known_hosts
            ControlPath {self.directory}/control
        """)
        credentials = {
            "ssh.authorized_keys.root": key.with_suffix(".pub").read_text(),
            "systemd.unit-dropin.ssh.service": NETWORK,
        }
        forwards = [(port, 22), *((each, each) for each in self._forwarded)]
        self.spawn(
            "qemu-system-x86_64", "-machine", "q35", "-accel", "tcg", "-m", 2048,
            "-nodefaults", "-no-reboot", "-display", "none", "-serial", "file:console.log",
            "-kernel", files / "vmlinuz", "-initrd", files / "initrd",
            "-append", "console=ttyS0 root=/dev/nvme0n1 rootfstype=ext4 rw quiet panic=-1 no_timer_check"
            " net.ifnames=0 mitigations=off nosoftlockup systemd.default_timeout_start_sec=600"
            " systemd.ssh_auto=no" + "".join(f" systemd.mask={unit}.service" for unit in NEEDLESS),
            "-drive", f"file={files}/disk,format=raw,if=none,id=disk,snapshot=on",
            "-device", "nvme,drive=disk,serial=disk", "-device", "virtio-rng-pci",
            "-nic", "user,model=virtio-net-pci,restrict=on"
            + "".join(f",hostfwd=tcp:127.0.0.1:{ours}-{ADDRESS}:{theirs}" for ours, theirs in forwards),
            *(word for name, text in credentials.items() for word in (
                "-smbios", f"type=11,value=io.systemd.credential.binary:{name}={base64.b64encode(text.encode()).decode()}")),
        )
        qemu = self._processes[-1]
        # One connection carries every command, since a key exchange takes seconds under emulation.
        while qemu.poll() is None:
            self.spawn(*self.ssh, "-MN", "-o", "ConnectTimeout=30", "guest")
            while self._processes[-1].poll() is None:
                if (self.directory / "control").exists():
                    return
                time.sleep(0.2)
            time.sleep(1)
        logs = "".join(path.read_text(errors="replace")[-3000:] for path in self.directory.glob("*.log"))
        raise AssertionError(f"the guest stopped before sshd answered:\n{logs}")
