"""Made-up datacards and shape files for tests."""

import numpy as np
import uproot

import limitscan
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.spec import MU

COUNTING = """\
bin          a    b
observation  12   30
bin          a    a    b    b
process      sig  bkg  sig  bkg
process      0    1    0    1
rate         2    10   4    25
"""
TEMPLATES = """\
shapes * * shapes.root $PROCESS $PROCESS_$SYSTEMATIC
bin          sr
observation  -1
bin          sr   sr
process      sig  bkg
process      0    1
rate         -1   -1
"""
HISTOGRAMS = {
    "data_obs": [52, 28, 23],
    "sig": [1, 3, 6],
    "bkg": [50, 30, 20],
    "bkg_jesUp": [66, 33, 11],
    "bkg_jesDown": [38, 28.5, 28.5],
}


def write_root(path, histograms):
    """Write histograms, each given as its contents or as (contents, errors)."""
    with uproot.recreate(path) as file:
        for name, given in histograms.items():
            values, errors = given if isinstance(given, tuple) else (given, None)
            squares = None if errors is None else np.pad(np.square(errors, dtype=float), 1)
            axis = uproot.writing.identify.to_TAxis("xaxis", "", len(values), 0.0, 1.0)
            contents = np.pad(np.array(values, dtype=float), 1)
            file[name] = uproot.writing.identify.to_TH1x(None, "", contents, 0, 0, 0, 0, 0, squares, axis)


def scan_of(folder, text, histograms=None, *, entry=None, **config):
    """Return the scan of one card, with these histograms in shapes.root."""
    (folder / "card.txt").write_text(text, encoding="utf-8", newline="")
    if histograms is not None:
        write_root(folder / "shapes.root", histograms)
    return limitscan.load({"channels": {"card": {"datacard": str(folder / "card.txt"), **(entry or {})}}, **config})


def model_of(folder, text, histograms=None, **config):
    return scan_of(folder, text, histograms, **config).model()


def yields(model, mu=1.0, **values):
    """Return each bin's expectation, with the parameters that are not given at their starting values."""
    likelihood = Likelihood(model)
    x = likelihood.nominal()
    for name, value in (values | {MU: mu}).items():
        x[likelihood.names.index(name)] = value
    return likelihood.expected(x)


def limits(model, **settings):
    """Return the observed and the five expected asymptotic limits."""
    limit = limitscan.cls_limit(model, calculator="asymptotic", **settings)
    return [limit.observed, *limit.expected]
