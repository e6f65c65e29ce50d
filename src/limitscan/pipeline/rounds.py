"""The rounds of jobs in a run.

The first round tries every missing result. It finishes the cheap ones and times the toys of the others. Each later
round finishes what was put off, or shares its toys among jobs for the round after to finish.
"""

from collections.abc import Mapping
from math import ceil, inf
from pathlib import Path
from secrets import token_hex

import msgspec

from limitscan.model import codec
from limitscan.model.spec import Model
from limitscan.pipeline.folder import read_json
from limitscan.pipeline.jobs import PLAN, RECEIPT, MethodSpec, Plan, Receipt, Task, job_file
from limitscan.pipeline.packing import Jobs, Packer


class Round(msgspec.Struct):
    seconds: dict[str, float]  # estimated, by job
    results: int  # that are still to finish
    seconds_later: float  # a guess at what they will need beyond this round's toys


class Rounds:
    def __init__(
        self,
        tasks: list[Task],
        models: Mapping[str, Model],
        methods: dict[str, MethodSpec],
        packer: Packer,
        *,
        work: Path,
        store: Path,
    ) -> None:
        self.packer = packer
        self.started: list[Round] = []
        self._work, self._store = work, store
        self._models, self._methods = models, methods
        self._rules = {label: spec.name for label, spec in methods.items()}
        self._tasks = {task.key: task for task in tasks}
        self._waiting: list[Task] = []
        self._id = token_hex(4)
        self._start(packer.survey(tasks, self._rules), len(tasks), 0.0, budget=packer.survey_budget)

    def jobs(self, number: int) -> list[str]:
        return list(self.started[number].seconds)

    def advance(self) -> None:
        """Plan the next round from the last one's receipts. It has no job if nothing is left."""
        receipts = self._receipts(self.started[-1])
        waiting = {task.key for task in self._waiting}
        # A share's job puts its result off only if it did not come to its series. The job that finishes it will tell.
        deferred = [
            (self._tasks[key], deferral)
            for receipt in receipts
            for key, deferral in receipt.deferrals.items()
            if key not in waiting
        ]
        jobs, self._waiting = self.packer.resume(len(self.started), self._waiting, deferred, self._rules)
        later = sum(deferral.seconds_later for _, deferral in deferred)
        self._start(jobs, len(waiting) + len(deferred), later, budget=inf)

    def withdraw(self) -> None:
        """Have the running jobs save their work and stop."""
        for job in self.started[-1].seconds:
            (self._work / job_file(PLAN, job)).unlink(missing_ok=True)

    def receipts(self) -> list[Receipt]:
        return [receipt for started in self.started for receipt in self._receipts(started)]

    def unfinished_jobs(self) -> list[str]:
        return [job for job in self.started[-1].seconds if not (self._work / job_file(RECEIPT, job)).exists()]

    def _receipts(self, started: Round) -> list[Receipt]:
        receipts = (read_json(self._work / job_file(RECEIPT, job), Receipt) for job in started.seconds)
        return [receipt for receipt in receipts if receipt]

    def _start(self, jobs: Jobs, results: int, seconds_later: float, *, budget: float) -> None:
        seconds = {}
        for rule, batches in jobs.items():
            named = {f"{rule}-{len(self.started)}-{number}": tasks for number, tasks in enumerate(batches, 1)}
            team = {job: len(tasks) for job, tasks in named.items()} if self.packer.shares_work(batches[0]) else {}
            for job, tasks in named.items():
                plan = self._plan(job, tasks, budget, {other: size for other, size in team.items() if other != job})
                path = self._work / job_file(PLAN, job)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(msgspec.msgpack.encode(plan))
                seconds[job] = plan.seconds
        self.started.append(Round(seconds, results, seconds_later))

    def _plan(self, job: str, tasks: list[Task], budget: float, partners: dict[str, int]) -> Plan:
        digests = list(dict.fromkeys(digest for task in tasks for digest in task.models))
        models = codec.pack([self._models[digest] for digest in digests])
        return Plan(
            seconds=sum(task.seconds for task in tasks),
            megabytes=ceil(max(task.megabytes for task in tasks) + 10 * len(models) / 1e6),
            writer=f"{self._id}-{job}",
            store=f"../{self._store.name}",
            budget=budget,
            report_every=10.0 if self.packer.cluster else 0.25,
            partners=partners,
            methods=self._methods,
            tasks=tasks,
            digests=digests,
            models=models,
        )
