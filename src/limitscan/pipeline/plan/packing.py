"""Tasks into jobs, by estimated cost. None of this changes a result."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from heapq import heapreplace
from itertools import groupby
from math import ceil, inf
from operator import attrgetter

from msgspec.structs import replace

from limitscan.model.spec import Model
from limitscan.pipeline.plan.jobs import Deferral, MethodSpec, Task
from limitscan.pipeline.plan.manifest import Manifest, Wanted

LOCAL_TIMEOUT = 2.0  # seconds: the longest that a core should wait for another's last toys
SHORTEST_JOB = 0.1  # seconds of work that are worth a job of their own
LARGEST_JOB = 500  # megabytes of tasks in a local job: its models are copied twice on their way to it
FITS_PER_TOY_LIMIT = 300  # toys' cost over asymptotic formulae's: a guess, until some are timed
MOST_THREADS = 8  # each has a Hessian of its own
LAST_ROUND = 8  # nothing is put off beyond it

Jobs = dict[str, list[list[Task]]]  # by rule: each job's tasks


def estimate(model: Model, method: MethodSpec) -> tuple[float, float, float]:
    """Return a result's seconds and its two `Task` sizes, from the number of terms in the likelihood."""
    terms = 0
    for channel in model.channels:
        for sample in channel.samples:
            terms += len(sample.yields) * (1 + len(sample.morphs.names) if sample.morphs else 1)
            terms += sum(step.size for step in sample.shape.steps) if sample.shape else 0
            terms += sum(len(factors.names) for factors in (sample.factors, sample.log_factors) if factors)
    seconds = 1e-3 + 1e-6 * terms
    has_nuisances = bool(model.parameters) or any(channel.per_bin for channel in model.channels)
    calculator = method.settings.get("calculator", "none" if "cl" in method.settings else "toys")
    if calculator == "toys" or (calculator == "auto" and has_nuisances):
        seconds *= FITS_PER_TOY_LIMIT
    return seconds, 100e-6 * terms, 64e-6 * len(model.parameters) ** 2


def task_for(wanted: Wanted, manifest: Manifest, models: Mapping[str, Model]) -> Task:
    digests, method = manifest.models_of(wanted), manifest.methods[wanted.label].spec
    seconds, kept, working = map(sum, zip(*(estimate(models[digest], method) for digest in digests), strict=True))
    coordinates = None
    if wanted.point is None:
        coordinates = [manifest.coordinates(point) for point in manifest.points_of(*wanted[1:3])]
    return Task(wanted.key, method, manifest.describe(wanted), digests, coordinates, seconds, kept, working)


def _by_rule(tasks: Iterable[Task]) -> dict[str, list[Task]]:
    return {rule: list(its) for rule, its in groupby(sorted(tasks, key=attrgetter("rule")), attrgetter("rule"))}


def _deal(tasks: list[Task], count: int) -> list[list[Task]]:
    # Neighbouring points cost about the same, so dealing them out balances costs that are not yet known.
    # In the random order of their keys, a job's first tasks foretell its pace.
    return [sorted(tasks[first::count], key=lambda task: task.key) for first in range(count)]


