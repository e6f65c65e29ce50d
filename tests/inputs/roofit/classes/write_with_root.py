"""Writes classes.root, with a made-up object of each class, and values.json, with what ROOT computes for them.

Run it in this folder, with ROOT 6.38 and the library of Combine 10.6.
"""

import json
import sys
from array import array
from functools import partial
from pathlib import Path

import ROOT

ROOT.gSystem.Load("libHiggsAnalysisCombinedLimit")
ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.ERROR)
ROOT.RooRandom.randomGenerator().SetSeed(1)
integration = ROOT.RooAbsReal.defaultIntegratorConfig()
integration.method1D().setLabel("RooAdaptiveGaussKronrodIntegrator1D")
integration.getConfigSection("RooAdaptiveGaussKronrodIntegrator1D").setRealValue("maxSeg", 5000)
integration.setEpsAbs(0), integration.setEpsRel(1e-10)

# Each parameter's value in the file, and another that is set after the object is read.
PARAMETERS = {
    "m": (4.2, 5.3), "s": (0.6, 0.35), "s2": (0.9, 1.3), "a": (1.2, 0.8), "a2": (1.7, 2.2), "n": (2.5, 1.0),
    "n2": (4.0, 6.0), "c": (-0.3, -0.001), "c2": (-0.05, -0.6), "f": (0.3, 0.55), "g": (0.2, 0.1), "h": (0.15, -0.1),
    "u": (0.4, -1.6), "v": (-1.3, 0.2), "big": (40.0, 25.0), "small": (12.0, 30.0),
}  # fmt: skip
X = [1.05, 1.9, 2.6, 3.4, 4.1, 4.55, 5.2, 6.3, 7.7, 8.9]
Y = [0.2, 2.8, 1.1, 0.6, 1.9, 2.4, 0.9, 1.4, 2.1, 0.4]

w = ROOT.RooWorkspace("w")
x, y = w.factory("x[1,9]"), w.factory("y[0,3]")
x.setBins(8), y.setBins(3), x.setBins(20000, "cache"), x.setRange("middle", 3, 7)
for name, (value, other) in PARAMETERS.items():
    w.factory(f"{name}[{value},{min(value, other) - abs(value) / 3},{max(value, other) + abs(value) / 3}]")
made = []


def add(*objects):
    for one in objects:
        if isinstance(one, str):
            one = w.factory(one) or sys.exit(one)
        else:
            w.Import(one, ROOT.RooFit.RecycleConflictNodes(), ROOT.RooFit.Silence())
        made.append(one.GetName())


def new(kind, name, *arguments):
    """Return an object whose arguments are named as they are in the workspace."""
    return kind(name, "", *(w[a] if isinstance(a, str) and w.arg(a) else a for a in arguments))


def listed(names):
    return ROOT.RooArgList(*(w[name] for name in names.split()))


def doubles(*values):
    return array("d", values)


