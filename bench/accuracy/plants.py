"""Each cause in the ways that it comes about, with the answer that the definitions give."""

import os
import platform
from collections.abc import Callable
from dataclasses import dataclass, field

from .stage import CGROUP_V1, CPUS, Cgroup, Stage, Thread, autogroups_apply


@dataclass(frozen=True)
class Truth:
    victim: Thread
    culprits: list[Thread] = field(default_factory=list)
    limiter: Cgroup | None = None
    # A sleeper's fair share may be enough for it, and then there is nothing to find.
    may_escape: bool = False
    options: tuple[str, ...] = ()  # for `check`


Plant = Callable[[Stage], Truth]


@dataclass(frozen=True)
class Cause:
    title: str
    verdict: str | None  # None for the healthy controls
    plants: list[Plant]


def computer(stage: Stage, cpu: int = -1, name: str = "") -> Thread:
    return Thread(name or stage.name(), 1000, cpu=cpu)


def sleeper(stage: Stage, cpu: int = -1) -> Thread:
    """It wants a quarter to two fifths of a CPU."""
    run_us = stage.chance.randint(1500, 4000)
    return Thread(stage.name(), run_us, int(run_us * stage.chance.uniform(1.5, 3)), cpu=cpu)


def either(stage: Stage, cpu: int = -1) -> Thread:
    return computer(stage, cpu) if stage.chance.random() < 0.5 else sleeper(stage, cpu)


def ticker(stage: Stage, cpu: int = -1, priority: int = 0) -> Thread:
    """It wants under 4% of a CPU."""
    return Thread(stage.name(), stage.chance.randint(30, 200), stage.chance.randint(5000, 15000),
                  priority, cpu)


def pool(stage: Stage, least: int = 2, most: int = 4) -> list[Thread]:
    """So many busy threads for each CPU, with one name."""
    name, count = stage.name(), len(CPUS) * stage.chance.randint(least, most)
    return [computer(stage, name=name) for _ in range(count)]


def burster(stage: Stage, cpu: int, least_ms: int = 25, most_ms: int = 50) -> Thread:
    run_us = stage.chance.randint(least_ms * 1000, most_ms * 1000)
    return Thread(stage.name(), run_us, run_us * stage.chance.randint(2, 4),
                  stage.chance.randint(40, 80), cpu)


def any_cpu(stage: Stage) -> int:
    return stage.chance.choice(CPUS)


def fill(stage: Stage, cpus: list[int]) -> None:
    for cpu in cpus:
        stage.session([computer(stage, cpu)])


def others(cpu: int) -> list[int]:
    return [other for other in CPUS if other != cpu]


def limited(stage: Stage, least: float = 0.08, most: float = 0.2) -> Cgroup:
    group = stage.cgroup()
    group.limit(stage.chance.uniform(least, most), stage.chance.choice([50000, 100000, 100000]))
    return group


def background(stage: Stage) -> None:
    for _ in range(stage.chance.randint(0, 3)):
        stage.session([ticker(stage) for _ in range(stage.chance.randint(1, 2))])


def neighbour_in_the_session(stage: Stage) -> Truth:
    victim, hogs = either(stage), pool(stage)
    stage.session([victim], hogs)
    return Truth(victim, hogs, may_escape=True)


def neighbour_in_another_session(stage: Stage) -> Truth:
    """Many processes with many names, bound to their CPUs. Free ones would leave the victim one."""
    victim = either(stage)
    hogs = [computer(stage, cpu) for cpu in CPUS * stage.chance.randint(2, 4)]
    stage.session([victim])
    # Without autogroups, the scheduler does not group a session's processes.
    stage.session(*([[hog] for hog in hogs] if autogroups_apply() else [hogs]))
    return Truth(victim, hogs, may_escape=True)


def neighbour_in_another_cgroup(stage: Stage) -> Truth:
    """Two containers, each with its work in a cgroup of its own. The neighbour asked for more."""
    victim, hogs, container = either(stage), pool(stage), stage.cgroup()
    container.weigh_up(len(CPUS) * stage.chance.randint(2, 4))
    stage.session([victim], cgroup=stage.cgroup(stage.cgroup()))
    stage.session(hogs[::2], hogs[1::2], cgroup=stage.cgroup(container, controlled=False))
    return Truth(victim, hogs, may_escape=True)


