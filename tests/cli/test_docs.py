"""Links to the documentation lead somewhere, and the benchmark can publish into it."""

import re
import unittest
from pathlib import Path

from bench.publish import with_block, with_headlines, with_host
from support import ROOT

DOCS = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [ROOT / "README.md", ROOT / "screenshots/README.md", *DOCS]


def prose(page: Path) -> str:
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page: Path) -> set[str]:
    """GitHub's rule: lower case, no punctuation but hyphens, and a hyphen for each space."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page: Path) -> list[tuple[Path, str]]:
    """The file and the anchor of each link that stays in the repository."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / file if file else page).resolve(), anchor) for file, anchor in found]


class Links(unittest.TestCase):
    maxDiff = None

    def test_every_link_leads_to_a_file_and_a_heading(self):
        broken = [
            f"{page}: {file}#{anchor}"
            for page in PAGES
            for file, anchor in links(page)
            if not file.exists() or (anchor and anchor not in anchors(file))
        ]
        self.assertEqual(broken, [])

    def test_the_readme_lists_every_page(self):
        listed = {file for file, _ in links(ROOT / "README.md")}
        self.assertGreater(len(DOCS), 0)
        self.assertEqual([page for page in DOCS if page.resolve() not in listed], [])

    def test_every_page_that_the_source_names_exists(self):
        files = [ROOT / "Makefile"]
        for pattern in ("src/**/*", "bpf/*", "packaging/**/*", "tests/*/*.py"):
            files += filter(Path.is_file, ROOT.glob(pattern))
        path = re.compile(r"(?:docs|doc/cgperf)/([\w/-]+\.md)")
        named = [(file, page) for file in files for page in path.findall(file.read_text("latin-1"))]
        self.assertGreater(len(named), 0)
        self.assertEqual([each for each in named if not (ROOT / "docs" / each[1]).exists()], [])


class Screens(unittest.TestCase):
    def test_the_screens_that_a_guide_quotes_are_the_saved_ones(self):
        saved = [file.read_text() for file in ROOT.glob("tests/screen/saved/*.txt")]
        quoted = re.findall(r"(?ms)^```\n( .*?)^```", (ROOT / "docs/guides/slow.md").read_text())
        self.assertEqual(len(quoted), 2)
        self.assertEqual([each for each in quoted if not any(each in screen for screen in saved)], [])

    def test_the_manual_words_each_verdict_as_the_screen_does(self):
        source = (ROOT / "src/model/analysis/cause.c").read_text().split("verdict_titles[VERDICT_COUNT]")[1]
        titles = re.findall(r'\[VERDICT_(\w+)\] = "(.*)"', source.split("};")[0])
        manual = (ROOT / "docs/reference/manual.md").read_text()
        self.assertGreater(len(titles), 0)
        self.assertEqual([title for code, title in titles if f"| `{code.lower()}` | {title} |" not in manual], [])


class Publishing(unittest.TestCase):
    def test_each_host_is_stated_once_with_the_parts_that_last_ran_there(self):
        page = "<!-- bench host -->\n<!-- end host -->\n"
        for part, host in (("switch", "Old."), ("soak", "Old."), ("keys", "Old."), ("switch", "New.")):
            page = with_host(page, part, host)
        stated = re.findall(r"(?m)^- .*", page)
        self.assertCountEqual(stated, ["- New. Parts: switch.", "- Old. Parts: soak, keys."])

    def test_the_page_has_a_block_for_each_of_its_parts(self):
        page = (ROOT / "docs/performance.md").read_text()
        parts = re.findall(r"(?m)^## ([a-z]+)$", page)
        self.assertIn("switch", parts)
        for part in parts:
            page = with_host(with_block(page, part, f"Figures of {part}.\n"), part, "A new host.")
        self.assertEqual(re.findall(r"Figures of (\w+)", page), parts)
        self.assertEqual(re.findall(r"(?m)^- (.*) Parts:", page), ["A new host."])

    def test_a_headline_replaces_only_its_own_row(self):
        readme = "| Cost | 1 | 2 |\n| Cost, second set | 3 | 4 |\n"
        expected = "| Cost | 5 | 6 |\n| Cost, second set | 3 | 4 |\n"
        self.assertEqual(with_headlines(readme, {"Cost": (5, 6)}), expected)
