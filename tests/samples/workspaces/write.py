"""Write the made-up workspaces in this folder, and ROOT's -ln L for them. It needs ROOT; 6.38 wrote the present files.

Run it here. No number in these files comes from an experiment.
"""

import json
import lzma
from array import array
from pathlib import Path

import numpy as np
import ROOT

RF = ROOT.RooFit
HF = ROOT.RooStats.HistFactory
ROOT.RooMsgService.instance().setGlobalKillBelow(RF.ERROR)
ROOT.RooRandom.randomGenerator().SetSeed(1)
ROOT.TH1.AddDirectory(False)
ROOT.gInterpreter.Declare("#include <RooFitHS3/JSONIO.h>")


def stores():
    """The same six rows in each kind of store, and one workspace for each compression."""
    w = ROOT.RooWorkspace("w")
    w.factory("Gaussian::peak(x[0, 10], mean[4, -1, 9], expr::width('2 * @0', half[0.75]))")
    w.factory("y[-1, 1]"), w.factory("side[left=-1, right=3]"), w.factory("weight[0, 100]"), w.factory("free[2]")
    x, y, side = w["x"], w["y"], w["side"]
    w["free"].setConstant(False), w["mean"].setError(0.25), x.setRange("window", 3, 5), y.setBins(2)
    x.setBinning(ROOT.RooBinning(3, array("d", [0, 1, 4, 10])))
    w.defineSet("both", "x,y"), w.saveSnapshot("start", "mean"), w["mean"].setVal(5)

    def filled(name, *options):
        data = ROOT.RooDataSet(name, "", ROOT.RooArgSet(x, y, side, w["weight"]), RF.WeightVar("weight"), *options)
        for k in range(6):
            x.setVal(0.5 + 1.5 * k), y.setVal(0.5 - k % 2), side.setLabel("left" if k < 2 else "right")
            data.add(ROOT.RooArgSet(x, y, side), k + 1.0)
        return data

    vector = filled("vector", RF.GlobalObservables(ROOT.RooArgSet(w["half"])))
    w.Import(vector), w.Import(filled("errors", RF.StoreError(ROOT.RooArgSet(x, w["weight"]))))
    w.Import(ROOT.RooDataHist("binned", "", ROOT.RooArgSet(x, side, y), vector))
    parts = {label: vector.reduce(f"side == side::{label}") for label in ("left", "right")}
    links = [RF.Link(label, part) for label, part in parts.items()]
    w.Import(
        ROOT.RooDataSet("linked", "", ROOT.RooArgSet(x, y, w["weight"]), RF.WeightVar("weight"), RF.Index(side), *links)
    )
    ROOT.RooAbsData.setDefaultStorageType(ROOT.RooAbsData.Tree)
    w.Import(filled("tree"))
    many = ROOT.RooDataSet("long_tree", "", ROOT.RooArgSet(x))
    for k in range(10_000):  # more than one basket
        x.setVal(k % 10), many.add(ROOT.RooArgSet(x))
    w.Import(many)
    ROOT.RooAbsData.setDefaultStorageType(ROOT.RooAbsData.Vector)
    small = ROOT.RooWorkspace("small")
    small.Import(w["peak"])
    with ROOT.TFile("stores.root", "recreate") as file:
        w.Write()
        folder = file.mkdir("packed")
        for name, setting in {"none": 0, "lzma": 207, "lz4": 404, "zstd": 505}.items():
            file.SetCompressionSettings(setting)
            folder.WriteObject(small, name)


def th1(values, errors=None, edges=None):
    edges = array("d", edges or range(len(values) + 1))
    histogram = ROOT.TH1D(f"h{np.sum(values)}", "", len(values), edges)
    for k, value in enumerate(values):
        histogram.SetBinContent(k + 1, value), histogram.SetBinError(k + 1, errors[k] if errors else 0)
    ROOT.SetOwnership(histogram, False)
    return histogram


