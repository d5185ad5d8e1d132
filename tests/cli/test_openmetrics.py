"""OpenMetrics in files, serve's options, and what is shipped for a fleet."""

import json
import os
import re
import socket
import subprocess
import unittest
from pathlib import Path

from support import CGPERF, ROOT, Background, cgperf, wait_until
from support.metrics import Page, Server, get
from support.program import private_directory
from support.script import MS, SECOND, Script

OPENMETRICS = ("-f", "openmetrics", "-d", "0.02", "--depth", 1)
OBSERVED = "cgperf_observed_seconds_total"


def page_with_turns():
    """A synthetic second on two counters. In IPC's turn, IPC is 2; in the other, MPKI is 5."""
    members = {"spec": ["instructions", "r4844"], "slot": [26, 25], "group": [27, 27]}
    events = ("cycles", "instructions", "cache-misses=r4844")
    script, no_misses = Script(events, cache_level="L3", members=members), 1 << 2
    script.sample({"/system.slice/db.service": (SECOND, 10**9, 2 * 10**9)}, absent=no_misses)
    script.samples[0]["cgroups"] |= {
        "uncounted_ns": [400 * MS],
        "missing": [no_misses],
        "slot27": [400 * MS],
        "slot26": [6 * 10**8],
        "slot25": [3 * 10**6],
    }
    return Page(cgperf("replay", "-f", "openmetrics", script.save()).stdout)


class Files(unittest.TestCase):
    def setUp(self):
        self.directory = Path(private_directory())
        self.file = self.directory / "cgperf.prom"

    def test_counters_run_from_the_start(self):
        texts = cgperf(*OPENMETRICS, "-n", 10).stdout.split("# EOF\n")[:-1]
        pages = [Page(text + "# EOF\n") for text in texts]
        seconds = [page.sum(OBSERVED) for page in pages]
        self.assertEqual(seconds, sorted(set(seconds)))
        self.assertGreater(seconds[9], 0.18)
        pages[9].lint()

    def test_a_reader_always_finds_one_whole_report(self):
        with Background(*OPENMETRICS, "-b", "-o", self.file, umask=0o022):
            wait_until(self.file.exists, "the first report")
            with self.file.open() as early:
                first = Page(early.read())
                later = first.sum(OBSERVED) + 0.3
                wait_until(lambda: Page(self.file.read_text()).sum(OBSERVED) > later, "reports")
                early.seek(0)
                self.assertEqual(early.read(), first.text)
        self.assertEqual(os.listdir(self.directory), [self.file.name])
        self.assertEqual(self.file.stat().st_mode & 0o777, 0o644)

    def test_a_link_and_the_mode_survive(self):
        link = self.directory / "link"
        self.file.touch(0o600)
        link.symlink_to(self.file)
        self.assertEqual(cgperf(*OPENMETRICS, "-o", link).returncode, 0)
        self.assertTrue(link.is_symlink())
        self.assertEqual(self.file.stat().st_mode & 0o777, 0o600)
        Page(self.file.read_text()).lint()

    def test_a_fifo_is_written_not_replaced(self):
        os.mkfifo(self.file)
        with Background(*OPENMETRICS, "-o", self.file):
            Page(self.file.read_text()).lint()
        self.assertTrue(self.file.is_fifo())

    def test_a_failed_write_keeps_the_last_report(self):
        self.file.write_text("earlier")
        result = cgperf(*OPENMETRICS, "-o", self.file, prefix=("prlimit", "--fsize=100"))
        self.assertEqual(result.returncode, 1)
        self.assertIn("free some space", result.stderr)
        self.assertEqual(self.file.read_text(), "earlier")
        self.assertEqual(os.listdir(self.directory), [self.file.name])

    def test_options_that_would_break_sums_are_refused(self):
        for option in (("--top", 3), ("--filter", "a"), ("--by", "cpu")):
            result = cgperf(*OPENMETRICS, *option)
            self.assertEqual((result.returncode, result.stdout), (2, ""))
            self.assertIn(option[0], result.stderr)


