"""Runs `cgperf serve --listen` on a free loopback port, and reads what it exports.

    with Server("-d", "0.1", box.path) as server:
        box.work("spin", 200).wait()
        used = server.so_far().sum("cgperf_cpu_seconds_total", cgroup=box.path)
    Page(text).sum("cgperf_events_total", event="page-faults")
"""

import gzip
import http.client
import re
import socket
import subprocess
import time
from typing import Any

from .host import wait_until
from .program import Background

_SERIES = re.compile(r'(\w+)(?:\{((?:\w+="(?:[^"\\]|\\[\\"n])*",?)+)\})? ([0-9.]+)')
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def get(host: str, port: int, path: str, **headers: str) -> tuple[http.client.HTTPResponse, str]:
    connection = http.client.HTTPConnection(host, port, timeout=15)
    try:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        body = response.read()
        gzipped = response.getheader("Content-Encoding") == "gzip"
        return response, (gzip.decompress(body) if gzipped else body).decode()
    finally:
        connection.close()


class Page:
    """One whole exposition, in which no series appears twice."""

    def __init__(self, text: str) -> None:
        assert text.endswith("\n# EOF\n"), f"cut short: {text[-200:]!r}"
        lines = [line for line in text.split("\n")[:-1] if not line.startswith("#")]
        assert len({line.rpartition(" ")[0] for line in lines}) == len(lines), "a duplicate series"
        self.text = text
        self.series: list[tuple[str, dict[str, str], float]] = []
        for line in lines:
            match = _SERIES.fullmatch(line)
            assert match, f"malformed: {line!r}"
            pairs = _LABEL.findall(match[2] or "")
            labels = {name: re.sub(r"\\(.)", r"\1", value) for name, value in pairs}
            self.series.append((match[1], labels, float(match[3])))

    def values(self, name: str, **labels: str) -> list[float]:
        return [v for n, has, v in self.series if n == name and labels.items() <= has.items()]

    def sum(self, name: str, **labels: str) -> float:
        values = self.values(name, **labels)
        assert values, f"no {name} with {labels}"
        return sum(values)

    def cgroups(self) -> set[str]:
        return {labels["cgroup"] for _, labels, _ in self.series if "cgroup" in labels}

    def lint(self) -> None:
        command = ["promtool", "check", "metrics"]
        result = subprocess.run(command, input=self.text, text=True, capture_output=True)
        assert result.returncode == 0, result.stdout + result.stderr


class Server(Background):
    """Serving by the time it is entered. `listen` is the option's value, with {} for the port."""

    def __init__(
        self, *args: object, listen: str = "{}", host: str = "127.0.0.1", **options: Any
    ) -> None:
        self.host, self.port = host, free_port()
        super().__init__("serve", "--listen", listen.format(self.port), *args, **options)
        try:
            wait_until(lambda: "serving" in self.stderr or self.process.poll() is not None, "serve")
            assert self.process.poll() is None, self.stderr
        except BaseException:
            self.stop()
            raise

    def scrape(self) -> Page:
        return Page(get(self.host, self.port, "/metrics")[1])

    def so_far(self) -> Page:
        """A page that covers this moment."""
        now = time.time()
        for _ in range(2):
            wait_until(lambda: self._sampled() > now, "a new sample")
            now = self._sampled()
        return self.scrape()

    def _sampled(self) -> float:
        return self.scrape().sum("cgperf_sample_timestamp_seconds")

    def __enter__(self) -> "Server":
        return self
