"""Every key does its job, in the real binary on real cgroups."""

import re
import time
import unittest

from support import Sandbox, Terminal
from support.screen import (
    cursor, figure, names, position, table, wait_for_cursor, wait_for_names,
)


class OnABusyTree(unittest.TestCase):
    """`web/app` spins; `db` and its 40 shards are idle."""

    def setUp(self):
        self.box = self.enterContext(Sandbox())
        self.root = self.box.path
        self.spinner = self.box.child("web/app").work("spin", "forever", 2, comm="server", cpu=0)
        for shard in range(40):
            self.box.child(f"db/shard-{shard}")
        self.screen = self.enterContext(Terminal("-d", "0.2", self.root))
        wait_for_names(self.screen, self.root, "web", "app", "db")

    def press(self, *keys, then):
        self.screen.keys(*keys)
        wait_for_cursor(self.screen, then)

    def wait_for_figure(self, name, test):
        self.screen.wait_for(lambda shown: figure(shown, name) is not None and test(figure(shown, name)))


class Moving(OnABusyTree):
    def test_it_opens_unfolded_where_the_load_is_and_folded_elsewhere(self):
        self.wait_for_figure("app", lambda cpu: cpu > 5)
        self.assertRegex(self.screen.capture(), "▸ db")

    def test_arrows_and_vi_keys_move_the_cursor(self):
        for key, name in (("Down", "web"), ("j", "app"), ("Up", "web"), ("k", self.root),
                          ("End", "db"), ("Home", self.root), ("G", "db"), ("g", self.root)):
            self.press(key, then=name)

    def test_pages_scroll(self):
        self.press("End", "Right", "End", then="shard-39")
        self.assertNotIn("web", names(self.screen.capture()))
        self.press(*["PPage"] * 5, then=self.root)
        self.screen.keys("NPage")
        self.screen.wait_for(lambda shown: "web" not in names(shown) and "shard-14" in names(shown))

    def test_left_folds_then_goes_to_the_parent_and_star_does_all(self):
        self.press("Down", "Down", "Left", then="web")
        self.screen.keys("Left")
        wait_for_names(self.screen, self.root, "web", "db")
        self.screen.keys("Right")
        wait_for_names(self.screen, self.root, "web", "app", "db")
        self.screen.keys("*")
        self.screen.wait_for("shard-0")
        self.screen.keys("*")
        wait_for_names(self.screen, self.root, "web", "db")

    def test_enter_drills_to_threads_and_backspace_returns(self):
        self.screen.keys("Down", "Enter")
        self.screen.wait_for(lambda shown: "› web" in shown and names(shown)[1:] == ["app"])
        self.screen.keys("Down", "Enter")
        self.assertIn(str(self.spinner.pid), wait_for_names(self.screen, "server"))
        self.screen.keys("Enter")
        wait_for_names(self.screen, "server", "server")
        self.press("BSpace", "BSpace", then="app")
        self.press("BSpace", then="web")
        self.press("BSpace", then=self.box.name)

    def test_the_mouse_selects_folds_sorts_scrolls_and_drills(self):
        column, line = position(self.screen, "▸ db")
        self.screen.click(column + 10, line)
        wait_for_cursor(self.screen, "db")
        self.screen.click(column, line)
        self.screen.wait_for("shard-0")
        self.screen.wheel("down")
        wait_for_cursor(self.screen, "shard-2")
        self.screen.click(*position(self.screen, "CGROUP"))
        self.screen.wait_for(lambda shown: names(shown)[1:2] == ["db"])
        self.screen.click(*position(self.screen, "Resources"))
        self.screen.wait_for("[Resources]")
        self.screen.click(*position(self.screen, "shard-1"), times=2)
        self.screen.wait_for("processes")


