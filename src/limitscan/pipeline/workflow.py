"""What the rules of workflow/Snakefile ask: their files and their commands. It changes nothing in the output folder."""

import os
import shlex
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from secrets import token_hex
from tempfile import NamedTemporaryFile
from typing import Any

from limitscan.config.methods import METHODS
from limitscan.errors import InputError
from limitscan.pipeline import cluster
from limitscan.pipeline.plan.files import early_files
from limitscan.pipeline.plan.jobs import TOY_RULE, Options
from limitscan.pipeline.plan.reading import ConfigReader
from limitscan.pipeline.plan.rounds import read_round
from limitscan.pipeline.plan.state import State
from limitscan.pipeline.store.folder import Folder, default_folder
from limitscan.pipeline.store.publish import Publisher

JOB_RULES = (*METHODS, TOY_RULE)


@dataclass
class Launch:
    """What `limitscan run` has settled. Snakemake then works in DIR/.limitscan, and its rules see no user's text."""

    config: Path
    out: Path
    options: Options
    planned: bool  # whether it does the first and the last step itself
    home: Path  # where the command was typed
    started: bool = False


launch: Launch | None = None


def _from_here(path: Path) -> Path:
    """Spell a path as a user's rule would."""
    path = Path(os.path.normpath(path))
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _config_file(config: Mapping[str, Any], files: list[Any], default: Path | None) -> Path:
    """Return the file that `scan` names, or the `configfile` that is itself a scan. limitscan reads it for itself."""
    from snakemake.common.configfile import load_configfile

    given = {key: value for key, value in config.items() if key != "out"}
    if "scan" in given:
        return Path(str(given["scan"]))
    if files and repr(load_configfile(files[-1])) == repr(given):
        return Path(files[-1])
    if default and not given:
        return default
    raise InputError(
        "Configs are never merged. Give one --configfile, and no --config but out=DIR. "
        "In a workflow of your own, name the scan's file under the key `scan`."
    )


