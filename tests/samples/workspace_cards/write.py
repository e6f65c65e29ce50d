"""Writes made-up workspaces for the cards in this folder, and combine.json with Combine's profile of each card.

Run it in this folder, with ROOT 6.38 and Combine 10.6 on the path.
"""

import json
import subprocess
import tempfile
from array import array
from pathlib import Path

import ROOT

ROOT.gSystem.Load("libHiggsAnalysisCombinedLimit")
ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.ERROR)
ROOT.RooRandom.randomGenerator().SetSeed(2)

w = ROOT.RooWorkspace("w")
for line in (
    "x[100,160]", "y[0,2]", "MH[125]", "Exponential::bkg(x,slope[-0.03,-0.2,0.1])", "bkg_norm[300,0,2000]",
    "Gaussian::sig(x,expr::mean('@0*(1+0.01*@1)',MH,scale[0,-5,5]),width[2.5])", "expr::sig_norm('@0/125',MH)",
    "Gaussian::sig_resUp(x,mean,3.1)", "Gaussian::sig_resDown(x,mean,2.1)", "Gaussian::peak(x,126,3)",
    "Gaussian::peak_up(x,127.5,3.2)", "Gaussian::peak_down(x,125,2.8)", "Exponential::soft(x,-0.04)",
    "Exponential::hard(x,-0.02)", "Exponential::truth(x,-0.03)", "SUM::data_model(0.05*peak,truth)",
    "Exponential::in_y(y,-1)", "PROD::plane(truth,in_y)", "PROD::plane_bkg(bkg,Exponential::free_y(y,tilt[-1,-5,5]))",
    "plane_bkg_norm[300,0,2000]", "PROD::plane_sig(Gaussian::given_y(x,mean,sum::error(1.5,y))|y,in_y)",
    "EXPR::power('pow(x/100,-index)',x,index[4,0,12])", "Bernstein::line(x,{1,end[0.2,0,5]})",
    "envelope_norm[300,0,2000]",
    "expr::efficiency('1+0.1*@0',trigger[0,-5,5])", "boost[1.2]", "ExtendPdf::extended(bkg,bkg_norm)",
):  # fmt: skip
    w.factory(line)
which = ROOT.RooCategory("which", "")
envelope = ROOT.RooMultiPdf("envelope", "", which, [w["bkg"], w["power"], w["line"]])
w.Import(envelope, ROOT.RooFit.RecycleConflictNodes())
x, y = w["x"], w["y"]
x.setBins(20), y.setBins(2)


def keep(thing, name):
    thing.SetName(name)
    w.Import(thing)
    return thing


def expected(pdf, events, name, axes=(x,)):
    return keep(w[pdf].generateBinned(set(axes), events, ExpectedData=True), name)


events = keep(w["data_model"].generate({x}, 300), "events")
keep(events.binnedClone(), "counts")
weighted = ROOT.RooDataSet("weighted", "", {x}, WeightVar="weight")
for k in range(150):
    weighted.add(events.get(k), 1.5 + k % 2)
w.Import(weighted)
keep(keep(w["plane"].generate({x, y}, 300), "pairs").binnedClone(), "pair_counts")
for suffix, peak, continuum, size in (
    ("", "peak", "truth", 1),
    ("_jesUp", "peak_up", "hard", 1.1),
    ("_jesDown", "peak_down", "soft", 0.95),
):
    expected(peak, 10 * size, f"sig_hist{suffix}")
    w.factory(f"PROD::plane_{peak}({peak},in_y)")
    expected(f"plane_{peak}", 10 * size, f"sig_plane{suffix}", (y, x))
    template = expected(continuum, 280 * size, f"bkg_hist{suffix}")
    w.Import(ROOT.RooHistPdf(f"bkg_pdf{suffix}", "", {x}, template))
w.factory("bkg_pdf_norm[1,0,3]")
expected("plane", 290, "bkg_plane", (x, y))

# Four bins whose yields are free, tied to a control region by a factor.
control = ROOT.RooWorkspace("control")
frame = ROOT.TH1D("frame", "", 4, array("d", [0, 1, 2, 3, 4]))
for space in (w, control):
    space.factory("z[0,4]").setBins(4)
    for k in range(4):
        space.factory(f"yield{k}[{40 - 8 * k},0,500]")
for k in range(4):
    control.factory(f"expr::more{k}('3*@0*pow(1.1,@1*{k}.)',yield{k},transfer[0,-5,5])")
for space, name, stem in ((w, "free_bins", "yield"), (control, "tied_bins", "more")):
    bins = ROOT.RooArgList(*(space[f"{stem}{k}"] for k in range(4)))
    space.Import(ROOT.RooParametricHist(name, "", space["z"], bins, frame), ROOT.RooFit.RecycleConflictNodes())
    space.Import(ROOT.RooAddition(f"{name}_norm", "", bins), ROOT.RooFit.RecycleConflictNodes())

file = ROOT.TFile("shapes.root", "recreate")
for space, name, contents in (
    (w, "z_data", [43, 30, 29, 24]), (w, "z_sig", [1, 2, 4, 6]), (control, "z_data", [118, 99, 70, 50]),
    (w, "free_bins_jesUp", [42, 33, 26, 19]), (w, "free_bins_jesDown", [39, 31, 23, 14]),
    (None, "data_obs", [12, 9, 4, 3]), (None, "sig", [1, 1, 2, 2]), (None, "bkg", [11, 8, 4, 1]),
):  # fmt: skip
    histogram = frame.Clone(name)
    for k, content in enumerate(contents):
        histogram.SetBinContent(k + 1, content)
    space.Import(ROOT.RooDataHist(name, "", [space["z"]], histogram)) if space else histogram.Write()
w.Write(), control.Write(), file.Close()

profiles = {}
for card in sorted(set(Path().glob("*.txt")) - {Path("envelope.txt")}):  # whose best choices Combine misses
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["text2workspace.py", card, "-m", "126", "-o", f"{folder}/w.root"], check=True)
        scan = "--algo grid --points 4 --alignEdges 1 --rMin 0 --rMax 3 --cminDefaultMinimizerTolerance 0.001"
        subprocess.run(f"combine -M MultiDimFit w.root -m 126 {scan}".split(), cwd=folder, check=True)
        with ROOT.TFile(f"{folder}/higgsCombineTest.MultiDimFit.mH126.root") as result:
            profiles[card.name] = [round(2 * row.deltaNLL, 4) for row in result["limit"]][1:]
Path("combine.json").write_text(json.dumps(profiles, indent=1) + "\n")
