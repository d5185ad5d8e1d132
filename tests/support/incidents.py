"""Incidents that befall a real service in a guest, each with the answer that follows from its staging.

    trial = stage(memory_high, seed=1)
    trial.faults(report)

A trial starts a service, its client and a busy decoy, lets them run in health, and then does harm.
The seed chooses the service, the cgroups' names, the sizes and the times. A name tells nothing of
its cgroup's part. support.trials runs them.
"""

import random
from dataclasses import dataclass, field
from typing import Callable, Optional, Sequence

from .program import Json
from .services import eager_client, steady_client, wrk

SERVICES = ("redis", "nginx", "postgresql", "jvm")
NAMES = ("alder", "birch", "cedar", "elm", "fir", "hazel", "larch", "maple", "oak", "rowan", "yew")


@dataclass
class Trial:
    name: str
    chance: random.Random
    services: Sequence[str]
    parent: str
    victim: str
    client: str
    decoy: str
    neighbour: str
    # The staging.
    service: str = ""
    load: str = ""
    uses_disks: bool = False
    before: list[str] = field(default_factory=list)
    harm: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    healthy_s: float = 0
    fills_cpu: bool = False
    # The answer. A limit is its cgroup and its file.
    verdict: str = "none"
    culprit: Optional[str] = None
    limit: Optional[tuple[str, str]] = None
    advice: str = ""

    def serve(self, *services: str) -> str:
        self.service = self.chance.choice([each for each in services if each in self.services])
        return self.service

    def serve_steadily(self, *services: str) -> None:
        self.load = steady_client(self.serve(*services), self.chance.randint(40, 80))

    def faults(self, report: Json) -> list[str]:
        """The ways in which a report's answer for the victim is not the staged one."""
        found = next((each for each in report["cgroups"] if each["path"] == self.victim), None)
        if not found:
            return [f"no row for {self.victim}"]
        culprit, limit = found["culprit"], found["limit"]
        pairs = {
            "verdict": (found["verdict"], self.verdict),
            "culprit": (culprit and culprit["path"], self.culprit),
            "limit": (limit and (limit["path"], limit["file"]), self.limit),
        }
        faults = [f"{what} {given}, not {staged}" for what, (given, staged) in pairs.items() if given != staged]
        if self.advice not in (found["advice"] or ""):
            faults.append(f"advice {found['advice']!r} lacks {self.advice!r}")
        return faults and [*faults, found["evidence"]]


Incident = Callable[[Trial], None]


def healthy(trial: Trial) -> None:
    """A control: a service with time to spare, under limits that it is well within."""
    trial.serve_steadily(*SERVICES)
    # On this slow CPU a request outlasts the usual time slice, and would really wait for the decoy and cgperf.
    trial.before += ["set_slice 60", "put cgperf cpu.idle 1"]
    trial.after += ["set_slice 6", "put cgperf cpu.idle 0"]
    trial.healthy_s = 1
    limits = ["cpu.max '90000 100000'", "memory.high 200M", "memory.max 300M"]
    for limit in trial.chance.sample(limits, trial.chance.randint(0, 3)):
        trial.before.append(f"put {trial.chance.choice([trial.parent, trial.victim])} {limit}")


def fill_redis(trial: Trial) -> str:
    trial.serve_steadily("redis")
    # Its memory stays charged to the trial's cgroup, so the next trial gets a new server.
    trial.after += [f"remove {trial.victim}", "start_redis"]
    size = trial.chance.choice([16384, 32768, 65536])
    return f"run {trial.client} redis-benchmark -q -t set -c 1 -n 1000000 -r 1000000 -d {size}"


def memory_high(trial: Trial) -> None:
    trial.harm += [f"put {trial.victim} memory.high {trial.chance.randint(2, 5)}M", fill_redis(trial)]
    trial.harm.append(f"until grep -q '^high [1-9]' $CGROUPS{trial.victim}/memory.events; do sleep 0.2; done")
    trial.verdict, trial.limit = "memory", (trial.victim, "memory.high")


