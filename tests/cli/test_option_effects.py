"""No option is ignored in silence. The options are those of `--help`, so a new one is tried too."""

import functools
import json
import os
import re
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import Terminal, cgperf
from support.metrics import free_port
from support.program import private_directory
from support.story import write_story

DIRECTORY = Path(private_directory())
STORY = write_story(DIRECTORY, cpu_count=32)
# The last two only say where the command runs, and have tests of their own.
INFORMING = {"help", "version", "list-columns", "ssh", "no-sudo"}

# For each option, a value that makes a difference to the story wherever it can.
VALUES = {
    "iterations": "1",
    "duration": "0.02",
    "delay": "2",
    "sort": "ipc",
    "columns": "memory_bytes",
    "depth": "1",
    "filter": "reindex",
    "top": "1",
    "pid": str(os.getpid()),
    "by": "process",
    "events": "context-switches",
    "require": "io_pressure_pct",
    "cpus": str(min(os.sched_getaffinity(0))),
    "max-cost": "5",
    "hierarchy": "unified",
    "backend": "bpf",
    "host-root": "/",
    "socket": DIRECTORY / "socket",
    "snapshot-dir": DIRECTORY,
    "max-size": "1M",
    "from": "+41s",
    "to": "+40s",
    "before": "+1s..+45s",
    "after": "+1s..+45s",
    "color": "always",
}


@functools.cache
def options_of(*command):
    """Their names, and whether each takes a value."""
    own = cgperf(*command, "--help", "--all").stdout.split("Options of other commands")[0]
    found = re.findall(r"^  (?:-\w,|   ) --([\w-]+) (\S?)", own, re.M)
    assert len(found) > 5, own
    return {name: bool(value) for name, value in found if name not in INFORMING}


def typed(name, *command):
    return (f"--{name}", VALUES[name]) if options_of(*command)[name] else (f"--{name}",)


def warned(result):
    return set(re.findall(r"^cgperf: warning: --([\w-]+) ", result.stderr, re.M))


def run_all(commands):
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(lambda words: cgperf(*words), commands))


class OnRecordings(unittest.TestCase):
    """The output never varies, so it shows whether an option did anything."""

    def assert_each_acts_or_is_named(self, base, already_so):
        names = options_of(base[0]).keys() - {"format", "output"}
        plain, *results = run_all([base] + [(*base, *typed(name, base[0])) for name in names])
        self.assertEqual((plain.returncode, plain.stderr), (0, ""))
        for name, result in zip(names, results):
            with self.subTest(base=base[2:], option=name):
                same = result.stdout == plain.stdout
                ignored = f"warning: --{name} " in result.stderr and "replaced" not in result.stderr
                if result.returncode:
                    self.assertIn(f"--{name}", result.stderr)
                elif name in already_so:
                    self.assertEqual((same, result.stderr), (True, ""))
                else:
                    self.assertEqual(ignored, same, result.stderr)

    def test_each_option_of_replay_acts_or_is_named(self):
        span = ("--from", "+38s", "--to", "+43s")
        for form, already_so in (
            ("text", {"batch"}),
            ("json", {"batch", "ascii"}),
            ("csv", {"batch", "ascii"}),
            ("openmetrics", {"batch", "ascii", "total", "self", "all"}),
            ("folded", {"batch", "ascii", "total"}),
            ("svg", {"batch", "ascii", "total"}),
        ):
            self.assert_each_acts_or_is_named(("replay", STORY, "-f", form, *span), already_so)
        total = ("replay", STORY, "--total", *span)
        self.assert_each_acts_or_is_named(total, {"batch", "total"})

    def test_each_option_of_diff_acts_or_is_named(self):
        spans = ("--before", "+1s..+5s", "--after", "+52s..+55s")
        for form in ("text", "json", "csv", "svg"):
            self.assert_each_acts_or_is_named(("diff", STORY, "-f", form, *spans), {"ascii"})

    def test_each_column_is_in_the_rows_asked_for_or_is_named(self):
        listing = cgperf("--list-columns").stdout.split("\n\n")[0]
        # These four say which row it is, under names of each format's own.
        keys = set(re.findall(r"^\w+", listing, re.M)) - {"name", "cgroup", "pid", "tid"}
        lists = {"process": "processes", "neighbour": "neighbours"}
        for by in ("cgroup", "process", "thread", "cpu", "neighbour", "function", "stack"):
            base = ("replay", STORY, "--from", "+45s", "-n", 1, "--by", by, "-c", ",".join(keys))
            for form in ("csv", "json"):
                with self.subTest(by=by, form=form):
                    result = cgperf(*base, "-f", form)
                    named = set(re.findall(r"warning: --columns (\w+) ", result.stderr))
                    if form == "csv":
                        fields = result.stdout.splitlines()[0].split(",")
                        self.assertEqual(len(fields), len(set(fields)))
                    else:
                        root = json.loads(result.stdout)["cgroups"]
                        rows = root if by == "cgroup" else [
                            row for each in root for row in each[lists.get(by, by + "s")]
                        ]
                        fields = [*rows[0], *rows[0].get("metrics", ())]
                        if by in ("neighbour", "function", "stack"):
                            fields += root[0]["metrics"]
                    self.assertEqual(named, keys - set(fields))

    def test_a_sort_that_orders_nothing_is_named(self):
        base = ("replay", STORY, "-n", 1)
        for options, expected in (
            (("-s", "pid"), {"sort"}),
            (("-s", "trend"), {"sort"}),
            (("-s", "preemptions", "--by", "neighbour"), {"sort"}),
            (("-s", "pid", "--by", "process"), set()),
            (("-s", "wait_pct", "--by", "process"), set()),
        ):
            with self.subTest(options):
                self.assertEqual(warned(cgperf(*base, *options)), expected)

    def test_the_screen_leaves_a_warning_of_the_views_that_it_did_not_open(self):
        script = f"cgperf replay {STORY} --by process,cpu --color always; echo ended; read line"
        with Terminal(command=["sh", "-c", script], size=(160, 30)) as screen:
            screen.wait_for("PROCESS")
            screen.keys("q")
            left = screen.wait_for("ended")
        self.assertEqual(re.findall(r"warning: --(\w+)", left), ["by"])

    def test_a_value_that_a_later_one_replaces_is_named(self):
        base = ("replay", STORY, "-n", 1)
        self.assertEqual(warned(cgperf(*base, "--filter", "a", "--filter", "b")), {"filter"})
        lists = ("-c", "ipc", "-c", "mpki", "--by", "cpu", "--by", "process")
        self.assertEqual(cgperf(*base, "-n", 1, *lists).stderr, "")
        self.assertEqual(warned(cgperf("--list-columns", "-f", "json")), {"format"})


