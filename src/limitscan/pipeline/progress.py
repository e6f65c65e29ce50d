"""How far a run has come, and how long it should take."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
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
    said, this, stopping, erase = {""}, None, False, "\r\033[K" * stream.isatty()
    started = last_line = begun = monotonic()
    first_share = 0.0  # the pace counts from the first sign of progress: queues and start-up say nothing about it
    while not stopping:
        stopping, notes, now = stop.wait(3.0 if options.cluster and this else 0.25), list[str](), monotonic()
        while (new := read_json(folder.round(this.number + 1 if this else 0), Round)) and new.run == options.run:
            this, first_share, notes = new, 0.0, notes + new.notes
        if not this:
            continue
        reports = [read_json(folder.jobs / f"{job}.progress", JobStatus) or JobStatus() for job in this.jobs]
        notes += {report.note for report in reports} - said
        said.update(notes)
        share = min(sum(one.seconds_done for one in reports) / (sum(job.seconds for job in this.jobs.values()) or 1), 1)
        if not first_share:
            begun, first_share = now, share
        line = f"Toys, round {this.number - this.surveyed}" if this.number > this.surveyed else "Computing"
        line = line if this.jobs else "Writing tables and figures"
        if is_moving := share > first_share:
            line += f" [{'#' * int(20 * share):20}]" if erase else ":"
            line += f" {share:.0%}, about {duration((1 - share) * (now - begun) / (share - first_share))} left"
        if not erase and (is_moving or not this.jobs) and now - last_line > max(LINE_EVERY, (now - started) / 10):
            last_line, notes = now, [*notes, line]
        stream.write(erase + "".join(f"{note}\n" for note in notes) + (line if erase and not stopping else ""))
        stream.flush()
