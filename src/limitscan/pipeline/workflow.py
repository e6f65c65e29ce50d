"""What the Snakefile's rules call. Only Snakemake's main process has a run: a cluster job needs only its plan."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from limitscan.config.methods import METHODS
from limitscan.errors import InputError, LimitscanError
from limitscan.pipeline import finishing, worker
from limitscan.pipeline.caches import has_cache_folder, provide_cache_folder
from limitscan.pipeline.closing import closing_lines
from limitscan.pipeline.cluster import check_paths
from limitscan.pipeline.jobs import LOG, RECEIPT, TOY_RULE, job_file
from limitscan.pipeline.rounds import Rounds
from limitscan.pipeline.run import Run
from limitscan.pipeline.standby import Standby, end_calls_on_interrupt

JOB_RULES = (*METHODS, TOY_RULE)
ROUND = "steps/round-{round}"
GATHERED = "steps/gathered"
PUBLISHED = "steps/published"
CHECKED = "steps/checked"
_UP_TO_DATE = Path("up-to-date")
# For cluster jobs, which start where Snakemake did. They inherit it: `envvars:` would add quotes on HTCondor.
_WORK_VARIABLE = "LIMITSCAN_WORK"

prepared: Run | None = None  # `limitscan run` leaves its run here, and reports on it itself
_workers, _finishers = Standby(worker.__name__), Standby(finishing.__name__)


def read_run(config: Path, out: Path | None, say: Callable[[str], None], *, spare_core: bool, local: bool) -> Run:
    """Return a run. A spare core loads what its jobs and figures need, while this one reads and starts Snakemake."""

    # Without a cache folder, the caches go into the output folder, which is not yet ours.
    def load(standby: Standby) -> None:
        if spare_core and has_cache_folder():
            standby.start()

    run = Run(config, out, say=say, before_parsing=partial(load, _workers) if local else None)
    if run.state.models:
        load(_finishers)
    return run


class Driver:
    """The link between a run and a Snakemake workflow."""

    run: Run

    def __init__(self, workflow: Any, *, example: Path) -> None:
        self._workflow = workflow
        if not workflow.is_main_process:
            os.chdir(os.environ.get(_WORK_VARIABLE, "."))
            provide_cache_folder(Path.cwd())  # a node may lack the home that the login node has
            end_calls_on_interrupt()
            return
        try:
            self.run = prepared or self._prepare(example)
        except InputError as error:
            print(error, file=sys.stderr)
            sys.exit(2)
        # From here on every path is relative, so no shell, and no Snakemake pattern, sees a user's text.
        os.chdir(self.run.folder.work)
        os.environ[_WORK_VARIABLE] = str(self.run.folder.work)

    def _prepare(self, example: Path) -> Run:
        """Begin the run for plain `snakemake`. Snakemake's own reading of the config file is not used."""
        from snakemake.logging import logger

        files, values = self._workflow.overwrite_configfiles, dict(self._workflow.config_settings.config)
        out = values.pop("out", None)
        if len(files) > 1 or values:
            raise InputError("Configs are never merged. Give one --configfile, and no --config but out=DIR.")
        config, out = files[0] if files else example, None if out is None else Path(str(out))
        dry, cores = self._workflow.output_settings.dryrun, self._workflow.resource_settings.cores
        run = read_run(config, out, logger.info, spare_core=cores != 1 and not dry, local=self._workflow.nodes is None)
        run.begin(dry_in=self._workflow.snakemake_tmp_dir if dry else None)
        provide_cache_folder(run.folder.work)
        return run

    def targets(self, _: Any) -> list[str]:
        if self._rounds().jobs(0) or self._forced() or not self.run.is_up_to_date():
            return [CHECKED]
        if not self._workflow.output_settings.dryrun:
            self.run.conclude()
            self.check()
        _UP_TO_DATE.touch()  # without any input, the rule would run
        return [str(_UP_TO_DATE)]

    def on_start(self) -> None:
        if prepared:
            # Snakemake's own answer to `kill` is to wait for the running jobs, however long they take.
            signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGINT))

    def compute(self, job: str) -> None:
        work = Path.cwd()
        _workers.call(worker.main, job, work, log=work / job_file(LOG, job))

    def receipts_before(self, wildcards: Any) -> list[str]:
        return [RECEIPT.format(job=job) for job in self._rounds().jobs(int(wildcards.round) - 1)]

    def last_round(self, checkpoint: Any) -> list[str]:
        """Return the last checkpoint's output. `get` raises for one that is yet to run, and Snakemake then runs it."""
        outputs = []
        for number in count():
            if not self._rounds().jobs(number):
                break
            outputs = list(checkpoint.get(round=number + 1).output)
        return outputs

    def advance(self) -> None:
        with self._step():
            self.run.advance()

    def gather(self) -> None:
        with self._step():
            self.run.gather(self._finisher("gather"))

    def draw(self, cores: int) -> None:
        with self._step():
            self.run.draw(self._finisher("figures"), cores)

    def check(self) -> None:
        """Fail the workflow if a point failed, now that the others' tables and figures are written."""
        if not prepared:
            self.run.say(closing_lines(self.run))
            if self.run.failures:
                raise LimitscanError("Some points failed.")

    @contextmanager
    def _step(self) -> Iterator[None]:
        """Snakemake only logs an exception, so it is kept for the user as well."""
        try:
            yield
        except Exception as error:
            self.run.error = error
            raise

    def _finisher(self, rule: str) -> Callable[..., Any]:
        return partial(_finishers.call, log=self.run.folder.work / job_file(LOG, rule))

    def _forced(self) -> set[str]:
        settings = self._workflow.dag_settings
        return set(JOB_RULES) if settings.forceall else set(settings.forcerun)

    def _rounds(self) -> Rounds:
        """Return the rounds, planned when first asked for: Snakemake's settings are not complete before."""
        workflow, run = self._workflow, self.run
        if run.rounds:
            return run.rounds
        if forced := self._forced() & set(METHODS):
            run.force(forced)
        if workflow.execution_settings:
            # The steps that follow the jobs need this process: it holds the run and the folder's lock.
            workflow.execution_settings.use_threads = True
        cluster = workflow.nodes is not None and workflow.non_local_exec_or_dryrun
        if workflow.scheduling_settings and not cluster:
            workflow.scheduling_settings.max_jobs_per_timespan = None  # its timer would delay the exit by a second
        if cluster and not workflow.dryrun:
            as_script = getattr(workflow.executor_settings, "pass_command_as_script", False)
            check_paths([run.folder.root, *workflow.overwrite_configfiles], as_script=as_script)
        return run.plan(workflow.nodes if cluster else workflow.resource_settings.cores or 1, cluster=cluster)
