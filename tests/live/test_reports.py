"""The options that time, select and order a report's rows, on known work in real cgroups."""

import csv
import io
import json
import os
import signal
import tempfile
import time
import unittest
from datetime import datetime
from pathlib import Path

from support import WORK, Reports, Sandbox, cgperf, json_lines, report, row, wait_until

ID = "0123456789abcdef" * 4


class Timing(unittest.TestCase):
    def reports(self, *args):
        result = cgperf("-f", "json", "--depth", 0, *args)
        self.assertEqual(result.returncode, 0, result.stderr)
        return json_lines(result.stdout)

    def test_a_format_a_file_or_a_pipe_gives_one_report(self):
        self.assertEqual(len(self.reports("-d", "0.05")), 1)
        self.assertEqual(cgperf("-d", "0.05").stdout.count("Time:"), 1)
        with tempfile.NamedTemporaryFile("w") as file:
            print("old " * 100000, file=file, flush=True)
            self.assertEqual(self.reports("-d", "0.05", "-o", file.name), [])
            self.assertEqual(len(json_lines(Path(file.name).read_text())), 1)

    def test_iterations_tile_the_time_at_the_delay(self):
        seen = self.reports("-n", 4, "-d", "200 ms")
        ends = [
            datetime.fromisoformat(one["time"].replace("Z", "+00:00")).timestamp() for one in seen
        ]
        self.assertEqual(len(seen), 4)
        self.assertAlmostEqual(ends[-1], time.time(), delta=5)
        self.assertAlmostEqual(sum(one["interval_ns"] for one in seen), 0.8e9, delta=0.15e9)
        self.assertAlmostEqual(
            sum(one["interval_ns"] for one in seen[1:]) / 1e9, ends[-1] - ends[0], delta=0.05
        )

    def test_a_duration_cuts_the_last_interval_short(self):
        seen = self.reports("--duration", "0,6", "-d", "0.5")
        self.assertEqual(len(seen), 2)
        self.assertAlmostEqual(sum(one["interval_ns"] for one in seen), 0.6e9, delta=0.15e9)
        self.assertEqual(len(self.reports("--duration", "1m", "-d", "0.02", "-n", 2)), 2)

    def test_batch_runs_until_a_signal_and_ends_cleanly(self):
        for how in (signal.SIGINT, signal.SIGTERM):
            with Reports("-d", "0.02") as reports:
                reports.wait_for_lines(3)
                self.assertEqual((reports.stop(how), reports.stderr), (0, ""))

    def test_csv_has_one_header_however_many_reports(self):
        lines = cgperf("-f", "csv", "-n", 3, "-d", "0.02", "--depth", 0).stdout.splitlines()
        self.assertEqual((len(lines), lines.count(lines[0])), (4, 1))


