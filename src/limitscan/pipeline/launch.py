"""`limitscan run`: Snakemake on the packaged workflow, with its chatter in a log and our progress on the screen.

The hooks are those of the top Snakefile, and serve plain `snakemake` too.
"""

import atexit
import os
import runpy
import shutil
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import redirect_stderr, suppress
from importlib.util import find_spec
from io import StringIO
from pathlib import Path
from subprocess import DEVNULL, Popen
from textwrap import indent

from limitscan.errors import InputError
from limitscan.pipeline import workflow
from limitscan.pipeline.cluster import PROGRAM, check_paths
from limitscan.pipeline.command_line import snakemake_options
from limitscan.pipeline.gather.postprocess import closing_lines, publish, write_run_file
from limitscan.pipeline.packaged import packaged
from limitscan.pipeline.plan.jobs import Options
from limitscan.pipeline.plan.rounds import first_round, latest_round, preview, statuses
from limitscan.pipeline.plan.state import State
from limitscan.pipeline.progress import following
from limitscan.pipeline.store.folder import LOCKED, Folder

_stopped = threading.Event()


def launch(config: Path, out: Path | None, *, cores: int | None, profile: str | None, extra: Sequence[str]) -> int:
    """Run a scan, and return the exit status. `extra` goes to Snakemake, and may ask for a graph instead of a run.

    Without any, the first round is planned here, so that the inputs are read once.
    """
    state = State(config, out, lock=True)
    folder = state.folder
    if not extra and state.is_up_to_date():
        return _conclude(state)
    ours = packaged("workflow") / "profiles" / str(profile)
    arguments = [f"--profile={ours if profile.isidentifier() and ours.is_dir() else profile}"] if profile else []
    # A folder `profiles/default` where the user happens to stand belongs to some other workflow.
    arguments += [f"--workflow-profile={packaged('profiles') / 'default'}", *[f"--cores={cores}"] * bool(cores), *extra]
    given = snakemake_options(arguments)
    if profile not in (None, "none") and not given.profile_files[0]:
        raise InputError(f"--profile {profile}: there is none of that name. Give slurm, htcondor, lxplus or a folder.")
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cores = int(wish) if (wish := str(given.cores or given.jobs)).isdigit() else available
    options = workflow.options_of(given, cores)
    if given.dry_run:
        print(preview(state, options), file=sys.stderr)
        return 0
    if given.executor in ("slurm", "htcondor") and not find_spec(f"snakemake_executor_plugin_{given.executor}"):
        raise InputError(f"This needs Snakemake's plugin: pip install snakemake-executor-plugin-{given.executor}")
    check_paths([folder.root.resolve()], given)
    folder.provide_cache()  # Snakemake cannot start without one
    if extra:
        state.load()
        folder.lock()
    else:
        stand_by(folder, options)
        first_round(state, options)
        folder.discard(folder.private / ".snakemake")
    os.environ[LOCKED] = str(folder.root.resolve())
    workflow.launch = workflow.Launch(config.absolute(), folder.root, options, not extra, Path.cwd())
    del state  # and with it the models
    # Snakemake works in DIR/.limitscan, but an HTCondor pool may start a job elsewhere.
    place = folder.root.resolve() if given.cluster and not given.slurm_pass_command_as_script else ".."
    arguments += [f"--snakefile={packaged('Snakefile')}", f"--directory={folder.private.resolve()}", "--drop-metadata"]
    arguments += [f"--report={Path(given.report).absolute()}"] if given.report else []
    sys.argv = ["snakemake", *arguments, *[f"--cores={cores}"] * (not given.cluster), "--config", f"out={place}"]
    return _follow(workflow.launch, verbose=given.verbose)


def _conclude(state: State) -> int:
    state.claim()
    state.remember()
    write_run_file(state.folder, state.manifest, state.wanted)
    print("Everything is up to date.", file=sys.stderr)
    print(closing_lines(state.folder, state.manifest, []))
    return 0


