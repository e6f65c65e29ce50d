"""How far a run has come, and how long it should take."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from math import inf
from time import monotonic
from typing import TextIO

from limitscan.pipeline.plan.jobs import JobStatus, Options, Round
from limitscan.pipeline.store.folder import Folder, read_json

LINE_EVERY = 10.0  # seconds, at first; lines grow rarer as a run goes on


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def toy_forecast(this: Round, options: Options, results: int, seconds_later: float) -> list[str]:
    """Say how long the toys should take, now that they have been timed, unless that is short."""
    seconds = [job.seconds for job in this.jobs.values()]
    total = sum(seconds) + seconds_later
    wall = max([total / options.slots, *seconds])
    cost = f"{duration(total)} of CPU time" if options.cluster else f"{duration(wall)} with --cores {options.slots}"
    return [f"Toys for {results:,} of the results should take about {cost}."] if wall > LINE_EVERY / 2 else []


@contextmanager
def following(folder: Folder, options: Options) -> Iterator[None]:
    """Show a run's notes and progress as their files appear: with a bar on a terminal, and in plain lines elsewhere."""
    stop = threading.Event()
    thread = threading.Thread(target=_follow, args=(folder, options, sys.stderr, stop), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _follow(folder: Folder, options: Options, stream: TextIO, stop: threading.Event) -> None:
    from rich import console, progress

    bar = progress.Progress(
        *("{task.description}", progress.BarColumn(), progress.TaskProgressColumn(), "{task.fields[left]}"),
        console=console.Console(file=stream),
        speed_estimate_period=inf,  # from the first sign of progress: queues and start-up say nothing about the pace
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not stream.isatty(),
    )
    say, said, this, stopping = partial(bar.console.out, highlight=False), {""}, None, False
    started = last_line = monotonic()
    with nullcontext() if bar.disable else bar:
        while not stopping:
            stopping = stop.wait(3.0 if options.cluster and this else 0.25)
            while (new := read_json(folder.round(this.number + 1 if this else 0), Round)) and new.run == options.run:
                if this:
                    bar.remove_task(bar.task_ids[0])
                this = new
                bar.add_task(_stage(this), total=sum(job.seconds for job in this.jobs.values()) or None, left="")
                for note in this.notes:
                    say(note)
            if not this or stopping:
                continue
            reports = [read_json(folder.jobs / f"{job}.progress", JobStatus) or JobStatus() for job in this.jobs]
            for note in {report.note for report in reports} - said:
                said.add(note)
                say(note)
            (task,) = bar.tasks
            left = f"about {duration(task.time_remaining)} left" if task.time_remaining else ""
            bar.update(task.id, completed=sum(report.seconds_done for report in reports), left=left, refresh=True)
            is_due = monotonic() - last_line > max(LINE_EVERY, (monotonic() - started) / 10)
            if bar.disable and is_due and (left or not this.jobs):
                last_line = monotonic()
                say(task.description + (f": {task.percentage:.0f}%, {left}" if left else ""))


def _stage(this: Round) -> str:
    if not this.jobs:
        return "Writing tables and figures"
    return f"Toys, round {this.number - this.surveyed}" if this.number > this.surveyed else "Computing"
