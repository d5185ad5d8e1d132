"""A real sshd on loopback, with its own keys, users, sudoers and /run in a private mount namespace.

    with Sshd() as host:
        cgperf("--ssh", "root", "doctor", env=host.env)    # the hosts are named for their USERS
        host.install("cgperf", CGPERF)                      # onto the PATH there
        host.drop()                                         # cuts every connection
        assert host.leftovers() == []

Its cgroups and processes are this machine's. `host.env` has an `ssh` that reads only `host.config`.
"""

import contextlib
import os
import shlex
import shutil
import socket
import subprocess
import threading
from pathlib import Path

from .host import wait_until
from .program import private_directory

PASSWORD = "open sesame"
# From `openssl passwd -6 -salt cgperf 'open sesame'`.
HASH = "$6$cgperf$Xxq4e8koK/yLgkbVA1RG/GgHSjTr7hCGTZAgBysozQAK4IFgnzdBkBzX7.I0..kiNQe0onE70WKN9c.jHaXts1"
# Each one's uid, and line in sudoers.
USERS = {
    "root": (0, None),
    "trusted": (64201, "NOPASSWD: ALL"),
    "asked": (64202, "ALL"),
}
START = """
mount -t tmpfs -o mode=755 tmpfs /run && mkdir /run/sshd
for file in passwd shadow sudoers; do mount --bind "$0/$file" "/etc/$file"; done
mount -t tmpfs tmpfs /var/tmp
exec "$@"
"""


def _copy(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


class Sshd:
    """With `direct`, clients reach it with no proxy in between, and drop() does nothing."""

    def __init__(self, direct: bool = False) -> None:
        self.root = Path(private_directory())
        self.root.chmod(0o755)
        self.bin, self.tmp, self.home = (self.root / name for name in ("bin", "it's tmp", "home"))
        for directory in (self.bin, self.tmp, self.home, self.root / "client"):
            directory.mkdir()
            directory.chmod(0o1777)
        self.config, self.log = self.root / "ssh_config", self.root / "log"
        self.env = {"PATH": f"{self.root}/client:{os.environ['PATH']}"}
        self._links: list[socket.socket] = []
        self._proxy = socket.create_server(("127.0.0.1", 0))
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self._write_users()
        self._write_configuration(self._port if direct else self._proxy.getsockname()[1])
        sshd = [shutil.which("sshd"), "-D", "-E", self.log, "-f", self.root / "sshd_config"]
        self._server = subprocess.Popen(["unshare", "-m", "sh", "-ec", START, self.root, *sshd])
        wait_until(lambda: self.log.exists() and "listening" in self.log.read_text(), "sshd")
        threading.Thread(target=self._accept, daemon=True).start()

    def _write_users(self) -> None:
        accounts = {name: uid for name, (uid, _) in USERS.items()} | {"sshd": 64200, "nobody": 65534}
        files = {
            "passwd": [f"{name}:x:{uid}:{uid}::{self.home}:/bin/bash" for name, uid in accounts.items()],
            "shadow": [f"{name}:{HASH}:20000:0:99999:7:::" for name in accounts],
            "sudoers": ["Defaults env_reset, use_pty, !fqdn, !lecture, !syslog"]
            + [f"{name} ALL=(ALL) {rule}" for name, (_, rule) in USERS.items() if rule],
        }
        for name, lines in files.items():
            (self.root / name).write_text("\n".join(lines) + "\n")
            (self.root / name).chmod(0o644 if name == "passwd" else 0o440)

    def _write_configuration(self, port: int) -> None:
        root = self.root
        for key in ("host_key", "key"):
            subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", root / key], check=True)
        (root / "key.pub").chmod(0o644)
        (root / "known_hosts").write_text(f"test {(root / 'host_key.pub').read_text()}")
        # From OpenSSH 9.8 on, sshd runs other programs, which lie beside it if it was only unpacked.
        helpers = Path(shutil.which("sshd")).parents[1].glob("lib/openssh/sshd-*")
        (root / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self._port}\nHostKey {root}/host_key\nPidFile none\n"
            f"AuthorizedKeysFile {root}/key.pub\nAuthenticationMethods publickey\nStrictModes no\n"
            f'SetEnv PATH={self.bin}:/usr/bin:/bin "TMPDIR={self.tmp}"\n'
            + "".join(f"Sshd{helper.name[5:]}Path {helper}\n" for helper in helpers)
        )
        self.config.write_text(
            "".join(f"Host {name}\nUser {name}\n" for name in USERS)
            + f"Host *\nHostName 127.0.0.1\nPort {port}\nHostKeyAlias test\nBatchMode yes\n"
            f"IdentityFile {root}/key\nIdentityAgent none\nUserKnownHostsFile {root}/known_hosts\n"
        )
        self.ssh = root / "client/ssh"
        self.ssh.write_text(f'#!/bin/sh\nexec {shlex.quote(shutil.which("ssh"))} -F {self.config} "$@"\n')
        self.ssh.chmod(0o755)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                ends = (self._proxy.accept()[0], socket.create_connection(("127.0.0.1", self._port)))
                self._links += ends
                for source, target in (ends, ends[::-1]):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=_copy, args=(source, target), daemon=True).start()

    def install(self, name: str, source: str) -> None:
        shutil.copy(source, self.bin / name)

    def install_script(self, name: str, text: str) -> None:
        (self.bin / name).write_text(f"#!/bin/sh\n{text}\n")
        (self.bin / name).chmod(0o755)

    def run_inside(self, *command: object) -> None:
        """In its mount namespace."""
        subprocess.run(["nsenter", "-t", str(self._server.pid), "-m", *map(str, command)], check=True)

    def logins(self) -> int:
        return self.log.read_text().count("Accepted publickey")

    def drop(self) -> None:
        while self._links:
            with contextlib.suppress(OSError), self._links.pop() as link:
                link.shutdown(socket.SHUT_RDWR)

    def leftovers(self) -> list[str]:
        """The files in its temporary and home directories, and every process but the listener."""
        server = Path(f"/proc/{self._server.pid}")
        places = (self.tmp, self.home, server / "root/var/tmp")
        found = [str(path) for place in places for path in place.iterdir()]
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if process != server and (process / "ns/mnt").samefile(server / "ns/mnt"):
                    found.append((process / "cmdline").read_text().replace("\0", " "))
        return found

    def close(self) -> None:
        self._proxy.shutdown(socket.SHUT_RDWR)
        self._proxy.close()
        self.drop()
        self._server.terminate()
        self._server.wait()

    def __enter__(self) -> "Sshd":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
