"""The distribution's own servers in a cgroup, kept busy by a client in another, all on loopback.

    with Sandbox() as box:
        nginx(box.child("server"), box.child("client"), directory)

They run until the sandbox is closed. The directory is theirs.
"""

import glob
import random
import shutil
import socket
import subprocess
from pathlib import Path

from .host import wait_until
from .sandbox import Cgroup

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
HOST = "127.0.0.1"


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def await_port(port: int) -> None:
    def listens() -> bool:
        with socket.socket() as client:
            return client.connect_ex((HOST, port)) == 0

    wait_until(listens, f"a server on port {port}")


def prose(size: int) -> str:
    """Synthetic text that compresses about as well as a page does."""
    chance = random.Random(1)
    words = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 9))) for _ in range(2000)]
    return " ".join(chance.choices(words, k=size // 5))[:size]


def nginx(server: Cgroup, client: Cgroup, directory: Path) -> None:
    """One process, which compresses a page of 64 KiB for each request."""
    port = free_port()
    (directory / "index.html").write_text(prose(64 << 10))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (directory / "nginx.conf").write_text(
        f"""daemon off; master_process off; pid {directory}/pid; events {{}}
        http {{
            access_log off; gzip on; {" ".join(f"{kind}_temp_path {directory};" for kind in kinds)}
            server {{ listen {HOST}:{port}; root {directory}; }}
        }}"""
    )
    server.spawn("nginx", "-e", directory / "log", "-c", directory / "nginx.conf")
    await_port(port)
    load = ("-t1", "-c4", "-d1h", "-H", "Accept-Encoding: gzip")
    client.spawn("wrk", *load, f"http://{HOST}:{port}/", **QUIET)


def redis(server: Cgroup, client: Cgroup, directory: Path) -> None:
    port = free_port()
    server.spawn("redis-server", "--bind", HOST, "--port", port, "--save", "", cwd=directory, **QUIET)
    await_port(port)
    load = ("-l", "-P", 32, "-r", 100000, "-n", 20000, "-t", "set,get,zadd")
    client.spawn("redis-benchmark", "-h", HOST, "-p", port, *load, **QUIET)


def postgresql(server: Cgroup, client: Cgroup, directory: Path) -> None:
    programs, port = Path(max(glob.glob("/usr/lib/postgresql/*/bin"))), free_port()
    nobody = ("setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups")
    shutil.chown(directory, "nobody")
    data = ("-D", directory / "data")
    setup = [*nobody, programs / "initdb", *data, "-U", "test", "-A", "trust", "--no-sync"]
    subprocess.run(setup, cwd=directory, check=True, **QUIET)
    # With mmap, and an IPC namespace of its own, a server that is killed leaves no shared memory.
    settings = ("-F", "-h", HOST, "-p", port, "-k", directory, "-c", "dynamic_shared_memory_type=mmap")
    server.spawn("unshare", "--ipc", *nobody, programs / "postgres", *data, *settings, cwd=directory, **QUIET)
    bench = [programs / "pgbench", "-h", HOST, "-p", str(port), "-U", "test", "postgres"]
    wait_until(lambda: subprocess.run([*bench, "-i"], check=False, **QUIET).returncode == 0, "tables", 60)
    client.spawn(*bench, "-n", "-c", 2, "-T", 3600, **QUIET)