add(
    "Gaussian::gaussian(x,m,s)", "BifurGauss::bifurcated(x,m,s,s2)", "CBShape::tail_below(x,m,s,a,n)",
    "CBShape::tail_above(x,m,s,prod::minus_a(-1,a),n)", "CrystalBall::two_widths(x,m,s,s2,a,n,a2,n2)",
    "CrystalBall::one_width(x,m,s,a,n,a2,n2)", "BreitWigner::breit_wigner(x,m,s)", "Voigtian::voigtian(x,m,s,g)",
    "Landau::landau(x,m,s)", "Landau::landau_tail(x,-30,g)", "Johnson::johnson(x,m,s,h,a)",
    "Novosibirsk::novosibirsk(x,m,s,h)", "BukinPdf::bukin(x,m,s,h,c2,c)", "Lognormal::lognormal(x,m,a2)",
    "Poisson::poisson(x,m)", "GaussExpTails::exponential_tails(x,m,s,a,a2)", "Uniform::uniform(x)",
    "Exponential::exponential(x,c)", "Polynomial::polynomial(x,{f,g})", "Polynomial::from_square(x,{f,g},2)",
    "PolyVar::poly_var(x,{f,g,h})", "Chebychev::chebychev(x,{c,h,g})", "Bernstein::bernstein(x,{a,f,s,g})",
    "ArgusBG::argus(x,sum::end(m,3),c,s)", "Gamma::gamma(x,n2,s,f)", "ChiSquarePdf::chi_square(x,n2)",
    "DstD0BG::threshold(x,a2,s,f,g)", "LegacyExpPoly::exp_poly(x,{c,c2})", "PowerSum::power_sum(x,{f,g},{c,v})",
    "EXPR::generic('(x>m?2:1)*TMath::Exp(@1*x[0])+3/2',x,c,m)", "expr::formula('pow(@0,2)*sin(@1)+(@0<4)',x,f)",
    "EXPR::narrow('1/((x*x-m*m)^2+1e-4)+1e-2',x,m)", "EXPR::window('1+5*(abs(x-m)<s)',x,m,s)",
    "prod::product(f,formula)", "sum::addition(f,formula,g)", "SUM::fractions(f*gaussian,g*argus,exponential)",
    "RSUM::recursive(f*gaussian,g*argus,exponential)", "SUM::yields(big*gaussian,small*exponential)",
    "ExtendPdf::extended(gaussian,big)", "ExtendPdf::in_range(exponential,small,'middle')",
    "ASUM::real_sum(f*gaussian,formula)",
    "PROD::same_variable(gaussian,exponential)", "EffProd::efficiency(exponential,expr::turn_on('erf(x/m)',x,m))",
    "PROD::plane(gaussian,Exponential::in_y(y,c2))", "SUM::planes(f*plane,exponential)",
    "PROD::conditional(Gaussian::given_y(x,m,sum::resolution(s,y))|y,in_y)",
    "PROD::conditional_voigtian(Voigtian::voigtian_given_y(x,m,s,resolution)|y,in_y)",
    "EXPR::joint('exp(c*x*y)+f*x',x,y,c,f)", "GaussModel::gauss_model(x,m,s)",
    "Decay::decay(x,a,gauss_model,SingleSided)", "Decay::flipped(x,s,TruthModel::truth(x),DoubleSided)",
    "Decay::two_sided(x,g,AddModel::models({gauss_model,GaussModel::wide(x,m,s2)},{f}),DoubleSided)",
    "FCONV::convolution(x,breit_wigner,CBShape::detector(x,0,g,a,n2))", "LinearVar::linear_var(x,f,g)",
    "RooDoubleCBFast::double_fast(x,m,s,a,n2,a2,sum::n_more(n,1))", "RooDoubleCB::double(x,m,s,a,n2,a2,n_more)",
    "RooDoubleCrystalBall::double_ball(x,m,s,a,n2,a2,n_more)",
    "RooCB::turned(x,m,s,a,n,g)", "GaussExp::gauss_exp(x,m,s,a)", "RooRelBW::relativistic(x,m,s,a)",
    "RooFermi::fermi(x,m,s)", "RooLevelledExp::levelled(x,a2,f,m,g)", "RooPower::power(x,v)",
    "RooPowerLaw::power_law(x,v)", "RooPowerExpPdf::power_exp(x,c,a)",
    "RooErfExpPdf::erf_exp(x,c,m,s)", "RooExpNPdf::exp_n(x,c,u)", "RooExpTailPdf::exp_tail(x,a,g)",
    "RooStepBernstein::step_bernstein(x,f,{a,s,g})", "RooGaussStepBernstein::smeared_step(x,h,s,m,{a,s2,g,f})",
    "RooqqZZPdf_v2::qq_zz(x,a,s,n2,f,m,s2,a2,g,n,f,n2,s,a,g)", "RooggZZPdf_v2::gg_zz(x,a,s,n2,f,m,s2,a2,g,n,f)",
    "AsymPow::asymmetric(s,a2,u)",
)  # fmt: skip
add(
    new(ROOT.RooCrystalBall, "one_tail", "x", "m", "s", "minus_a", "n2", False),
    new(ROOT.RooCrystalBall, "equal_tails", "x", "m", "s", "a", "n2", True),
    new(ROOT.RooExponential, "negated", "x", "f", True),
    new(ROOT.RooLognormal, "standard_lognormal", "x", "a", "s", True),
    new(ROOT.RooAddPdf, "of_extended", listed("extended in_range")),
    new(ROOT.RooChebyshevPDF, "chebyshev", "x", listed("c h")),
    new(ROOT.SimplePoissonConstraint, "poisson_constraint", ROOT.RooFit.RooConst(3), "x", True),
    new(ROOT.RooNumConvPdf, "numerical_convolution", "x", "gaussian", w.factory("Gaussian::blur(x,h,s2)")),
    new(ROOT.RooRatio, "ratio", "formula", "a"),
    new(ROOT.RooWrapperPdf, "wrapper", "turn_on"),
    new(ROOT.RooRealSumFunc, "real_sum_function", listed("formula turn_on"), listed("f g")),
    new(ROOT.RooBinSamplingPdf, "sampled", "x", "gaussian", 1e-9),
    new(ROOT.RooProdPdf, "conditional_on", ROOT.RooArgSet(w["in_y"]), ROOT.RooFit.Conditional(w["given_y"], y, True)),
    new(ROOT.RooBernsteinFast[1], "fast_1", "x", listed("a")),
    new(ROOT.RooBernsteinFast[3], "fast_3", "x", listed("a f s")),
    new(ROOT.RooBernsteinFast[7], "fast_7", "x", listed("a f s g a2 n s2")),
    new(ROOT.RooModZPdf, "modified_z", "x", "c", "c2", "a", "f", "s"),
    new(ROOT.RooModZPdf, "z_times_polynomial", "x", "c", listed("g h")),
    new(ROOT.RooExpPdf, "unit_exponential", "x", "c"),
    new(ROOT.RooSumTwoExpPdf, "two_exponentials", "x", "c", "c2", "f"),
    new(ROOT.RooPowerLawPdf, "unit_power_law", "x", "v", "g"),
    new(ROOT.RooSumTwoPowerLawPdf, "two_power_laws", "x", "v", "c", "f", False),
    new(ROOT.VerticalInterpPdf, "morph", listed("gaussian bifurcated tail_below"), listed("g"), 1.0, 0),
    new(ROOT.RooCheapProduct, "cheap_product", listed("f g")),
    new(ROOT.SimpleGaussianConstraint, "gaussian_constraint", "x", "m", ROOT.RooFit.RooConst(0.7)),
)
in_middle = new(ROOT.RooAddPdf, "fractions_in_range", "gaussian", "exponential", "f")
in_middle.fixCoefRange("middle"), in_middle.fixCoefNormalization(x)
index = ROOT.RooCategory("index", "")
choice = new(ROOT.RooMultiPdf, "choice", index, listed("exponential bernstein"))
index.setIndex(1)
add(in_middle, choice)