def oom_kill(trial: Trial) -> None:
    limited = trial.chance.choice([trial.parent, trial.victim])
    trial.harm += [f"put {limited} memory.max {trial.chance.randint(2, 5)}M", fill_redis(trial)]
    trial.harm.append(f"wait_for $CGROUPS{trial.victim}/memory.events 'oom_kill 1'")
    trial.verdict, trial.limit = "oom_killed", (limited, "memory.max")


def frozen(trial: Trial) -> None:
    trial.serve_steadily(*SERVICES)
    paused = trial.chance.choice([trial.parent, trial.victim])
    trial.harm.append(f"put {paused} cgroup.freeze 1")
    trial.after.append(f"put {paused} cgroup.freeze 0")
    trial.verdict = "frozen"


def softirqs(trial: Trial) -> None:
    """The service is a bystander: the packets are another cgroup's."""
    trial.fills_cpu = True
    trial.load = eager_client(trial.serve(*SERVICES))
    trial.before.append("sysctl -qw net.ipv4.tcp_tso_rtt_log=0")
    # The kernel sends a stream's packets a thousand times a second at most.
    trial.harm += [f"run {trial.neighbour} stream 2000"] * trial.chance.randint(6, 7)
    trial.verdict = "interrupts"


def program_lock(trial: Trial) -> None:
    """Seven of eight threads wait for a Java monitor. To the kernel, that is sleep."""
    trial.serve("jvm")
    trial.load = wrk(8080, "/locked", 8)
    trial.advice = "--off-cpu"


def rare_stall(trial: Trial) -> None:
    """A real-time job takes the CPU for 200 ms in every 10 s. The question comes between two of those."""
    trial.serve_steadily(*SERVICES)
    trial.before.append(f"put {trial.victim} cpuset.cpus 1")
    job = "taskset 2 chrt --fifo 1 work spin 200"
    trial.harm += [f"run {trial.neighbour} sh -c 'while :; do {job}; sleep 9.8; done'", "sleep 2"]
    trial.verdict, trial.culprit = "cpu_neighbour", trial.neighbour


def new_hog(trial: Trial) -> None:
    """The usual client shares the CPU too, and the server has always waited for it."""
    trial.serve("redis")
    trial.fills_cpu = True
    trial.load = f"redis-benchmark -q -n 100000000 -t set -P 32 -c {trial.chance.randint(4, 20)}"
    trial.harm.append(f"run {trial.neighbour} work spin forever {trial.chance.randint(1, 3)}")
    trial.verdict, trial.culprit = "cpu_neighbour", trial.neighbour


def cpu_hog(trial: Trial) -> None:
    trial.fills_cpu = True
    trial.load = eager_client(trial.serve(*SERVICES), 2)
    trial.before.append(f"put {trial.neighbour} cpu.weight {trial.chance.choice([100, 200, 400])}")
    trial.harm.append(f"run {trial.neighbour} work spin forever {trial.chance.randint(1, 4)}")
    trial.verdict, trial.culprit = "cpu_neighbour", trial.neighbour


def write_to_disk(trial: Trial) -> None:
    trial.uses_disks = True
    trial.serve("postgresql")
    trial.load = f"pgbench -n -M prepared -T 3600 -R {trial.chance.randint(20, 40)} -f write.sql"


def io_max(trial: Trial) -> None:
    write_to_disk(trial)
    limited = trial.chance.choice([trial.parent, trial.victim])
    limit = trial.chance.choice([f"wiops={trial.chance.randint(5, 12)}", f"wbps={trial.chance.randint(40, 90) << 10}"])
    trial.harm.append(f'put {limited} io.max "$(cat /sys/block/nullb0/dev) {limit}"')
    trial.after.append(f'put {limited} io.max "$(cat /sys/block/nullb0/dev) wiops=max wbps=max"')
    trial.verdict, trial.limit = "io", (limited, "io.max")


