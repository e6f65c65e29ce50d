"""What passes between a run and its jobs."""

from math import inf
from pathlib import Path
from typing import Any

from msgspec import Struct, msgpack

TOY_RULE = "toys"


class MethodSpec(Struct, frozen=True):
    name: str
    settings: dict[str, Any]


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


class Task(Struct, frozen=True, omit_defaults=True):
    """One result to compute or, with a `share`, some toys to make for it. Defaults are left out: JSON has no inf."""

    key: str
    method: MethodSpec
    title: str  # for logs
    models: list[str]  # by digest: one, or every point's for a joint result
    coordinates: list[dict[str, Any]] | None = None  # of a joint result's models
    seconds: float = 0.0  # an estimate
    megabytes: float = 0.0  # likewise, of what a job keeps for it from start to end
    working_megabytes: float = 0.0  # and of what it needs only while it runs
    timeout: float = inf  # toys that would take more seconds than this are put off to the next round
    share: Deferral | None = None  # with only those `missing` that this task makes

    @property
    def rule(self) -> str:
        return TOY_RULE if self.share else self.method.name


class Request(Struct, frozen=True):
    """What a job should need."""

    seconds: float
    megabytes: float


class Plan(Struct, frozen=True):
    """All that a job needs, so that it never opens a user's file, and an edit during the run is harmless."""

    writer: str  # names the job's files in the store
    budget: float  # after this many seconds, the job puts off all toys but the cheapest
    report_every: float  # seconds
    partners: dict[str, int]  # the jobs that this one helps once it is done, and how many tasks each has
    threads: int  # for fitting toys
    tasks: list[Task]
    digests: list[str]
    models: bytes  # packed, in the order of `digests`


def read_plan(path: Path) -> Plan:
    return msgpack.decode(path.read_bytes(), type=Plan)


class JobStatus(Struct):
    """How far a job is, and what it did not store, by key. The next run tries a failure again."""

    failures: dict[str, str] = {}
    deferrals: dict[str, Deferral] = {}
    seconds_done: float = 0.0  # of the tasks' estimates
    note: str = ""  # for the user


class Options(Struct, frozen=True):
    """What one start of Snakemake tells the steps that plan."""

    run: str  # tells this start from others
    slots: int = 1  # jobs at once
    cluster: bool = False
    force: tuple[str, ...] = ()  # methods whose results are computed again, toys and all
    make_inputs: bool = False  # whether there are rules of the user's that can make missing inputs


class Round(Struct, kw_only=True):
    """A checkpoint's output: what Snakemake is to do next, and all that the next checkpoint has to know."""

    run: str
    number: int = 0
    jobs: dict[str, Request] = {}
    inputs: list[str] = []  # files to make before the next round reads them, as the config names them
    notes: list[str] = []  # for the user
    surveyed: int = 0  # the round that last read the inputs
    added: list[dict[str, str]] = []  # the points of `refine`
    cut_short: str = ""  # why it cannot add more
    waiting: list[Task] = []  # for the shares of toys that this round makes
    tried: list[str] = []  # the keys of the results that the run has set out to compute
    failures: dict[str, str] = {}  # of earlier rounds

    @property
    def is_last(self) -> bool:
        return not self.jobs and not self.inputs
