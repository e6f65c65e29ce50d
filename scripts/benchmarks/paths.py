"""Every method and calculator on every input format, through Python, the command line and plain Snakemake."""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from commands import limitscan_command, snakemake_command, wall_seconds
from made_up_inputs import FORMATS
from peers import cpu_seconds

import limitscan
from limitscan import dispatch

CALCULATED = {
    "cls": {},
    "fc": {},
    "classical": {},
    "discovery": {},
    "two_hypotheses": {"baseline": "a", "alternative": "b"},
}
OF_FUNCTIONS = {"f_test": {}, "bias": {"generate": {"shape": "power_law"}}}
PATHS = {
    f"{name} {calculator}": (name, {"calculator": calculator, **more})
    for name, more in CALCULATED.items()
    for calculator in ("exact", "asymptotic", "toys")
} | {
    name: (name, more)
    for name, more in ({"bayes": {}, "model_independent": {}, "diagnostics": {}} | OF_FUNCTIONS).items()
}
SLOWEST_TOY = 5e-4  # seconds: on models that take longer, one toy is timed, but no method that needs thousands


def suited_paths(model, toy_seconds):
    has_function = any(channel.function for channel in model.channels)
    for label, (name, settings) in PATHS.items():
        needs_toys = label.endswith(("toys", "bayes", "model_independent"))
        if not (needs_toys and toy_seconds > SLOWEST_TOY) and (has_function or name not in OF_FUNCTIONS):
            yield label, name, settings


def time_input(folder, channel):
    """Yield each interface, step and its seconds: CPU time in Python, and wall time for the commands."""
    config = folder / "config.yaml"
    config.write_text(json.dumps({"channels": {"sr": channel}}))
    seconds, model = cpu_seconds(lambda: limitscan.load(config).model())
    yield "Python", "read", seconds
    yield "limitscan", "read", wall_seconds(limitscan_command("check", config)).seconds
    limit = limitscan.cls_limit(model, calculator="asymptotic").expected[2]
    toy_seconds = cpu_seconds(lambda: limitscan.hypotest(model, limit, toys=50))[0] / 100
    yield "Python", "one toy", toy_seconds
    for label, name, settings in suited_paths(model, toy_seconds):
        try:
            compute = partial(dispatch.compute_with_keywords, name, model, settings)
            yield "Python", label, cpu_seconds(lambda: compute().tables())[0]  # noqa: B023
        except limitscan.InputError:  # no exact answer, no second signal, or no counts
            continue
        config.write_text(json.dumps({"channels": {"sr": channel}, "methods": {name: settings}}))
        commands = {
            "limitscan": limitscan_command("run", config, "--out", folder / f"{label} cli"),
            "snakemake": snakemake_command(config, folder / f"{label} plain"),
        }
        for interface, command in commands.items():
            yield interface, label, wall_seconds(command, folder=folder).seconds


def main(seed):
    rng, rows = np.random.default_rng(seed), []
    limitscan.cls_limit(limitscan.counting(observed=3, background=2, background_uncertainty="10%"))  # loads the kernels
    for name, (write, *sizes) in FORMATS.items():
        for size in sizes:
            print(f"{name} {size}", file=sys.stderr)
            with tempfile.TemporaryDirectory() as folder:
                rows += [(f"{name} {size}", *row) for row in time_input(Path(folder), write(rng, Path(folder), size))]
    print(f"Seconds for one point, with inputs from seed {seed}. The command that only reads is `limitscan check`.")
    for interface, own in pd.DataFrame(rows, columns=["input", "interface", "step", "seconds"]).groupby("interface"):
        table = own.pivot_table("seconds", "input", "step", sort=False)
        ordered = [step for step in ("read", "one toy", *PATHS) if step in table]
        print(f"\n{interface}\n{table[ordered].to_csv(float_format='%.2g', na_rep='-')}")
