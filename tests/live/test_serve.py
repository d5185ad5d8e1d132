"""What `cgperf serve` and `-f openmetrics` export for known work."""

import contextlib
import errno
import json
import os
import socket
import subprocess
import time
import unittest
import urllib.parse
from pathlib import Path

from support import WORK, Sandbox, cgperf, wait_until
from support.metrics import Page, Server, free_port, get
from support.program import private_directory

CPU, EVENTS = "cgperf_cpu_seconds_total", "cgperf_events_total"
FAST = ("-d", "0.05", "-e", "page-faults")


class Prometheus(contextlib.AbstractContextManager):
    def __init__(self, target: int) -> None:
        home, self.port = Path(private_directory()), free_port()
        job = {"job_name": "cgperf", "static_configs": [{"targets": [f"127.0.0.1:{target}"]}]}
        settings = {"global": {"scrape_interval": "250ms"}, "scrape_configs": [job]}
        (home / "config").write_text(json.dumps(settings))
        self.process = subprocess.Popen(
            [
                "prometheus",
                f"--config.file={home}/config",
                f"--storage.tsdb.path={home}/data",
                f"--web.listen-address=127.0.0.1:{self.port}",
                "--log.level=error",
            ]
        )

    def ask(self, api, **parameters):
        try:
            query = urllib.parse.urlencode(parameters)
            response, body = get("127.0.0.1", self.port, f"/api/v1/{api}?{query}")
        except ConnectionError:
            return None
        return json.loads(body)["data"] if response.status == 200 else None

    def query(self, text):
        data = self.ask("query", query=text)
        return [float(each["value"][1]) for each in data["result"]] if data else []

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


class Exporting(unittest.TestCase):
    def assert_cpu(self, seconds, cgroup):
        expected = cgroup.cpu_ns() / 1e9
        self.assertAlmostEqual(seconds, expected, delta=0.02 + expected * 0.1)

    def test_promql_returns_known_cpu_use_and_faults(self):
        with Sandbox() as box:
            busy, faulty = box.child("busy"), box.child('fa"ul\\ty {é} \x1b\udcff')
            with Server(*FAST, box.path) as server, Prometheus(server.port) as prometheus:
                busy.work("spin", 500).wait()
                faulty.work("touch", 20000).wait()
                done = f"cgperf_sample_timestamp_seconds > {time.time() + 0.2}"
                wait_until(lambda: prometheus.query(done), "Prometheus to scrape", 60)
                [seconds] = prometheus.query(f'sum({CPU}{{cgroup="{busy.path}"}})')
                label = json.dumps(box.path + '/fa"ul\\ty {é} \\x1b\\xff')
                [faults] = prometheus.query(f'{EVENTS}{{event="page-faults",cgroup={label}}}')
                # Only in OpenMetrics does a counter's family lack its suffix.
                metadata = prometheus.ask("metadata")
                server.scrape().lint()
            self.assert_cpu(seconds, busy)
            self.assertAlmostEqual(seconds, 0.5, delta=0.1)
            self.assertAlmostEqual(faults, 20050, delta=50)
            self.assertEqual(metadata["cgperf_cpu_seconds"][0]["type"], "counter")

    def test_depth_bounds_the_series_and_keeps_the_sum(self):
        with Sandbox() as box, Server(*FAST, "--depth", 1, box.path) as server:
            box.child("a/b/c").work("touch", 10000).wait()
            page = server.so_far()
            self.assertEqual(page.cgroups(), {box.path, box.path + "/a"})
            self.assertAlmostEqual(page.sum(EVENTS, cgroup=box.path + "/a"), 10050, delta=50)

    def test_restarted_service_goes_on_counting(self):
        with Sandbox() as box:
            service = box.child("service")
            with Server(*FAST, service.path) as server:
                for _ in range(3):
                    box.child("service").work("touch", 10000).wait()
                    service.remove()
                self.assertAlmostEqual(server.so_far().sum(EVENTS), 30150, delta=150)

    def test_storm_leaves_bounded_series_and_the_right_sum(self):
        with Sandbox() as box, Server(*FAST, box.path) as server:
            box.child("maker").work("churn", box.directory, 1500, 1).wait()
            page = server.so_far()
            self.assertTrue(1000 <= len(page.cgroups()) < 1200, len(page.cgroups()))
            self.assertAlmostEqual(page.sum(CPU), box.cpu_ns() / 1e9, delta=box.cpu_ns() / 5e9)

    def test_stat_gives_the_counts_of_its_command(self):
        with Sandbox() as box:
            command = (WORK, "--cgroup", box.directory, "touch", 10000)
            result = cgperf("stat", *FAST, "-f", "openmetrics", "-o", "-", box.path, "--", *command)
        page = Page(result.stdout)
        page.lint()
        self.assertAlmostEqual(page.sum(EVENTS, cgroup=box.path), 10050, delta=50)


