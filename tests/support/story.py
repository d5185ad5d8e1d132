"""A synthetic recording of a Kubernetes node, with every detail, for screens that never vary.

For 40 s all is steady. Then the pod batch/reindex starts, and shop/checkout's IPC falls while its
misses rise. At 50 s a rollout replaces the pod of shop/search with one that needs more CPU.

With budgets, shop/checkout also queues behind batch/reindex from 40 s. sshd stalls once, at 10 s,
and unit-7 is held at its memory.high from 20 s to 26 s and again from 52 s.
"""

import json
from pathlib import Path
from typing import Any, Callable, Optional

SECOND = 10**9
START = 1772446500 * SECOND  # 2026-03-02T10:15:00Z
SAMPLES = 60
EVENTS = ("cycles", "instructions", "cache-references", "cache-misses")
UNLIMITED = 2**63 - 1

Record = dict[str, Any]


def _columns(records: list[Record]) -> Record:
    keys = dict.fromkeys(key for record in records for key in record)
    table = {key: [record.get(key) for record in records] for key in keys}
    if "events" in table:
        table["events"] = [list(column) for column in zip(*table["events"])]
    return table


def _put(number: int, parent: int, name: str, **naming: str) -> Record:
    return {"kind": "put", "id": number, "parent": parent, "name": name, **naming}


def _pod(number: int, namespace: str, owner: str, suffix: str, container: str) -> list[Record]:
    pod = f"{owner}-{suffix}"
    labels = {"runtime": "kubernetes", "namespace": namespace, "pod": pod}
    title, workload = f"{namespace}/{pod}", f"{namespace}/{owner}"
    return [
        _put(number, 10, f"kubepods-pod{number:08x}.slice", title=title, workload=workload, **labels),
        _put(number + 1, number, f"cri-containerd-{number:04x}{'5e' * 30}.scope",
             title=f"{title}/{container}", container=container, workload=f"{workload}/{container}",
             **labels),
    ]


def _changes(second: int) -> list[Record]:
    if second == 40:
        return _pod(40, "batch", "reindex", "x7k2p", "worker")
    if second == 50:
        gone = [{"kind": "remove", "id": number, "parent": 0} for number in (31, 30)]
        return gone + _pod(50, "shop", "search", "6b9c4d-m2v8z", "index")
    if second:
        return []
    services = [_put(100 + n, 2, f"unit-{n}.service") for n in range(40)]
    top = [_put(1, 0, ""), _put(2, 1, "system.slice"), _put(3, 2, "sshd.service"), _put(10, 1, "kubepods.slice")]
    return (top + services + _pod(20, "shop", "checkout", "7d4f9c-q8w2n", "app")
            + _pod(30, "shop", "search", "5f8d7b-t4r6x", "index"))


def _counts(cpus: float, ipc: float, mpki: float, miss_pct: float) -> Record:
    cycles = round(cpus * 3 * SECOND)
    instructions = round(cycles * ipc)
    misses = round(instructions * mpki / 1000)
    return {"cpu_ns": round(cpus * SECOND), "switches": round(cpus * 400),
            "events": [cycles, instructions, round(misses * 100 / miss_pct), misses]}


def _loads(second: int) -> dict[int, tuple[float, float, float, float]]:
    ripple = 1 + (second * 7 % 5 - 2) / 100
    loads = {1: (0.04, 0.8, 4, 20), 3: (0.002, 0.6, 9, 25)}
    loads[21] = (6 * ripple, 0.9, 7.5, 21) if second >= 40 else (4 * ripple, 1.8 * ripple, 1.5, 4.2)
    loads[31 if second < 50 else 51] = (2 if second < 50 else 2.5, 2.4, 0.7, 3.1)
    if second >= 40:
        loads[41] = (13.9 * ripple, 0.61, 15.9, 41.7)
    return dict(sorted(loads.items()))


