"""What passes between a run and its jobs. Paths start at the run's working directory and hold no user's text."""

from pathlib import Path
from typing import Any

from msgspec import Struct

PLAN = "jobs/{job}.plan"
PROGRESS = "jobs/{job}.progress"
RECEIPT = "jobs/{job}.receipt"
TICKETS = "jobs/{job}.tickets"
LOG = "logs/{job}.log"
TOY_RULE = "toys"


def job_file(pattern: str, job: str) -> Path:
    return Path(pattern.format(job=job))


class Share(Struct, frozen=True):
    """Some of the chunks of one series of toys."""

    series: str
    indices: list[int]


class Task(Struct, frozen=True, omit_defaults=True):
    """One result to compute or, with a `share`, some toys to make for it."""

    key: str
    label: str  # of its method
    title: str  # for logs
    models: list[str]  # by digest: one, or every point's for a joint result
    coordinates: list[dict[str, Any]] | None = None  # of a joint result's models
    seconds: float = 0.0  # an estimate
    megabytes: float = 0.0  # likewise
    patience: float = float("inf")  # toys that would take more seconds than this are put off to the next round
    share: Share | None = None


class MethodSpec(Struct, frozen=True):
    name: str
    settings: dict[str, Any]


class Request(Struct, frozen=True):
    """The head of a plan: what the job should need."""

    seconds: float
    megabytes: float


class Plan(Request, frozen=True):
    """All that a job needs, so that it never opens a user's file, and an edit during the run is harmless."""

    writer: str  # names the job's files in the store
    store: str
    budget: float  # after this many seconds, the job puts off all toys but the cheapest
    report_every: float  # seconds
    partners: dict[str, int]  # the jobs that this one helps once it is done, and how many tasks each has
    methods: dict[str, MethodSpec]
    tasks: list[Task]
    digests: list[str]
    models: bytes  # packed, in the order of `digests`


class Deferral(Struct, frozen=True):
    """The toys that a result is waiting for."""

    series: str
    missing: list[int]
    seconds_each: float
    replay: float  # seconds that the method took to come this far, toys apart. Every job that resumes it pays them
    megabytes: float  # of the whole series
    seconds_later: float = 0.0  # a guess at the rest: using these toys, and making those that the method asks for next

    @property
    def seconds(self) -> float:
        return len(self.missing) * self.seconds_each


class Receipt(Struct):
    """What a job did not store, by key. A failure is never stored, so the next run tries it again."""

    failures: dict[str, str] = {}
    deferrals: dict[str, Deferral] = {}


class Progress(Struct):
    seconds_done: float = 0.0  # of the tasks' estimates
    note: str = ""  # for the user
