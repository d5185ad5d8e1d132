"""The guest suite's loops of known length, on a later kernel and at another IPC."""

from guest import test_counts as earlier


class Linux612(earlier.Linux61):
    kernel, shift = "6.12", 2
