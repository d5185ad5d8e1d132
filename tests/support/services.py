"""The distribution's redis, nginx, PostgreSQL and JVM as files for an x86 guest, and their clients.

    install_services(directory, ["redis", "nginx"])
    run_in_guest(". ./stage.sh; set_up_cgroups; start_redis", add=[directory], ...)
"""

import glob
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Iterable

from .host import BUILD, ROOT
from .servers import prose

SOURCES = ROOT / "tests/workloads/incidents"
COUNTING = "\"for i = 1, 100 do redis.call('incr', 'hits') end\" 0"


def wrk(port: int, path: str, connections: int, pause_ms: int = 0) -> str:
    return f"wrk -t1 -c{connections} -d1h -s requests.lua http://127.0.0.1:{port} -- {path} {pause_ms}"


def steady_client(service: str, pause_ms: int) -> str:
    """Leaves the server idle for about that long between requests."""
    return {
        "redis": f"redis-cli -r -1 -i {pause_ms / 1000} eval {COUNTING}",
        "nginx": wrk(80, "/page", 1, pause_ms),
        "postgresql": f"pgbench -n -M prepared -T 3600 -R {1000 // pause_ms} -f read.sql@9 -f write.sql@1",
        "jvm": wrk(8080, "/", 1, pause_ms),
    }[service]


def eager_client(service: str, connections: int = 1) -> str:
    """Sends the next request as soon as it has a reply."""
    return {
        "redis": f"redis-benchmark -q -n 1000000 -c {connections} eval {COUNTING}",
        "nginx": wrk(80, "/page", connections),
        "postgresql": f"pgbench -n -M prepared -T 3600 -c {connections} -f read.sql",
        "jvm": wrk(8080, "/", connections),
    }[service]


def find_program(name: str) -> Path:
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin")
    return Path(found or fetch("server", name) / "usr/sbin" / name).resolve()


def fetch(*what: str) -> Path:
    return Path(subprocess.check_output([ROOT / "packaging/fetch", *what], text=True).strip())


def copy_programs(directory: Path, *names: str) -> None:
    for name in names:
        shutil.copy(find_program(name), directory / name)


def install_redis(directory: Path) -> None:
    copy_programs(directory, "redis-cli", "redis-benchmark")
    # Debian's redis-server is a link to this file, whose own package starts no server.
    shutil.copy(find_program("redis-check-rdb"), directory / "redis-server")


def install_nginx(directory: Path) -> None:
    copy_programs(directory, "nginx", "wrk")
    (directory / "page").write_text(prose(6 << 10))


def install_postgresql(directory: Path) -> None:
    """The server finds its shared files by their place relative to itself."""
    programs = Path(max(glob.glob("/usr/lib/postgresql/*/bin")))
    shared = Path("/usr/share/postgresql", programs.parent.name, "timezonesets")
    shutil.copytree(shared, directory / shared.relative_to("/"))
    for name in ("bin/postgres", "bin/pgbench", "lib/plpgsql.so"):
        copy = directory / programs.parent.relative_to("/") / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(programs.parent / name, copy)
    (directory / "read.sql").write_text("select sum(stock) from items;\n")
    (directory / "write.sql").write_text("insert into orders values (1);\n")
    tables = "create table items as select generate_series(1, 1000) stock; create table orders (item int);"
    with tempfile.TemporaryDirectory() as scratch:
        shutil.chown(scratch, "nobody")
        as_nobody = {"user": "nobody", "cwd": scratch, "check": True, "capture_output": True, "text": True}
        options = ("-U", "test", "-A", "trust", "--no-sync", "--no-locale", "--wal-segsize=1")
        subprocess.run([programs / "initdb", "-D", "database", *options], **as_nobody)
        subprocess.run([programs / "postgres", "--single", "-F", "-D", "database", "postgres"], input=tables, **as_nobody)
        shutil.copytree(Path(scratch, "database"), directory / "database")
    # With these it writes its log directly. Buffered writes would be charged to the cgroup that it started in.
    direct = ["wal_sync_method = open_datasync", "wal_level = minimal", "max_wal_senders = 0"]
    (directory / "database/postgresql.conf").write_text("\n".join(["shared_buffers = 16MB", "jit = off", *direct]))


def install_jvm(directory: Path) -> None:
    copy_programs(directory, "wrk")
    home = find_program("javac").parents[1]
    libraries = [f"lib/lib{name}.so" for name in ("jli", "java", "jimage", "net", "extnet", "nio", "zip")]
    files = ["bin/java", "lib/jvm.cfg", "lib/modules", "lib/server/libjvm.so", "lib/server/classes.jsa"]
    for name in files + libraries + ["conf/security/java.security", "conf/net.properties"]:
        copy = directory / "jvm" / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(home / name, copy)
        # vmrun adds the libraries that executable files need.
        copy.chmod(0o755)
    subprocess.run([home / "bin/javac", "-d", directory, SOURCES / "Shop.java"], check=True)


def install_disks(directory: Path) -> None:
    copy_programs(directory, "mke2fs")
    shutil.copytree(fetch("block-modules"), directory, dirs_exist_ok=True)
    (directory / "image").write_bytes(bytes(128 << 10))


INSTALLERS = {
    "redis": install_redis,
    "nginx": install_nginx,
    "postgresql": install_postgresql,
    "jvm": install_jvm,
    "disks": install_disks,
}


def install_services(directory: Path, names: Iterable[str]) -> None:
    shutil.copytree(SOURCES, directory, dirs_exist_ok=True)
    shutil.copy(BUILD / "workloads/stream", directory)
    copy_programs(directory, "chrt")
    for name in names:
        INSTALLERS[name](directory)
