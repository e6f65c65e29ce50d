"""The rounds of a run. Each is planned by a checkpoint, from the files of the round before.

A round that *surveys* reads the inputs and tries every missing result. Its jobs finish the cheap ones and time the toys
of the others. Later rounds finish what was put off, or share its toys among jobs for the round after to finish. Once
nothing is left, `refine` may add points, whose files Snakemake makes before they are surveyed in turn.
"""

import os
import re
from collections.abc import Mapping
from math import inf

import msgspec
from msgspec.structs import replace

from limitscan.errors import InputError
from limitscan.model import codec
from limitscan.model.spec import Model
from limitscan.pipeline.plan.files import has_points_table, point_files
from limitscan.pipeline.plan.jobs import JobStatus, Options, Plan, Request, Round, Task, read_plan
from limitscan.pipeline.plan.manifest import Manifest, Wanted, recall
from limitscan.pipeline.plan.packing import Jobs, Packer, task_for
from limitscan.pipeline.plan.refine import more_points
from limitscan.pipeline.plan.state import State
from limitscan.pipeline.plan.status import upgrade_notes
from limitscan.pipeline.progress import toy_forecast
from limitscan.pipeline.store.folder import Folder, read_json, write_atomically
from limitscan.words import counted


def read_round(folder: Folder, number: int) -> Round:
    return msgspec.json.decode(folder.round(number).read_bytes(), type=Round)


def latest_round(folder: Folder) -> Round | None:
    numbers = [int(path.stem.removeprefix("round-")) for path in folder.jobs.glob("round-*.json")]
    return read_json(folder.round(max(numbers, default=0)), Round)


def manifest_of(folder: Folder, this: Round) -> Manifest:
    if not (manifest := recall(folder.jobs / f"manifest-{this.surveyed}")):
        raise OSError(f"{folder.jobs} is damaged. Remove it, and run again.")
    return manifest


def statuses(folder: Folder, this: Round) -> dict[str, JobStatus]:
    """Return the status of each of a round's jobs that has ended."""
    return {job: status for job in this.jobs if (status := read_json(folder.jobs / f"{job}.json", JobStatus))}


def has_toys_left(folder: Folder, this: Round) -> bool:
    return bool(this.waiting) or any(status.deferrals for status in statuses(folder, this).values())


def failures_after(folder: Folder, this: Round) -> dict[str, str]:
    return this.failures | {key: why for job in statuses(folder, this).values() for key, why in job.failures.items()}


def preview(state: State, options: Options) -> str:
    """Say how much a run would compute, and write nothing."""
    return f"Would compute {_missing_jobs(state.load_refined(), options, set())[2]}"


def first_round(state: State, options: Options) -> Round:
    """Begin a run. Bad input is refused before anything is written."""
    folder = state.folder
    waits = options.make_inputs and has_points_table(state.reader.document)
    this = Round(run=options.run, inputs=point_files(state.reader) if waits else [])
    if not this.inputs:
        state.load()
    state.claim()
    folder.discard(folder.jobs)  # the jobs of an earlier run stop when their plans are gone
    folder.staging.mkdir(parents=True)
    for log in set(folder.logs.glob("*")) - {folder.logs / "plan.log"}:
        log.unlink()
    # Snakemake would stop after the plan, and leave the old tables, if a wrong clock had put their dates in the future.
    now = folder.jobs.stat().st_mtime
    for path in (path for path in folder.main_files if path.exists() and path.stat().st_mtime >= now):
        os.utime(path, (now - 1, now - 1))
    folder.outdated.open("a").close()  # which keeps its date, if it has one
    if not this.inputs:
        _survey(state, options, this)
    return _conclude(state, options, this)


def next_round(state: State, options: Options, number: int) -> Round:
    folder = state.folder
    last = read_round(folder, number - 1)
    this = Round(run=options.run, number=number, surveyed=last.surveyed, added=last.added)
    if last.run == options.run:
        this.tried, this.failures = last.tried, failures_after(folder, last)
    # When an added point's file changes, Snakemake takes up an earlier run from here.
    for path in list(folder.jobs.glob("*-*.*")):
        if path.suffix in (".json", ".tickets", ".progress") and int(path.stem.split("-")[1]) >= number:
            path.unlink()
    if last.inputs:
        state.load(this.added)
        _survey(state, options, this)
    elif has_toys_left(folder, last):
        _resume(folder, options, last, this)
    return _conclude(state, options, this)


def _conclude(state: State, options: Options, this: Round) -> Round:
    """Add the points of `refine` until there is something for Snakemake to do, and write the round."""
    while this.is_last and (more := more_points(state.folder, manifest_of(state.folder, this))):
        files = point_files(state.reader, more)
        if files and options.make_inputs:
            this.added, this.inputs = [*this.added, *more], files
            break
        try:
            if absent := [name for name in files if not (state.reader.path.parent / name).exists()]:
                raise InputError(f"they need {', '.join(absent)}. Make those, by hand or with a rule, and run again.")
            state.load([*this.added, *more])
        except InputError as error:
            this.cut_short = f"refine cannot add the next {counted(len(more), 'point')}: {error}"
            break
        this.added = [*this.added, *more]
        _survey(state, options, this)
    write_atomically(state.folder.round(this.number), msgspec.json.encode(this))
    return this


