"""The hard paths, on made-up inputs: large toys, many parameters, noisy simulation, two cores and a first run."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import peers
from commands import CHECKOUT, limitscan_command, on_one_core, wall_seconds
from large_card import write_card
from many_parameters import FORMS
from peers import cpu_seconds

import limitscan
from limitscan.statistics.asimov import Analysis

_ONE_LIMIT = """
import limitscan, pathlib, statistics, sys, time, timeit
limitscan.cls_limit(limitscan.counting(observed=3, background=2), calculator="asymptotic")
began = time.process_time()
model = limitscan.load(sys.argv[1]).model()
reading = time.process_time() - began
limit = lambda: limitscan.cls_limit(model, calculator="asymptotic")
timer = timeit.Timer(limit, "import gc; gc.enable()", time.process_time)
seconds = [timer.timeit(1)]
peak = pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
while sum(seconds) < 1:
    seconds.append(timer.timeit(1))
print(reading, statistics.median(seconds), int(peak) / 1024)
"""


def write_config(folder, channel, calculator):
    config = folder / f"{calculator}.yaml"
    config.write_text(json.dumps({"channels": {"large": channel}, "methods": {"cls": {"calculator": calculator}}}))
    return config


def one_limit(what, config):
    """Print and return the CPU seconds of six asymptotic limits, on one core and in a process of their own."""
    printed = on_one_core(subprocess.check_output, [sys.executable, "-c", _ONE_LIMIT, config])
    reading, seconds, megabytes = map(float, printed.split())
    print(f"{what:44}{seconds:9.4f} s, after {reading:5.2f} s of reading{megabytes:6.0f} MB", flush=True)
    return seconds


def against_rabbit(config, toys=(20, 220)):
    """A toy is q at the median limit, under either hypothesis: a free fit, and one at that mu."""
    model = limitscan.load(config).model()
    mu = limitscan.cls_limit(model, calculator="asymptotic").expected[2]
    (first, few), (second, many) = (
        cpu_seconds(lambda n=n: limitscan.hypotest(model, mu, toys=n, nuisances="frequentist")) for n in toys
    )
    ours = (second - first) / (many.toys_fitted - few.toys_fitted)
    print(f"A further toy of the large card: {1e3 * ours:.2f} ms, {many.toys_failed} failed", flush=True)
    if not (result := peers.rabbit_toys(config.parent, mu, 6)):
        print("  rabbit is skipped: rabbit_fit is not on the PATH.")
        return
    free, held, theirs = result
    print(f"  rabbit, both fits: {free + held:.2f} s, {(free + held) / ours:.0f}x (at least 200)")
    print(f"  rabbit, the free fit alone: {free:.2f} s, {free / ours:.0f}x")
    analysis = Analysis(model)
    best = dict(zip(analysis.likelihood.names, analysis.data.unbounded().x, strict=False))
    their_mu = theirs.pop("process0")
    pulls = np.array([(best[name], pull) for name, pull in theirs.items()])
    print(
        f"  Best fits: mu = {best[model.poi]:.3f} and rabbit's {their_mu:.3f}, where the limit is {mu:.3f}."
        f" Pulls of {pulls[:, 0].std():.2f} rms differ by {np.diff(pulls).std():.3f} rms"
    )


def many_parameters(folder, seed, counts=(300, 3000)):
    for name, write in FORMS.items():
        seconds = []
        for count in counts:
            config = write_config(folder, write(np.random.default_rng(seed), folder, count), "asymptotic")
            seconds.append(one_limit(f"{count:,} parameters, {name}", config))
        print(f"  ratio {seconds[1] / seconds[0]:.1f}x (at most 30)")


def noisy_simulation(quiet, seed, bins):
    noisy = write_card(quiet.parent / "noisy", bins=bins, weight=0.05, seed=seed)
    seconds = [one_limit(f"{bins:,} bins, {name}", card) for name, card in (("quiet", quiet), ("noisy", noisy))]
    print(f"  ratio {seconds[1] / seconds[0]:.2f}x (at most 1.5)")


def two_cores(what, config):
    def run(cores):
        return wall_seconds(limitscan_command("run", config, "--out", f"{config}-{cores}", "--cores", cores))

    one, two = on_one_core(run, 1), run(2)
    print(
        f"{what}: {one.seconds:.1f} s and {one.megabytes:.0f} MB on one core, {two.seconds:.1f} s and"
        f" {two.megabytes:.0f} MB on two: {one.seconds / two.seconds:.2f}x (at least 1.6)",
        flush=True,
    )


def first_run(folder):
    command = limitscan_command("run", CHECKOUT / "config/config.yaml", "--out", folder / "example")
    empty = {name: str(folder / name) for name in ("LIMITSCAN_CACHE", "MPLCONFIGDIR")}
    print(f"The example with empty caches: {wall_seconds(command, environment=empty).seconds:.1f} s (at most 25)")


def main(seed):
    print(f"Seed {seed}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        on_one_core(against_rabbit, write_card(folder / "large", seed=seed))
        many_parameters(folder, seed)
        largest = write_card(folder / "largest", bins=20_000, seed=seed)
        noisy_simulation(largest, seed, 20_000)
        two_cores("Asymptotic limits, 20,000 bins", largest)
        write_card(folder, bins=1000, systematics=150, seed=seed)
        two_cores("Toy limits, 1,000 bins", write_config(folder, {"datacard": "card.txt"}, "toys"))
        first_run(folder)