normalisation = ROOT.ProcessNormalization("normalisation", "", 3.0)
normalisation.addLogNormal(1.2, w["v"]), normalisation.addAsymmLogNormal(0.7, 1.1, w["u"])
normalisation.addOtherFactor(w["f"])
add(normalisation)
for kind in ("CSPLINE", "LINEAR", "AKIMA", "POLYNOMIAL"):
    add(new(ROOT.RooSpline1D, kind.lower(), "x", 6, doubles(1, 2, 4, 5.5, 7, 9), doubles(3, 1, 2, 2.5, 6, 4), kind))
for code in (0, 1, 2, 4, 5, 6):
    if code < 5:
        flexible = new(
            ROOT.RooStats.HistFactory.FlexibleInterpVar,
            f"flexible_{code}",
            listed("u v"),
            1.0,
            [0.8, 0.95],
            [1.3, 1.02],
        )
        flexible.setAllInterpCodes(code)
        add(flexible)
    pieces = new(ROOT.PiecewiseInterpolation, f"piecewise_{code}", "a", listed("s s2"), listed("a2 n2"), listed("u v"))
    pieces.setAllInterpCodes(code)
    add(pieces)

edges = doubles(1, 2, 3.5, 4, 6, 9)
uneven, plane = ROOT.TH1D("uneven", "", 5, edges), ROOT.TH2D("plane", "", 2, 1, 9, 3, 0, 3)
sample = w["planes"].generate({x, y}, 500)
line, square = (ROOT.RooDataHist(name, "", axes, sample) for name, axes in (("line", [x]), ("square", [x, y])))
add(
    *(new(ROOT.RooHistPdf, f"hist_pdf_{order}", [x], line, order) for order in (0, 1, 2)),
    *(new(ROOT.RooHistFunc, f"hist_func_{order}", [x], line, order) for order in (0, 1, 3)),
    new(ROOT.RooHistFunc, "at_parameter", listed("m"), listed("x"), line, 1),
    new(ROOT.RooHistPdf, "hist_plane", [x, y], square),
    new(ROOT.RooKeysPdf, "keys", "x", sample, ROOT.RooKeysPdf.MirrorBoth),
    new(ROOT.RooParametricHist, "parametric_hist", "x", listed("a f s g a2"), uneven),
    new(ROOT.RooParametricHist2D, "parametric_plane", "x", "y", listed("a f s g a2 n"), plane),
    new(ROOT.RooParametricStepFunction, "steps", "x", listed("g f"), ROOT.TArrayD(4, doubles(1, 2, 3, 9)), 3),
    new(ROOT.RooParametricShapeBinPdf, "shape_in_bins", "power", "x", listed("v"), uneven),
    new(ROOT.ParamHistFunc, "parameter_bins", listed("y"), listed("a f s")),
)
add(new(ROOT.RooBinWidthFunction, "bin_width", "hist_func_0", True))
w.writeToFile("classes.root")


def at_places(function):
    values = []
    for at_x, at_y in zip(X, Y, strict=True):
        x.setVal(at_x), y.setVal(at_y)
        values.append(float(f"{function():.10g}"))
    return values


def in_both_settings(function):
    results = []
    for setting in (0, 1):
        for name, values in PARAMETERS.items():
            w[name].setVal(values[setting])
        results.append(function())
    return results


# Plain values come first, since a pdf goes on using the last normalisation that it was asked for.
table = {name: {"value": in_both_settings(partial(at_places, w[name].getVal))} for name in made}
for name in made:
    if isinstance(pdf := w[name], ROOT.RooAbsPdf):
        over = pdf.getObservables(ROOT.RooArgSet(x, y))
        table[name]["density"] = in_both_settings(partial(at_places, partial(pdf.getVal, over)))
        table[name]["events"] = in_both_settings(partial(pdf.expectedEvents, over)) if pdf.canBeExtended() else None
rows = ",\n".join(f"{json.dumps(name)}: {json.dumps(values)}" for name, values in table.items())
head = json.dumps({"parameters": PARAMETERS, "x": X, "y": Y})[:-1]
Path("values.json").write_text(f'{head}, "objects": {{\n{rows}\n}}}}\n')
