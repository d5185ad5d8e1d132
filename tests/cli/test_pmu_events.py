"""Every CPU id, raw code and formula of the tables, against those of Linux's perf.

What is expected is written in the kernel's names alone. It is evaluated on random counts, which
cgperf then gets by raw code: a wrong code has no count, and a wrong formula another value.
"""

import json
import subprocess
import unittest
from pathlib import Path

from support import BUILD
from support.pmu_events import Cpu, Model, entries, mapfile
from support.program import private_directory

N1, V1, N2, V2, COBALT = 0x410FD0C0, 0x410FD400, 0x410FD490, 0x410FD4F0, 0x6D0FD490
# The kernel's directories that each family stands for.
DIRECTORIES = {
    "intel-skylake": "skylake skylakex cascadelakex",
    "intel-icelake": "icelake icelakex tigerlake rocketlake",
    "intel-sapphirerapids": "sapphirerapids emeraldrapids graniterapids alderlake meteorlake",
    **{f"amd-zen{n}": f"amdzen{n}" for n in (2, 3, 4, 5)},
}
FAMILIES = {f"x86/{one}": name for name, some in DIRECTORIES.items() for one in some.split()}
# perf 6.12 takes all of family 26 for Zen 5. Later kernels name these, in x86's amd.c.
ZEN5_MODELS = {*range(0x30), *range(0x40, 0x50), *range(0x60, 0x80), *range(0xD0, 0xD8)}
PARTS = ("retiring", "bad_speculation", "frontend_bound", "backend_bound")

# cgperf counts these events where perf reads the PERF_METRICS register.
TOPDOWN = {
    "topdown-retiring": "UOPS_RETIRED.SLOTS",
    "topdown-fe-bound": "IDQ_UOPS_NOT_DELIVERED.CORE",
    "topdown-be-bound": "TOPDOWN.BACKEND_BOUND_SLOTS",
    "topdown-mem-bound": "TOPDOWN.MEMORY_BOUND_SLOTS",
    "topdown-bad-spec": r"TOPDOWN.SLOTS - topdown\-retiring - topdown\-fe\-bound"
    r" - topdown\-be\-bound",
}
ZEN2_FILLS = "ls_refills_from_sys.ls_mabresp_"
SHARED_MISSES = {
    "amd-zen2": f"{ZEN2_FILLS}lcl_dram|{ZEN2_FILLS}rmt_dram",
    "amd-zen3": "l1_data_cache_fills_from_memory",
    "amd-zen4": "ls_any_fills_from_sys.dram_io_all",
    "amd-zen5": "l2_fill_rsp_src.dram_io_near|l2_fill_rsp_src.dram_io_far",
}


def per_ki(**events):
    return {f"{key}_mpki": f"1000 * {event} / instructions" for key, event in events.items()}


def intel_metrics(family):
    expected = per_ki(llc="cache_misses", branch="branch_misses")
    expected["memory_read_bytes_per_s"] = "64 * cache_misses"
    if family == "intel":
        return expected
    # Skylake's other two need an event that counts both threads of a core.
    parts = {
        "intel-skylake-smt": ("retiring", "frontend_bound"),
        "intel-sapphirerapids": (*PARTS, "memory_bound"),
    }.get(family, PARTS)
    walks = "DTLB_LOAD_MISSES.WALK_COMPLETED"
    expected |= per_ki(l1d="L1D.REPLACEMENT", l2="L2_LINES_IN.ALL", dtlb=walks)
    return expected | {f"{part}_pct": f"100 * tma_{part}" for part in parts}


def amd_metrics(family):
    zen, misses = int(family[-1]), SHARED_MISSES[family]
    sources = ("lcl_l2", "lcl_cache", "lcl_dram", "rmt_cache", "rmt_dram")
    fills = {2: "|".join(ZEN2_FILLS + one for one in sources), 3: "l1_data_cache_fills_all"}
    expected = per_ki(
        l1d=fills.get(zen, "ls_any_fills_from_sys.all"),
        l2="l2_cache_req_stat.ic_dc_miss_in_l2",
        llc=misses,
        dtlb="l2_dtlb_misses" if zen < 5 else "ls_l1_d_tlb_miss.all_l2_miss",
        branch="branch_misses",
    )
    prefetches = {3: "l2_pf_miss_l2_l3", 4: "l2_pf_miss_l2_l3.all"}.get(zen, 0)
    expected["memory_read_bytes_per_s"] = f"64 * ({misses} + {prefetches})"
    if zen >= 4:
        expected |= {f"{part}_pct": f"100 * {part}" for part in PARTS}
        expected["memory_bound_pct"] = f"100 * backend_bound_{'by_' * (zen == 5)}memory"
    return expected


def neoverse_metrics(family):
    expected = {
        "l1d_mpki": "l1d_cache_mpki",
        "l2_mpki": "l2_cache_mpki",
        "llc_mpki": "ll_cache_read_mpki",
        "dtlb_mpki": "dtlb_mpki",
        "branch_mpki": "branch_mpki",
        "memory_read_bytes_per_s": "64 * LL_CACHE_MISS_RD",
    }
    if family == "neoverse-n1":
        ends = ("frontend", "backend")
        return expected | {f"{end}_bound_pct": f"{end}_stalled_cycles" for end in ends}
    expected["memory_bound_pct"] = "100 * STALL_BACKEND_MEM / CPU_CYCLES"
    return expected | {f"{part}_pct": part for part in PARTS}


