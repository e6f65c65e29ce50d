"""Start-up, reruns, and scans of very many points."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from commands import CHECKOUT, limitscan_command, snakemake_command, wall_seconds
from peers import cpu_seconds

from limitscan.outputs.documents.report import report as write_report
from limitscan.outputs.documents.summary.whole import summary
from limitscan.outputs.exclusions.table import exclusion_table
from limitscan.outputs.findings import Findings
from limitscan.outputs.run import FinishedRun
from limitscan.outputs.write import write_outputs
from limitscan.pipeline.gather.tables import write_tables
from limitscan.pipeline.plan.state import State


def report(what, command, folder, unit=None, repeats=1):
    timing = sorted(wall_seconds(command, folder=folder) for _ in range(repeats))[repeats // 2]
    relative = f"{timing.seconds / unit:7.1f} start-ups" if unit else ""
    print(f"{what:48}{timing.seconds:8.2f} s{timing.megabytes:6.0f} MB{relative}", flush=True)
    return timing.seconds


def write_counts(folder, signals):
    np.savetxt(
        folder / "yields.csv",
        np.column_stack([np.arange(len(signals)), signals]),
        "%.10g",
        ",",
        header="mass,s",
        comments="",
    )
    background = {"yields": 28, "uncertainties": {"norm": "10%"}}
    channel = {"observed": 30, "signal": {"table": "yields.csv", "column": "s"}, "backgrounds": {"b": background}}
    points = {"mass": {"from": 0, "to": len(signals) - 1, "step": 1}}
    scan = {"points": points, "channels": {"sr": channel}, "methods": {"cls": {"calculator": "asymptotic"}}}
    (folder / "counts.yaml").write_text(json.dumps(scan))
    return folder / "counts.yaml"


def bare_report(findings):
    return write_report(findings, summary(findings), exclusion_table(findings.run, findings.exclusions), [])


def time_last_steps(config, out):
    """Print the CPU time of what follows the fits, with the libraries loaded."""
    write_outputs(out)
    state = State(config, out).load_refined()
    steps = {
        "gathering": lambda: write_tables(state.manifest, state.results, {}, out),
        "figures, HEPData and report": lambda: write_outputs(out),
        "the report, without its pictures": lambda: bare_report(Findings(FinishedRun(out))),
    }
    for name, step in steps.items():
        print(f"{f'  CPU for {name}':48}{cpu_seconds(step)[0]:8.2f} s")


def main(seed):
    with tempfile.TemporaryDirectory() as name:
        folder, example = Path(name), CHECKOUT / "config/config.yaml"
        (folder / "Snakefile").write_text("rule all:\n    input: []\n")
        unit = report(
            "Snakemake's own start-up", [sys.executable, "-m", "snakemake", "--cores", "2"], folder, repeats=5
        )
        report("limitscan count", limitscan_command("count", "--observed", 2, "--background", 3.5), folder, repeats=5)
        report("limitscan check", limitscan_command("check", example), folder, repeats=5)
        run = limitscan_command("run", example, "--out", folder / "example")
        report("the example", run, folder, unit)
        report("  again, with nothing to do", run, folder, unit, 5)
        report("  the same through snakemake", snakemake_command(example, folder / "example"), folder, unit, 5)
        time_last_steps(example, folder / "example")
        for count in (10_000, 100_000):
            signals = np.geomspace(np.random.default_rng(seed).uniform(20, 80), 1, count)
            runs = {
                "": limitscan_command("run", folder / "counts.yaml", "--out", folder / str(count)),
                ", through snakemake": snakemake_command(folder / "counts.yaml", folder / f"plain-{count}"),
            }
            for what in (f"{count:,} counting points", "  again, after one edit"):
                signals[count // 2] *= 2
                write_counts(folder, signals)
                for way, run in runs.items():
                    report(what + way, run, folder, unit)
            time_last_steps(folder / "counts.yaml", folder / str(count))
