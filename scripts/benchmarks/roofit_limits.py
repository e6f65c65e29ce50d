"""Six asymptotic limits from RooFit, driven by hand with warm starts. Run by a Python that has ROOT.

Usage: roofit_limits.py WORKSPACE.root BACKEND START. Prints the CPU seconds and the limits as JSON.
"""

import json
import sys
import time

import numpy as np
import ROOT
from secant import six_limits

ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.FATAL)


class Profile:
    def __init__(self, config, data, backend):
        self.mu = config.GetParametersOfInterest().first()
        self.nll = config.GetPdf().createNLL(data, EvalBackend=backend, Offset="initial")
        self.parameters = config.GetPdf().getParameters(data)
        self.last = self.parameters.snapshot()

    def fit(self, mu):
        self.parameters.assign(self.last)
        self.mu.setConstant(mu is not None)
        self.mu.setVal(mu or 0.0)
        minimiser = ROOT.RooMinimizer(self.nll)
        minimiser.setPrintLevel(-1)
        minimiser.setStrategy(0)
        minimiser.setEps(0.01)
        minimiser.minimize("Minuit2")
        self.last = self.parameters.snapshot()
        return self.nll.getVal()


def limits(config, data, backend, start):
    data.setGlobalObservables(config.GetGlobalObservables())
    observed = Profile(config, data, backend)
    observed.mu.setRange(0, 100)
    observed.fit(0.0)
    moved = ROOT.RooArgSet()
    asimov_data = ROOT.RooStats.AsymptoticCalculator.MakeAsimovData(config, observed.last, moved)
    asimov_data.setGlobalObservables(moved)
    asimov = Profile(config, asimov_data, backend)
    null, best = asimov.fit(0.0), observed.fit(None)
    mu_hat, cdf = observed.mu.getVal(), ROOT.Math.normal_cdf

    def cls_at(mu):
        separation = np.sqrt(max(2 * (asimov.fit(mu) - null), 1e-12))
        q = max(2 * (observed.fit(mu) - best), 0) * (mu > mu_hat)
        below = np.sqrt(q) if q <= separation**2 else (q + separation**2) / (2 * separation)
        return [cdf(n - separation) / cdf(n) for n in (separation - below, -2, -1, 0, 1, 2)]

    return six_limits(cls_at, start)


if __name__ == "__main__":
    file = ROOT.TFile(sys.argv[1])
    ROOT.RooStats.AsymptoticCalculator.SetPrintLevel(-1)
    for _ in range(2):  # the first round pays for PyROOT's bindings
        workspace = ROOT.RooWorkspace(file.Get("combined"))
        began = time.process_time()
        found = limits(workspace.obj("ModelConfig"), workspace.data("obsData"), sys.argv[2], float(sys.argv[3]))
        seconds = time.process_time() - began
    print(json.dumps([seconds, found]))
