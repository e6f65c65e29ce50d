"""Every method and calculator on every input format, through Python, the command line and plain Snakemake."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from commands import limitscan_command, snakemake_command, wall_seconds
from made_up_inputs import FORMATS
from peers import cpu_seconds

import limitscan
from limitscan import methods

CALCULATED = {
    "cls": {},
    "fc": {},
    "classical": {},
    "discovery": {},
    "two_hypotheses": {"baseline": "a", "alternative": "b"},
}
SETTINGS = {
    f"{name} {calculator}": {"method": name, "calculator": calculator, **more}
    for name, more in CALCULATED.items()
    for calculator in ("exact", "asymptotic", "toys")
} | {"bayes": {}, "diagnostics": {"parts": ["pulls", "impacts"]}}
SLOWEST_TOY = 5e-4  # seconds: on models that take longer, one toy is timed, but no toy method or bayes


def from_python(config, channel):
    """Return the CPU seconds of each step and method, and the methods that suit this input."""
    config.write_text(json.dumps({"channels": {"sr": channel}}))
    seconds, suited = {}, {}
    seconds["read"], model = cpu_seconds(lambda: limitscan.load(config).model())
    limit = limitscan.cls_limit(model, calculator="asymptotic").expected[2]
    seconds["one toy"] = cpu_seconds(lambda: limitscan.hypotest(model, limit, toys=50))[0] / 100
    for label, settings in SETTINGS.items():
        if label.endswith(("toys", "bayes")) and seconds["one toy"] > SLOWEST_TOY:
            continue
        given = {key: value for key, value in settings.items() if key != "method"}
        name = settings.get("method", label)
        parsed = limitscan.config.methods.SETTINGS[name](**given)
        try:
            seconds[label], _ = cpu_seconds(lambda: methods.compute(name, model, parsed).tables())  # noqa: B023
        except limitscan.InputError:  # no exact answer, or no second signal
            continue
        suited[label] = settings
    return seconds, suited


def time_input(folder, channel):
    config = folder / "config.yaml"
    seconds, suited = from_python(config, channel)
    seconds["Python, all methods"] = sum(seconds[label] for label in ("read", *suited))
    config.write_text(json.dumps({"channels": {"sr": channel}, "methods": suited}))
    commands = {
        "limitscan check": limitscan_command("check", config),
        "limitscan run": limitscan_command("run", config, "--out", folder / "cli"),
        "snakemake": snakemake_command(config, folder / "plain"),
    }
    return seconds | {name: wall_seconds(command, folder=folder).seconds for name, command in commands.items()}


def main(seed):
    rng, columns = np.random.default_rng(seed), {}
    limitscan.cls_limit(limitscan.counting(observed=3, background=2, background_uncertainty="10%"))  # loads the kernels
    for name, (write, *sizes) in FORMATS.items():
        for size in sizes:
            print(f"{name} {size}", file=sys.stderr)
            with tempfile.TemporaryDirectory() as folder:
                columns[f"{name} {size}"] = time_input(Path(folder), write(rng, Path(folder), size))
    table = pd.DataFrame(columns)
    order = ["read", "one toy", *SETTINGS, "Python, all methods", "limitscan check", "limitscan run", "snakemake"]
    print(f"Seconds for one point, with inputs from seed {seed}: CPU time in Python, wall time for the commands")
    print(table.reindex(order).to_csv(float_format="%.2g", na_rep="-"))