def neighbour_with_one_thread(stage: Stage) -> Truth:
    """The two share a CPU, and no other is free."""
    cpu = any_cpu(stage)
    victim, hog = either(stage, cpu), computer(stage, cpu)
    fill(stage, others(cpu))
    stage.session([victim], [hog])
    return Truth(victim, [hog], may_escape=True)


def neighbour_in_a_sibling_cgroup(stage: Stage) -> Truth:
    """Two services of one slice, which on v2 does not give them the cpu controller."""
    victim, hogs, parent = either(stage), pool(stage), stage.cgroup()
    stage.session([victim], cgroup=stage.cgroup(parent, controlled=False))
    service = stage.cgroup(parent, controlled=False)
    # On v1 it has the controller all the same, and an equal weight would spare the victim.
    if CGROUP_V1:
        service.weigh_up(len(CPUS) * stage.chance.randint(2, 4))
    stage.session(hogs, cgroup=service)
    return Truth(victim, hogs, may_escape=True)


def member_of_a_large_pool(stage: Stage) -> Truth:
    workers = pool(stage, 3, 8)
    stage.session(workers)
    return Truth(stage.chance.choice(workers), workers)


def sleeper_beside_its_workers(stage: Stage) -> Truth:
    victim, workers = sleeper(stage), pool(stage, 3, 6)
    stage.session([victim, *workers], cgroup=stage.cgroup())
    return Truth(victim, workers, may_escape=True)


def pool_beside_a_small_neighbour(stage: Stage) -> Truth:
    workers = [computer(stage) for _ in pool(stage, 5, 8)]
    stage.session(workers, [sleeper(stage)])
    return Truth(stage.chance.choice(workers), workers)


def quota_spent_by_itself(stage: Stage) -> Truth:
    victim, group = either(stage), limited(stage)
    stage.session([victim], cgroup=group)
    return Truth(victim, limiter=group)


def quota_spent_by_its_collector(stage: Stage) -> Truth:
    victim, group, workers = ticker(stage), limited(stage, 0.1, 0.25), pool(stage, 1, 1)
    stage.session([victim, *workers], cgroup=group)
    return Truth(victim, workers, group)


def quota_of_an_ancestor(stage: Stage) -> Truth:
    """A pod's limit, spent by another of its containers."""
    victim, group, spender = sleeper(stage), limited(stage, 0.15, 0.3), computer(stage)
    stage.session([victim], cgroup=stage.cgroup(group))
    stage.session([spender], cgroup=stage.cgroup(group))
    return Truth(victim, [spender], group)


def with_no_idle_cpu(plant: Plant) -> Plant:
    def crowded(stage: Stage) -> Truth:
        fill(stage, CPUS)
        return plant(stage)
    crowded.__name__ = f"{plant.__name__}_with_no_idle_cpu"
    return crowded


def not_by_timer_on_rt(victim: Thread) -> Thread:
    """On PREEMPT_RT a sleeper never queues behind a real-time thread: its timer's thread does."""
    if "PREEMPT_RT" in platform.version():
        return Thread(victim.name, 1000, cpu=victim.cpu)
    return victim


def realtime_on_its_cpu(stage: Stage) -> Truth:
    cpu = any_cpu(stage)
    victim = ticker(stage, cpu) if stage.chance.random() < 0.5 else either(stage, cpu)
    victim = not_by_timer_on_rt(victim)
    hog = burster(stage, cpu)
    stage.session([victim])
    stage.session([hog])
    return Truth(victim, [hog])


def realtime_on_every_cpu(stage: Stage) -> Truth:
    victim, model = not_by_timer_on_rt(ticker(stage)), burster(stage, 0)
    hogs = [Thread(model.name, model.run_us, model.sleep_us, model.priority, cpu) for cpu in CPUS]
    stage.session([victim])
    stage.session(hogs)
    return Truth(victim, hogs)


def realtime_above_a_realtime_victim(stage: Stage) -> Truth:
    """A lesser real-time thread runs for a moment between the two."""
    cpu = any_cpu(stage)
    victim, hog = ticker(stage, cpu, 10), burster(stage, cpu, 6, 20)
    stage.session([victim], [ticker(stage, cpu, 20)])
    stage.session([hog])
    return Truth(victim, [hog])


def pinned_beside_a_stranger(stage: Stage) -> Truth:
    cpu = any_cpu(stage)
    victim, hog = either(stage, cpu), computer(stage, cpu)
    stage.session([victim])
    stage.session([hog])
    return Truth(victim, [hog], may_escape=True)


