"""The `limitscan` command. Each command imports what it needs when it runs, so that the others start quickly."""

import os
import shutil
import sys
from io import TextIOWrapper
from pathlib import Path
from typing import Any

import click

from limitscan import __version__
from limitscan.cli.steps import collect_rarely, step
from limitscan.errors import InputError, LimitscanError

_config = click.argument("config", type=click.Path(path_type=Path))
_out = click.option(
    "--out", type=click.Path(path_type=Path), metavar="DIR", help="The output folder.  [default: results/<name>]"
)


class _Commands(click.Group):
    """Ends with one message, not a traceback, on bad input (status 2) or a failed process or disk (status 1)."""

    def invoke(self, ctx: click.Context) -> Any:
        os.environ["MPLBACKEND"] = "agg"  # matplotlib cannot even be imported with a notebook's, if that is not here
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, TextIOWrapper):
                stream.reconfigure(errors="replace")  # its encoding may lack μ
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except (LimitscanError, OSError) as error:
            click.echo(error, err=True)
            sys.exit(2 if isinstance(error, InputError) else 1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="limitscan")
def main() -> None:
    """Upper limits for particle physics searches: a YAML config in; tables and figures out."""


main.add_command(step)


@main.command()
@_config
@_out
@click.option("--cores", type=click.IntRange(min=1), metavar="N", help="Cores to use.  [default: all]")
@click.option(
    "--profile", metavar="NAME", help="Run on a cluster: slurm, htcondor, lxplus, or a Snakemake profile of your own."
)
@click.option("--dry-run", is_flag=True, help="Say what would be computed, and write nothing.")
@click.argument("snakemake_args", nargs=-1, metavar="[-- SNAKEMAKE ARGS]")
def run(
    config: Path, out: Path | None, cores: int | None, profile: str | None, dry_run: bool, snakemake_args: tuple[str]
) -> None:
    """Compute what is missing, and write tables and figures."""
    collect_rarely()
    from limitscan.pipeline.launch import launch

    sys.exit(launch(config, out, cores=cores, profile=profile, extra=[*snakemake_args, *["--dry-run"] * dry_run]))


@main.command()
@_config
def check(config: Path) -> None:
    """Read everything, compute nothing, and describe the scan."""
    from limitscan.inputs.scan import load
    from limitscan.inputs.summary import summarise

    click.echo(summarise(load(config)))


@main.command()
@_config
@_out
@click.option("--all", "everything", is_flag=True, help="List every result that is not done, not the first ten.")
def status(config: Path, out: Path | None, everything: bool) -> None:
    """Say what is done, what is to do and why, and what failed."""
    from limitscan.pipeline.plan.state import State
    from limitscan.pipeline.plan.status import status

    click.echo(status(State(config, out), None if everything else 10))


@main.command()
@_config
@_out
def clean(config: Path, out: Path | None) -> None:
    """Drop stored results that the config no longer uses."""
    from limitscan.pipeline.plan.state import State
    from limitscan.pipeline.store.clean import clean

    click.echo(clean(State(config, out, lock=True)))


@main.command()
@_config
@click.argument("point", nargs=-1, metavar="[AXIS=VALUE]...")
@click.option("--combination", metavar="NAME", help="The likelihood to write, where the config has several.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="The file.  [default: standard output]")
@click.option(
    "--format", "form", type=click.Choice(["pyhf", "hs3"]), help="[default: hs3 if --out has .hs3, else pyhf]"
)
def export(config: Path, point: tuple[str, ...], combination: str | None, out: Path | None, form: str | None) -> None:
    """Write one point, such as mass=750, as a HistFactory workspace for pyhf or as HS3 for RooFit."""
    import json

    from limitscan.inputs.scan import load
    from limitscan.outputs.documents.histfactory.workspace import to_workspace
    from limitscan.outputs.documents.hs3.document import to_hs3

    for word in point:
        if "=" not in word or word.startswith("combination="):
            raise InputError(f"{word} is not a coordinate. Write it as mass=750.")
    scan = load(config)
    model = scan.model(combination, **dict(word.split("=", 1) for word in point))
    is_hs3 = form == "hs3" or (form is None and out is not None and ".hs3" in out.suffixes)
    text = json.dumps((to_hs3 if is_hs3 else to_workspace)(model), indent=1) + "\n"
    if out is None:
        click.echo(text, nl=False)
    elif out.exists() and any(map(out.samefile, scan.sources.files)):
        raise InputError(f"{out} is one of the scan's inputs. Choose another file.")
    else:
        out.write_text(text)


@main.command()
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
@click.option(
    "--out", type=click.Path(path_type=Path), metavar="DIR", help="For the ratios.  [default: diff_OLD_NEW beside NEW]"
)
def diff(old: Path, new: Path, out: Path | None) -> None:
    """Say what changed between two output folders, and draw the ratio of their limits."""
    from limitscan.outputs.diff.comparison import Comparison
    from limitscan.outputs.diff.ratios import write_ratios
    from limitscan.outputs.run import FinishedRun

    comparison = Comparison(FinishedRun(old), FinishedRun(new))
    click.echo(comparison.words())
    out = out or new.resolve().with_name(f"diff_{old.resolve().name}_{new.resolve().name}")
    if write_ratios(comparison, out):
        click.echo(f"The ratios are in {out}")


@main.command()
@click.option("--observed", type=click.IntRange(0, 10**9), required=True, metavar="N", help="The events seen.")
@click.option("--background", type=float, required=True, metavar="B", help="The background events expected.")
@click.option("--signal", type=float, default=1.0, metavar="S", help="The signal events at μ = 1.  [default: 1]")
@click.option("--background-uncertainty", metavar="SIZE", help="As in a config: 20%, or '{sigma: 0.8}'.")
@click.option("--signal-uncertainty", metavar="SIZE", help="Likewise.")
@click.option("--cl", multiple=True, default=("90%", "95%"), help="May be repeated.  [default: 90% and 95%]")
def count(observed: int, background: float, signal: float, cl: tuple[str, ...], **uncertainties: str | None) -> None:
    """Print every method's answer for one count. It needs no config."""
    from limitscan.cli.count_table import side_by_side
    from limitscan.config.methods import LimitSettings
    from limitscan.statistics.poisson.tails import Count

    if not (0 <= background <= 1e9 and 0 < signal < float("inf")):
        raise InputError("--background must be from 0 to 1e9, and --signal above 0.")
    levels = [LimitSettings.from_keywords({"cl": level}).cl for level in cl]
    model = None
    if any(uncertainties.values()):
        from limitscan.config.document import parse_yaml
        from limitscan.inputs.counting import counting

        sizes = {name: parse_yaml(f"size: {text}")["size"] for name, text in uncertainties.items() if text}
        model = counting(observed=observed, background=background, signal=signal, **sizes)
    for line in side_by_side(Count(observed, signal, background), levels, model):
        click.echo(line)


@main.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Write a commented example that runs as it is."""
    from limitscan.pipeline.packaged import packaged

    files = sorted(path for path in packaged("config").iterdir() if path.suffix in (".yaml", ".csv"))
    for file in files:
        if (folder / file.name).exists():
            raise InputError(f"{folder / file.name} already exists. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copyfile(file, folder / file.name)
    click.echo(f"Wrote {', '.join(file.name for file in files)}. Next: limitscan run {folder / 'config.yaml'}")