class Listening(unittest.TestCase):
    def test_it_is_loopback_unless_an_address_is_given(self):
        for typed in ("{}", " :{} ", "LocalHost:{}", "http://127.0.0.1:{}/metrics"):
            with self.subTest(typed), Server(listen=typed) as server:
                table = Path("/proc/net/tcp").read_text()
                bound = re.findall(rf"(\w+):{server.port:04X} \S+ 0A", table)
                self.assertEqual(bound, ["0100007F"])

    def test_ipv6_serves_or_says_why_not(self):
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            result = cgperf("serve", "--listen", "[::1]:19464")
            self.assertIn("cannot listen on [::1]:19464", result.stderr)
            return
        with Server(listen="[::1]:{}", host="::1") as server:
            server.scrape().lint()

    def test_the_form_follows_the_weights_in_accept(self):
        text, strict = "text/plain", "application/openmetrics-text"
        protobuf = "application/vnd.google.protobuf;encoding=delimited"
        utf8 = "version=1.0.0;escaping=allow-utf-8"
        with Server() as server:
            for accept, kind, version, escaping in (
                ("", text, "0.0.4", "underscores"),
                ("*/*", text, "0.0.4", "underscores"),
                ("image/png", text, "0.0.4", "underscores"),
                (strict, strict, "1.0.0", "underscores"),
                (f"*/*, {strict}", strict, "1.0.0", "underscores"),
                (f"{strict}, {text};version=0.0.4", strict, "1.0.0", "underscores"),
                (f"{strict};q=0", text, "0.0.4", "underscores"),
                (f"{strict};q=0.2,{text};q=0.9", text, "0.0.4", "underscores"),
                (f"{strict.upper()} ; Q=0.9 , text/* ; q=0.2", strict, "1.0.0", "underscores"),
                (f"{text};q=0, */*", strict, "1.0.0", "underscores"),
                (f'{strict};version="0.0.1",{text};q=0.5', strict, "0.0.1", "underscores"),
                (f"{strict};version=9.0.0,{text};q=0.5", text, "0.0.4", "underscores"),
                (f'{text};q=0.5;a="b,{strict};c=\\""', text, "0.0.4", "underscores"),
                (f"{protobuf},{strict};{utf8};q=0.5,*/*;q=0.1", strict, "1.0.0", "allow-utf-8"),
                (f"{strict};{utf8};q=0.3,{text};{utf8};q=0.4", text, "1.0.0", "allow-utf-8"),
                (f',;=,{strict};q=nan,;q,"\\', text, "0.0.4", "underscores"),
            ):
                with self.subTest(accept):
                    response, body = get(server.host, server.port, "/metrics?a=b", Accept=accept)
                    self.assertEqual(
                        response.getheader("Content-Type"),
                        f"{kind}; version={version}; charset=utf-8; escaping={escaping}",
                    )
                    suffix = "_total" if kind == text else ""
                    self.assertIn(f"# TYPE cgperf_cpu_seconds{suffix} counter\n", body)

    def test_gzip_goes_to_those_who_want_it_and_holds_the_same_page(self):
        with Server("-d", "1h") as server:
            plain = server.scrape().text
            for codings, expected in (
                ("gzip", "gzip"),
                ("br, GZIP;q=0.5", "gzip"),
                ("*", "gzip"),
                ("", None),
                ("zstd", None),
                ("*, gzip;q=0", None),
                ("gzip;q=0.5, identity", None),
            ):
                with self.subTest(codings):
                    headers = {"Accept-Encoding": codings}
                    response, body = get(server.host, server.port, "/metrics", **headers)
                    self.assertEqual(response.getheader("Content-Encoding"), expected)
                    self.assertEqual(response.getheader("Vary"), "Accept, Accept-Encoding")
                    self.assertEqual(body, plain)

    def test_bad_options_name_their_cause(self):
        for args, cause in (
            (("--listen", "65536"), "port"),
            (("--listen", "0"), "port"),
            (("--listen", "127.0.0.1"), "no port"),
            (("--listen", "[::1]"), "no port"),
            (("--listen", "::1:19464"), "brackets"),
            (("--listen", "[::1:19464"), "not an IP address"),
            (("--listen", "127.0.0.256:19464"), "not an IP address"),
            (("--listen", "https://127.0.0.1:19464"), "plain HTTP"),
            (("--max-size", "1M"), "--record"),
            (("--depth", "1"), "--listen"),
            (("--no-share",), "nothing to serve"),
            (("--no-share", "--allow-users"), "no viewers"),
        ):
            with self.subTest(args):
                result = cgperf("serve", "--duration", "0.1", *args)
                self.assertEqual(result.returncode, 2)
                self.assertIn(cause, result.stderr)

    def test_a_port_in_use_is_refused_before_anything_starts(self):
        directory = private_directory()
        with socket.create_server(("127.0.0.1", 0)) as taken:
            options = ("--socket", f"{directory}/socket", "--record", f"{directory}/kept")
            result = cgperf("serve", "--listen", taken.getsockname()[1], *options)
        self.assertEqual(result.returncode, 1)
        self.assertIn("already in use", result.stderr)
        self.assertEqual(os.listdir(directory), [])

    def test_a_directory_that_cannot_be_made_is_refused(self):
        result = cgperf("serve", "--record", f"{private_directory()}/no/such")
        self.assertEqual(result.returncode, 1)
        self.assertIn("cannot record in", result.stderr)