def pinned_with_its_whole_pool(stage: Stage) -> Truth:
    cpu, name = any_cpu(stage), stage.name()
    workers = [computer(stage, cpu, name) for _ in range(stage.chance.randint(2, 8))]
    stage.session(workers)
    return Truth(stage.chance.choice(workers), workers)


def pinned_among_many(stage: Stage) -> Truth:
    cpu = any_cpu(stage)
    victim, hogs = sleeper(stage, cpu), [computer(stage, cpu) for _ in range(4)]
    stage.session([victim], *([hog] for hog in hogs))
    return Truth(victim, hogs, may_escape=True)


def crowd(stage: Stage) -> list[Thread]:
    return [computer(stage) for _ in pool(stage, 5, 7)]


def saturated_by_processes(stage: Stage) -> Truth:
    victim, hogs = either(stage), crowd(stage)
    stage.session([victim], *([hog] for hog in hogs))
    return Truth(victim, hogs, may_escape=True)


def saturated_by_one_forking_program(stage: Stage) -> Truth:
    """Nothing but a name sets them apart from the victim."""
    victim, hogs = either(stage), pool(stage, 5, 7)
    stage.session([victim], *([hog] for hog in hogs))
    return Truth(victim, hogs, may_escape=True)


def saturated_by_sessions(stage: Stage) -> Truth:
    victim, hogs = either(stage), crowd(stage)
    for thread in [victim, *hogs]:
        stage.session([thread])
    return Truth(victim, hogs, may_escape=True)


def saturated_by_containers(stage: Stage) -> Truth:
    victim, hogs, parent = either(stage), crowd(stage), stage.cgroup()
    for thread in [victim, *hogs]:
        stage.session([thread], cgroup=stage.cgroup(parent))
    return Truth(victim, hogs, may_escape=True)


def healthy_alone(stage: Stage) -> Truth:
    victim = either(stage)
    stage.session([victim])
    return Truth(victim)


def healthy_within_its_quota(stage: Stage) -> Truth:
    victim = sleeper(stage)
    stage.session([victim], cgroup=limited(stage, 0.7, 0.9))
    return Truth(victim)


def healthy_on_a_cpu_of_its_own(stage: Stage) -> Truth:
    cpu = any_cpu(stage)
    victim = sleeper(stage, cpu)
    stage.session([victim], *([computer(stage, other)] for other in others(cpu) * 2))
    return Truth(victim)


def healthy_above_a_crowd(stage: Stage) -> Truth:
    victim = ticker(stage, priority=30)
    stage.session([victim], pool(stage))
    # An emulated interrupt can really hold it up for longer than the usual 1 ms.
    return Truth(victim, options=("--slow", "5ms") if "SCHEDWHY_GUEST" in os.environ else ())


def healthy_beside_a_throttled_cgroup(stage: Stage) -> Truth:
    victim = ticker(stage)
    stage.session([victim])
    stage.session([computer(stage)], cgroup=limited(stage))
    return Truth(victim)


QUOTAS: list[Plant] = [quota_spent_by_itself, quota_spent_by_its_collector, quota_of_an_ancestor]
CAUSES = [
    Cause("neighbour", "neighbour",
          [neighbour_in_the_session, neighbour_in_another_session, neighbour_in_another_cgroup,
           neighbour_with_one_thread, neighbour_in_a_sibling_cgroup]),
    Cause("own_threads", "own_threads",
          [member_of_a_large_pool, sleeper_beside_its_workers, pool_beside_a_small_neighbour]),
    Cause("quota", "quota", QUOTAS),
    Cause("quota, no idle CPU", "quota", list(map(with_no_idle_cpu, QUOTAS))),
    Cause("realtime", "realtime",
          [realtime_on_its_cpu, realtime_on_every_cpu, realtime_above_a_realtime_victim]),
    Cause("pinned", "pinned",
          [pinned_beside_a_stranger, pinned_with_its_whole_pool, pinned_among_many]),
    Cause("saturated", "saturated",
          [saturated_by_processes, saturated_by_one_forking_program, saturated_by_sessions,
           saturated_by_containers]),
    Cause("healthy", None,
          [healthy_alone, healthy_within_its_quota, healthy_on_a_cpu_of_its_own,
           healthy_above_a_crowd, healthy_beside_a_throttled_cgroup]),
]
