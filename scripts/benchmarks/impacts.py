"""Pulls and impacts on ATLAS's sbottom point, by limitscan and by cabinetry: CPU time and agreement.

It needs cabinetry and jax, and takes about two minutes.
"""

import gzip
import json
import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import jsonpatch
import numpy as np
import pandas as pd

import limitscan

POINT = {"m_b": 1300, "m_n2": 205, "m_n1": 60}
IMPACTS = ["prefit_up", "prefit_down", "postfit_up", "postfit_down"]


def by_limitscan(folder):
    """Return the CPU seconds, from a model that is read, and the results. They include the expected impacts too."""
    model = limitscan.load(folder / "scan.yaml").model(**POINT)
    limitscan.diagnose(limitscan.counting(observed=3, background=2))  # loads the kernels
    began = time.process_time()
    result = limitscan.diagnose(model, parts=["pulls", "impacts"])
    seconds = time.process_time() - began
    pulls, impacts = (result.table(name).query("fit == 'best'").set_index("parameter") for name in ("pulls", "impacts"))
    return seconds, pulls.join(impacts[IMPACTS])


@contextmanager
def _silenced():
    """Minuit prints from C++."""
    sys.stdout.flush()
    kept = os.dup(1)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            sys.stdout.flush()
            os.dup2(kept, 1)


def by_cabinetry(folder):
    """Return the same from cabinetry, in the fastest set-up that we found to converge.

    Left alone it compiles the model anew for each parameter that it fixes. Here the likelihood is compiled once,
    outside the timing, and each fit starts from the best one. Minuit's default tolerance stops too early on this model.
    """
    import cabinetry
    import jax
    import pyhf

    names = ("BkgOnly", f"patch.sbottom_{'_'.join(map(str, POINT.values()))}")
    background, patch = (json.loads(gzip.decompress((folder / f"RegionA/{n}.json.gz").read_bytes())) for n in names)
    pyhf.set_backend("jax")
    model, data = cabinetry.model_utils.model_and_data(jsonpatch.apply_patch(background, patch))
    logpdf = model.logpdf
    compiled = jax.jit(lambda parameters: logpdf(parameters, data))
    model.logpdf = lambda parameters, _: np.nan_to_num(np.asarray(compiled(parameters)), nan=-1e4)
    model.logpdf(np.array(model.config.suggested_init()), data)
    bounds = model.config.suggested_bounds()
    bounds[model.config.poi_index] = (-5, 10)  # the best fit is negative; at a bound of 0 every impact would be 0
    options = {"par_bounds": bounds, "custom_fit": True, "strategy": 0, "tolerance": 1e-3}
    with _silenced():
        began = time.process_time()
        fit = cabinetry.fit.fit(model, data, **options)
        ranking = cabinetry.fit.ranking(model, data, fit_results=fit, init_pars=fit.bestfit.tolist(), **options)
        seconds = time.process_time() - began
    columns = {"value": ranking.bestfit, "error": ranking.uncertainty} | {n: getattr(ranking, n) for n in IMPACTS}
    return seconds, pd.DataFrame(columns, index=ranking.labels)


def compare(reference):
    """Print and return how many times faster limitscan is, and the largest differences."""
    folder = Path(reference) / "histfactory/atlas_sbottom"
    (our_seconds, ours), (their_seconds, theirs) = by_limitscan(folder), by_cabinetry(folder)
    theirs, width = theirs.loc[ours.index], ours["prefit_error"].fillna(1.0)
    differences = {
        "pulls": ((ours["value"] - theirs["value"]) / width).abs().max(),
        "constraints": ((ours["error"] - theirs["error"]) / width).abs().max(),
        "impacts": (ours[IMPACTS].fillna(0.0) - theirs[IMPACTS]).abs().max(axis=None),
    }
    ratio = their_seconds / our_seconds
    print(f"pulls and impacts, sbottom: limitscan {our_seconds:.3f} s, cabinetry {their_seconds:.1f} s: {ratio:.0f} x")
    print("largest differences:", ", ".join(f"{name} {value:.4f}" for name, value in differences.items()))
    return ratio, differences
