"""Help, the version, and each way in which the command line can fail."""

import json
import os
import re
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import CGPERF, ROOT, cgperf, environment, has_pmu, report

COMMANDS = ("stat", "doctor", "profile", "record", "replay", "diff", "serve")
OPTIONS = """format batch iterations duration delay output sort reverse columns list-columns depth
filter flat self top all pid by events require cpus hierarchy backend host-root socket no-share
snapshot-dir ascii color verbose help version selftest force from to total before after listen
record max-cost no-budget""".split()
QUICK = ("-d", "0.01")


def in_private_mounts(script):
    shell = ["sh", "-c", f'{script}; exec "$@"', "sh"]
    return ["unshare", "--mount", "--propagation", "private", *shell]


class Information(unittest.TestCase):
    def test_help_has_every_command_and_option_within_80_columns(self):
        result = cgperf("--help", "--all")
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertLessEqual(max(map(len, result.stdout.splitlines())), 80)
        for word in [f"cgperf {name} " for name in COMMANDS] + [f"--{name} " for name in OPTIONS]:
            self.assertIn(word, result.stdout)

    def test_plain_help_fits_two_screens_and_names_every_command(self):
        text = cgperf("--help").stdout
        self.assertLessEqual(len(text.splitlines()), 2 * 24)
        for command in COMMANDS:
            self.assertIn(f"cgperf {command} ", text)

    def test_every_help_has_examples_whose_options_it_takes(self):
        for command in ("", *COMMANDS):
            text = cgperf(*command.split(), "--help").stdout
            self.assertLessEqual(max(map(len, text.splitlines())), 80)
            examples = text.split("Examples:\n")[1].split("\n\n")[0].splitlines()
            self.assertGreaterEqual(len(examples), 2, command)
            for line in examples:
                words = re.search(r"cgperf(.*?)  ", line)[1].split(" -- ")[0].split()
                own = cgperf(*(word for word in words[:1] if word in COMMANDS), "--help", "--all").stdout
                for option in (word for word in words if word.startswith("-")):
                    self.assertRegex(own.split("Options of other")[0], rf"(?m)^ +(-\w, )?{option}[ ,]")

    def test_where_samples_are_kept_no_option_is_said_to_show_them(self):
        for command in ("record", "serve"):
            self.assertNotRegex(cgperf(command, "--help").stdout, r"--columns LIST +show")

    def test_a_commands_help_lists_the_formats_that_it_takes(self):
        for command in (("why",), ("profile",), ("replay", "a"), ("diff", "a", "b")):
            listed = re.search(r"--format FORMAT +(.*)", cgperf(command[0], "--help").stdout)[1]
            self.assertIn(f"use one of {listed}\n", cgperf(*command, "-f", "?").stderr)

    def test_perfs_options_and_tracepoints_point_to_what_does_that_here(self):
        for words, pointer in (
            (("-I", "1000"), "-b -d"),
            (("-x,",), "-f csv"),
            (("-G", "a"), "cgperf CGROUP"),
            (("--for-each-cgroup", "a,b"), "--filter"),
            (("--for-each-cgroup=a",), "--filter"),
            (("-e", "sched:sched_switch"), "context-switches"),
            (("-e", "block:*"), "cgperf why"),
        ):
            result = cgperf("stat", *words, "--", "true")
            self.assertEqual(result.returncode, 2, result.stderr)
            self.assertIn(pointer, result.stderr)

    def test_a_plus_adds_columns_to_the_usual_ones(self):
        def titles(*words):
            text = cgperf("replay", ROOT / "tests/recordings/synthetic-v1.cgperf", "--total", *words).stdout
            return next(line for line in text.splitlines() if line.startswith("CGROUP")).split()

        self.assertEqual(titles("-c", "ghz"), ["CGROUP", "GHz"])
        self.assertEqual(titles("-c", "+wait_pct"), [*titles(), "WAIT%"])
        for typed in (("-c", " + wait_pct, +tasks"), ("-c", "+wait_pct", "-c", "+tasks")):
            self.assertEqual(titles(*typed), [*titles(), "WAIT%", "TASKS"])

    def test_batch_text_describes_the_host_once(self):
        text = cgperf("replay", ROOT / "tests/recordings/synthetic-v1.cgperf", "-b", "-n", "3").stdout
        self.assertEqual([text.count(label) for label in ("Time:", "CPU:", "Host:", "Events:")], [3, 3, 1, 1])

    def test_batch_text_gives_a_warning_when_it_begins_and_when_it_ends(self):
        recording = ROOT / "tests/recordings/hotplug.cgperf"
        said, wanted = set(), cgperf("replay", recording, "-f", "json").stdout.splitlines()
        texts = cgperf("replay", recording, "-b").stdout.split("Time:")[1:]
        self.assertEqual(len(texts), len(wanted))
        self.assertIn("Ended:", "".join(texts))
        for text, line in zip(texts, wanted):
            begun, ended = (set(re.findall(rf"(?m)^{label}: +(\S+ \S+)", text)) for label in ("Warning", "Ended"))
            said = begun | (set() if "Host:" in text else said - ended)
            self.assertEqual(said, {" ".join(each["message"].split()[:2]) for each in json.loads(line)["warnings"]})

    def test_a_commands_help_has_its_own_options_only(self):
        for command in COMMANDS:
            text = cgperf(command, "-h").stdout
            self.assertIn(f"cgperf {command} ", text)
            self.assertEqual("--selftest" in text, command == "doctor")

    def test_the_version_is_the_makefiles(self):
        version = re.search(r"VERSION := (\S+)", (ROOT / "Makefile").read_text())[1]
        for option in ("-V", "--version"):
            self.assertEqual(cgperf(option).stdout, f"cgperf {version}\n")

    def test_every_listed_column_can_be_shown_and_sorted_on(self):
        keys = re.findall(r"(?m)^([a-z_]+)  +\S", cgperf("--list-columns").stdout)
        self.assertLessEqual({"cpu_pct", "ipc", "miss_pct", "mpki", "verdict"}, set(keys))
        for form in ("text", "json", "csv"):
            result = cgperf(*QUICK, "-f", form, "-c", ",".join(keys))
            self.assertEqual(result.returncode, 0, result.stderr)
        recording = ROOT / "tests/recordings/arm64-guest-v1.cgperf"
        for key in keys:
            result = cgperf("replay", recording, "--total", "-a", "-s", key)
            self.assertEqual(result.returncode, 0, (key, result.stderr))


