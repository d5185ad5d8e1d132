"""Whatever points at a page of the documentation, or at a heading in one, finds it."""

import re
import unittest
from pathlib import Path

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
