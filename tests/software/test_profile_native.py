"""Profiles of the distribution's own programs, beside `perf record --call-graph dwarf`."""

import os
import shutil
import subprocess
import sys
import time
import unittest
from collections import Counter
from pathlib import Path

from support import ROOT, Sandbox, cgperf, servers
from support.folded import Profile, fold_perf_script
from support.program import private_directory

SECONDS = 4
# Stripping takes the name from main, but not from its caller.
START = r"main|__libc_start_main\w*|start_thread|runtime\.goexit|runtime\.mstart"


def by_innermost(stacks, functions):
    """The percentage of samples in which each of these functions is the innermost of them."""
    counts = Counter()
    for frames, count in stacks:
        counts[next((name for name in reversed(frames) if name in functions), None)] += count
    return Counter({name: 100 * n / counts.total() for name, n in counts.items() if name})


def functions_of(*files):
    """Those that are the programs' own. libc's have aliases, and the tools choose differently."""
    names = set()
    for file in files:
        for table in ((), ("-D",)):
            listing = subprocess.run(["nm", "--defined-only", *table, file], capture_output=True, text=True, check=True)
            names.update(line.split(None, 2)[2].partition("@")[0] for line in listing.stdout.splitlines())
    return names


def library(name):
    return subprocess.check_output(["cc", f"-print-file-name={name}"], text=True).strip()


class StockPrograms(unittest.TestCase):
    def setUp(self):
        box = Sandbox()
        self.addCleanup(box.close)
        self.server, self.client = box.child("server"), box.child("client")
        self.directory = Path(private_directory())

    def profile_beside_perf(self):
        time.sleep(0.5)
        # On every CPU, as cgperf does: events that follow a task add work to each of its switches.
        record = ["perf", "record", "-q", "-N", "-B", "-e", "cpu-clock", "-F", 1009, "-m", "16M"]
        record += ["--call-graph", "dwarf,16384", "-o", self.directory / "perf.data", "-a", "--"]
        options = ["-e", "cpu-clock", "-f", "folded", "-o", "-"]
        result = cgperf("profile", self.server.path, *options, "--", *record, "sleep", SECONDS)
        self.assertEqual(result.returncode, 0, result.stderr)
        return Profile(result.stdout)

    def check(self, profile, functions):
        self.assertGreater(profile.count(), 100 * SECONDS)
        script = ["perf", "script", "-i", self.directory / "perf.data", "--no-inline", "-F", "ip,sym"]
        script += ["--pid", ",".join(self.server.read("cgroup.procs").split())]
        lines = subprocess.check_output(script, text=True, stderr=subprocess.DEVNULL, timeout=60).splitlines()
        theirs = by_innermost(fold_perf_script(lines).items(), functions)
        ours = by_innermost([stack[2:] for stack in profile.stacks], functions)
        top = dict(theirs.most_common(5) + ours.most_common(5))
        shares = ", ".join(f"{name} {ours[name]:.1f}% (perf {theirs[name]:.1f}%)" for name in top)
        whole = profile.percent_under(START)
        print(f"{self.id()}: {whole:.1f}% of {profile.count()} whole; {shares}", file=sys.stderr)
        self.assertGreaterEqual(whole, 95, profile.text)
        self.assertGreater(theirs.total(), 80, shares)
        for name in top:
            self.assertAlmostEqual(ours[name], theirs[name], delta=5, msg=shares)

    def test_nginx_spends_its_time_in_deflate_under_its_output_filter(self):
        servers.nginx(self.server, self.client, self.directory)
        profile = self.profile_beside_perf()
        self.check(profile, functions_of(shutil.which("nginx"), library("libz.so.1")))
        self.assertGreater(profile.percent_under("ngx_http_output_filter;.*;deflate"), 70)
        self.assertGreater(profile.percent(" under deflate"), 60)

    def test_redis(self):
        servers.redis(self.server, self.client, self.directory)
        self.check(self.profile_beside_perf(), functions_of(shutil.which("redis-server")))

    def test_postgresql(self):
        servers.postgresql(self.server, self.client, self.directory)
        program = f"/proc/{self.server.read('cgroup.procs').split()[0]}/exe"
        self.check(self.profile_beside_perf(), functions_of(program))

    def test_xz(self):
        (self.directory / "text").write_text(servers.prose(8 << 20))
        files = [self.directory / "text"] * 100
        self.server.spawn("xz", "-1", "-T1", "-c", *files, stdout=subprocess.DEVNULL)
        self.check(self.profile_beside_perf(), functions_of(library("liblzma.so.5")))

    def build_go(self, name, *flags):
        source = ROOT / "tests/workloads/runtimes/sorter.go"
        cache = {"GOCACHE": str(self.directory / "cache"), "GOTOOLCHAIN": "local"}
        subprocess.run(["go", "build", "-o", self.directory / name, *flags, source], env=os.environ | cache, check=True)
        return self.directory / name

    def test_a_stripped_go_program(self):
        whole, stripped = self.build_go("whole"), self.build_go("sorter", "-ldflags=-s -w")
        self.server.spawn(stripped)
        profile = self.profile_beside_perf()
        # perf reads no Go table, so it is given the same code with its symbols.
        os.replace(whole, stripped)
        self.check(profile, functions_of(stripped))
        self.assertGreater(profile.percent("main.square"), 10)
        self.assertAlmostEqual(profile.percent_under("main.main;main.round;main.square"), profile.percent("main.square"), delta=2)

    def test_go_programs_are_named_however_they_are_linked(self):
        for mode in ("internal", "external"):
            with self.subTest(mode):
                program = self.build_go(mode, "-buildmode=pie", f"-ldflags=-s -w -linkmode={mode}")
                process = self.server.spawn(program)
                result = cgperf("profile", self.server.path, "--duration", 1, "-f", "folded", "-o", "-")
                process.kill()
                profile = Profile(result.stdout)
                self.assertGreater(profile.percent_under("main.round;main.square", mode), 10, profile.text)