class Selection(unittest.TestCase):
    """By CPU: b/y > a > b/x > b itself. By faults: b/x first."""

    @classmethod
    def setUpClass(cls):
        cls.box = Sandbox()
        cls.addClassCleanup(cls.box.close)
        for name in ("a", "b/x", "b/y", "idle"):
            cls.box.child(name)
        cls.unit = cls.box.child(f"idle/{cls.box.name}-web.service")
        work = {"a": "spin 80", "b/y": "spin 130", "b/x": "touch 2000", "b": "spin 0"}
        cls.script = "; ".join(
            f"{WORK} --cgroup {cls.box.directory}/{k} {v}" for k, v in work.items()
        )

    def listed(self, *args):
        one = report(
            "stat", "-e", "page-faults", *args, self.box.path, "--", "sh", "-c", self.script
        )
        return " ".join(each["path"][len(self.box.path) + 1 :] or "." for each in one["cgroups"])

    def test_rows_are_ordered_and_cut_as_asked(self):
        for expected, *args in [
            (". b b/y b/x a",),
            (". a b b/x b/y", "--reverse"),
            (". b b/x b/y a", "-s", "Page-Faults"),
            (". a b b/y b/x", "--self"),
            (". b/y a b/x b", "--flat"),
            (". b/y a", "--flat", "--top", "2"),
            (". a b idle", "-a", "--depth", "1", "-s", "name"),
            (". b b/x", "--filter", "B/X"),
        ]:
            self.assertEqual(self.listed(*args), expected, args)

    def test_columns_are_shown_in_the_order_given(self):
        text = cgperf("-d", "0.01", "-c", "switches", "-c", "CPU%", self.box.path).stdout
        self.assertRegex(text, r"(?m)^CGROUP +SWITCH/s +CPU%$")

    def root_of(self, *args):
        return report("-d", "0.01", *args)["cgroups"][0]["id"]

    def test_every_pasted_form_starts_at_the_same_cgroup(self):
        path, name = self.unit.path, self.unit.directory.name
        forms = [path, path[1:], f"{path}/", self.unit.directory, f"0::{path}\n", f" {path} "]
        for form in [*forms, name, name.removesuffix(".service").upper()]:
            self.assertEqual(self.root_of(form), self.unit.id, form)

    def test_a_relative_path_starts_from_the_working_directory(self):
        here, below = self.unit.directory, self.unit.child("below").directory
        self.addCleanup(below.rmdir)
        for form, cwd in ((".", here), ("..", below), (f"./{here.name}/", here.parent)):
            self.assertEqual(report("-d", "0.01", form, cwd=cwd)["cgroups"][0]["id"], self.unit.id)

    def test_a_pid_starts_at_its_cgroup(self):
        process = self.unit.spawn("sleep", 60)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        wait_until(lambda: self.unit.read("cgroup.procs"), "the process")
        self.assertEqual(self.root_of("--hierarchy", "unified", "-p", process.pid), self.unit.id)

    def test_an_ambiguous_name_lists_its_candidates_and_a_typo_the_nearest(self):
        with Sandbox() as box:
            twins = [box.child(f"{parent}/{box.name}-twin").path for parent in "ab"]
            result = cgperf(f"{box.name}-twin")
        self.assertEqual(result.returncode, 2)
        for path in twins:
            self.assertIn(path, result.stderr)
        self.assertIn(f"nearest is {self.unit.path}\n", cgperf(self.unit.path[:-1]).stderr)

    def test_gauges_come_from_the_files_and_a_missing_file_is_null(self):
        with Sandbox() as box:
            box.work("spin", "forever", 2, cpu=0)
            columns = "cpu_pressure,memory_bytes"
            metrics = row(report("-d", "0.5", "-c", columns, box.path), box.path)["metrics"]
            has_psi, has_memory = (
                (box.directory / f).exists() for f in ("cpu.pressure", "memory.current")
            )
        self.assertEqual(metrics["memory_bytes"] is not None, has_memory)
        if has_psi:
            self.assertAlmostEqual(metrics["cpu_pressure_pct"], 100, delta=25)
        else:
            self.assertIsNone(metrics["cpu_pressure_pct"])


class HostileNames(unittest.TestCase):
    NAMES = ["\033[2J\033]0;x\a", 'a,"b";c', "日本語", "=cmd()", "a\\x2db", "%n%s", "\udcff\udcfe"]
    NAMES += ["a\rb\tc", "\u202eabc", "\u009b2J", " ", "x" * 255]
    COMM = '\033[31m",\n\udcff'

    @classmethod
    def setUpClass(cls):
        cls.box = Sandbox()
        cls.addClassCleanup(cls.box.close)
        for name in cls.NAMES:
            cls.box.child(name)
        directory = cls.box.child(cls.NAMES[0]).directory
        cls.command = [WORK, "--comm", cls.COMM, "--cgroup", directory, "spin", 20]

    def written(self, *args, **options):
        result = cgperf("stat", "-a", "-o", "-", *args, self.box.path, "--", *self.command,
                        encoding=None, errors=None, **options)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def test_json_has_each_name_exactly_in_any_locale(self):
        expected = {os.fsencode(name).decode(errors="backslashreplace") for name in self.NAMES}
        for locale in ("C", "C.UTF-8"):
            text = self.written("-f", "json", "--by", "process", env={"LC_ALL": locale}).decode()
            one = json.loads(text)
            self.assertEqual({each["name"] for each in one["cgroups"][1:]}, expected)
            self.assertEqual(one["cgroups"][1]["processes"][0]["comm"], '\033[31m",\n\\xff')

    def test_text_is_printable_in_any_locale(self):
        for locale, encoding in (("C.UTF-8", "utf-8"), ("C", "ascii"), ("xx_XX.nonsense", "ascii")):
            raw = self.written("--by", "thread,cpu,neighbour", env={"LC_ALL": locale})
            text = raw.decode(encoding)
            self.assertTrue(text.replace("\n", "").isprintable(), ascii(text))
            self.assertIn("\\x1b[2J", text)
            self.assertIn("\\x1b[31m", text)
            self.assertEqual("日本語" in text, encoding == "utf-8")

    def test_csv_parses_with_a_record_for_each_and_no_formula(self):
        for args, count in (((), len(self.NAMES) + 1), (("--by", "process"), 1)):
            text = self.written("-f", "csv", *args).decode()
            header, *records = csv.reader(io.StringIO(text, newline=""), strict=True)
            self.assertEqual([len(record) for record in records], [len(header)] * count)
            self.assertNotRegex(text, "[\033\a\x9b]")
            self.assertFalse([field for record in records for field in record if field[:1] == "="])
        self.assertIn('a,""b"";c', self.written("-f", "csv").decode())

    def test_each_can_be_given_as_the_cgroup(self):
        for name in self.NAMES:
            child = self.box.child(name)
            one = report("-d", "0.01", "--backend", "files", child.path)
            self.assertEqual(one["cgroups"][0]["id"], child.id, ascii(name))