def _missing_jobs(state: State, options: Options, tried: set[str]) -> tuple[list[Wanted], Jobs, str]:
    """Return the results that are neither stored nor tried yet, their jobs, and their count in words."""
    forced = {label for label, entry in state.manifest.methods.items() if entry.spec.name in options.force}
    missing = [w for w in state.wanted if w.key not in tried and (w.key not in state.results or w.label in forced)]
    if missing and not state.models:
        state.load(state.manifest.added, with_models=True)
        return _missing_jobs(state, options, tried)
    # Points with equal models share a key, and are computed once.
    distinct = sorted({w.key: w for w in missing}.values(), key=lambda wanted: (wanted.label, wanted.combination))
    jobs = _packer(state.manifest, options).survey(task_for(one, state.manifest, state.models) for one in distinct)
    by_rule = ", ".join(f"{len(batches):,} {rule}" for rule, batches in jobs.items()) or "none"
    return missing, jobs, f"{len(missing):,} of {len(state.wanted):,} results. Jobs: {by_rule}."


def _survey(state: State, options: Options, this: Round) -> None:
    missing, jobs, count = _missing_jobs(state, options, set(this.tried))
    if stored := {wanted.key for wanted in missing} & state.results.keys():
        state.store.drop(stored)
    if missing:
        this.notes += [*upgrade_notes(state, missing), f"Computing {count}"]
        state.remember()
    manifest = state.manifest
    if this.added and (earlier := manifest_of(state.folder, this)).read_by == options.run:
        manifest = replace(manifest, files=manifest.files | earlier.files)  # the next run must see an edit since then
    this.surveyed, this.tried = this.number, [*this.tried, *(wanted.key for wanted in missing)]
    write_atomically(state.folder.jobs / f"manifest-{this.number}", replace(manifest, read_by=options.run).encode())
    _write_plans(state.folder, this, jobs, _packer(manifest, options), state.models)


def _resume(folder: Folder, options: Options, last: Round, this: Round) -> None:
    """Pack what the last round's jobs put off. Their plans hold the tasks and the models."""
    tasks: dict[str, Task] = {}
    models: dict[str, Model] = {}
    for job in last.jobs:
        plan = read_plan(folder.jobs / f"{job}.plan")
        tasks |= {task.key: replace(task, share=None, timeout=inf) for task in plan.tasks}
        models |= zip(plan.digests, codec.unpack(plan.models), strict=True)
    waiting = {task.key for task in last.waiting}
    # A share's job puts its result off only if it did not come to its series. The job that finishes it will tell.
    put_off = (entry for status in statuses(folder, last).values() for entry in status.deferrals.items())
    deferred = [(tasks[key], deferral) for key, deferral in put_off if key not in waiting]
    packer = _packer(manifest_of(folder, last), options)
    jobs, this.waiting = packer.resume(this.number - this.surveyed, last.waiting, deferred)
    _write_plans(folder, this, jobs, packer, models)
    later = sum(deferral.seconds_later for _, deferral in deferred)
    this.notes += toy_forecast(this, options, len(waiting) + len(deferred), later)


def _packer(manifest: Manifest, options: Options) -> Packer:
    seconds = 60 * manifest.minutes_per_job
    return Packer(options.slots, options.cluster, seconds, manifest.points_per_job, is_alone=not options.make_inputs)


def _job_names(rule: str, number: int, batches: list[list[Task]], *, by_point: bool) -> dict[str, list[Task]]:
    """Name jobs as `cls-0-3` or `cls-0-mass_750`. A name holds nothing that a shell or Snakemake would interpret."""
    named: dict[str, list[Task]] = {}
    for position, tasks in enumerate(batches, 1):
        point = re.sub(r"[^A-Za-z0-9.+-]+", "_", tasks[0].title.removesuffix(f", {rule}"))[:100]
        name = f"{rule}-{number}-{point if by_point and len(tasks) == 1 else position}"
        named[f"{name}_job_{position}" if name in named else name] = tasks
    return named


def _write_plans(folder: Folder, this: Round, jobs: Jobs, packer: Packer, models: Mapping[str, Model]) -> None:
    named: dict[str, list[Task]] = {}
    for rule, batches in jobs.items():
        named |= _job_names(rule, this.number, batches, by_point=packer.points_per_job == 1)
    partners = packer.partners(named)
    for job, tasks in named.items():
        digests = list(dict.fromkeys(digest for task in tasks for digest in task.models))
        plan = Plan(
            writer=f"{this.run}-{job}",
            budget=packer.job_seconds if packer.cluster and this.surveyed == this.number else inf,
            report_every=10.0 if packer.cluster else 0.25,
            partners=partners.get(job, {}),
            threads=packer.threads(len(named)),
            tasks=tasks,
            digests=digests,
            models=codec.pack([models[digest] for digest in digests]),
        )
        (folder.jobs / f"{job}.plan").write_bytes(msgspec.msgpack.encode(plan))
        megabytes = max(task.megabytes + task.working_megabytes for task in tasks) + 10 * len(plan.models) / 1e6
        this.jobs[job] = Request(sum(task.seconds for task in tasks), megabytes)
