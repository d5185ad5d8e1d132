"""Reads what `cgperf doctor` prints.

    found = findings(cgperf("doctor").stdout)
    found["bpf"]   # "yes every column, in the unified tree", however it was wrapped
"""

import re


def findings(text: str) -> dict[str, str]:
    entries = re.findall(r"(?m)^  (\S.{18}) (.*(?:\n {22}.*)*)", text)
    return {subject.strip(): " ".join(said.split()) for subject, said in entries}
