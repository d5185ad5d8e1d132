"""The parts that run cgperf's own code on synthetic samples: growth with size, and recordings."""

from .figures import MB, Figure, against, table, verdict
from .rig import PROGRAMS, Rig, printed_figures

STAGES = ("drain", "normalize", "model", "json")
# CPUs and cgroups, of which a tenth run.
SIZES = ((4, 1563), (16, 6250), (64, 25000), (256, 100000))
# For each unit of input, over the smallest size: room for sorting and for leaving the caches.
MOST_GROWTH = 1.5


def scale(rig: Rig) -> list[str]:
    runs: dict[tuple[int, int], list[dict[str, float]]] = {size: [] for size in SIZES}
    for _ in rig.rounds(5):
        for cpus, count in SIZES:
            run = printed_figures(PROGRAMS / "scale", cpus, count, count // 10)
            run["refresh_ms"] = sum(run[f"{stage}_ms"] for stage in STAGES)
            run["heap_mb"] = run["heap_bytes"] / MB
            runs[cpus, count].append(run)

    def figure(size: tuple[int, int], key: str) -> Figure:
        return Figure([run[key] for run in runs[size]], "MB" if key == "heap_mb" else "ms")

    keys = ["tree_ms", *(f"{stage}_ms" for stage in STAGES), "refresh_ms", "heap_mb"]
    columns = (
        "CPUs",
        "Cgroups",
        "First tree",
        "Drain",
        "Normalize",
        "Model",
        "JSON",
        "Whole refresh",
        "Heap",
    )
    rows = [[size[0], f"{size[1]:,}", *(figure(size, key) for key in keys)] for size in SIZES]
    targets, more = [], SIZES[-1][1] / SIZES[0][1]
    for measure, key in (("First tree", "tree_ms"), ("Refresh", "refresh_ms"), ("Heap", "heap_mb")):
        growth = figure(SIZES[-1], key).value / figure(SIZES[0], key).value
        judged = [f"≤ {MOST_GROWTH}×", verdict(growth / more, MOST_GROWTH)]
        targets.append(
            [measure, f"{growth:.0f}×", f"{more:.0f}×", f"{growth / more:.2f}×", *judged]
        )
    target_columns = ("Smallest to largest", "Grew", "The input grew", "Ratio", "Target", "Result")
    return [table(target_columns, targets), table(columns, rows)]


def recording(rig: Rig) -> list[str]:
    path, hours = rig.scratch / "synthetic.cgperf", 1 if rig.quick else 24
    written = printed_figures(PROGRAMS / "recording", "write", path, hours * 3600)
    reads = [printed_figures(PROGRAMS / "recording", "read", path) for _ in rig.rounds(1)]
    path.unlink()

    def read(key: str, unit: str, factor: float = 1) -> Figure:
        return Figure([each[key] * factor for each in reads], unit)

    targets = [
        (
            "For each running cgroup in a sample",
            Figure([written["bytes_per_running_cgroup"]], "bytes"),
            40,
        ),
        ("Opening, from disk", read("uncached_open_ms", "ms"), 500),
        ("Opening, from the page cache", read("cached_open_ms", "ms"), 500),
        ("Slowest of 50 seeks, from disk", read("uncached_slowest_seek_ms", "ms"), 500),
        ("Slowest of 50 seeks, from the page cache", read("cached_slowest_seek_ms", "ms"), 500),
        ("Peak memory of the reader", read("peak_rss_mib", "MB", 2**20 / MB), 64),
    ]
    rows = [[measure, figure, *against(figure, most)] for measure, figure, most in targets]
    rows.append([f"The file, of {hours} h", Figure([written["file_bytes"] / MB], "MB"), "", ""])
    rows.append(
        [
            "CPU to make up and write a sample",
            Figure([written["write_cpu_ms_per_sample"]], "ms"),
            "",
            "",
        ]
    )
    return [table(("Measure", "cgperf", "Target", "Result"), rows)]
