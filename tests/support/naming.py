"""Checks names in a Machine, and keeps the files that they came from for the unit tests.

    expected = {"/lxc.payload.box": "box|lxc|||box|box"}    # TITLE|RUNTIME|NAMESPACE|POD|CONTAINER|WORKLOAD
    self.assertEqual(names_of(machine.report(), expected), expected)
    capture(machine, "engines", expected, "/etc/passwd /var/log/pods")
"""

import subprocess
from typing import Iterable

from .host import BUILD
from .machine import Machine
from .program import Json, row

LABELS = ("runtime", "namespace", "pod", "container", "workload")


def names_of(report: Json, paths: Iterable[str]) -> dict[str, str]:
    rows = (row(report, path) for path in paths)
    return {
        each["path"]: "|".join([each["name"], *(each.get("labels", {}).get(label, "") for label in LABELS)])
        for each in rows
    }


def capture(machine: Machine, name: str, expected: dict[str, str], patterns: str) -> None:
    """Writes build/captured/NAME.tar.gz: the guest's files, and /expected with a line for each cgroup."""
    lines = "".join(f"{path}\t{naming}\n" for path, naming in expected.items())
    (machine.directory / "expected").write_text(lines)
    machine.put(machine.directory / "expected", to="/")
    (BUILD / "captured").mkdir(exist_ok=True)
    with open(BUILD / f"captured/{name}.tar.gz", "wb") as archive:
        subprocess.run([*machine.ssh, "guest", f"tar -cz /expected {patterns} 2>/dev/null"], stdout=archive, check=True)
