"""How far a run has come, and how long it should take."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import TextIO

from limitscan.pipeline.plan.jobs import Options, Progress, Round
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


class Display:
    """A bar on a terminal, and plain lines elsewhere."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._bar = _Bar(stream) if stream.isatty() else None
        self._notes = {""}
        self._round, self._first_seen = -1, (0.0, 0.0)
        self._started = self._last_line = monotonic()

    def say(self, line: str) -> None:
        if self._bar:
            self._bar.say(line)
        else:
            print(line, file=self._stream, flush=True)

    @contextmanager
    def following(self, folder: Folder, options: Options) -> Iterator[None]:
        """Show the notes and the progress of a run's rounds, as their files appear."""
        stop = threading.Event()

        def follow() -> None:
            current, stopping = None, False
            while not stopping:
                stopping = stop.wait(3.0 if options.cluster and current else 0.25)
                while (
                    new := read_json(folder.round(current.number + 1 if current else 0), Round)
                ) and new.run == options.run:
                    current = new
                    for note in new.notes:
                        self.say(note)
                if current and not stopping:
                    self._update(current, folder)

        thread = threading.Thread(target=follow, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
            if self._bar:
                self._bar.close()

    def _update(self, this: Round, folder: Folder) -> None:
        reports = [read_json(folder.jobs / f"{job}.progress", Progress) or Progress() for job in this.jobs]
        for note in {report.note for report in reports} - self._notes:
            self._notes.add(note)
            self.say(note)
        if not this.jobs:
            self._show("Writing tables and figures", None, "")
            return
        done, total = sum(report.seconds_done for report in reports), sum(job.seconds for job in this.jobs.values())
        stage = f"Toys, round {this.number - this.surveyed}" if this.number > this.surveyed else "Computing"
        self._show(stage, fraction := min(done / total, 1.0), self._time_left(this.number, fraction))

    def _time_left(self, number: int, fraction: float) -> str:
        """Extrapolate from the first sign of progress, since queues and start-up say nothing about the pace."""
        if number != self._round or not self._first_seen[1]:
            self._round, self._first_seen = number, (monotonic(), fraction)
        since, then = self._first_seen
        return f"{duration((monotonic() - since) * (1 - fraction) / (fraction - then))} left" if fraction > then else ""

    def _show(self, stage: str, fraction: float | None, left: str) -> None:
        if self._bar:
            self._bar.show(stage, fraction, left)
        elif fraction not in (0, 1) and monotonic() - self._last_line > max(
            LINE_EVERY, (monotonic() - self._started) / 10
        ):
            self._last_line = monotonic()
            self.say(stage if fraction is None else f"{stage}: {fraction:.0%}" + (f", about {left}" if left else ""))


class _Bar:
    def __init__(self, stream: TextIO) -> None:
        from rich import console, progress

        self._progress = progress.Progress(
            "{task.description}",
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            "{task.fields[left]}",
            console=console.Console(file=stream),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._stage = ""

    def say(self, line: str) -> None:
        self._progress.console.print(line, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def show(self, stage: str, fraction: float | None, left: str) -> None:
        if stage != self._stage:
            for old in self._progress.task_ids:
                self._progress.remove_task(old)
            self._stage = stage
            self._progress.add_task(stage, total=None if fraction is None else 1.0, left=left)
            self._progress.start()
        self._progress.update(self._progress.task_ids[0], completed=fraction, left=left, refresh=True)

    def close(self) -> None:
        if self._stage:
            self._progress.stop()
