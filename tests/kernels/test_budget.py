"""The guest suite's checks of the budget, on Debian's later kernels."""

from guest import test_budget as oldest


class Linux61(oldest.Linux510):
    OPTIONS = {"kernel": "6.1"}
    UNMEASURED: set[str] = set()


class Linux612(Linux61):
    OPTIONS = {"kernel": "6.12"}
