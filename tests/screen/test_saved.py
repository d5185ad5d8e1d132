"""Every view of a synthetic recording, against saved screens. CGPERF_SAVE_SCREENS=1 saves them anew."""

import os
import unittest
from pathlib import Path

from support import Terminal
from support.program import private_directory
from support.story import write_story

SAVED = Path(__file__).parent / "saved"
TO_CHECKOUT = ("/", "checkout", "Enter", "Escape")
VIEWS = {
    "tree": (),
    "flat": ("t",),
    "scheduling": ("Tab",),
    "resources": ("Tab", "Tab"),
    "detail": (*TO_CHECKOUT, "d"),
    "processes": ("p",),
    "threads": (*TO_CHECKOUT, "p", "Enter"),
    "cpus": (*TO_CHECKOUT, "c"),
    "neighbours": (*TO_CHECKOUT, "n"),
    "functions": (*TO_CHECKOUT, "f"),
    "flame": (*TO_CHECKOUT, "F"),
    "history": ("[",) * 9,
    "baseline": ("J", "10:15:35", "Enter", "b", "J", *"end", "Enter"),
    "help": ("?",),
    "budget-tree": (),
    "budget-parts": ("BTab",),
    "budget-detail": (*TO_CHECKOUT, "d"),
    "budget-why": (*TO_CHECKOUT, "w"),
}


class SavedScreens(unittest.TestCase):
    def check(self, name, size, keys, cpu_count=64, **options):
        story = write_story(Path(private_directory()), cpu_count, options.pop("extra", None), "budget" in name)
        saved = SAVED / f"{name}-{size[0]}x{size[1]}.txt"
        env = {"TZ": "UTC"} | options
        with Terminal("replay", story, "--from", "end", size=size, env=env) as screen:
            screen.wait_for("10:16:00")
            for key in keys:
                if key == "Escape":
                    screen.wait_for("filter:")
                screen.keys(key)
                if key == "Escape":
                    screen.wait_until_gone("filter:")
            if os.environ.get("CGPERF_SAVE_SCREENS"):
                screen.tmux("run-shell", "sleep 1")
                saved.write_text(screen.capture())
            screen.wait_for(lambda shown: shown == saved.read_text(), timeout=10)

    def test_every_view_at_80_by_24(self):
        for name, keys in VIEWS.items():
            with self.subTest(name):
                self.check(name, (80, 24), keys)

    def test_every_view_at_160_by_50(self):
        for name, keys in VIEWS.items():
            with self.subTest(name):
                self.check(name, (160, 50), keys)

    def test_256_cpus_are_readable(self):
        self.check("cpus256", (80, 24), ("c",), cpu_count=256)

    def test_columns_stay_aligned_at_over_twelve_thousand_percent(self):
        self.check("huge", (80, 24), (), cpu_count=256, extra={100: 127.69})

    def test_a_locale_without_utf8_gets_ascii(self):
        self.check("ascii", (80, 24), VIEWS["detail"], LANG="C")
        self.assertTrue((SAVED / "ascii-80x24.txt").read_text().isascii())