class Shipped(unittest.TestCase):
    def run_quietly(self, *command):
        result = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual((result.returncode, result.stderr), (0, ""), result.stdout)

    def test_rules_give_the_known_ratios_and_alerts(self):
        tests = ROOT / "packaging/prometheus/cgperf.rules.test.yml"
        self.run_quietly("promtool", "test", "rules", tests)

    def test_rules_take_each_ratio_from_one_turn(self):
        page = page_with_turns()
        page.lint()
        self.assertEqual(page.sum("cgperf_group_counted_seconds_total"), 0.4)
        series = [
            {
                "series": name + "{" + ",".join(f'{k}="{v}"' for k, v in labels.items()) + "}",
                "values": f"0+{60 * value:f}x10",
            }
            for name, labels, value in page.series
            if name.endswith("_total")
        ]
        checks = [
            {
                "expr": f"round(1000 * sum by (workload) ({rule}:ratio_rate5m)) / 1000",
                "eval_time": "10m",
                "exp_samples": [{"labels": '{workload="db.service"}', "value": value}],
            }
            for rule, value in (("workload:cgperf_ipc", 2), ("workload_cache_level:cgperf_mpki", 5))
        ]
        tests = Path(private_directory()) / "turns.yml"
        test = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
        rules = str(ROOT / "packaging/prometheus/cgperf.rules.yml")
        tests.write_text(json.dumps({"rule_files": [rules], "tests": [test]}))
        self.run_quietly("promtool", "test", "rules", tests)

    def test_systemd_accepts_the_unit(self):
        unit = Path(private_directory()) / "cgperf.service"
        text = (ROOT / "packaging/cgperf.service").read_text()
        unit.write_text(text.replace("/usr/bin/cgperf", CGPERF))
        self.run_quietly("systemd-analyze", "verify", unit)

    def test_the_manual_and_the_rules_name_what_is_exported(self):
        pages = cgperf(*OPENMETRICS).stdout + page_with_turns().text
        exported = set(re.findall(r"# TYPE (\w+)", pages))

        def named(file):
            return set(re.findall(r"(?<![:\w])cgperf_\w+", (ROOT / file).read_text()))

        self.assertEqual(named("docs/reference/formats.md"), exported)
        self.assertLessEqual(named("packaging/prometheus/cgperf.rules.yml"), exported)
