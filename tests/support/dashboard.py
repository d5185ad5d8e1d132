"""The Grafana dashboard's queries, and a real Prometheus on loopback to ask them of.

    with Story() as story, Prometheus({"synthetic": story.port}) as prometheus:
        for title, query in queries():
            prometheus.ask(query, workload="shop/.*")    # the dashboard's variables; the rest match all
"""

import http.server
import json
import re
import subprocess
import threading
import urllib.parse
from pathlib import Path

from .host import ROOT, wait_until
from .metrics import free_port, get
from .program import Json, cgperf, private_directory
from .story import write_story

DASHBOARD = ROOT / "packaging/grafana/cgperf.dashboard.json"
RULES = ROOT / "packaging/prometheus/cgperf.rules.yml"


def queries() -> list[tuple[str, str]]:
    """Those of the panels, and the series from which each variable takes its values."""
    dashboard = json.loads(DASHBOARD.read_text())
    found = [(panel["title"], target["expr"]) for panel in dashboard["panels"] for target in panel["targets"]]
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            found.append((variable["name"], f"count by ({label}) ({series})"))
    return found


def fill(query: str, **variables: str) -> str:
    """As Grafana does."""
    return re.sub(r"\$([a-z]\w*)", lambda name: variables.get(name[1], ".+"), query)


class Story:
    """Serves the metrics of the synthetic story's steady start, a second further at each scrape."""

    def __init__(self) -> None:
        recording, scrapes = write_story(Path(private_directory())), []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                scrapes.append(None)
                page = cgperf("replay", recording, "-f", "openmetrics", "-n", min(len(scrapes), 39)).stdout
                self.send_response(200)
                self.send_header("Content-Type", "text/plain; version=0.0.4")
                self.end_headers()
                self.wfile.write(page.encode())

            def log_message(self, *_: object) -> None:
                pass

        self._server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def __enter__(self) -> "Story":
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()


class Prometheus:
    """`targets` gives each instance's name and loopback port. cgperf's rules are loaded."""

    def __init__(self, targets: dict[str, int]) -> None:
        directory, self._port = Path(private_directory()), free_port()
        static = [{"targets": [f"127.0.0.1:{port}"], "labels": {"instance": name}} for name, port in targets.items()]
        (directory / "prometheus.yml").write_text(json.dumps({
            "global": {"scrape_interval": "5s", "evaluation_interval": "5s"},
            "rule_files": [str(RULES)],
            "scrape_configs": [{"job_name": "cgperf", "honor_labels": True, "static_configs": static}],
        }))
        log = directory / "log"
        with log.open("w") as output:
            self._server = subprocess.Popen(
                ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                 f"--web.listen-address=127.0.0.1:{self._port}"],
                cwd=directory, stderr=output,
            )
        wait_until(lambda: "ready to receive" in log.read_text() or self._server.poll(), "Prometheus", 60)
        assert self._server.poll() is None, log.read_text()

    def ask(self, query: str, **variables: str) -> list[Json]:
        path = "/api/v1/query?" + urllib.parse.urlencode({"query": fill(query, **variables)})
        answer = json.loads(get("127.0.0.1", self._port, path)[1])
        assert answer["status"] == "success", answer
        return answer["data"]["result"]

    def __enter__(self) -> "Prometheus":
        return self

    def __exit__(self, *_: object) -> None:
        self._server.terminate()
        self._server.wait()