def x86_cpus():
    intel = [Cpu.x86("GenuineIntel", 6, model) for model in range(256)]
    amd = [Cpu.x86("AuthenticAMD", f, model) for f in (23, 25, 26) for model in range(256)]
    others = [Cpu.x86("GenuineIntel", 6, 0x55, stepping=7), Cpu.x86("AuthenticAMD", 21, 0x30)]
    return intel + amd + others


class Tables(unittest.TestCase):
    def setUp(self):
        self.root = Path(private_directory())
        (self.root / "proc").mkdir()
        (self.root / "sys/devices/system/cpu/smt").mkdir(parents=True)

    def ask(self, cpu, smt=False, counts=None):
        (self.root / "proc/cpuinfo").write_text(cpu.cpuinfo)
        (self.root / "sys/devices/system/cpu/smt/active").write_text(f"{smt:d}\n")
        given = [f"{spec}={count}" for spec, count in (counts or {}).items()]
        command = [BUILD / "tools/metric_table", self.root, *given]
        return json.loads(subprocess.check_output(command))

    def compare(self, cpu, expected, smt=False, **options):
        for seed in range(5):
            model = Model(cpu.directory, cpu, seed, **options)
            values = {key: model.evaluate(text) for key, text in expected.items()}
            ours = self.ask(cpu, smt, model.counts)
            self.assertEqual(set(ours["metrics"]), set(values))
            for key, value in values.items():
                self.assertIsNotNone(ours["metrics"][key], f"{key} counts another event")
                self.assertAlmostEqual(ours["metrics"][key] / value, 1, places=9, msg=key)
        return model, (ours["shared_misses"], ours["shared_references"])

    def one_of_each(self, vendor):
        cpus = {cpu.directory: cpu for cpu in reversed(x86_cpus())}
        return [(name, cpus[one]) for one, name in FAMILIES.items() if name.startswith(vendor)]

    def test_each_x86_model_is_in_the_family_of_its_tables(self):
        for cpu in x86_cpus():
            expected = FAMILIES.get(cpu.directory, "intel" if "Intel" in cpu.name else "other")
            if expected == "amd-zen5" and int(cpu.name.split("-")[2], 16) not in ZEN5_MODELS:
                expected = "other"
            self.assertEqual(self.ask(cpu)["family"], expected, cpu.name)

    def test_only_neoverse_cores_have_an_arm64_family(self):
        cpus = [Cpu.arm64(int(midr, 16)) for midr, _ in mapfile("arm64")]
        known = {cpu.name for cpu in cpus if self.ask(cpu)["family"] != "other"}
        self.assertEqual(known, {cpu.name for cpu in cpus if "neoverse" in cpu.directory})

    def test_cobalt_is_an_early_n2(self):
        """perf 6.12 has no tables for it. It is an N2 with Microsoft as its implementer."""
        self.assertEqual(self.ask(Cpu.arm64(COBALT)), self.ask(Cpu.arm64(N2)))

    def test_intel(self):
        for family, cpu in self.one_of_each("intel"):
            # Granite Rapids has events in 6.12, but no metrics.
            namesake = entries("x86/" + family.removeprefix("intel-"))
            defined = {k: v["MetricExpr"] for k, v in namesake.items() if "MetricExpr" in v}
            for smt in (False, True):
                with self.subTest(cpu.directory, smt=smt):
                    name = f"{family}-smt" if smt and family == "intel-skylake" else family
                    # A cgroup's counts are never those of a whole core that two threads share.
                    literals = {"#smt_on": smt, "#core_wide": not smt}
                    options = {"literals": literals, "defined": defined | TOPDOWN}
                    _, shared = self.compare(cpu, intel_metrics(name), smt, **options)
                    self.assertEqual(shared, (None, None))

    def test_other_cpus_get_generic_events_only(self):
        self.compare(Cpu.x86("GenuineIntel", 6, 0x3F), intel_metrics("intel"))
        for cpu in (Cpu.x86("AuthenticAMD", 23, 1), Cpu.arm64(0x410FD030)):
            self.compare(cpu, per_ki(branch="branch_misses"))

    def test_amd(self):
        for family, cpu in self.one_of_each("amd"):
            with self.subTest(family):
                model, shared = self.compare(cpu, amd_metrics(family))
                self.assertEqual(shared, (model.spec(SHARED_MISSES[family]), None))

    def test_neoverse(self):
        # perf reads the number of slots from the CPU. These are from Arm's manuals.
        for midr, slots in ((N1, None), (V1, 8), (N2, 5), (V2, 8)):
            for revision in (0, 2, 3, 1 << 20):
                cpu = Cpu.arm64(midr | revision)
                with self.subTest(cpu.name):
                    expected = neoverse_metrics(cpu.directory.rpartition("/")[2])
                    model, shared = self.compare(cpu, expected, literals={"#slots": slots})
                    events = ("ll_cache_miss_rd", "ll_cache_rd")
                    self.assertEqual(shared, tuple(map(model.spec, events)))
