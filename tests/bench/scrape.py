"""The CPU that `cgperf serve` spends on one scrape of 1,000 cgroups, all of which run."""

import contextlib
import http.client
import re
import time

from support.servers import HOST, await_port, free_port

from .figures import MB, Figure, against, table
from .rig import Rig, check, crowd, grown, started
from .usage import cpu_ms

DELAY = 1


def _get(port: int) -> bytes:
    with contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=30)) as connection:
        connection.request("GET", "/metrics")
        response = connection.getresponse()
        check(response.status == 200, f"a scrape got status {response.status}")
        return response.read()


def _counted(body: bytes, event: str) -> set[str]:
    series = re.findall(r"^cgperf_events_total\{(.*)\} (\S+)", body.decode(), re.MULTILINE)
    labels = [
        dict(re.findall(r'(\w+)="([^"]*)"', text)) for text, value in series if float(value) > 0
    ]
    return {each.get("cgroup", "") for each in labels if each["event"] == event}


def _measure(rig: Rig, pid: int, port: int) -> list[list[object]]:
    """The page is kept until the next refresh, so scrapes are a whole interval apart."""
    requests, intervals = [], []
    for _ in rig.rounds(9):
        began, before = time.monotonic(), cpu_ms(pid)
        size = len(_get(port))
        requests.append(cpu_ms(pid) - before)
        time.sleep(max(began + DELAY - time.monotonic(), 0))
        intervals.append(cpu_ms(pid) - before)
    whole = Figure(intervals, "ms")
    return [
        ["CPU for one refresh and one scrape", whole, *against(whole, 20)],
        ["Of which during the request", Figure(requests, "ms"), "", ""],
        ["The page", Figure([size / MB], "MB"), "", ""],
    ]


def scrape(rig: Rig) -> list[str]:
    port = free_port()
    command = rig.cgperf("serve", "--listen", f"{HOST}:{port}", "-d", DELAY, shared=True)
    with grown(1000) as tree:
        running = [tree.top, *tree.spines[0][1:], *tree.spines[1][1:], *tree.others]
        with crowd(running, 400), started(command) as server:
            await_port(port)
            check(server.poll() is None, "the exporter ended")
            time.sleep(2.5 * DELAY)
            counted = _counted(_get(port), rig.events.proof)
            check(all(each.path in counted for each in running), "the exporter missed the workload")
            rows = _measure(rig, server.pid, port)
    return [table(("Measure", "cgperf", "Target", "Result"), rows)]