def _follow(run: workflow.Launch, *, verbose: bool) -> int:
    folder, chatter, status = Folder(run.out.resolve()), StringIO(), 1
    with following(folder, run.options), redirect_stderr(sys.stderr if verbose else chatter):
        try:
            with suppress(KeyboardInterrupt):
                runpy.run_module("snakemake", run_name="__main__")
        except SystemExit as end:
            status = int(end.code or 0)
    os.chdir(run.home)
    if _stopped.is_set():
        print("Stopped. Finished results are kept, and the next run will do the rest.", file=sys.stderr)
        return 130
    if shutil.disk_usage(folder.private).free < 1e6:
        raise OSError(f"{run.out}: the disk is full. Make room and run again: finished results are kept.")
    if not run.started:
        if status == 2 and "error:" in chatter.getvalue():
            raise InputError(f"Snakemake refuses these options:{chatter.getvalue().rpartition('error:')[2].rstrip()}")
        if "Nothing to be done" in chatter.getvalue() and (state := State(run.config, run.out)).is_up_to_date():
            return _conclude(state)
        sys.stderr.write(chatter.getvalue())
        return status
    folder.logs.mkdir(exist_ok=True)
    (folder.logs / "snakemake.log").write_text(chatter.getvalue(), encoding="utf-8", errors="replace")
    if status and not salvage(Folder(run.out), run.options):
        print("The workflow failed.", file=sys.stderr)
        _show_end(folder.logs / "snakemake.log")
    elif folder.trouble.exists():
        print(folder.closing.read_text(encoding="utf-8"))
        return 1 if status or folder.trouble.read_bytes() else 0
    return 1


def _show_end(log: Path) -> None:
    lines = log.read_text(encoding="utf-8", errors="replace").splitlines()[-12:]
    print(f"The end of {log}:", indent("\n".join(lines), "  "), sep="\n", file=sys.stderr)


def salvage(folder: Folder, options: Options) -> bool:
    """If jobs have died, say which, and publish the results that did arrive. Return whether they had."""
    last = latest_round(folder)
    if _stopped.is_set() or not last or last.run != options.run:
        return False
    unfinished = sorted(last.jobs.keys() - statuses(folder, last).keys())
    if not (logs := [path for job in unfinished if (path := folder.logs / f"{job}.log").exists()]):
        return False
    print(f"Not finished: {', '.join(unfinished[:5])}.", file=sys.stderr)
    for log in [log for log in logs if log.stat().st_size][:1]:
        _show_end(log)
    publish(folder, last)
    return True


def stand_by(folder: Folder, options: Options) -> None:
    """Have a core that would be idle load the libraries for tables and figures. `publish` can do without."""
    if options.slots > 1 and not options.cluster:
        given = [f"--out={folder.root}", f"--run={options.run}", f"--cores={options.slots}", f"--parent={os.getpid()}"]
        atexit.register(Popen([*PROGRAM, "stage", *given], stdout=DEVNULL, stderr=DEVNULL).kill)


def on_start(scan: workflow.Scan) -> None:
    """Lock the folder, and have Ctrl-C or `kill` stop the jobs. Snakemake alone would wait for local ones to finish."""
    if workflow.launch:
        workflow.launch.started = True
    else:
        with workflow.refusing():
            scan.folder.lock()
        os.environ[LOCKED] = str(scan.folder.root.resolve())
        stand_by(scan.folder, scan.options)

    def stop(*_: object) -> None:
        _stopped.set()
        for plan in scan.folder.jobs.glob("*.plan"):
            plan.unlink(missing_ok=True)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)


def on_success() -> None:
    """Python's exit waits for every timer, and a run leaves one of a second behind."""
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.cancel()


def on_error(scan: workflow.Scan) -> None:
    if not workflow.launch:
        salvage(scan.folder, scan.options)
