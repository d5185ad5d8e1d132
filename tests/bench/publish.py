"""Puts a part's figures in the text of the performance page and of the README."""

import re

from .rig import Invalid


def _split(page: str, name: str) -> tuple[str, str, str]:
    """What is before the block of that name, inside it, and after it."""
    before, opening, rest = page.partition(f"<!-- bench {name} -->\n")
    inside, closing, after = rest.partition(f"<!-- end {name} -->\n")
    if not closing:
        raise Invalid(f"the performance page has no markers for '{name}'; restore them")
    return before + opening, inside, closing + after


def with_block(page: str, name: str, text: str) -> str:
    before, _, after = _split(page, name)
    return f"{before}\n{text}\n{after}"


def with_host(page: str, part: str, host: str) -> str:
    """Each host is stated once. Parts that were not run again keep the host that they had."""
    listed = re.findall(r"(?m)^- (.*) Parts: (.*)\.$", _split(page, "host")[1])
    hosts = {name: each for each, names in listed for name in names.split(", ")} | {part: host}
    parts: dict[str, list[str]] = {}
    for name, each in hosts.items():
        parts.setdefault(each, []).append(name)
    lines = [f"- {each} Parts: {', '.join(names)}.\n" for each, names in parts.items()]
    return with_block(page, "host", "".join(lines))


def with_headlines(readme: str, headlines: dict[str, tuple[object, object]]) -> str:
    for label, (ours, theirs) in headlines.items():
        row = re.search(rf"(?m)^\| {re.escape(label)} \|.*", readme)
        if not row:
            raise Invalid(f"the README has no row '{label}'; restore it")
        readme = readme.replace(row[0], f"| {label} | {ours} | {theirs} |")
    return readme
