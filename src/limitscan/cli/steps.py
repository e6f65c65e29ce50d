"""`limitscan step`: the commands that the workflow's rules run."""

import atexit
import gc
import os
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from limitscan.errors import InputError
from limitscan.pipeline.processes import end_with_parent

_path = click.Path(path_type=Path)
_out = click.option("--out", type=_path, required=True, help="The output folder.")
_cores = click.option("--cores", type=click.IntRange(min=1), default=1)
_quiet = click.option("--quiet", is_flag=True, help="Leave it to `limitscan run` to say what happens.")
_parent = click.option(
    "--parent",
    type=int,
    expose_value=False,
    callback=lambda context, option, parent: end_with_parent(parent) if parent else None,
    help="Stop when this process is no longer the parent.",
)


def collect_rarely() -> None:
    """A run makes millions of objects and few cycles. Looking for them so often, and at exit, costs half a second."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


@click.group()
@click.option("--directory", type=_path, default=".", help="Where the step's paths start.")
def step(directory: Path) -> None:
    """One step of the workflow, as Snakemake runs it."""
    collect_rarely()
    os.chdir(directory)


@step.command()
@click.option("--config", type=_path, required=True)
@_out
@click.option("--round", "number", type=int, default=0, help="0 begins a run.")
@click.option("--run", default="by-hand", help="A name that the rounds of one run share.")
@click.option("--slots", type=int, default=1, help="How many jobs run at once.")
@click.option("--cluster", is_flag=True, help="Pack the jobs for a batch system.")
@click.option("--force", multiple=True, metavar="METHOD", help="Compute this method's results again.")
@click.option("--make-inputs", is_flag=True, help="Ask Snakemake for the files of added points.")
@_quiet
@_parent
def plan(config: Path, out: Path, number: int, quiet: bool, **settings: Any) -> None:
    """Plan a round of jobs."""
    from limitscan.pipeline.plan.jobs import Options
    from limitscan.pipeline.plan.rounds import first_round, next_round
    from limitscan.pipeline.plan.state import State

    state, options = State(config, out, lock=True), Options(**settings)
    state.folder.provide_cache()
    planned = next_round(state, options, number) if number else first_round(state, options)
    for note in [] if quiet else planned.notes:
        click.echo(note, err=True)


@step.command()
@click.argument("plan", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--again", is_flag=True, help="Do not pass over the results that this job has stored already.")
@_parent
def job(plan: Path, again: bool) -> None:
    """Compute the results of a job's PLAN, into the store."""
    from limitscan.pipeline import worker

    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    worker.main(plan, again=again)


@step.command()
@_out
@_cores
@_quiet
@_parent
def publish(out: Path, cores: int, quiet: bool) -> None:
    """Write the tables, figures and report."""
    from limitscan.pipeline.gather.postprocess import publish
    from limitscan.pipeline.plan.rounds import latest_round
    from limitscan.pipeline.store.folder import Folder

    folder = Folder(out)
    folder.provide_cache()
    folder.lock()
    if not (last := latest_round(folder)):
        raise InputError(f"No run has been planned in {out}.")
    publish(folder, last, cores=cores)
    if not quiet:
        click.echo(folder.closing.read_text(encoding="utf-8"))


@step.command(hidden=True)
@_out
@click.option("--run", required=True)
@_cores
@_parent
def stage(out: Path, run: str, cores: int) -> None:
    """Load the libraries, wait for a run's last round, and make the files that `publish` will move into place."""
    from limitscan.pipeline.gather.postprocess import publish
    from limitscan.pipeline.plan.jobs import Round
    from limitscan.pipeline.plan.rounds import has_toys_left, manifest_of
    from limitscan.pipeline.store.folder import Folder, read_json

    folder, number = Folder(out), 0
    folder.provide_cache()
    import_module("limitscan.pipeline.gather.tables")
    import_module("limitscan.outputs.write").warm_up()
    while True:
        time.sleep(0.02)
        if not (this := read_json(folder.round(number), Round)) or this.run != run:
            continue
        while not all((folder.jobs / f"{job}.json").exists() for job in this.jobs):
            time.sleep(0.02)
        # Without toys to come or points to add, there is no need to wait until Snakemake has found that out.
        if this.is_last or not (has_toys_left(folder, this) or manifest_of(folder, this).presentation.refine):
            return publish(folder, this, cores=cores, only_stage=True)
        number += 1