def disk_hog(trial: Trial) -> None:
    write_to_disk(trial)
    for reader in range(trial.chance.randint(4, 12)):
        trial.harm.append(f"run {trial.neighbour} dd if=/dev/nullb0 of=/dev/null bs=4k skip={reader * 20000} iflag=direct")
    trial.verdict, trial.culprit = "io", trial.neighbour


def thrashing(trial: Trial) -> None:
    """nginx serves 16 MiB of files, and its limit holds a quarter of them or less."""
    trial.uses_disks = trial.fills_cpu = True
    trial.serve("nginx")
    trial.load = wrk(80, "/files/%d", 2)
    limited = trial.chance.choice([trial.parent, trial.victim])
    trial.before.append("echo 1 >/proc/sys/vm/drop_caches")
    trial.harm.append(f"put {limited} memory.max {trial.chance.randint(3, 4)}M")
    trial.verdict, trial.limit = "memory", (limited, "memory.max")


def inode_lock(trial: Trial) -> None:
    """Another program writes to nginx's log with direct I/O, and holds the inode's lock meanwhile."""
    trial.uses_disks = True
    trial.serve("nginx")
    trial.load = wrk(80, "/logged", 4, trial.chance.randint(40, 80))
    writer = f"dd if=/dev/zero of=/disk/access.log bs={trial.chance.choice([512, 1024])}k count=8 oflag=direct"
    trial.harm.append(f"run {trial.neighbour} sh -c 'while :; do {writer}; done'")
    trial.verdict = "lock"


def limit_cpu(trial: Trial, limited: str) -> None:
    trial.load = eager_client(trial.serve(*SERVICES), trial.chance.randint(1, 4))
    period = trial.chance.choice([50_000, 100_000])
    trial.harm.append(f"put {limited} cpu.max '{period * trial.chance.randint(10, 30) // 100} {period}'")
    trial.verdict, trial.limit = "throttled", (limited, "cpu.max")
    trial.after.append(f"apply_advice {trial.name} {limited} {period}")


def own_cpu_limit(trial: Trial) -> None:
    limit_cpu(trial, trial.victim)


def parent_cpu_limit(trial: Trial) -> None:
    """The service has a limit of its own too, which it does not reach."""
    trial.before.append(f"put {trial.victim} cpu.max '200000 100000'")
    limit_cpu(trial, trial.parent)


def one_cpu_cpuset(trial: Trial) -> None:
    trial.load = eager_client(trial.serve("postgresql", "jvm"), trial.chance.randint(3, 6))
    confined = trial.chance.choice([trial.parent, trial.victim])
    trial.harm.append(f"put {confined} cpuset.cpus 1")
    trial.verdict, trial.limit = "self", (confined, "cpuset.cpus")


def real_time_hog(trial: Trial) -> None:
    """It spins on the service's only CPU, where the kernel leaves others a twentieth of the time."""
    trial.serve_steadily(*SERVICES)
    trial.before.append(f"put {trial.victim} cpuset.cpus 1")
    policy = trial.chance.choice(["--fifo", "--rr"])
    trial.harm.append(f"run {trial.neighbour} taskset 2 chrt {policy} {trial.chance.randint(1, 40)} work spin forever")
    trial.verdict, trial.culprit = "cpu_neighbour", trial.neighbour


def stage(incident: Incident, seed: int, services: Sequence[str] = SERVICES) -> Trial:
    name = f"{incident.__name__}-{seed}"
    chance = random.Random(name)
    parent, client, decoy, neighbour = (f"/{each}-{chance.randrange(10**6)}" for each in chance.sample(NAMES, 4))
    trial = Trial(name, chance, services, parent, f"{parent}/app", client, decoy, neighbour)
    trial.healthy_s = chance.uniform(2.2, 2.8)
    incident(trial)
    return trial
