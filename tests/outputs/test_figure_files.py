"""A figure as PDF and PNG."""

import re
import zlib
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import matplotlib
import numpy as np
import pytest
from made_up_runs import limit_rows, make_run
from matplotlib import pyplot
from matplotlib.figure import Figure
from PIL import Image
from pypdfium2 import PdfDocument

import limitscan
from limitscan.config.figures import Figures
from limitscan.outputs.figures.drawing.files import render
from limitscan.outputs.figures.drawing.plot import Plot, draw
from limitscan.outputs.figures.drawing.style import styled


@pytest.mark.parametrize("experiment", [None, "ATLAS", "CMS", "LHCb"])
def test_a_pdf_embeds_true_type_fonts_only_and_its_text_can_be_read(experiment, caplog):
    label = r"Łódź, ≲ $\mathcal{B}(\tilde{\chi}^\pm_1 \to \ell\nu)\ \mathbb{R}$"
    settings = Figures(experiment=experiment, status="Preliminary", energy=13, luminosity=139)
    pdf = render(Plot("", "", lambda ax: ax.set(xlabel=label, ylabel="Żółć ≲ 5")), settings)["pdf"]
    assert b"Type3" not in pdf
    assert pdf.count(b"/Type /FontDescriptor") == pdf.count(b"/FontFile2") > 0
    streams = re.findall(rb"/Length1 [^>]*>>\nstream\n(.*?)endstream", pdf, re.DOTALL)
    assert {zlib.decompress(stream)[:4] for stream in streams} == {b"\0\1\0\0"}  # OpenType's would be OTTO
    text = PdfDocument(pdf)[0].get_textpage().get_text_bounded()
    assert all(word in text for word in (experiment or "", "Preliminary", "13 TeV", "Żółć", "χ"))
    assert caplog.text == ""  # matplotlib logs a symbol that it lacks


def test_a_file_looks_like_the_figure_that_python_gives():
    def bars(ax):
        ax.bar([1, 2], [3e7, 5e7], label="Events")
        ax.set(xscale="log", xlim=(0.1, 900), xlabel="x", ylabel="y")

    plot, figure = Plot("", "", bars), Figure()
    ours = Image.open(BytesIO(render(plot, Figures())["png"]))
    with styled(Figures()):
        draw(plot, Figures(), figure)
        figure.savefig(plain := BytesIO(), format="pdf", bbox_inches="tight", pad_inches=0.06)
    theirs = PdfDocument(plain.getvalue())[0].render(scale=150 / 72).to_pil()
    assert ours.size == theirs.size
    assert (np.abs(np.asarray(ours, dtype=int) - np.asarray(theirs)) > 100).mean() < 1e-4


def test_plotting_from_threads_leaves_matplotlibs_settings_alone(tmp_path):
    points = {"mass": [100.0, 200.0, 300.0]}
    folder = make_run(tmp_path, points, limit_rows(points, [0.5, 1, 2]))
    pyplot.switch_backend("agg")
    before = dict(matplotlib.rcParams)

    def font_of(experiment):
        ax = limitscan.plot(folder, experiment=experiment)
        ax.figure.savefig(BytesIO(), format="pdf")
        return ax.xaxis.label.get_family()[0]

    with ThreadPoolExecutor(4) as pool:
        fonts = list(pool.map(font_of, ["CMS", "LHCb"] * 3))
    pyplot.close("all")
    assert dict(matplotlib.rcParams) == before
    assert fonts == ["Limitscan Sans", "Limitscan Serif"] * 3