class Failures(unittest.TestCase):
    def assert_one_line(self, status, stderr, expected, words):
        self.assertRegex(stderr, r"\Acgperf: [^\n;]+; [^\n]+\n\Z")
        self.assertRegex(stderr, words)
        self.assertEqual(status, expected, stderr)

    def fails(self, expected, words, *args, **options):
        with self.subTest(args=args):
            result = cgperf(*args, **options)
            self.assert_one_line(result.returncode, result.stderr, expected, words)
            self.assertFalse(result.stdout)

    def test_wrong_usage_names_the_mistake(self):
        for words, *args in [
            ("nearest is --format", "--fromat", "json"),
            ("'-Z'", "-Z"),
            ("--delay needs a value", "-d"),
            ("--flat takes no value", "--flat=1"),
            ("text, json, csv", "-f", "xml"),
            ("--delay: cannot read 'soon'", "-d", "soon"),
            ("too short", "-d", "0"),
            ("--iterations", "-n", "0"),
            ("--depth", "--depth", "-1"),
            ("--top", "--top", "1.5"),
            ("--max-cost: cannot use .0.", "--max-cost", "0"),
            ("to 100, or off", "--max-cost", "101%"),
            ("--cpus", "-C", "3-1"),
            ("no CPU 8000", "-C", "8000"),
            ("nearest is ipc", "-s", "icp"),
            ("nearest is mpki", "-c", "ipc,mpik"),
            ("unknown column", "--require", "nonsense"),
            ("cycles", "-e", "cylces"),
            ("--by", "--by", "planet"),
            ("--backend", "--backend", "ebpf2"),
            ("unified", "--hierarchy", "nonsense"),
            ("--output is empty", "-o", ""),
            ("unexpected argument 'b'", "a", "b"),
            ("several lines", "3:cpu:/a\n0::/a\n"),
            ("leads to no cgroup", "."),
            ("leads to no cgroup", "stat", "../a", "--", "true"),
            ("leads to no cgroup", "replay", "file", "./a"),
            ("--pid and CGROUP", "-p", "1", "/"),
            ("not an option of `cgperf`", "--selftest"),
            ("COMMAND", "stat"),
            ("COMMAND", "stat", "--"),
            ("'folded'; use one of text, json, csv, openmetrics$", "-f", "folded"),
            ("text, json, folded, svg$", "profile", "-f", "csv"),
            ("text, json, folded, svg$", "-f", "xml", "profile"),
            ("text, json, csv, svg$", "diff", "a", "b", "-f", "xml"),
        ]:
            self.fails(2, words, *args)

    def test_what_was_typed_cannot_drive_the_terminal_through_an_error(self):
        for option in ("-s", "-d", "-e", "-f", "--hierarchy"):
            self.fails(2, r"\\x1b", option, "x\033[2J\nx")

    def test_an_unknown_cgroup_or_process(self):
        self.fails(1, "no cgroup '/no/such'.*nearest", "/no/such")
        self.fails(1, "4194305", "-p", 4194305)

    def test_a_missing_host_root(self):
        self.fails(2, "/no/such", "--host-root", "/no/such", *QUICK)

    def test_a_backend_that_cannot_start(self):
        no_btf = in_private_mounts("mount -t tmpfs none /sys/kernel/btf")
        self.fails(1, "no BTF", "--backend", "bpf", prefix=no_btf)
        powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
        self.fails(1, "permi", "--backend", "bpf", prefix=powerless)
        fallback = report(*QUICK, prefix=no_btf)
        self.assertNotEqual(fallback["backend"], "bpf")
        self.assertIn("BTF", str(fallback["warnings"]))

    def test_no_cgroup_mount(self):
        self.fails(1, "cgroup.*mount", prefix=in_private_mounts("umount -a -l -t cgroup,cgroup2"))

    def test_a_full_disk(self):
        for form in ("text", "json", "csv"):
            self.fails(1, "/dev/full: No space left", *QUICK, "-b", "-f", form, "-o", "/dev/full")
        with open("/dev/full", "w") as full:
            self.fails(1, "standard output: No space left", *QUICK, "-b", stdout=full)
            self.fails(1, "No space left", "--help", stdout=full)
            self.fails(1, "No space left", "doctor", stdout=full)

    def test_an_output_that_cannot_be_made(self):
        self.fails(1, "/no/such/file", *QUICK, "-o", "/no/such/file")

    def test_a_mistake_leaves_the_output_file_as_it_was(self):
        with tempfile.NamedTemporaryFile("w") as file:
            print("precious", file=file, flush=True)
            self.fails(1, "no cgroup", "-o", file.name, "/no/such")
            self.fails(2, "unknown column", "-o", file.name, "-s", "icp")
            self.assertEqual(Path(file.name).read_text(), "precious\n")

    def test_a_reader_that_has_had_enough_ends_it_silently_like_any_filter(self):
        recording = ROOT / "tests/recordings/synthetic-v1.cgperf"
        commands = [("-b", *QUICK, "-f", name) for name in ("text", "json", "csv", "openmetrics")]
        commands += [("--help",), ("--list-columns",), ("doctor",), ("stat", "-o", "-", "--", "true")]
        commands += [("replay", recording, "-b"), ("diff", recording, recording)]
        for args in commands:
            reader, writer = os.pipe()
            os.close(reader)
            with self.subTest(args), open(writer, "wb") as pipe:
                result = subprocess.run(
                    [CGPERF, *args], env=environment(), stdout=pipe, stderr=subprocess.PIPE, timeout=30
                )
                self.assertEqual((result.returncode, result.stderr), (-signal.SIGPIPE, b""))

    def test_head_takes_its_lines_and_nothing_is_said(self):
        result = cgperf("-b", *QUICK, prefix=["sh", "-c", '"$@" | head -n 3', "sh"])
        self.assertEqual((result.stdout.count("\n"), result.stderr), (3, ""))

    def test_a_closed_pipe_is_an_error_where_sigpipe_is_ignored(self):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = ["env", "--ignore-signal=PIPE", CGPERF, "-b", *QUICK]
        with subprocess.Popen(command, env=environment(), **pipes) as process:
            self.addCleanup(process.kill)
            process.stdout.readline()
            process.stdout.close()
            self.assert_one_line(process.wait(15), process.stderr.read(), 1, "closed the pipe")

    def test_too_few_descriptors_is_said_in_those_words_at_every_limit(self):
        for limit in range(5, 200 + 8 * os.cpu_count()):
            args = ("--backend", "bpf", "-C", "0", *QUICK, "-f", "json")
            result = cgperf(*args, prefix=["prlimit", f"--nofile={limit}"])
            if result.returncode == 0:
                break
            with self.subTest(limit=limit):
                self.assert_one_line(result.returncode, result.stderr, 1, "file descriptors")
        self.assertEqual(result.returncode, 0)
        self.assertEqual(cgperf(*QUICK, prefix=["prlimit", "--nofile=5:"]).returncode, 0)

    def test_require_gives_3_for_what_cannot_be_measured(self):
        self.fails(3, "^cgperf: ipc cannot", "--require", "cpu_pct,IPC", "-e", "page-faults")
        self.fails(3, "wait_pct cannot", *QUICK, "--require", "wait_pct", "--backend", "files")
        self.fails(
            3, "mpki cannot", "stat", "--require", "mpki", "-e", "page-faults", "--", "echo", "ran"
        )
        self.assertEqual(cgperf(*QUICK, "--require", "cpu_pct,wait_pct").returncode, 0)
        self.assertEqual(cgperf(*QUICK, "--require", "ipc").returncode, 0 if has_pmu() else 3)
