"""The 1Lbb scan through `limitscan run` and plain `snakemake`, against pyhf's time for one of its points."""

import os
import sys
import tempfile
from pathlib import Path
from statistics import median

import peers
from commands import limitscan_command, on_one_core, snakemake_command, wall_seconds

import limitscan

SCAN = "histfactory/atlas_1Lbb/scan.yaml"


def pyhf_seconds(reference):
    """The yardstick of this machine: pyhf's time for the six limits of one 1Lbb point."""
    model = limitscan.load(reference / SCAN).model(m1=600, m2=250)
    start = limitscan.cls_limit(model, calculator="asymptotic").expected[2]
    return on_one_core(peers.pyhf_limits, peers.workspaces(reference)["1Lbb"], start)[0]


def main(reference):
    config, pyhf_point = reference / SCAN, pyhf_seconds(reference)
    ways = {
        "limitscan run": lambda out: limitscan_command("run", config, "--out", out),
        "snakemake": lambda out: snakemake_command(config, out),
    }
    with tempfile.TemporaryDirectory() as folder:

        def typical(commands):
            return median(wall_seconds(command, folder=folder).seconds for command in commands)

        Path(folder, "Snakefile").write_text("rule all:\n    input: []\n")
        own_start = typical([[sys.executable, "-m", "snakemake", "--cores", "all", "--dry-run"]] * 5)
        print(f"pyhf, one point: {pyhf_point:.2f} s. Snakemake's start: {own_start:.2f} s. Cores: {os.cpu_count()}")
        for position, (name, command) in enumerate(ways.items()):
            runs = [command(f"out-{position}-{repeat}") for repeat in range(5)]
            first, again = typical(runs), typical(runs)
            print(
                f"{name:14}{first:6.2f} s, {first / pyhf_point:.2f} of pyhf's (at most 0.5);  with nothing to do"
                f"{again:6.2f} s, {again - own_start:+.2f} s on Snakemake's start (at most +1)"
            )
