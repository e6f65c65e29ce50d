"""The other tools, each driven as fast as we know how. A function returns its CPU seconds and its answer."""

import gzip
import json
import lzma
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import jsonpatch
import numpy as np
from secant import six_limits


def cpu_seconds(function):
    began = time.process_time()
    answer = function()
    return time.process_time() - began, answer


def _read(path):
    return json.load((lzma if path.suffix == ".xz" else gzip).open(path))


def workspaces(reference):
    """Return the two benchmark points as whole HistFactory workspaces."""
    sbottom, one_lepton = reference / "histfactory/atlas_sbottom/RegionA", reference / "histfactory/atlas_1Lbb"
    patches = _read(one_lepton / "patchset.json.xz")["patches"]
    patch = next(entry["patch"] for entry in patches if entry["metadata"]["values"] == [600, 250])
    sbottom_patch = _read(sbottom / "patch.sbottom_1300_205_60.json.gz")
    return {
        "sbottom": jsonpatch.apply_patch(_read(sbottom / "BkgOnly.json.gz"), sbottom_patch),
        "1Lbb": jsonpatch.apply_patch(_read(one_lepton / "BkgOnly.json.xz"), patch),
    }


def pyhf_limits(workspace, start):
    import pyhf

    pyhf.set_backend("jax", "scipy")
    spec = pyhf.Workspace(workspace)
    model = spec.model()
    data, bounds = spec.data(model), model.config.suggested_bounds()
    bounds[model.config.poi_index] = (0, 100)

    def cls_at(mu):
        observed, expected = pyhf.infer.hypotest(mu, data, model, par_bounds=bounds, return_expected_set=True)
        return np.array([observed, *expected], float)

    return cpu_seconds(lambda: six_limits(cls_at, start))


def _nextstat(workspace):
    import nextstat

    nextstat.set_threads(1)
    return nextstat, nextstat.from_pyhf(json.dumps(workspace))


def nextstat_limits(workspace, start):
    nextstat, model = _nextstat(workspace)
    seconds, (observed, expected) = cpu_seconds(
        lambda: nextstat.upper_limit(model, method="root", hi=3 * start, rtol=1e-3)
    )
    return seconds, [observed, *sorted(expected)]


def nextstat_toys(workspace, mu, count):
    """Fit `count` toys under each hypothesis."""
    nextstat, model = _nextstat(workspace)
    return cpu_seconds(lambda: nextstat.hypotest_toys(mu, model, n_toys=count))


def roofit_limits(workspace, start, backend):
    """Return None where ROOT is not on the PATH."""
    converter = shutil.which("hist2workspace")
    if not converter:
        return None
    with tempfile.TemporaryDirectory() as folder:

        def run(*command, text=None):
            return subprocess.run(command, input=text, cwd=folder, check=True, capture_output=True, text=True).stdout

        run("pyhf", "json2xml", "--output-dir", ".", text=json.dumps(workspace))
        run(converter, "FitConfig.xml")
        (file,) = Path(folder).glob("**/*combined*model.root")
        script = Path(__file__).with_name("roofit_limits.py").resolve()
        printed = run(Path(converter).with_name("python"), script, file, backend, str(start))
    return tuple(json.loads(printed.splitlines()[-1]))


def rabbit_toys(folder, mu, count):
    """Return the seconds of a toy's two fits, and the best fit of the data. None where rabbit is not on the PATH."""
    if not (program := shutil.which("rabbit_fit")):
        return None
    script = Path(__file__).with_name("rabbit_toys.py").resolve()
    command = [Path(program).resolve().with_name("python"), script, folder, str(mu), str(count)]
    return json.loads(subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()[-1])
