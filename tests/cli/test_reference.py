"""docs/reference/manual.md and the man page, which are made from the code's tables."""

import re
import subprocess
import unittest

from support import BUILD, ROOT, cgperf, environment


class Reference(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        command = ["man", "--warnings=w", "-E", "UTF-8", "-l", BUILD / "share/cgperf.1"]
        variables = environment({"MANWIDTH": "80"})
        cls.manual = subprocess.run(command, env=variables, capture_output=True, text=True, check=True)
        cls.page = (ROOT / "docs/reference/manual.md").read_text()

    def test_the_page_is_not_stale(self):
        fresh = subprocess.check_output(BUILD / "tools/reference", input=self.page, text=True)
        self.assertEqual(self.page, fresh, "run `make reference`")

    def test_the_manual_renders_without_warnings_or_markdown(self):
        self.assertEqual(self.manual.stderr, "")
        self.assertNotRegex(self.manual.stdout, r"`|<!--|\]\(|\|---|\\[*<]")
        self.assertLessEqual(max(map(len, self.manual.stdout.splitlines())), 80)

    def test_both_have_every_option_and_column_that_the_program_lists(self):
        options = re.findall(r"(?m)^ +(?:-\w, )?(--[a-z-]+)", cgperf("--help", "--all").stdout)
        columns = re.findall(r"(?m)^([a-z_]+) ", cgperf("--list-columns").stdout)
        self.assertLessEqual({"--delay", "--listen", "ipc", "page_faults_per_s"}, {*options, *columns})
        for name in options + columns:
            self.assertRegex(self.page, rf"(?m)^\| (`-\w`, )?`{name}[ `]")
            self.assertRegex(self.manual.stdout, rf"(?m)^ {{7}}(-\w, )?{name}\b")

    def test_the_manual_has_the_keys_and_the_prose(self):
        for text in (r"< > r +Sort", r"q F10 +Quit", "EXIT STATUS", "NO_COLOR", "sudo cgperf stat -- "):
            self.assertRegex(self.manual.stdout, text)

    def test_every_row_of_a_table_has_as_many_cells_as_its_heading(self):
        for table in re.findall(r"(?m)(?:^\|.*\n)+", self.page):
            widths = {len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()}
            self.assertEqual(len(widths), 1, table)

    def test_the_verdicts_listed_are_those_of_the_source(self):
        section = self.page.split("## Verdicts")[1].split("\n## ")[0]
        source = (ROOT / "src/model/analysis/cause.h").read_text()
        codes = re.findall(r'VERDICT\(VERDICT_\w+, "(\w+)"', source)
        self.assertIn("throttled", codes)
        self.assertCountEqual(re.findall(r"(?m)^\| `(\w+)` ", section), codes)

    def test_the_warnings_listed_are_those_that_the_source_raises_or_looks_for(self):
        section = self.page.split("## Warnings")[1].split("\n## ")[0]
        listed = re.findall(r"(?m)^\| `(\w+)` ", section)
        source = "".join(path.read_text() for path in ROOT.glob("src/**/*.c") if path.name != "warnings.c")
        # A reader's codes reach sample_warn() through a variable.
        raised = re.findall(r'\bsample_warn\([^;"]*?,\s*"(\w+)"', source) + re.findall(r'"(recording_\w+)"', source)
        sought = re.findall(r'\bsample_warning\([^;"]*?,\s*"(\w+)"\)', source)
        self.assertEqual(sorted(listed), sorted({*raised, *sought}))
        self.assertLessEqual(set(sought), set(raised))
        for code in listed:
            self.assertRegex(self.manual.stdout, rf"(?m)^ {{7}}{code}\b")
