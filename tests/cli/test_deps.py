"""packaging/deps asks for a kernel source that each of its users can build from."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import ROOT


def missing(group, archive):
    command = [ROOT / "packaging/deps", "check", group]
    variables = os.environ | {"LINUX_SOURCE": str(archive)}
    return subprocess.run(command, env=variables, capture_output=True, text=True).stderr


class KernelSource(unittest.TestCase):
    def archive(self, name):
        directory = self.enterContext(tempfile.TemporaryDirectory(suffix="-5.4"))
        path = Path(directory, name)
        path.touch()
        return path

    def test_the_benchmark_needs_a_newer_one_than_the_build(self):
        for name in ("linux-source-5.10.tar.xz", "linux-source-6.1.tar.xz", "linux-6.8.12.tar.gz"):
            with self.subTest(name):
                self.assertIn("linux-source-6.12", missing("bench", self.archive(name)))
                self.assertNotIn("linux-source", missing("build", self.archive(name)))

    def test_a_new_or_unnumbered_one_serves_the_benchmark(self):
        for name in ("linux-source-6.12.tar.xz", "linux-7.0.3.tar.gz", "linux.tar"):
            with self.subTest(name):
                self.assertNotIn("linux-source", missing("bench", self.archive(name)))

    def test_one_that_is_not_there_is_missing(self):
        absent = self.archive("other").with_name("linux-source-6.12.tar.xz")
        self.assertIn("linux-source-6.12", missing("bench", absent))


class Libbpf(unittest.TestCase):
    def check(self, header):
        """With a made-up libbpf.h ahead of the system's."""
        include = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (include / "bpf").mkdir()
        (include / "bpf/libbpf.h").write_text(header)
        command = [ROOT / "packaging/deps", "check", "build"]
        variables = os.environ | {"CPATH": str(include)}
        return subprocess.run(command, env=variables, capture_output=True, text=True)

    def test_one_older_than_1_0_is_named_with_its_version(self):
        versioned = "#define LIBBPF_MAJOR_VERSION {}\n#define LIBBPF_MINOR_VERSION {}\n".format
        for header, found in ((versioned(0, 8), "is 0.8"), ("", "older than 0.6")):
            result = self.check(header)
            self.assertEqual(result.returncode, 1)
            self.assertRegex(result.stderr, f"{found}.* needs 1.0")
        self.assertEqual(self.check(versioned(1, 0)).returncode, 0)
