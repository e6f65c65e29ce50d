"""One job: the tasks of its plan, into the store."""

import os
import signal
import sys
import traceback
from collections.abc import Iterator
from importlib import import_module
from io import BytesIO
from pathlib import Path
from time import perf_counter

import msgspec
from msgspec.structs import replace

from limitscan import dispatch
from limitscan.config.methods import METHODS
from limitscan.errors import LimitscanError
from limitscan.model import codec
from limitscan.model.spec import Model
from limitscan.pipeline.plan.jobs import JobStatus, Plan, Task, read_plan
from limitscan.pipeline.store.bank import Deferred, ShareMade, StoredBank
from limitscan.pipeline.store.folder import Folder, write_atomically
from limitscan.pipeline.store.store import Store, StoredResult

CHEAP = 0.1  # seconds of toys that are never worth putting off
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)  # a scheduler sends the second before it kills


def _tasks_of(file: Path, plan: Plan) -> Iterator[tuple[Task, list[Model]]]:
    """Yield the tasks that no other job takes. A byte appended to a file draws a number that nobody else gets."""
    models = dict(zip(plan.digests, codec.unpack(plan.models), strict=True))
    with file.with_suffix(".tickets").open("ab", buffering=0) if plan.partners else BytesIO() as tickets:
        while tickets.write(b".") and tickets.tell() <= len(plan.tasks):
            task = plan.tasks[tickets.tell() - 1]
            yield task, [models[digest] for digest in task.models]


class Worker:
    """Its progress and its status go into files beside its `plan`."""

    def __init__(self, plan: Path, store: Path) -> None:
        self._file = plan
        self.plan = read_plan(plan)
        self._store = Store(store, self.plan.writer)
        self._unsaved: list[tuple[str, bytes]] = []
        self._status = JobStatus()
        self._reported = perf_counter()
        # Partners can help from now on, while this job still loads its kernels.
        plan.with_suffix(".tickets").unlink(missing_ok=True)  # an earlier attempt's
        if self.plan.partners:
            plan.with_suffix(".tickets").touch()

    def announce(self, note: str) -> None:
        print(note)
        self._status.note = note
        self._report()

    def run(self, *, again: bool = False) -> None:
        """Do the tasks, but for those that an earlier attempt at this job stored."""
        stored = set() if again else set(self._store.results.read(self.plan.writer))
        # Loading must not be timed as part of the first task, whose toys would then look cheap beside it.
        for name in {task.method.name for task in self.plan.tasks}:
            import_module(f"limitscan.methods.{name}")
        deadline = perf_counter() + self.plan.budget
        try:
            for task, models in self._tasks():
                if task.key not in stored:
                    self._do(replace(task, timeout=CHEAP) if perf_counter() > deadline else task, models)
                self._status.seconds_done += task.seconds
                self._report_if_due()
        finally:
            self._save()
        self._report()
        write_atomically(self._file.with_suffix(".json"), msgspec.json.encode(self._status))

    def _tasks(self) -> Iterator[tuple[Task, list[Model]]]:
        """Yield this job's tasks, and then those that running partners have left."""
        yield from _tasks_of(self._file, self.plan)
        for job, tasks in self.plan.partners.items():
            tickets = self._file.with_name(f"{job}.tickets")
            if tickets.exists() and tickets.stat().st_size < tasks:
                yield from _tasks_of(tickets, read_plan(tickets.with_suffix(".plan")))

    def _do(self, task: Task, models: list[Model]) -> None:
        started = perf_counter()
        bank = StoredBank(self._store, task, lambda: self._report_if_due(min(perf_counter() - started, task.seconds)))
        outcome = ""
        try:
            name, settings = task.method.name, METHODS[task.method.name].settings(**task.method.settings)
            if task.coordinates is None:
                tables = dispatch.compute(name, models[0], settings, bank).tables()
            else:
                tables = dispatch.compute_joint(name, models, task.coordinates, settings, bank).tables()
            self._unsaved.append((task.key, _encode_result(StoredResult(tables, list(bank.series)))))
            outcome = "done"
        except ShareMade:
            outcome = "made a share of its toys"
        except Deferred as stop:
            self._status.deferrals[task.key] = stop.deferral
            outcome = f"put off, with about {stop.deferral.seconds:.1f} s of toys to go"
        except (OSError, MemoryError):
            raise  # the job's trouble, not the point's: another attempt may have more room
        except Exception as error:
            if not (foreseen := isinstance(error, LimitscanError)):
                traceback.print_exc(file=sys.stdout)
            self._status.failures[task.key] = str(error) if foreseen else f"{type(error).__name__}: {error}"
            outcome = f"failed: {error}"
        finally:
            bank.save(finished=outcome == "done")
        toys = f", {bank.chunks_made} new chunks of toys" if bank.series else ""
        print(f"{task.title}: {outcome} ({perf_counter() - started:.3f} s{toys})")

    def _report_if_due(self, seconds_into_task: float = 0.0) -> None:
        if perf_counter() - self._reported < self.plan.report_every:
            return
        self._save()
        if not self._file.exists():
            raise SystemExit("The run that started this job has ended.")
        self._report(seconds_into_task)

    def _report(self, seconds_into_task: float = 0.0) -> None:
        progress = JobStatus(seconds_done=self._status.seconds_done + seconds_into_task, note=self._status.note)
        write_atomically(self._file.with_suffix(".progress"), msgspec.json.encode(progress))
        sys.stdout.flush()
        self._reported = perf_counter()

    def _save(self) -> None:
        unsaved, self._unsaved = self._unsaved, []
        if unsaved:
            self._store.results.append(unsaved)


_encode_result = msgspec.msgpack.Encoder(enc_hook=lambda numpy_value: numpy_value.tolist()).encode


def _stop(*_: object) -> None:
    """Stop by an exception, which lets finished work be saved. No second signal may cut that short."""
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    sys.exit("Terminated.")


def main(plan: Path, *, again: bool = False) -> None:
    """Do a job, in a process of its own."""
    for number in _STOP_SIGNALS:
        signal.signal(number, _stop)
    folder = Folder(plan.resolve().parents[3])
    folder.provide_cache()
    os.chdir(folder.jobs)  # a later run moves this folder away, and the job must not take that run's plan for its own
    worker = Worker(Path(plan.name), folder.store)

    from limitscan.fitting.objective import Minimiser
    from limitscan.fitting.precompile import compile_kernels, load_kernels

    compile_kernels(announce=worker.announce)
    load_kernels()
    Minimiser.threads = worker.plan.threads
    worker.run(again=again)
