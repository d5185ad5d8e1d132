"""The event tables of Linux's perf, as an independent source of codes and formulas.

    model = Model("x86/amdzen4", Cpu.x86("AuthenticAMD", 25, 0x11), seed=1)
    model.spec("ex_ret_ops")     # "rc1"
    model.evaluate("retiring")   # the kernel's metric, on random counts
    model.counts                 # the counts that it used, by spec
"""

import functools
import json
import random
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .host import ROOT

# What the kernel's drivers count for perf's generic names.
GENERIC = {
    "cpu_clk_unhalted.thread": "cycles",
    "ls_not_halted_cyc": "cycles",
    "cpu_cycles": "cycles",
    "inst_retired": "instructions",
    "instructions": "instructions",
    "cache_misses": "cache-misses",
    "branch_misses": "branch-misses",
}
# Where each field of an x86 event is in its raw code.
SHIFTS = {"UMask": 8, "EdgeDetect": 18, "AnyThread": 21, "Invert": 23, "CounterMask": 24}
WORD = re.compile(r"(?<![\w.])[#a-z](?:[\w.]|\\-|\|(?=\w))*")


@functools.cache
def tables():
    fetch = [ROOT / "packaging/fetch", "pmu-events"]
    return Path(subprocess.check_output(fetch, text=True).strip())


@functools.cache
def mapfile(arch):
    lines = (tables() / arch / "mapfile.csv").read_text().splitlines()
    rows = [line.split(",") for line in lines if line.endswith(",core")]
    return [(row[0].replace("[:xdigit:]", "0-9A-F"), f"{arch}/{row[2]}") for row in rows]


@functools.cache
def entries(directory):
    """The events and metrics of a model's performance cores, by name in lower case."""
    found = {}
    for file in sorted((tables() / directory).glob("*.json")):
        listed = json.loads(file.read_text())
        for entry in listed if isinstance(listed, list) else ():
            if "ArchStdEvent" in entry:
                entry = entries("arm64")[entry["ArchStdEvent"].lower()] | entry
            if entry.get("Unit", "cpu_core") == "cpu_core":
                found[(entry.get("MetricName") or entry["EventName"]).lower()] = entry
    return found


@dataclass(frozen=True)
class Cpu:
    name: str
    cpuinfo: str
    directory: str | None  # where perf has its tables
    midr: int = 0

    @classmethod
    def x86(cls, vendor, family, model, stepping=0):
        name = f"{vendor}-{family}-{model:X}-{stepping:X}"
        text = f"vendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}\n"
        fits = (to for key, to in mapfile("x86") if re.fullmatch(f"({key})(-.)?", name))
        return cls(name, f"processor\t: 0\n{text}stepping\t: {stepping}\n", next(fits, None))

    @classmethod
    def arm64(cls, midr):
        text = (
            f"processor\t: 0\nCPU implementer\t: {midr >> 24:#04x}\nCPU architecture: 8\n"
            f"CPU variant\t: {midr >> 20 & 15:#x}\nCPU part\t: {midr >> 4 & 0xFFF:#05x}\n"
            f"CPU revision\t: {midr & 15}\n"
        )
        fits = (to for key, to in mapfile("arm64") if is_at_least(midr, int(key, 16)))
        return cls(f"{midr:#x}", text, next(fits, None), midr)


def is_at_least(midr, other):
    """Whether it is the same core, in that revision or a later one."""
    return (midr ^ other) & 0xFF0FFFF0 == 0 and midr >= other


class Model:
    def __init__(self, directory, cpu, seed, literals=None, defined=None):
        """`literals` are perf's, such as "#slots". `defined` are names that the tables lack."""
        self.entries = entries(directory)
        self.cpu = cpu
        self.random = random.Random(seed)
        self.literals = literals or {}
        self.defined = defined or {}
        self.counts = {}

    def code(self, name):
        entry = self.entries[name]
        event = int(entry.get("EventCode", "0"), 0)
        if self.cpu.midr:
            return event
        fields = sum(int(entry.get(key, "0"), 0) << shift for key, shift in SHIFTS.items())
        return event & 0xFF | event >> 8 << 32 | fields

    def spec(self, name):
        """`a|b` is one event with the unit masks of both."""
        if name in GENERIC:
            return GENERIC[name]
        return f"r{functools.reduce(int.__or__, map(self.code, name.split('|'))):x}"

    def value(self, name):
        if name in self.literals:
            return self.literals[name]
        if "MetricExpr" in self.entries.get(name, ()):
            return self.evaluate(self.entries[name]["MetricExpr"])
        if name in self.defined:
            return self.evaluate(self.defined[name])
        # Cycles and slots are the most, so that no share is cut off at zero.
        scale = 100 if name == "topdown.slots" or GENERIC.get(name) == "cycles" else 1
        return self.counts.setdefault(self.spec(name), scale * self.random.randint(10**6, 10**7))

    def evaluate(self, expression):
        """perf's operators and conditionals are Python's."""
        functions = {
            "max": max,
            "d_ratio": lambda a, b: a / b,
            "strcmp_cpuid_str": lambda other: int(is_at_least(self.cpu.midr, other)),
        }

        def translate(match):
            word = match[0].replace("\\", "")
            return word if word in ("if", "else", *functions) else f"value({word!r})"

        plain = re.sub(r"cpu_core@([^@]*)@", r"\1", expression.lower())
        scope = {"__builtins__": {}, "value": self.value, **functions}
        return eval(WORD.sub(translate, plain), scope)