@dataclass(frozen=True)
class Packer:
    """On one machine, a rule gets up to one equal job for each core. On a cluster, jobs last about `job_seconds`."""

    slots: int  # jobs at once
    cluster: bool = False
    job_seconds: float = 300.0
    points_per_job: int | None = None
    is_alone: bool = False  # whether the slots are this scan's alone

    @property
    def timeout(self) -> float:
        """Seconds of toys that are not worth another round."""
        return self.job_seconds / 5 if self.cluster else LOCAL_TIMEOUT

    def threads(self, jobs: int) -> int:
        """Return the cores of each of a round's jobs. A large model has too few chunks of toys to share among jobs."""
        return min(max(self.slots // jobs, 1), MOST_THREADS) if self.is_alone and not self.cluster else 1

    def _shares_work(self, tasks: list[Task]) -> bool:
        """Whether a job that is done should help those that still run: estimates of toys are rough."""
        return not self.cluster and not self.points_per_job and max(task.seconds for task in tasks) > SHORTEST_JOB

    def partners(self, jobs: Mapping[str, list[Task]]) -> dict[str, dict[str, int]]:
        """Return whom each job helps, and how many tasks those have. While jobs must wait, it keeps to its rule."""
        sharing = {tasks[0].rule for tasks in jobs.values() if self._shares_work(tasks)}
        teams: dict[str, dict[str, int]] = defaultdict(dict)
        for job, tasks in jobs.items():
            if tasks[0].rule in sharing:
                teams[tasks[0].rule if len(jobs) > self.slots else "all"][job] = len(tasks)
        return {job: {name: team[name] for name in team if name != job} for team in teams.values() for job in team}

    def survey(self, tasks: Iterable[Task]) -> Jobs:
        """Return the first round's jobs."""
        timed = (replace(task, seconds=min(task.seconds, self.timeout), timeout=self.timeout) for task in tasks)
        by_rule = _by_rule(timed)
        counts = {
            rule: ceil(len(its) / self.points_per_job) if self.points_per_job else self._job_count(its)
            for rule, its in by_rule.items()
        }
        # A job takes most of a second to start. Where jobs help each other, one for each core serves all the rules.
        if max([len(counts), *counts.values()]) <= self.slots and all(map(self._shares_work, by_rule.values())):
            while sum(counts.values()) > self.slots:
                counts[max(counts, key=counts.__getitem__)] -= 1
        return {rule: _deal(its, counts[rule]) for rule, its in by_rule.items()}

    def resume(self, number: int, ready: list[Task], deferred: list[tuple[Task, Deferral]]) -> tuple[Jobs, list[Task]]:
        """Return the jobs of a later round, and the tasks that wait for its shares of toys.

        The toys of `ready` tasks were made in the round before. `deferred` tasks are finished by one job if that keeps
        the jobs balanced, and otherwise shared out.
        """
        total = sum(deferral.seconds for _, deferral in deferred)
        longest_whole = self.job_seconds if self.cluster else max(self.timeout, total / (8 * self.slots))
        tasks, waiting = [self._with_timeout(task, number) for task in ready], []
        for task, deferral in deferred:
            task = replace(
                task, seconds=deferral.seconds + deferral.replay, megabytes=max(task.megabytes, 3 * deferral.megabytes)
            )
            if self.slots > 1 and deferral.seconds > longest_whole and number < LAST_ROUND:
                tasks += self._shares(task, deferral)
                waiting.append(replace(task, seconds=deferral.replay + deferral.seconds / 50))
            else:
                tasks.append(self._with_timeout(task, number))
        return {rule: self._balance(its) for rule, its in _by_rule(tasks).items()}, waiting

    def _with_timeout(self, task: Task, number: int) -> Task:
        again = self.slots > 1 and number < LAST_ROUND - 1
        return replace(task, timeout=max(self.timeout, 2 * task.seconds) if again else inf)

    def _shares(self, task: Task, deferral: Deferral) -> list[Task]:
        count = min(len(deferral.missing), ceil(deferral.seconds / self.job_seconds) if self.cluster else self.slots)
        shares = [replace(deferral, missing=deferral.missing[first::count]) for first in range(count)]
        return [replace(task, share=share, seconds=share.replay + share.seconds) for share in shares]

    def _job_count(self, tasks: list[Task]) -> int:
        seconds = sum(task.seconds for task in tasks)
        if self.cluster:
            return min(len(tasks), ceil(seconds / self.job_seconds))
        by_time = min(self.slots, ceil(seconds / SHORTEST_JOB))
        by_size = self.slots * ceil(sum(task.megabytes for task in tasks) / (self.slots * LARGEST_JOB))
        return min(len(tasks), by_size if by_size > self.slots else by_time)

    def _balance(self, tasks: list[Task]) -> list[list[Task]]:
        """Give the longest task left to the shortest job so far."""
        jobs: list[list[Task]] = [[] for _ in range(self._job_count(tasks))]
        loads = [(0.0, position) for position in range(len(jobs))]
        for task in sorted(tasks, key=lambda task: -task.seconds):
            load, position = loads[0]
            jobs[position].append(task)
            heapreplace(loads, (load + task.seconds, position))
        return jobs
