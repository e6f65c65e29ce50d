"""limitscan against its peers, side by side in one run, on the reference likelihoods."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import peers
from commands import limitscan_command, on_one_core, wall_seconds
from peers import cpu_seconds

import limitscan

POINTS = {
    "sbottom": ("atlas_sbottom", {"m_b": 1300, "m_n2": 205, "m_n1": 60}),
    "1Lbb": ("atlas_1Lbb", {"m1": 600, "m2": 250}),
}
NEXTSTAT_TOYS = {"sbottom": 100, "1Lbb": 10}  # under each hypothesis


def typical(function, repeats):
    """Return the median CPU seconds of several calls, and the answer."""
    runs = [cpu_seconds(function) for _ in range(repeats)]
    return float(np.median([seconds for seconds, _ in runs])), runs[0][1]


def line(what, ours, theirs, remark=""):
    print(f"{what:58}{ours:10.4g} s{theirs:10.4g} s{theirs / ours:8.0f}x  {remark}", flush=True)


def six_limits(name, model, workspace):
    """Our time includes laying the model out in arrays, the best fit, and CLs at mu = 1. Peers start at the answer."""
    ours, limit = typical(lambda: limitscan.cls_limit(model, calculator="asymptotic"), 31)
    start, times = limit.expected[2], {}
    for peer, run in {
        "pyhf": lambda: peers.pyhf_limits(workspace, start),
        "NextStat": lambda: peers.nextstat_limits(workspace, start),
        "RooFit (cpu)": lambda: peers.roofit_limits(workspace, start, "cpu"),
        "RooFit (codegen)": lambda: peers.roofit_limits(workspace, start, "codegen"),
    }.items():
        if result := run():
            times[peer], limits = result
            difference = np.abs(np.divide(limits, [limit.observed, *limit.expected]) - 1).max()
            line(f"six limits, {name}, against {peer}", ours, times[peer], f"limits differ by {difference:.2%}")
        else:
            print(f"{peer} is skipped: hist2workspace is not on the PATH.")
    return start, times["pyhf"]


def toys(name, model, workspace, mu):
    theirs, _ = peers.nextstat_toys(workspace, mu, NEXTSTAT_TOYS[name])
    per_toy = theirs / (2 * NEXTSTAT_TOYS[name])
    ours, test = cpu_seconds(lambda: limitscan.hypotest(model, mu, toys=3000, nuisances="frequentist"))
    line(f"one toy, {name}, against NextStat", ours / test.toys_fitted, per_toy, f"{test.toys_failed} failed")
    ours, limit = cpu_seconds(lambda: limitscan.cls_limit(model, calculator="toys"))
    line(f"six toy limits at 2%, {name}, against 200 NextStat toys", ours, 200 * per_toy, f"{limit.toys_fitted} toys")


def against_combine(reference, stand_in):
    """Combine has no package to install. It takes half of pyhf's time for the 1Lbb point, without text2workspace.py."""
    config = reference / "combine/cms_htt/scan.yaml"

    def limits(masses):
        scan = limitscan.load(config)
        return [limitscan.cls_limit(scan.model(**point), calculator="asymptotic") for point in scan.points[masses]]

    seconds, every = typical(lambda: limits(slice(None)), 3)
    line("H to tau tau, a mass of 28, read, against Combine's stand-in", seconds / len(every), stand_in)
    line("the same for one mass alone", typical(lambda: limits(slice(6, 7)), 3)[0], stand_in)


def two_cores(reference):
    region = reference / "histfactory/atlas_sbottom/RegionA"
    patch = "patch.sbottom_{m_b}_{m_n2}_60.json.gz"
    scan = {
        "points": {"m_b": {"from": 1000, "to": 1500, "step": 100}, "m_n2": {"from": 250, "to": 950, "step": 100}},
        "channels": {"search": {"histfactory": str(region / "BkgOnly.json.gz"), "patch": str(region / patch)}},
        "methods": {"cls": {"calculator": "toys"}},
    }
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder) / "toys.yaml"
        config.write_text(json.dumps(scan))
        commands = (limitscan_command("run", config, "--out", f"{folder}/{n}", "--cores", n) for n in (1, 2))
        one, two = (wall_seconds(command).seconds for command in commands)
    print(f"Toy limits for 48 sbottom points: {one:.1f} s on one core, {two:.1f} s on two: {one / two:.2f}x")


def compile_time():
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", "from limitscan.fitting.precompile import compile_kernels; compile_kernels()"]
        seconds = wall_seconds(command, environment={"LIMITSCAN_CACHE": folder}).seconds
    print(f"Compiling the kernels: {seconds:.1f} s")


def side_by_side(reference):
    print(f"{'CPU time on one core':58}{'limitscan':>12}{'peer':>12}{'ratio':>9}")
    for name, workspace in peers.workspaces(reference).items():
        folder, point = POINTS[name]
        model = limitscan.load(reference / "histfactory" / folder / "scan.yaml").model(**point)
        median, pyhf_point = six_limits(name, model, workspace)
        toys(name, model, workspace, median)
    against_combine(reference, pyhf_point / 2)


def main(reference):
    on_one_core(side_by_side, reference)
    two_cores(reference)
    compile_time()