class ContainerNames(unittest.TestCase):
    def setUp(self):
        self.box = Sandbox()
        self.addCleanup(self.box.close)
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.host = Path(directory.name)
        self.options = ("--host-root", self.host, "--hierarchy", "unified", "-a", "-d", "0.05")
        self.docker = self.box.child(f"docker-{ID}.scope")

    def name_container(self):
        file = self.host / "var/lib/docker/containers" / ID / "config.v2.json"
        file.parent.mkdir(parents=True)
        file.write_text(json.dumps({"ID": ID, "Name": "/billing-db"}))

    def test_a_container_is_shown_filtered_and_found_by_name(self):
        self.name_container()
        self.box.child("other")
        rows = report(*self.options, "--filter", "BILLING", self.box.path)["cgroups"]
        self.assertEqual([each["name"] for each in rows], [self.box.name, "billing-db"])
        self.assertEqual(rows[1]["path"], self.docker.path)
        self.assertEqual(rows[1]["labels"]["runtime"], "docker")
        self.assertIn(" billing-db ", cgperf(*self.options, self.box.path).stdout)
        for typed in ("billing-db", ID[:12], f"docker://{ID}"):
            self.assertEqual(report(*self.options, typed)["cgroups"][0]["id"], self.docker.id)

    def test_every_name_is_known_before_one_is_chosen_though_reading_them_is_slow(self):
        config = json.dumps({"Name": "/twin", "Config": {"Env": ["A=b"] * 10000}})
        for number in range(100):
            self.box.child(f"docker-{number:064x}.scope")
            file = self.host / f"var/lib/docker/containers/{number:064x}/config.v2.json"
            file.parent.mkdir(parents=True)
            file.write_text(config)
        self.assertIn("'twin' names 100 cgroups", cgperf(*self.options, "twin").stderr)

    def test_a_pod_and_its_container_are_found_by_name(self):
        uid, inner = "7e915e12-ded7-4b8e-84cb-55dd063ce065", ID[::-1]
        pod = self.box.child(f"kubepods/burstable/pod{uid}")
        container = pod.child(inner)
        (self.host / f"var/log/pods/shop_cart-0_{uid}").mkdir(parents=True)
        (self.host / "var/log/containers").mkdir()
        link = self.host / f"var/log/containers/cart-0_shop_app-{inner}.log"
        link.symlink_to(f"/var/log/pods/shop_cart-0_{uid}/app/0.log")
        rows = report(*self.options, "cart-0")["cgroups"]
        expected = [(pod.id, "shop/cart-0"), (container.id, "shop/cart-0/app")]
        self.assertEqual([(each["id"], each["name"]) for each in rows], expected)
        self.assertEqual(rows[1]["labels"]["workload"], "shop/cart/app")

    def test_a_name_that_comes_late_is_taken_and_kept_after_removal(self):
        def rows():
            return [each for one in reports.received() for each in one["cgroups"][1:]]

        with Reports(*self.options, self.box.path) as reports:
            self.assertEqual(rows()[0]["name"], self.docker.directory.name)
            self.name_container()
            wait_until(lambda: rows()[-1]["name"] == "billing-db", "the name")
            next(self.host.glob("**/config.v2.json")).unlink()
            self.docker.remove()
            wait_until(lambda: rows()[-1]["removed"], "the removal")
            self.assertEqual({each["name"] for each in rows() if each["removed"]}, {"billing-db"})