class Choosing(OnABusyTree):
    def test_a_filter_acts_as_it_is_typed_and_reaches_into_folds(self):
        self.screen.type("/SHARD-33")
        wait_for_names(self.screen, self.root, "db", "shard-33")
        self.screen.keys("BSpace")
        self.screen.wait_for("shard-39")
        self.press("7", "Enter", then="shard-37")
        self.screen.keys("Escape")
        self.screen.wait_for("shard-36")
        self.assertEqual(cursor(self.screen), "shard-37")

    def test_sorting_orders_siblings_and_the_cursor_stays_on_its_cgroup(self):
        self.press("Down", then="web")
        self.screen.keys("r")
        wait_for_names(self.screen, self.root, "db", "web", "app")
        self.assertEqual(cursor(self.screen), "web")
        self.screen.keys("<")
        self.screen.wait_for("CGROUP▲")
        self.screen.keys(">")
        self.screen.wait_for("CPU%▼")

    def test_the_cursor_stays_when_the_load_moves(self):
        self.press("Down", then="web")
        self.box.child("db/shard-0").adopt(self.spinner)
        self.screen.keys("a")
        wait_for_names(self.screen, self.root, "db", "shard-0", "web")
        self.assertEqual(cursor(self.screen), "web")

    def test_flat_ranks_by_own_figures(self):
        self.screen.keys("t")
        self.screen.wait_for(lambda shown: names(shown)[0].endswith("/web/app") and "├" not in shown)

    def test_self_leaves_out_the_subtree(self):
        self.screen.keys("x")
        self.wait_for_figure("web", lambda cpu: cpu == 0)
        self.wait_for_figure("app", lambda cpu: cpu > 5)

    def test_active_only_hides_what_did_not_run(self):
        self.screen.keys("a")
        wait_for_names(self.screen, self.root, "web", "app")

    def test_cgroups_appear_and_go_by_themselves(self):
        late = self.box.child("late")
        self.screen.wait_for("late")
        late.remove()
        self.screen.wait_for("late (removed)")
        self.screen.wait_until_gone("late")

    def test_tab_goes_through_the_sets_of_columns(self):
        for title in ("WAIT%", "MEMLIM", "QOTHER%", "TREND"):
            self.screen.keys("Tab")
            self.screen.wait_for(title)

    def test_each_view_shows_the_selection_and_escape_closes_it(self):
        self.box.child("hog").work("spin", "forever", cpu=0)
        self.press("/", "web", "Enter", then="web")
        for key, wanted in (("d", f"id {self.box.child('web').id}"), ("p", "server"), ("c", "cpu0"),
                            ("n", "/hog"), ("f", "spin")):
            self.screen.keys(key)
            self.screen.wait_for(wanted)
            self.screen.keys("Escape")
            self.screen.wait_for(lambda shown: wanted not in shown and "web" in names(shown))

    def test_help_explains_keys_and_columns(self):
        for key in ("?", "h", "F1"):
            self.screen.keys(key)
            self.screen.wait_for("Open a cgroup")
            self.screen.keys("NPage")
            self.screen.wait_for("Reading ")
            self.screen.keys("Escape")
            self.screen.wait_for("CGROUP")


class Time(OnABusyTree):
    def test_pause_freezes_the_table_while_counting_goes_on(self):
        self.screen.keys("Space")
        frozen = table(self.screen.wait_for("paused"))
        self.spinner.kill()
        time.sleep(1)
        self.assertEqual(table(self.screen.capture()), frozen)
        self.screen.keys("]", "]", "]")
        self.wait_for_figure("app", lambda cpu: cpu == 0)
        self.screen.keys("Space")
        self.screen.wait_for("live")

    def test_history_steps_back_to_load_that_has_ended(self):
        self.spinner.kill()
        self.wait_for_figure("app", lambda cpu: cpu == 0)
        self.screen.keys("{")
        self.screen.wait_for("history")
        self.wait_for_figure("app", lambda cpu: cpu > 5)
        self.screen.keys("}")
        self.screen.wait_for("live")
        self.screen.keys("[")
        self.screen.wait_for(re.compile(r"history, \S+ ago"))

    def test_a_baseline_shows_the_change(self):
        self.screen.keys("b")
        self.screen.wait_for("ΔCPU%")
        self.spinner.kill()
        self.wait_for_figure("app", lambda change: change < -5)
        self.screen.keys("b")
        self.screen.wait_until_gone("ΔCPU%")

    def test_plus_and_minus_change_the_delay(self):
        for keys, shown in (("+", "live 250ms"), ("++", "live 1s"), ("-", "live 500ms")):
            self.screen.type(keys)
            self.screen.wait_for(shown)

    def test_first_figures_do_not_wait_for_the_delay(self):
        with Terminal("-d", "1h", self.root) as slow:
            slow.wait_for(lambda shown: (figure(shown, "app") or 0) > 5)
