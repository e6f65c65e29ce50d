"""`limitscan run`: Snakemake on the packaged workflow, with its chatter in a log and our progress on the screen."""

import os
import re
import shutil
import signal
import sys
import tempfile
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from io import StringIO
from pathlib import Path
from textwrap import indent

from limitscan.errors import InputError
from limitscan.pipeline import workflow
from limitscan.pipeline.caches import provide_cache_folder
from limitscan.pipeline.closing import closing_lines
from limitscan.pipeline.cluster import check_paths
from limitscan.pipeline.jobs import LOG, job_file
from limitscan.pipeline.packaged import packaged
from limitscan.pipeline.progress import Display
from limitscan.pipeline.run import Run

INTERRUPTED = 130
_LOCAL = (None, "local")


def launch(config: Path, out: Path | None, *, cores: int | None, profile: str | None, extra: Sequence[str]) -> int:
    """Run a scan, and return the exit status. `extra` goes to Snakemake."""
    display = Display(sys.stderr)
    spare_core = cores != 1 and "--dry-run" not in extra
    run = workflow.read_run(config, out, display.say, spare_core=spare_core, local=not profile)
    if not extra and run.is_up_to_date():
        run.conclude()
        display.say("Everything is up to date.")
        print(closing_lines(run))
        return 0

    parser, args = _parse(cores, profile, extra)
    if args.executor not in _LOCAL:
        check_paths([run.folder.root], as_script=args.executor == "slurm" and args.slurm_pass_command_as_script)
    with tempfile.TemporaryDirectory() as scratch:
        run.begin(dry_in=Path(scratch) if args.dryrun else None)
        log = run.folder.work / job_file(LOG, "snakemake")
        with _stopping_on_signals(run) as stopped, display.following(lambda: run.rounds, run.folder.work):
            succeeded = _snakemake(run, parser, args, log)
        if stopped.is_set():
            display.say("Stopped. Finished results are kept, and the next run will do the rest.")
            return INTERRUPTED
        if not succeeded:
            _report_trouble(run, log)
    if run.concluded:
        print(closing_lines(run))
    return 0 if succeeded and not run.failures else 1


def _parse(cores: int | None, profile: str | None, extra: Sequence[str]) -> tuple[ArgumentParser, Namespace]:
    from snakemake.cli import parse_args

    arguments = ["--snakefile", str(packaged("Snakefile")), "--scheduler", "greedy", "--keep-going"]
    arguments += ["--drop-metadata"]  # a file for each job, which no later run reads
    if profile:
        ours = packaged("workflow") / "profiles" / profile
        arguments += ["--profile", str(ours) if profile.isidentifier() and ours.is_dir() else profile]
    if cores:
        arguments += ["--cores", str(cores)]
    # A folder `profiles/default` where the user happens to stand belongs to some other workflow.
    arguments += ["--workflow-profile", "none", *extra]
    try:
        with redirect_stderr(StringIO()) as said:
            parser, args = parse_args(arguments)
    except SystemExit as stop:
        if not stop.code:
            raise
        raise InputError(_refusal(said.getvalue(), profile)) from None
    if args.executor in _LOCAL:
        args.cores = args.cores or args.jobs or _usable_cores()
    return parser, args


def _refusal(said: str, profile: str | None) -> str:
    problem = re.split("[Ee]rror:", said)[-1].strip()
    if profile in ("slurm", "htcondor") and "--executor" in problem:
        return f"--profile {profile} needs Snakemake's plugin: pip install snakemake-executor-plugin-{profile}"
    return f"Snakemake refuses these options: {problem}"


def _usable_cores() -> int:
    from snakemake.utils import available_cpu_count

    return available_cpu_count()


def _snakemake(run: Run, parser: ArgumentParser, args: Namespace, log: Path) -> bool:
    from snakemake.cli import args_to_api

    workflow.prepared = run
    provide_cache_folder(run.folder.work)  # Snakemake cannot start without one
    os.chdir(run.folder.work)  # or Snakemake would write its own logs where the user stands
    log.parent.mkdir(exist_ok=True)
    with log.open("w", buffering=1) as file, redirect_stderr(sys.stderr if args.verbose else file):
        return args_to_api(args, parser)


@contextmanager
def _stopping_on_signals(run: Run) -> Iterator[threading.Event]:
    """Have Ctrl-C, a `kill` or a lost terminal cancel the jobs. Snakemake alone would wait for local ones to finish."""
    stopped = threading.Event()

    def stop(*_: object) -> None:
        stopped.set()
        if run.rounds:
            run.rounds.withdraw()
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, stop)
    try:
        yield stopped
    except KeyboardInterrupt:
        stopped.set()


def _report_trouble(run: Run, log: Path) -> None:
    """Say what stopped the workflow. If it was a job, publish the results that did arrive."""
    if shutil.disk_usage(log).free < 1e6:
        raise OSError(f"{run.folder.shown}: the disk is full. Make room and run again: finished results are kept.")
    if run.error:
        raise run.error
    unfinished = run.rounds.unfinished_jobs() if run.rounds else []
    logs = [path for job in unfinished if (path := run.folder.work / job_file(LOG, job)).exists()]
    run.say(f"Not finished: {', '.join(unfinished[:5])}." if unfinished else "The workflow failed.")
    for path in [*[path for path in logs if path.stat().st_size][:1], log]:
        run.say(f"The end of {path}:")
        run.say(indent("\n".join(path.read_text(errors="replace").splitlines()[-12:]), "  "))
    if logs:
        run.gather()
        run.draw()