class Scan:
    """One scan in a workflow. With an `example` to fall back on it is the whole workflow, and nothing makes inputs."""

    def __init__(self, config: Mapping[str, Any], workflow: Any, rules: Any, example: Path | None = None) -> None:
        self._workflow, self._rules, self._alone = workflow, rules, example is not None
        try:
            self._config = launch.config if launch else _from_here(_config_file(config, workflow.configfiles, example))
            self._reader = ConfigReader(self._config)
            out = Path(str(config.get("out") or default_folder(self._reader.name())))
            if {"{", "}"} & set(str(out)):
                raise InputError(f"{out}: Snakemake takes braces for wildcards. Choose another folder with `out`.")
        except InputError as error:
            print(error, file=sys.stderr)
            sys.exit(2)
        # Snakemake keeps an output's backup under the output's own path, which must not lead out of .snakemake.
        self.folder = Folder(out.resolve() if out.parts.count("..") > 1 else out)
        self.resources = cluster.resources(self.folder)

    @cached_property
    def options(self) -> Options:
        """Snakemake's settings, read when first needed: they are not complete while the rules are."""
        if launch:
            return launch.options
        resources, dag = self._workflow.resource_settings, self._workflow.dag_settings
        on_cluster = resources.nodes is not None and getattr(self._workflow, "non_local_exec", False)
        if on_cluster and self._alone:
            cluster.check_paths([self.folder.root, self._config], as_script=False)
        # Outside this module, a rule has another name.
        force = tuple(name for name in METHODS if dag.forceall or getattr(self._rules, name).rule.name in dag.forcerun)
        slots = resources.nodes if on_cluster else resources.cores or 1
        return Options(token_hex(4), slots, on_cluster, force, not self._alone)

    @cached_property
    def is_outdated(self) -> bool:
        """Whether a run is due by the files' content, of which Snakemake sees too little: it goes by their dates."""
        if launch and launch.planned:
            return False
        with suppress(InputError):  # the plan will say what is wrong
            if not self.options.force and self.folder.outdated.exists() and self.folder.trouble.exists():
                return not State(self._config, self.folder.root).is_up_to_date()
        return True

    def newer_file(self, _: Any) -> list[str]:
        """Return a temporary file that is newer than the outputs, which starts Snakemake whatever its metadata say."""
        outputs = (self.folder.root / name for name in ("limits.parquet", "limits.csv", "report.html"))
        if not (dates := [path.stat().st_mtime_ns for path in (self.folder.outdated, *outputs) if path.exists()]):
            return []
        self._newer = NamedTemporaryFile(prefix="limitscan-outdated-")  # noqa: SIM115 (it lasts as long as Snakemake)
        os.utime(self._newer.name, ns=(max(dates) + 1_000_000,) * 2)
        return [self._newer.name]

    def inputs(self, _: Any) -> list[str]:
        if launch:
            return []
        with suppress(InputError):
            return self._paths([self._config.name, *early_files(self._reader)])
        return self._paths([self._config.name])

    def round_before(self, wildcards: Any) -> list[str]:
        """Return all that the round before has asked for, which is what a later checkpoint waits for."""
        last = read_round(self.folder, int(wildcards.round) - 1)
        statuses = [self.folder.jobs / f"{job}.json" for job in last.jobs]
        return [*map(str, (self.folder.round(last.number), *statuses)), *self._paths(last.inputs)]

    def round_of_job(self, wildcards: Any) -> str:
        return str(self.folder.round(wildcards.job.split("-")[1]))

    def last_round(self, checkpoints: Any) -> str:
        """`get` raises for a checkpoint that is yet to run. Snakemake then runs it, and asks again."""
        checkpoints.plan.get()
        number = 0
        while not read_round(self.folder, number).is_last:
            checkpoints.next_round.get(round=(number := number + 1))
        return str(self.folder.round(number))

    def targets(self, checkpoints: Any) -> list[str]:
        """Return every table and figure, which are known only once they are written. `limitscan run` needs less."""
        if launch:
            return [self.last_round(checkpoints) if launch.planned else str(self.folder.trouble)]
        checkpoints.publish.get()
        names = [name for name in Publisher(self.folder).written.files if not name.startswith("hepdata/")]
        return [str(self.folder.checked), *(str(self.folder.root / name) for name in names if "{" not in name)]

    def command(self, step: str) -> Callable[..., str]:
        """Return the function that gives a step's command.

        Snakemake reruns a job whose parameters have changed, but not for one that takes `resources`, as this does.
        """

        def words(wildcards: Any, resources: Any) -> str:
            if step == "job":
                return shlex.join([*cluster.PROGRAM, "job", str(self.folder.jobs / f"{wildcards.job}.plan")])
            config, out = (launch.config, launch.out) if launch else (self._config, self.folder.root)
            given = [f"--directory={launch.home}", step, "--quiet"] if launch else [step]
            given += [f"--out={out}"]
            if step == "plan":
                options = self.options
                given += [f"--config={config}", f"--round={wildcards.get('round', 0)}", f"--run={options.run}"]
                given += [f"--slots={options.slots}", *(f"--force={name}" for name in options.force)]
                given += ["--cluster"] * options.cluster + ["--make-inputs"] * options.make_inputs
            return shlex.join([*cluster.PROGRAM, *given])

        return words

    def environment(self, _: Any) -> str | None:
        """Return Snakemake's own conda environment, if it is in one. Jobs need the limitscan that planned them."""
        return sys.prefix if Path(sys.prefix, "conda-meta").is_dir() else None

    def _paths(self, names: list[str]) -> list[str]:
        """Return inputs as Snakemake's. One that it cannot take is still digested, and the plan names missing ones."""
        paths = (os.path.normpath(self._config.parent / os.path.expanduser(name)) for name in names)  # noqa: PTH111
        return [path for path in paths if "{" not in path and (not self._alone or Path(path).exists())]
