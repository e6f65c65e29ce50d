"""Writes the made-up histograms.root, and what ROOT reads from it and computes for the formulas. Run it here."""

import json
from array import array
from pathlib import Path

import ROOT

ENTRIES = [-1, 0, 0.5, 1, 1.5, 1.5, 2.9, 3]
WEIGHTS = [1, 2, 0.5, 3, -1, 4, 1, 1]
BUFFER = 100


def filled(name, kind=ROOT.TH1D, binning=(3, 0, 3), before=lambda h: None, weights=None):
    histogram = kind(name, "", *binning)
    before(histogram)
    for x, weight in zip(ENTRIES, weights or [1] * len(ENTRIES), strict=True):
        histogram.Fill(x, weight)
    return histogram


def buffered(histogram):
    histogram.SetBuffer(BUFFER)


def extendable(histogram):
    buffered(histogram)
    histogram.SetCanExtend(ROOT.TH1.kAllAxes)


file = ROOT.TFile("histograms.root", "recreate")
histograms = [filled(f"type_{letter}", getattr(ROOT, f"TH1{letter}")) for letter in "DFLISC"]
histograms += [
    filled("weighted", weights=WEIGHTS),
    filled("buffer", before=buffered),
    filled("buffer_weighted", ROOT.TH1F, before=buffered, weights=WEIGHTS),
    filled("buffer_uneven", binning=(3, array("d", [0, 0.5, 1.5, 3])), before=buffered),
    filled("buffer_after_contents", before=lambda h: (h.Fill(2.5), buffered(h)), weights=WEIGHTS),
    filled("buffer_overrun", before=lambda h: (buffered(h), [h.Fill(2.5) for _ in range(BUFFER)])),
    emptied := filled("buffer_emptied", before=buffered),
    zoomed := filled("zoomed"),
    labelled := filled("labelled"),
    fitted := filled("fitted"),
    styled := filled("styled"),
]
emptied.BufferEmpty()
zoomed.GetXaxis().SetRange(2, 3)
labelled.GetXaxis().SetBinLabel(1, "#mu#mu")
fitted.Fit("pol0", "Q0")
styled.SetOption("hist " * 60)
styled.SetContour(4)
styled.SetNormFactor(7)
styled.SetBinErrorOption(ROOT.TH1.kPoisson)
others = [filled("no_range", binning=(3, 0, 0)), filled("extendable", before=extendable)]
others += [filled(name) for name in ("S/B", "p_T: lead", "a;b", "μ")]
plane = ROOT.TH2D("plane", "", 2, 0, 2, 2, 0, 2)
buffered(plane)
plane.Fill(0.5, 0.5)
names = [histogram.GetName() for histogram in histograms]
file.Write()
file.Close()

file = ROOT.TFile("histograms.root")
read = {
    name: [[get(i) for i in (1, 2, 3)] for get in (file.Get(name).GetBinContent, file.Get(name).GetBinError)]
    for name in names
}
Path("histograms.json").write_text("{\n" + ",\n".join(f' "{n}": {json.dumps(v)}' for n, v in read.items()) + "\n}\n")

workspace = ROOT.RooWorkspace()
for variable in ("a[0.7]", "b[2.5]", "c[-1.3]"):
    workspace.factory(variable)
formulas = json.loads(Path("formulas.json").read_text())
values = {text: workspace.factory(f'expr::f{i}("{text}",a,b,c)').getVal() for i, text in enumerate(formulas)}
Path("formulas.json").write_text(json.dumps(values, indent=1) + "\n")