def th2(values):
    histogram = ROOT.TH2D(f"h{np.sum(values)}", "", 2, 0, 4, 3, 0, 1.5)
    for k, value in enumerate(values):
        histogram.SetBinContent(k // 3 + 1, k % 3 + 1, value), histogram.SetBinError(k // 3 + 1, k % 3 + 1, 1 + k / 3)
    ROOT.SetOwnership(histogram, False)
    return histogram


def histfactory():
    """Every modifier, uneven bins, a shape factor that two channels share, and a channel with two observables."""
    measurement = HF.Measurement("made_up")
    measurement.SetPOI("mu"), measurement.SetLumi(1.0), measurement.SetLumiRelErr(0.03)

    def sample(name, histogram, *, is_signal=False):
        made = HF.Sample(name)
        made.SetHisto(histogram)
        if is_signal:
            made.AddNormFactor("mu", 1, 0, 20), made.AddOverallSys("efficiency", 0.9, 1.15)
        return made

    def add(name, data, samples, stat="Poisson"):
        channel = HF.Channel(name)
        channel.SetData(data), channel.SetStatErrorConfig(0.03, stat)
        for made in samples:
            channel.AddSample(made)
        measurement.AddChannel(channel)

    edges = [0, 1, 3, 7]
    top, fakes = sample("top", th1([50, 30, 9], [1, 3, 2], edges)), sample("fakes", th1([8, 6, 3], None, edges))
    shape, errors = HF.HistoSys(), HF.ShapeSys()
    shape.SetName("scale")
    shape.SetHistoLow(th1([46, 29, 9.5], None, edges)), shape.SetHistoHigh(th1([53, 33, 10], None, edges))
    errors.SetName("fake_rate"), errors.SetErrorHist(th1([0.2, 0.3, 0.25], None, edges))
    errors.SetConstraintType(HF.Constraint.Gaussian)
    top.AddHistoSys(shape), top.AddOverallSys("scale", 0.97, 1.02), top.ActivateStatError(), fakes.AddShapeSys(errors)
    top.AddNormFactor("top_rate", 1, 0, 5)
    signal = sample("signal", th1([1, 4, 6], None, edges), is_signal=True)
    add("SR", th1([61, 35, 15], None, edges), [signal, top, fakes])
    for name, data, yields in (("CR", [210, 95], [200, 100]), ("VR", [22, 13], [20, 10])):
        jets = sample("jets", th1(yields))
        jets.AddShapeFactor("jets")
        add(name, th1(data), [jets])
    flat = sample("flat", th2([20, 18, 16, 14, 12, 10]))
    flat.ActivateStatError()
    signal = sample("signal", th2([0.1, 0.5, 1, 2, 3, 0.2]), is_signal=True)
    add("plane", th2([22, 17, 15, 18, 11, 9]), [signal, flat], "Gaussian")
    w = HF.HistoToWorkspaceFactoryFast.MakeCombinedModel(measurement)
    for measured in w["ModelConfig"].GetGlobalObservables():
        if "fake_rate" in measured.GetName() or "plane" in measured.GetName():
            measured.setMin(-10)  # or ROOT would cut its Gaussian off at 0, and normalise the rest
    return w


def configured(w, observables, data, global_observables=""):
    config = ROOT.RooStats.ModelConfig("ModelConfig", w)
    config.SetPdf("model"), config.SetParametersOfInterest("mu"), config.SetObservables(observables)
    if global_observables:
        config.SetGlobalObservables(global_observables)
    data.SetName("data")
    w.Import(config), w.Import(data)
    return w


def interpolations():
    """One sample for each code of both interpolating classes, and one that mixes the codes."""
    w = ROOT.RooWorkspace("w")
    x = w.factory("x[0, 3]")
    x.setBins(3)
    alphas = ROOT.RooArgList([w.factory(f"a{k}[0, -3, 3]") for k in range(2)])
    w.factory("mu[1, 0, 10]")

    def template(name, values):
        data = ROOT.RooDataHist(f"{name}_bins", "", [x], th1(values))
        w.Import(ROOT.RooHistFunc(name, "", x, data))
        return w[name]

    nominal = template("nominal", [10, 8, 5])
    low = ROOT.RooArgList(template("low0", [9, 7.5, 5.2]), template("low1", [9.5, 7, 4.5]))
    high = ROOT.RooArgList(template("high0", [11.5, 8.2, 4.6]), template("high1", [10.2, 9.5, 5.9]))
    functions, factors = [template("signal", [1, 3, 6]).GetName()], ["mu"]
    for k, codes in enumerate([(0, 0), (1, 1), (2, 2), (4, 4), (5, 5), (6, 6), (4, 1), (5, 0)]):
        shape = ROOT.PiecewiseInterpolation(f"shape{k}", "", nominal, low, high, alphas)
        factor = HF.FlexibleInterpVar(f"factor{k}", "", alphas, 1.1, [0.9, 1.05], [1.25, 1.2])
        for alpha, code in zip(alphas, codes, strict=True):
            shape.setInterpCode(alpha, code, True), factor.setInterpCode(alpha, min(code, 4))
        w.Import(shape, RF.RecycleConflictNodes()), w.Import(factor, RF.RecycleConflictNodes())
        functions.append(f"shape{k}"), factors.append(f"factor{k}")
    w.factory(f"ASUM::bins({', '.join(f'{c} * {f}' for c, f in zip(factors, functions, strict=True))})")
    w["bins"].setAttribute("BinnedLikelihood")
    w.factory("PROD::model(bins, Gaussian::c0(g0[0], a0, 1), Gaussian::c1(a1, g1[0.2], 0.8))")
    return configured(w, "x", ROOT.RooDataHist("data", "", [x], th1([95, 66, 51])), "g0,g1")


def constraints():
    """Two counts, with every kind of constraint."""
    w = ROOT.RooWorkspace("w")
    for line in (
        "mu[1, 0, 20]",
        "Lognormal::log_normal(g_log[1.05, 0, 1000], k_log[1, 0.3, 3], 1.2)",
        "Gamma::gamma(k_gamma[1, 0.2, 3], sum::shape(g_gamma[25, 0, 80], 1), 0.04, 0)",
        "BifurGauss::bifurcated(k_bif[1, 0.2, 3], g_bif[1, -50, 50], 0.1, 0.2)",
        "Poisson::control(g_control[38, 0, 1000], prod::control_mean(k_control[1, 0.2, 3], 40))",
        "Gaussian::of_sum(g_sum[2.1, -50, 50], sum::both(k_bif, k_log), 0.3)",
        "Uniform::flat(k_flat[1, 0.9, 1.1])",
        "u[1, 0.2, 3]",
        "v[1, 0.2, 3]",
        "g_u[1.02, -50, 50]",
        "g_v[0.97, -50, 50]",
        "Poisson::first(n1[14, 0, 1000], sum::mean1(prod::s1(mu, 3, k_log), prod::b1(11, k_gamma, k_bif, u)))",
        "Poisson::second(n2[7, 0, 1000], sum::mean2(prod::s2(mu, 2, k_flat), prod::b2(8, k_control, v)))",
    ):
        w.factory(line)
    covariance = ROOT.TMatrixDSym(2, array("d", [0.01, 0.006, 0.006, 0.04]))
    w.Import(ROOT.RooMultiVarGaussian("pair", "", [w["g_u"], w["g_v"]], [w["u"], w["v"]], covariance))
    w.factory("PROD::model(first, second, log_normal, gamma, bifurcated, control, of_sum, flat, pair)")
    measured = "g_log,g_gamma,g_bif,g_control,g_sum,g_u,g_v"
    for name in measured.split(","):
        w[name].setConstant()
    data = ROOT.RooDataSet("data", "", ROOT.RooArgSet(w["n1"], w["n2"]))
    data.add(ROOT.RooArgSet(w["n1"], w["n2"]))
    return configured(w, "n1,n2", data, measured)


def peaks():
    """An unbinned peak in two categories, with Asimov data beside the observed ones."""
    w = ROOT.RooWorkspace("w")
    w.factory("m[100, 160]"), w.factory("mu[1, -5, 20]"), w.factory("Gaussian::c_scale(g_scale[0], scale[0, -5, 5], 1)")
    w.factory("expr::mean('125 * (1 + 0.004 * scale)', scale)")
    for name, width, events in (("barrel", 1.5, 60), ("endcap", 3, 90)):
        w.factory(f"Exponential::falling_{name}(m, slope_{name}[-0.03, -0.2, 0.1])")
        signal = f"prod::s_{name}(mu, 6) * Gaussian::peak_{name}(m, mean, {width})"
        w.factory(f"SUM::sum_{name}({signal}, b_{name}[{events}, 0, 500] * falling_{name})")
        w.factory(f"PROD::model_{name}(sum_{name}, c_scale)")
    w.factory("SIMUL::model(category[barrel, endcap], barrel = model_barrel, endcap = model_endcap)")
    observables = ROOT.RooArgSet(w["m"], w["category"])
    w.Import(w["model"].generate(observables, RF.Extended(), RF.Name("asimovData")))
    return configured(w, "m,category", w["model"].generate(observables, RF.Extended()), "g_scale")


def fraction():
    """A pdf that is not extended, with a constraint inside one of its terms and with the signal's width as mu."""
    w = ROOT.RooWorkspace("w")
    w.factory("Gaussian::peak(m[0, 10], mean[5, 3, 7], expr::width('0.3 + 0.4 * mu', mu[1, 0, 4]))")
    w.factory("PROD::constrained(peak, Gaussian::c_mean(g_mean[5.1], mean, 0.2))")
    w.factory("SUM::model(share[0.3, 0, 1] * constrained, Exponential::falling(m, slope[-0.2, -1, 0]))")
    return configured(w, "m", w["model"].generate(ROOT.RooArgSet(w["m"]), 200), "g_mean")


def likelihood(w, data):
    """Return -ln L at the start and at eight other places."""
    config, random = w["ModelConfig"], np.random.default_rng(1)
    nll = config.GetPdf().createNLL(w[data], GlobalObservables=config.GetGlobalObservables())
    free = [p for p in config.GetPdf().getParameters(w[data]) if not p.isConstant()]
    start, rows = {p.GetName(): p.getVal() for p in free}, []
    for size in (0, *[1] * 8):
        for p in free:
            reach = 1.8 if p.getMin() == -p.getMax() else 0.15 * abs(start[p.GetName()])
            p.setVal(np.clip(start[p.GetName()] + size * reach * random.uniform(-1, 1), p.getMin(), p.getMax()))
        rows.append({"nll": nll.getVal(), "at": {p.GetName(): p.getVal() for p in free}})
    return rows


if __name__ == "__main__":
    stores()
    values = {}
    for make in (histfactory, interpolations, constraints, peaks, fraction):
        workspace, name = make(), make.__name__
        workspace.writeToFile(f"{name}.root")
        exported = workspace
        if workspace["ModelConfig"].GetPdf().ClassName() != "RooSimultaneous":  # ROOT exports no other
            exported = ROOT.RooWorkspace("w")
            exported.Import(workspace["model"]), exported.Import(workspace["data"])
        text = ROOT.RooJSONFactoryWSTool(exported).exportJSONtoString()
        Path(f"{name}.json.xz").write_bytes(lzma.compress(str(text).encode()))
        ROOT.RooFit.JSONIO.removeExporters("HistFactoryStreamer")  # they fail on other sums of templates
        values[name] = likelihood(workspace, "obsData" if make is histfactory else "data")
    Path("nll.json.xz").write_bytes(lzma.compress(json.dumps(values).encode()))
