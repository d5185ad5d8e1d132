"""For tests/run: runs the unittest cases DIRECTORY NAME, writing a JSON line as each one ends."""

import json
import os
import sys
import time
import unittest
from typing import Any, TextIO


class Recorder(unittest.TestResult):
    def __init__(self, results: TextIO) -> None:
        super().__init__()
        self.buffer = True
        self.results = results
        self.started = time.monotonic()

    def record(self, test: unittest.TestCase, outcome: str, detail: str = "") -> None:
        line = json.dumps([test.id(), outcome, detail, time.monotonic() - self.started])
        print(line, file=self.results, flush=True)

    def startTest(self, test: unittest.TestCase) -> None:
        super().startTest(test)
        self.started = time.monotonic()

    def addSuccess(self, test: unittest.TestCase) -> None:
        # A test that measures something may leave its figures to be printed.
        self.record(test, "passed", getattr(test, "figures", ""))

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        self.record(test, "skipped", reason)

    def addError(self, test: unittest.TestCase, err: Any) -> None:
        self.record(test, "failed", self._exc_info_to_string(err, test))

    addFailure = addError

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, err: Any) -> None:
        if err:
            self.addError(subtest, err)

    def addExpectedFailure(self, test: unittest.TestCase, err: Any) -> None:
        self.record(test, "skipped", "marked as an expected failure")

    def addUnexpectedSuccess(self, test: unittest.TestCase) -> None:
        self.record(test, "failed", "marked as an expected failure, but it passed")


def main(directory: str, name: str) -> None:
    sys.path.insert(0, os.path.abspath(directory))
    with open(os.environ["CGPERF_TEST_RESULTS"], "a", encoding="ascii") as results:
        unittest.defaultTestLoader.loadTestsFromName(name).run(Recorder(results))
        print("end", file=results)


if __name__ == "__main__":
    main(*sys.argv[1:])