def _details(loads: dict[int, tuple[float, float, float, float]], cpu_count: int) -> Record:
    threads, cpus = [], []
    for number, (use, *rest) in loads.items():
        pid, names = 1000 + 10 * number, ("java", "GC Thread#0", "http-worker") if number == 21 else ("main",)
        shares = (0.1, 0.2, 0.7) if number == 21 else (1,)
        threads += [{"id": number, "pid": pid, "tid": pid + n, "comm": name, **_counts(use * share, *rest)}
                    for n, (name, share) in enumerate(zip(names, shares))]
        spread = int(use) + 2
        cpus += [{"id": number, "cpu": cpu, **_counts(use / spread, *rest)}
                 for cpu in sorted((number + 3 * n) % cpu_count for n in range(spread))]
    frames = "java\nmain\tjava\nserve\tlibapp.so\n"
    stacks = [(frames + "copy_to_user\t[kernel]", 10), (frames + "hash_lookup\tlibapp.so", 70),
              (frames + "parse_json\tlibapp.so", 20)]
    levels = {"cpu_limit": 8000, "cpu_weight": 100, "memory_bytes": 3 << 29,
              "memory_limit_bytes": UNLIMITED, "tasks": 48, "memory_working_set_bytes": 1 << 30,
              "effective_cpu_limit": 8000, "effective_memory_limit_bytes": 2 << 30}
    flows = {"throttled_ns": 0, "cpu_pressure_ns": SECOND // 50, "io_read_bytes": 5 << 20}
    return {
        "details": 15, "detail_root": 1, "stack_event": "cycles",
        "threads": _columns(threads), "cpus": _columns(cpus),
        "waits": _columns([{"id": 21, "holder": holder, "wait_ns": ms * 10**6, "preemptions": ms}
                           for holder, ms in ((1, 4), (41, 90)) if holder in loads]),
        "stacks": _columns([{"id": 21, "frames": text, "count": count} for text, count in stacks]),
        "readings": _columns([{"id": number, "gauge": gauge, "value": value, "span_ns": SECOND * (gauge in flows)}
                              for number in (20, 21) for gauge, value in (flows | levels).items()]),
    }


def _budgets(second: int, loads: dict[int, tuple[float, float, float, float]]) -> Record:
    parts = {number: {"user": 0.9 * load[0], "kernel": 0.1 * load[0], "sleep": 4.0} for number, load in loads.items()}
    waits, stalls, readings = [(21, 1, 0.004)], [], []
    if second >= 40:
        waits.append((21, 41, 8))
    if second == 10:
        waits.insert(0, (3, 21, 0.2))
        stalls.append({"id": 3, "start_ns": START + 9 * SECOND + SECOND // 2, "tid": 1030, "pid": 1030,
                       "comm": "sshd", "cause": "queued_others", "duration_ns": SECOND // 5,
                       "holder0": 21, "holder0_ns": SECOND // 5})
    for number, _, threads in waits:
        parts[number]["queued_others"] = parts[number].get("queued_others", 0) + threads
    if 20 <= second < 26 or second >= 52:
        parts[107] = {"memory": 1.0}
        readings = [{"id": 107, "gauge": "memory_high_bytes", "value": 9 << 20, "span_ns": 0},
                    {"id": 107, "gauge": "memory_high_events", "value": 12, "span_ns": SECOND}]
    names = sorted({name for budget in parts.values() for name in budget})
    lists = {
        "budgets": [{"id": number, **{f"{name}_ns": round(budget.get(name, 0) * SECOND) for name in names}}
                    for number, budget in sorted(parts.items())],
        "waits": [{"id": number, "holder": holder, "wait_ns": round(threads * SECOND), "preemptions": 1}
                  for number, holder, threads in waits],
        "processes": [{"id": number, "pid": 1000 + 10 * number, "comm": {21: "java", 41: "indexer"}.get(number, "main"),
                       "cpu_ns": round(load[0] * SECOND)} for number, load in loads.items()],
        "stalls": stalls, "budget_readings": readings,
    }
    return {"details": 31} | {name: _columns(records) for name, records in lists.items() if records}


def _setup(cpu_count: int) -> Record:
    return {
        "version": 1, "host": "synthetic", "boot_id": "0", "kernel": "6.12.0", "cpu_model": "Synthetic CPU",
        "backend": "bpf", "hierarchy": "unified", "mount": "/sys/fs/cgroup", "cache_level": "L3",
        "events": _columns([{"name": name, "spec": name, "encoding": name} for name in EVENTS]),
        "cpus": _columns([{"id": cpu, "node": 2 * cpu // cpu_count, "core_type": ""} for cpu in range(cpu_count)]),
    }


def write_story(
    directory: Path, cpu_count: int = 64, extra: Optional[dict[int, float]] = None, budgets: bool = False,
    edit: Callable[[int, Record], None] = lambda second, line: None,
) -> Path:
    """`extra` gives some cgroups, by id, that many CPUs of load throughout. `edit` may change each line."""
    nothing = _counts(0, 1, 1, 1)
    lines = [{"key": True, "time_ns": 0, "interval_ns": 0, "setup": _setup(cpu_count),
              "changes": _columns(_changes(0)), "idle": nothing, "unattributed": nothing}]
    for second in range(1, SAMPLES + 1):
        loads = dict(sorted((_loads(second) | {n: (use, 1, 1, 1) for n, use in (extra or {}).items()}).items()))
        idle = nothing | {"cpu_ns": round((cpu_count - sum(load[0] for load in loads.values())) * SECOND)}
        lines.append({
            "time_ns": START + second * SECOND, "interval_ns": SECOND, "cpu_count": cpu_count,
            "idle": idle, "unattributed": nothing, **_details(loads, cpu_count),
            "cgroups": _columns([{"id": number, **_counts(*load)} for number, load in loads.items()]),
        } | ({"changes": _columns(_changes(second))} if _changes(second) else {})
          | (_budgets(second, loads) if budgets else {}))
    for second, line in enumerate(lines):
        edit(second, line)
    path = directory / "story.cgperf"
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path
