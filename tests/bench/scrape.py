"""The CPU that `cgperf serve` spends on one scrape of 1,000 cgroups, all of which run."""

import contextlib
import http.client
import re
import socket
import time

from support import wait_until

from .figures import MB, Figure, against, table
from .rig import Rig, check, crowd, grown, started
from .usage import cpu_ms

LOOPBACK = "127.0.0.1"
ENCODINGS = {"Plain": "identity", "Accepting gzip, as Prometheus does": "gzip"}


def _free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def _get(port: int, encoding: str) -> bytes:
    with contextlib.closing(http.client.HTTPConnection(LOOPBACK, port, timeout=30)) as connection:
        connection.request("GET", "/metrics", headers={"Accept-Encoding": encoding})
        response = connection.getresponse()
        check(response.status == 200, f"a scrape got status {response.status}")
        return response.read()


def _counted(body: bytes, event: str) -> set[str]:
    series = re.findall(r"^cgperf_events_total\{(.*)\} (\S+)", body.decode(), re.MULTILINE)
    labels = [
        dict(re.findall(r'(\w+)="([^"]*)"', text)) for text, value in series if float(value) > 0
    ]
    return {each.get("cgroup") for each in labels if each["event"] == event}


def _measure(rig: Rig, pid: int, port: int, encoding: str) -> list[object]:
    costs, body = [], b""
    for _ in rig.rounds(7):
        time.sleep(0.55)
        before = cpu_ms(pid)
        body = _get(port, encoding)
        # It may still be tidying up after the last byte.
        time.sleep(0.02)
        costs.append(cpu_ms(pid) - before)
    cost = Figure(costs, "ms")
    return [Figure([len(body) / MB], "MB"), cost, *against(cost, 20)]


def scrape(rig: Rig) -> list[str]:
    port = _free_port()
    with grown(1000) as tree:
        running = [tree.top, *tree.spines[0][1:], *tree.spines[1][1:], *tree.others]
        with crowd(running, 400), started(
            rig.cgperf("serve", "--listen", f"{LOOPBACK}:{port}", shared=True)
        ) as server:
            wait_until(lambda: server.poll() is not None or _listening(port), "the exporter")
            check(server.poll() is None, "the exporter ended")
            time.sleep(1.5)
            counted = _counted(_get(port, "identity"), rig.events.proof)
            check(all(each.path in counted for each in running), "the exporter missed the workload")
            rows = [
                [name, *_measure(rig, server.pid, port, value)] for name, value in ENCODINGS.items()
            ]
    return [table(("Scrape", "Body", "CPU", "Target", "Result"), rows)]