class Recording(unittest.TestCase):
    def test_replay_exports_the_counts_that_were_served(self):
        directory = Path(private_directory())
        with Sandbox() as box, Server(*FAST, "--record", directory, box.path) as server:
            box.child("job").work("touch", 10000).wait()
            served = server.so_far().sum(EVENTS)
        [recording] = directory.iterdir()
        self.assertAlmostEqual(served, 10050, delta=50)
        for how in ("--total", "-b"):
            result = cgperf("replay", recording, how, "-f", "openmetrics", "-o", directory / "out")
            self.assertEqual(result.returncode, 0, result.stderr)
            page = Page((directory / "out").read_text())
            page.lint()
            self.assertEqual(page.sum(EVENTS), served)

    def test_recordings_stay_within_their_size_across_restarts(self):
        directory = Path(private_directory())
        options = ("--record", directory, "--max-size", "16k", "-d", "10ms", "--duration", 0.7)
        with Sandbox() as box:
            for _ in range(3):
                result = cgperf("serve", *options, box.path)
                self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertTrue(4096 < sum(file.stat().st_size for file in directory.iterdir()) <= 16384)
        self.assertNotIn("00000001", min(file.name for file in directory.iterdir()))
        joined = Path(private_directory(), "joined")
        joined.write_bytes(b"".join(file.read_bytes() for file in sorted(directory.iterdir())))
        whole = cgperf("replay", directory, "-f", "json")
        self.assertEqual((whole.returncode, whole.stdout), (0, cgperf("replay", joined, "-f", "json").stdout))

    def test_full_disk_stops_only_the_recording_and_only_for_a_while(self):
        disk = private_directory()
        full = 'mount -t tmpfs -o size=256k none "$0"; cat /dev/zero >"$0/filler"; exec "$@"'
        prefix = ("unshare", "--mount", "sh", "-c", full, disk)
        options = (*FAST, "--record", f"{disk}/kept")
        with Sandbox() as box, Server(*options, box.path, prefix=prefix) as server:
            inside = Path(f"/proc/{server.process.pid}/root{disk}")

            def failing():
                return server.so_far().values("cgperf_warning", code="not_recording")

            self.assertTrue(failing())
            self.assertIn("not recording for now", server.stderr)
            (inside / "filler").unlink()
            wait_until(lambda: not failing(), "the recording to resume", 30)
            self.assertTrue(any(file.stat().st_size for file in (inside / "kept").iterdir()))
            with contextlib.suppress(OSError):
                (inside / "filler").write_bytes(bytes(1 << 20))
            wait_until(failing, "the disk to fill again")
            self.assertEqual(server.stop(), 0)

    def test_a_wrong_directory_stops_it_whatever_its_name_says(self):
        for name in ("absent", os.strerror(errno.ENOSPC)):
            result = cgperf("serve", "--record", f"/dev/null/{name}", timeout=10)
            self.assertEqual(result.returncode, 1)
            self.assertIn("cannot record in", result.stderr)


class BadClients(unittest.TestCase):
    def setUp(self):
        stack = contextlib.ExitStack()
        self.addCleanup(stack.close)
        self.keep = stack.enter_context
        box = self.keep(Sandbox())
        # A page larger than any socket's buffers.
        for number in range(1200):
            box.child(f"{'p' * 250}/{'q' * 250}/{'r' * 250}/{number:0250}")
        no_quarantine = {"ASAN_OPTIONS": "exitcode=99:quarantine_size_mb=0"}
        self.server = self.keep(Server(*FAST, box.path, env=no_quarantine))
        self.page_kib = len(self.server.scrape().text) // 1024
        self.files = self.open_files()
        self.memory = self.status("VmHWM")

    def status(self, key):
        text = Path(f"/proc/{self.server.process.pid}/status").read_text()
        return int(text.partition(f"{key}:")[2].split()[0])

    def open_files(self):
        return len(os.listdir(f"/proc/{self.server.process.pid}/fd"))

    def connect(self, data):
        client = self.keep(socket.socket())
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.settimeout(15)
        client.connect(("127.0.0.1", self.server.port))
        with contextlib.suppress(ConnectionError):
            client.sendall(data)
        return client

    def assert_unharmed(self, pages):
        self.assertEqual(self.server.so_far().sum("cgperf_gaps_total"), 0)
        self.assertLess(self.status("VmHWM") - self.memory, pages * self.page_kib + 4096)

    def test_malformed_and_oversized_requests_are_refused(self):
        start = b"GET /metrics HTTP/1.1\r\n"
        for request in (
            b"\x16\x03\x01\x00\xff\r\n\r\n",
            b"GET\r\n\r\n",
            b"GET /../etc/passwd HTTP/1.1\r\n\r\n",
            b"POST /metrics HTTP/1.1\r\nContent-Length: 0\r\n\r\n",
            start + b"no colon\r\n\r\n",
            start + b"Content-Length: -1\r\n\r\n",
            start + b"Content-Length: 99999999999\r\n\r\n",
            start + b"A: b\r\n" * 5000 + b"\r\n",
        ):
            with self.subTest(request[:50]):
                self.assertRegex(self.connect(request).recv(12), rb"HTTP/\d\.\d (4\d\d|501)")
        for opening in (b"", start, start + b"Transfer-Encoding: chunked\r\n\r\n", start + b"\r\n"):
            with self.subTest(opening), self.assertRaises(ConnectionError):
                client = self.connect(opening)
                for _ in range(256):
                    client.sendall(b"1" * (1 << 20))
        self.assert_unharmed(pages=4)

    def test_slow_clients_are_bounded_and_lock_nobody_out(self):
        clients = [self.connect(b"GET /metrics HTTP/1.1\r\nA: ") for _ in range(300)]
        self.assert_unharmed(pages=4)
        self.assertLessEqual(self.open_files(), self.files + 66)
        with self.assertRaises(ConnectionError):
            for _ in range(150):
                clients[-1].sendall(b"b")
                time.sleep(0.1)

    def test_clients_that_never_read_hold_few_pages(self):
        for _ in range(40):
            self.connect(b"GET /metrics HTTP/1.0\r\nConnection: keep-alive\r\n\r\n" * 3)
            time.sleep(0.06)
        self.assert_unharmed(pages=10)
