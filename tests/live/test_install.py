"""`make install` and `make deb`: what they put where, and that it works away from the checkout."""

import json
import os
import re
import subprocess
import unittest
from pathlib import Path

from support import ROOT, Sandbox, environment, row
from support.program import private_directory
from support.sshd import Sshd

MAINTAINER = {"DEBFULLNAME": "cgperf test suite", "DEBEMAIL": "cgperf@example.org"}
PAGES = 10_000


def run(*command, env=None, cwd=ROOT, check=True):
    variables = environment({"MAKEFLAGS": None, "MAKELEVEL": None} | (env or {}))
    result = subprocess.run(command, env=variables, cwd=cwd, capture_output=True, text=True)
    if check and result.returncode != 0:
        raise AssertionError(f"{command} ended with {result.returncode}:\n{result.stdout}{result.stderr}")
    return result


def files_in(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}


def faults_counted_by(program):
    """Runs it in another directory, over a command that touches a known number of pages."""
    with Sandbox() as box:
        work = [ROOT / "build/workloads/work", "--cgroup", box.directory, "touch", str(PAGES)]
        options = ["-e", "page-faults", "-f", "json", "-o", "-", box.path]
        result = run(program, "stat", *options, "--", *work, cwd=private_directory())
        one = json.loads(result.stdout)
        faults = row(one, box.path)["counts"]["page-faults"]
        # Those beside a switch that the kernel did not report are unattributed.
        return faults + min(one["unattributed"]["counts"]["page-faults"], max(PAGES - faults, 0))


class Install(unittest.TestCase):
    def install(self, *settings):
        root = Path(private_directory(), "staging area")
        run("sh", "-c", 'umask 077 && exec make install "$@"', "sh", f"DESTDIR={root}", *settings)
        return root

    def test_the_installed_program_counts(self):
        program = self.install() / "usr/local/bin/cgperf"
        self.assertAlmostEqual(faults_counted_by(program), PAGES, delta=200)

    def test_the_installed_program_finds_a_static_file_to_bring_to_another_host(self):
        program = self.install() / "usr/local/bin/cgperf"
        with Sshd() as host:
            self.assertIn("CGROUP", run(program, "--ssh", "root", "-d", "0.05", env=host.env).stdout)

    def test_everything_goes_under_the_prefix_and_is_readable(self):
        root = self.install("PREFIX=/opt/x/")
        wanted = {
            "bin/cgperf",
            "bin/kubectl-cgperf",
            "share/doc/cgperf/examples/cgperf.yaml",
            "share/man/man1/cgperf.1",
            "share/bash-completion/completions/cgperf",
            "share/zsh/site-functions/_cgperf",
            "lib/systemd/system/cgperf.service",
            "share/doc/cgperf/reference/manual.md",
            "share/doc/cgperf/examples/cgperf.rules.yml",
        }
        self.assertLessEqual(wanted, files_in(root / "opt/x"))
        self.assertEqual(len(files_in(root)), len(files_in(root / "opt/x")))
        self.assertEqual({path.lstat().st_mode & 0o777 for path in root.rglob("*")}, {0o644, 0o755})

    def test_systemd_finds_the_program_under_any_prefix(self):
        prefix = Path(private_directory(), "100% R&D")
        unit = prefix / "lib/systemd/system/cgperf.service"
        run("make", "install", f"PREFIX={prefix}")
        self.assertNotIn("cgperf.service", run("systemd-analyze", "verify", unit).stderr)
        (prefix / "bin/cgperf").unlink()
        self.assertIn(f"{prefix}/bin/cgperf", run("systemd-analyze", "verify", unit, check=False).stderr)

    def test_uninstall_removes_only_its_own_files(self):
        root = self.install()
        (root / "usr/local/bin/other").touch()
        run("make", "uninstall", f"DESTDIR={root}")
        self.assertEqual(files_in(root), {"usr/local/bin/other"})
        self.assertFalse((root / "usr/local/share/doc/cgperf").exists())

    def test_a_relative_prefix_is_refused(self):
        root = private_directory()
        result = run("make", "install", f"DESTDIR={root}/", "PREFIX=here", check=False)
        self.assertIn("not an absolute path", result.stderr)
        self.assertEqual(os.listdir(root), [])


class Package(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        directory = Path(private_directory())
        run("make", "deb", f"DEB_DIR={directory}", env=MAINTAINER)
        (cls.package,) = directory.glob("*.deb")
        cls.root = directory / "root"
        run("dpkg-deb", "-x", cls.package, cls.root)

    def field(self, name):
        return run("dpkg-deb", "-f", self.package, name).stdout.strip()

    def test_the_unpacked_program_counts(self):
        self.assertAlmostEqual(faults_counted_by(self.root / "usr/bin/cgperf"), PAGES, delta=200)

    def test_it_depends_on_the_owner_of_each_library(self):
        needed = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", self.root / "usr/bin/cgperf").stdout)
        depends = set(re.findall(r"(?:^|, )([^ ,]+)", self.field("Depends")))
        self.assertIn("libc.so.6", needed)
        for library in needed:
            owners = re.findall(r"(?m)^[^:]+", run("dpkg-query", "-S", f"*/{library}").stdout)
            self.assertTrue(depends.intersection(owners), f"{library} is in {owners}")

    def test_it_names_its_builder_and_the_sources_compiled_into_it(self):
        self.assertEqual(self.field("Maintainer"), "cgperf test suite <cgperf@example.org>")
        self.assertRegex(self.field("Built-Using"), r"^libiberty \(= \S+\), linux\S* \(= \S+\)$")

    def test_the_unit_is_there_and_not_enabled(self):
        units = {name for name in files_in(self.root) if "systemd" in name}
        self.assertEqual(units, {"lib/systemd/system/cgperf.service"})
        self.assertIn("\nExecStart=/usr/bin/cgperf serve", (self.root / units.pop()).read_text())

    def test_with_no_identity_no_maintainer_is_made_up(self):
        directory = private_directory()
        nobody = dict.fromkeys(MAINTAINER) | {"GIT_CONFIG": os.devnull}
        result = run("make", "deb", f"DEB_DIR={directory}", env=nobody, check=False)
        self.assertIn("set DEBFULLNAME and DEBEMAIL", result.stderr)
        self.assertEqual(os.listdir(directory), [])

    def test_lintian_finds_no_error(self):
        result = run("lintian", "--allow-root", "--fail-on", "error", self.package, check=False)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
