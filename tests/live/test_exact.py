"""The assertions that other tests trust, given real reports from which something was taken."""

import copy
import os
from unittest import mock

from support import row, total
from support.exact import LiveCase

PAGES = 20_000


class Losses(LiveCase):
    def test_no_loss_is_forgiven(self):
        with self.watch() as reports:
            self.box.work("touch", PAGES).wait()
            self.box.work("spin", 300).wait()
            seen = reports.so_far()
        self.assert_nothing_lost(seen)
        # These errors are made on purpose, so they stay out of the log.
        self.enterContext(mock.patch.dict(os.environ, CGPERF_TEST_ERRORS=""))

        with self.subTest("faults that are only unattributed"), self.assertRaises(AssertionError):
            moved = copy.deepcopy(seen)
            moved[0]["unattributed"]["counts"]["page-faults"] += PAGES // 50
            counted = total(seen, self.box.path, "counts", "page-faults")
            self.assert_faults(counted - PAGES // 50, PAGES, moved)

        with self.subTest("faults that are in no account"), self.assertRaises(AssertionError):
            lost = copy.deepcopy(seen)
            for one in lost:
                row(one, "/")["counts"]["page-faults"] //= 2
            self.assert_nothing_lost(lost)

        with self.subTest("time that is in no account"), self.assertRaises(AssertionError):
            lost = copy.deepcopy(seen)
            for one in lost:
                for account in (row(one, "/"), one["idle"]):
                    account["cpu_ns"] //= 2
                one["interval_ns"] //= 2
            self.assert_nothing_lost(lost)
