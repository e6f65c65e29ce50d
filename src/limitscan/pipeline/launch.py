"""`limitscan run`: Snakemake on the packaged workflow, with its chatter in a log and our progress on the screen.

The hooks are those of the top Snakefile, and serve plain `snakemake` too.
"""

import os
import re
import shutil
import signal
import sys
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import redirect_stderr, suppress
from io import StringIO
from pathlib import Path
from secrets import token_hex
from subprocess import PIPE, Popen
from textwrap import indent

from limitscan.config.methods import METHODS
from limitscan.errors import InputError
from limitscan.pipeline import workflow
from limitscan.pipeline.cluster import PROGRAM, check_not_on_eos, check_paths
from limitscan.pipeline.gather.postprocess import closing_lines, facts, publish
from limitscan.pipeline.packaged import packaged
from limitscan.pipeline.plan.jobs import Options
from limitscan.pipeline.plan.rounds import first_round, latest_round, preview, statuses
from limitscan.pipeline.plan.state import State
from limitscan.pipeline.progress import following
from limitscan.pipeline.store.folder import LOCKED, Folder
from limitscan.pipeline.store.publish import Publisher

INTERRUPTED = 130
_stopped = threading.Event()


def launch(config: Path, out: Path | None, *, cores: int | None, profile: str | None, extra: Sequence[str]) -> int:
    """Run a scan, and return the exit status. `extra` goes to Snakemake.

    Without any, the first and the last step are done from here. The inputs are then read once, and the last step loads
    its libraries meanwhile, on a core that would be idle.
    """
    state = State(config, out, lock=True)
    folder = state.folder
    if not extra and state.is_up_to_date():
        return _conclude(state)
    folder.provide_cache()  # Snakemake cannot start without one
    locked = os.environ | {LOCKED: str(folder.root.resolve())}
    last_step = [*PROGRAM, "publish", f"--out={folder.root}", "--quiet", "--wait", f"--parent={os.getpid()}"]
    publisher = None if extra else Popen(last_step, stdin=PIPE, env=locked, text=True)
    parser, args = _parse(cores, profile, extra)
    on_cluster = args.executor not in (None, "local")
    force = tuple(name for name in METHODS if args.forceall or name in (args.forcerun or ()))
    options = Options(token_hex(4), (args.jobs if on_cluster else args.cores) or 1, on_cluster, force)
    if args.dryrun:
        print(preview(state, options), file=sys.stderr)
        return 0
    as_script = args.executor == "slurm" and args.slurm_pass_command_as_script
    if on_cluster:
        check_paths([folder.root.resolve()], as_script=as_script)
    # Snakemake works in DIR/.limitscan, but an HTCondor pool may start a job elsewhere.
    args.config = [f"out={folder.root.resolve() if on_cluster and not as_script else '..'}"]
    if profile == "lxplus":
        check_not_on_eos([folder.root.resolve(), Path(sys.executable)])
    if extra:  # which may ask for a graph or a report, and for no run
        state.load()
        folder.lock()
    else:
        first_round(state, options)
        folder.discard(folder.private / ".snakemake")
    os.environ[LOCKED] = locked[LOCKED]
    workflow.launch = workflow.Launch(config.absolute(), folder.root, options, not extra, Path.cwd())
    del state  # and with it the models
    return _follow(parser, args, workflow.launch, publisher)


def _conclude(state: State) -> int:
    state.claim()
    state.remember()
    Publisher(state.folder).write_run_file(facts(state.manifest, len(state.wanted), [], []))
    print("Everything is up to date.", file=sys.stderr)
    print(closing_lines(state.folder, state.manifest, []))
    return 0


def _parse(cores: int | None, profile: str | None, extra: Sequence[str]) -> tuple[ArgumentParser, Namespace]:
    from snakemake.cli import parse_args
    from snakemake.utils import available_cpu_count

    arguments = ["--snakefile", str(packaged("Snakefile")), "--drop-metadata"]  # which no later run would read
    if profile:
        ours = packaged("workflow") / "profiles" / profile
        arguments += ["--profile", str(ours) if profile.isidentifier() and ours.is_dir() else profile]
    if cores:
        arguments += ["--cores", str(cores)]
    # A folder `profiles/default` where the user happens to stand belongs to some other workflow.
    arguments += ["--workflow-profile", str(packaged("profiles") / "default"), *extra]
    try:
        with redirect_stderr(StringIO()) as said:
            parser, args = parse_args(arguments)
    except SystemExit as stop:
        if not stop.code:
            raise
        raise InputError(_refusal(said.getvalue(), profile)) from None
    if args.executor in (None, "local"):
        args.cores = args.cores or args.jobs or available_cpu_count()
    args.report = args.report and Path(args.report).absolute()
    return parser, args


def _refusal(said: str, profile: str | None) -> str:
    problem = re.split("[Ee]rror:", said)[-1].strip()
    plugin = {"slurm": "slurm", "htcondor": "htcondor", "lxplus": "htcondor"}.get(profile or "")
    if plugin and "--executor" in problem:
        return f"--profile {profile} needs Snakemake's plugin: pip install snakemake-executor-plugin-{plugin}"
    return f"Snakemake refuses these options: {problem}"


def _follow(parser: ArgumentParser, args: Namespace, run: workflow.Launch, publisher: "Popen[str] | None") -> int:
    from snakemake.cli import args_to_api

    folder, chatter, succeeded = Folder(run.out.resolve()), StringIO(), False
    args.directory = folder.private
    with following(folder, run.options), suppress(KeyboardInterrupt):
        with redirect_stderr(sys.stderr if args.verbose else chatter):
            succeeded = args_to_api(args, parser)
        os.chdir(run.home)
        if publisher and succeeded:
            publisher.communicate(str(min(args.local_cores if run.options.cluster else args.cores, 4)))
    if _stopped.is_set():
        print("Stopped. Finished results are kept, and the next run will do the rest.", file=sys.stderr)
        return INTERRUPTED
    if not run.started and not publisher:
        if "Nothing to be done" in chatter.getvalue() and (state := State(run.config, run.out)).is_up_to_date():
            return _conclude(state)
        sys.stderr.write(chatter.getvalue())
        return 0 if succeeded else 1
    if shutil.disk_usage(folder.private).free < 1e6:
        raise OSError(f"{run.out}: the disk is full. Make room and run again: finished results are kept.")
    folder.logs.mkdir(exist_ok=True)
    (folder.logs / "snakemake.log").write_text(chatter.getvalue(), encoding="utf-8", errors="replace")
    if not succeeded and not salvage(Folder(run.out), run.options):
        print("The workflow failed.", file=sys.stderr)
        _show_end(folder.logs / "snakemake.log")
    elif folder.trouble.exists():
        print(folder.closing.read_text(encoding="utf-8"))
        return 0 if succeeded and not folder.trouble.read_bytes() else 1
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


def on_start(scan: workflow.Scan) -> None:
    """Lock the folder, and have Ctrl-C or `kill` stop the jobs. Snakemake alone would wait for local ones to finish."""
    folder = scan.folder
    try:
        folder.lock()
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    os.environ[LOCKED] = str(folder.root.resolve())
    if workflow.launch:
        workflow.launch.started = True

    def stop(*_: object) -> None:
        _stopped.set()
        for plan in folder.jobs.glob("*.plan"):
            plan.unlink(missing_ok=True)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)


def on_success() -> None:
    """Stop the timers that pace Snakemake's submissions, for which its exit would wait a second."""
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.cancel()


def on_error(scan: workflow.Scan) -> None:
    if not workflow.launch:
        salvage(scan.folder, scan.options)
