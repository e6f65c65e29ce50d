"""What the rules of workflow/Snakefile ask: their files and their commands. It changes nothing in the output folder."""

import json
import os
import shlex
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from secrets import token_hex
from typing import Any

import yaml

from limitscan.config.methods import METHODS
from limitscan.errors import InputError
from limitscan.pipeline import cluster
from limitscan.pipeline.command_line import snakemake_options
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
    planned: bool  # whether it has planned the first round itself
    home: Path  # where the command was typed
    started: bool = False


launch: Launch | None = None


@contextmanager
def refusing() -> Iterator[None]:
    """End Snakemake with the message alone, and no traceback."""
    try:
        yield
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)


def options_of(given: Namespace, cores: int, *, make_inputs: bool = False) -> Options:
    force = tuple(name for name in METHODS if given.forceall or name in given.forcerun)
    return Options(token_hex(4), cluster.SLOTS if given.cluster else cores, given.cluster, force, make_inputs)


def _config_file(config: Mapping[str, Any], given: Namespace, *, alone: bool) -> Path:
    """Return the file that `scan` names, or else the one that `config` came from. limitscan reads it for itself."""
    if "scan" in config:
        return Path(str(config["scan"]))
    usual = (given.start / Path(given.snakefile or "").parent if alone else Path()) / "config/config.yaml"
    path = given.start / given.configfile[-1] if given.configfile else usual
    keys = {key: value for key, value in config.items() if key != "out"}
    with suppress(OSError, yaml.YAMLError):
        if (alone and not keys) or keys == _as_snakemake_reads(path.read_bytes()):
            return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    raise InputError(
        "Configs are never merged. Give one --configfile, and no --config but out=DIR. "
        "In a workflow of your own, name the scan's file under the key `scan`."
    )


def _as_snakemake_reads(content: bytes) -> Any:
    with suppress(ValueError):
        return json.loads(content)
    return yaml.safe_load(content)


class Scan:
    """One scan in a workflow. If it is `alone` there, nothing makes its inputs."""

    def __init__(self, config: Mapping[str, Any], workflow: Any, *, alone: bool) -> None:
        self._workflow, self._alone, self._given = workflow, alone, snakemake_options(sys.argv[1:])
        with refusing():
            self._config = launch.config if launch else _config_file(config, self._given, alone=alone)
            self._reader = ConfigReader(self._config)
            out = Path(str(config.get("out") or default_folder(self._reader.name())))
            if {"{", "}"} & set(str(out)):
                raise InputError(f"{out}: Snakemake takes braces for wildcards. Choose another folder with `out`.")
        # Snakemake keeps an output's backup under the output's own path, which must not lead out of .snakemake.
        self.folder = Folder(out.resolve() if out.parts.count("..") > 1 else out)
        self.resources = cluster.resources(self.folder)

    @cached_property
    def options(self) -> Options:
        if launch:
            return launch.options
        with refusing():
            cluster.check_paths([self.folder.root, *[self._config] * self._alone], self._given)
        # Snakemake refuses to tell its cores if it has none, as when it only draws a graph.
        cores = 1
        with suppress(Exception):
            cores = self._workflow.cores
        return options_of(self._given, cores, make_inputs=not self._alone)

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
        """Return an input that is newer than the outputs, which starts Snakemake whatever its metadata say.

        It is an empty pipe: that has a date, but lies on no disk.
        """
        outputs = (self.folder.outdated, *self.folder.main_files)
        if not (dates := [path.stat().st_mtime_ns for path in outputs if path.exists()]):
            return []
        pipe, _ = os.pipe()
        with suppress(OSError):  # it then has the date of its making
            os.utime(pipe, ns=(max(dates) + 1_000_000,) * 2)
        return [f"/dev/fd/{pipe}"]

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
            return [str(self.folder.trouble)]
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

    def _paths(self, names: list[str]) -> list[str]:
        """Return inputs as Snakemake's. One that it cannot take is still digested, and the plan names missing ones."""
        paths = (os.path.normpath(self._config.parent / os.path.expanduser(name)) for name in names)  # noqa: PTH111
        return [path for path in paths if "{" not in path and (not self._alone or Path(path).exists())]
