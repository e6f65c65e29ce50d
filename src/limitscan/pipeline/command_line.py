"""Snakemake's command line and profiles. Its manual gives a Snakefile no other way to learn what they say."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

import yaml
from platformdirs import site_config_path, user_config_path

_LISTS = ("--configfile --configfiles", "--forcerun -R", "-C -q -P -U -O -T -w")
_VALUES = ("--executor -e", "--cores -c", "--jobs -j", "--snakefile -s", "--directory -d", "--workflow-profile")
# Unused letters are listed for the sake of words such as -npF.
_FLAGS = ("--forceall -F", "--dry-run --dryrun -n", "--verbose", "--slurm-pass-command-as-script", "-p -k -t -f -a -S")


def snakemake_options(arguments: Sequence[str]) -> Namespace:
    """Return the options that limitscan goes by, whether they are for a `cluster`, and where their paths `start`."""
    parser = ArgumentParser("snakemake", add_help=False, allow_abbrev=False)
    for names in _LISTS:
        parser.add_argument(*names.split(), nargs="*", default=[])
    for names in _VALUES:
        parser.add_argument(*names.split())
    for names in _FLAGS:
        parser.add_argument(*names.split(), action="store_true")
    parser.add_argument("--report", nargs="?", const="report.html")
    parser.add_argument("--profile", action="append")
    given = parser.parse_known_args(arguments)[0]
    start = Path(os.environ.get("PWD", "") if given.directory else "")  # a Snakefile is read in that directory
    places = [start, user_config_path("snakemake"), site_config_path("snakemake")]
    files = [_profile(name, places) for name in given.profile or [os.environ.get("SNAKEMAKE_PROFILE", "none")]]
    beside = start / Path(given.snakefile or "workflow/Snakefile").parent
    for file in filter(None, [*files, _profile(given.workflow_profile or "profiles/default", [start, beside])]):
        settings = yaml.safe_load(file.read_bytes()) or {}
        keys = settings.keys() & {"executor", "cores", "jobs", "slurm-pass-command-as-script"}
        parser.set_defaults(**{key.replace("-", "_"): settings[key] for key in keys})
    given = parser.parse_known_args(arguments, Namespace(start=start, profile_files=files))[0]
    given.cluster = given.executor not in (None, "local", "dryrun", "touch")
    return given


def _profile(name: str, places: list[Path]) -> Path | None:
    paths = (place / name for place in places)
    files = (file for path in paths for file in (path, *path.glob("profile*.yaml"), *path.glob("config*.yaml")))
    return next(filter(Path.is_file, files), None)