class Live(unittest.TestCase):
    """Here the output varies, so each run has every option, and those that do nothing are listed."""

    ROWS = {"sort", "reverse", "columns", "flat"}
    # Each of these is in the run already, would be refused, or has a test of its own.
    LEFT_OUT = {"format", "output", "delay", "require", "hierarchy", "backend", "events"}
    LEFT_OUT |= {"no-share", "listen", "record", "allow-users", "selftest"}

    def assert_named(self, command, words, expected, without=frozenset(), child=()):
        names = options_of(*command).keys() - self.LEFT_OUT - without
        every = [word for name in names for word in typed(name, *command)]
        with self.subTest(command=command, words=words):
            result = cgperf(*command, *words, *every, *child)
            self.assertEqual(result.returncode, 0, result.stderr)
            self.assertEqual(warned(result), expected | {"color"}, result.stderr)

    def test_reports(self):
        for command, extra, child in (((), {"snapshot-dir"}, ()), (("stat",), set(), ("--", "true"))):
            words = ("-d", "0.02", "-f")
            for form in ("text", "json", "csv"):
                self.assert_named(command, (*words, form), extra, {"by"}, child)
                self.assert_named(command, (*words, form), extra | {"columns"}, child=child)
            refused = {"by", "top", "filter"}
            self.assert_named(command, (*words, "openmetrics"), extra | self.ROWS, refused, child)

    def test_profiles(self):
        for form, expected in (
            ("text", {"sort", "columns", "depth", "flat", "all"}),
            ("json", {"sort", "all"}),
            ("folded", self.ROWS | {"depth", "filter", "top", "all"}),
        ):
            self.assert_named(("profile",), ("-f", form), expected, {"off-cpu"})
            self.assert_named(("profile",), ("-f", form), expected, {"cpus"})

    def test_recording_and_serving(self):
        self.assert_named(("record",), ("-d", "0.02", "-o", DIRECTORY / "recording"), set())
        listen = ("--listen", free_port())
        self.assert_named(("serve",), listen, {"columns", "by", "command-lines"}, {"max-size"})
        self.assert_named(("serve",), (*listen, "--record", DIRECTORY / "kept"), set())

    def test_doctor(self):
        self.assert_named(("doctor",), (), set())

    def test_a_socket_beside_counting_alone(self):
        for alone in (("--no-share",), ("--backend", "files")):
            self.assertEqual(warned(cgperf("-d", "0.02", *alone, *typed("socket"))), {"socket"})

    def test_a_ceiling_on_counters_that_are_not_read(self):
        result = cgperf("-d", "0.02", "--backend", "files", *typed("max-cost"))
        self.assertEqual(warned(result), {"max-cost"})

    def test_force_with_no_file_to_replace(self):
        with open(DIRECTORY / "piped", "wb") as file:
            result = cgperf("record", "-n", 1, "-d", "0.02", "--force", "-o", "-", stdout=file)
        self.assertEqual((result.returncode, warned(result)), (0, {"force"}))
