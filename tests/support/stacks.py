"""Synthetic recordings with call stacks.

    script = Script()
    add_stacks(script, {"/web": {"app;main;parse": 30, "app;main;read@[kernel]": 5}})

A stack is the comm, then its frames. A frame's object is `app` unless it follows an '@'. A comm
may be followed by ':PID:TID'.
"""

from typing import Any

from .script import MS, Script, columns

THREADS, STACKS = 2, 8

# 1,000 samples a second before, and 1,400 after: parse triples, and compress takes the place of zip.
BEFORE = {
    "app;main;serve;parse": 200,
    "app;main;serve;lookup": 400,
    "app;main;serve;lookup;lookup": 100,
    "app;main;serve;zip@libz.so": 100,
    "app;main;flush;lookup": 50,
    "app;main;flush;write@[kernel]": 150,
}
AFTER = {stack: count for stack, count in BEFORE.items() if "zip" not in stack} | {
    "app;main;serve;parse": 600,
    "app;main;serve;compress@libz.so": 100,
}


def _stack(cgroup: int, text: str, count: int) -> dict[str, Any]:
    task, *frames = text.split(";")
    comm, pid, tid = (*task.split(":"), 0, 0)[:3]
    lines = [comm, *(frame.replace("@", "\t") if "@" in frame else f"{frame}\tapp" for frame in frames)]
    return {"id": cgroup, "frames": "\n".join(lines), "count": count, "pid": int(pid), "tid": int(tid)}


def add_stacks(script: Script, stacks: dict[str, dict[str, int]], event: str = "cycles", **members: Any) -> None:
    """Adds one second."""
    script.sample({path: (sum(own.values()) * MS,) for path, own in stacks.items()})
    rows = [_stack(script.ids[path], *each) for path, own in stacks.items() for each in own.items()]
    script.samples[-1] |= {"details": STACKS, "detail_root": 1, "stack_event": event, "stacks": columns(rows)}
    script.samples[-1] |= members


def recording(stacks: dict[str, int], seconds: int = 1, **options: Any) -> str:
    """Of the cgroup /web."""
    script = Script()
    for _ in range(seconds):
        add_stacks(script, {"/web": stacks}, **options)
    return script.save()


def deploy() -> str:
    """12 s of two replicas of shop/web with BEFORE, then 12 s of two others with AFTER."""
    script = Script()
    for generation, stacks in (("old", BEFORE), ("new", AFTER)):
        pods = [f"/pods/{generation}{n}" for n in (1, 2)]
        for pod in pods:
            script.make(pod, workload="shop/web")
        for _ in range(12):
            add_stacks(script, {pod: stacks for pod in pods} | {"/cron": {"cron;main@cron;tick@cron": 7}})
        if generation == "old":
            for pod in pods:
                script.remove(pod)
    return script.save()
