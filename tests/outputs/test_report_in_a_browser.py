"""The report of made-up runs in Chromium, which is given no network."""

import json
import os
import re
import shutil
import subprocess
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from made_up_runs import EXPECTED, grid, limit_rows, make_run, phi

from limitscan.outputs.documents.report import report
from limitscan.outputs.exclusions.table import exclusion_table
from limitscan.outputs.figures.drawing.files import render
from limitscan.outputs.figures.kinds import all_plots
from limitscan.outputs.findings import Findings
from limitscan.outputs.presentation import Provenance
from limitscan.outputs.run import FinishedRun

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
MARKUP = "</script><b>bold</b><img src=data:, onerror=\"document.title='run'\"> 5% & <!--"

HELPERS = """
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const limits = document.querySelector("#limits"), filter = limits.querySelector(".filter");
const button = name => all("th button", limits).find(one => one.textContent === name);
const cell = (row, name) => row.cells[button(name).parentElement.cellIndex].textContent;
const column = name => all("tr[data-row]", limits).map(row => cell(row, name));
const filtered = (words, name) => ((filter.value = words), filter.dispatchEvent(new Event("input")), column(name));
const open = () => (limits.querySelector("tbody tr").click(), limits.querySelector(".details"));
"""


def seen_in_browser(folder, script, figures=0):
    """Return the object `seen` that a script fills once the report has loaded."""
    findings = Findings(FinishedRun(folder))
    drawn = [(plot, render(plot, findings.run.settings)["png"]) for plot in all_plots(findings)[:figures]]
    probe = f"""<script>addEventListener("load", () => {{ const seen = {{}}; {HELPERS} {script}
      document.documentElement.textContent = encodeURIComponent(JSON.stringify(seen)); }});</script>"""
    page = folder / "alone.html"
    page.write_text(report(findings, MARKUP, exclusion_table(findings.run, []), drawn) + probe, encoding="utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    own = ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder / 'profile'}", page.as_uri()]
    dom = subprocess.run(["chromium", *flags.split(), *own], capture_output=True, text=True, check=True, timeout=300)
    return json.loads(unquote(re.search(r'<html lang="en">(.*)</html>', dom.stdout)[1]))


def with_curves(folder, points, median, more=None, **presentation):
    """Each point is a Gaussian measurement whose result is the background's median."""
    rows = limit_rows(points, median, mu_hat=-0.25, combination=MARKUP)
    usable, share = rows[np.isfinite(median)], np.linspace(0.1, 2.5, 25)
    bands = {name: np.tile(phi(n - 1.96 * share) / phi(n), len(usable)) for n, name in enumerate(EXPECTED, start=-2)}
    curves = usable.loc[usable.index.repeat(25), [*points, "combination", "method"]]
    curves = curves.assign(mu=np.outer(usable["expected"], share).ravel(), observed=bands["expected"], **bands)
    return make_run(folder, points, rows, {"curves": curves, **(more or {})}, **presentation)


def test_a_reviewer_can_sort_filter_and_open_a_point_and_markup_stays_text(tmp_path):
    points = {"mass": np.arange(1.0, 10), "model": [MARKUP] * 9}
    source = {"mass": 2.0, "model": MARKUP, "combination": MARKUP, "method": "cls", "fit": "best"}
    more = {
        "pulls": pd.DataFrame(source | {"parameter": ["fine", MARKUP], "pull": [0.1, -3.0]}),
        "goodness_of_fit": pd.DataFrame(source | {"p_value": [0.001]}),
    }
    provenance = Provenance({"name": MARKUP}, {f"{MARKUP}.csv": "0123abcd"}, {"limitscan": "0.1.0"})
    median = np.array([0.1, 0.2, 10, 0.3, np.nan, 2, 0.9, 9, np.inf])
    with_curves(tmp_path, points, median, more, name=MARKUP, provenance=provenance)
    seen = seen_in_browser(
        tmp_path,
        """seen.sections = all("h2").map(one => one.textContent);
        seen.index = all("nav a").map(link => Boolean(document.getElementById(link.hash.slice(1))));
        seen.links = all("[src], [href]").map(one => (one.getAttribute("src") ?? one.getAttribute("href"))[0]);
        seen.first = column("message")[0];
        seen.pulled = all("#pulled tbody tr").map(row => row.textContent);
        seen.provenance = document.querySelector("#provenance").textContent;
        button("observed").click(); seen.rising = column("observed");
        button("observed").click(); seen.falling = column("observed");
        seen.filtered = [filtered("observed<1 mass>=2", "mass"), filtered("CONVERGE", "mass")];
        seen.filtered.push(filtered("mass=6", "model"));
        seen.details = open().querySelector("pre").textContent;
        seen.curve = all(".details polyline.observed, .details polyline.level").map(one => one.getAttribute("points"));
        seen.texts = [document.title, document.querySelector("h1").textContent];
        seen.elements = [all("b").length, all("img").map(image => image.naturalWidth > 0)];""",
        figures=1,
    )
    assert seen["sections"][:4] == ["Failed points", "Poor fits", "Pulls", "Summary"]
    assert all(seen["index"]) and set(seen["links"]) == {"d", "#"}
    assert seen["first"] == "the fit did not converge"
    assert len(seen["pulled"]) == 1 and seen["pulled"][0].endswith(f"{MARKUP}-3")
    assert all(text in seen["provenance"] for text in ("0123abcd", "0.1.0", "seed: 1"))
    assert seen["rising"] == ["0.1", "0.2", "0.3", "0.9", "2", "9", "10", "∞", ""]
    assert seen["falling"] == [*seen["rising"][-2::-1], ""]
    assert seen["filtered"] == [["7", "4", "2"], ["5"], [MARKUP]]
    assert "mu_hat: -0.25" in seen["details"]
    curve, *_, level = (np.array([pair.split(",") for pair in line.split()], float) for line in seen["curve"])
    assert curve[9, 1] == pytest.approx(level[0, 1], abs=1)  # CLs is 5% at the limit
    assert (seen["texts"], seen["elements"]) == ([f"{MARKUP}: limits", MARKUP], [0, [True]])


def test_ten_thousand_points_are_all_there_in_a_small_document(tmp_path):
    points = grid(m1=np.arange(1.0, 101), m2=np.arange(1.0, 101))
    with_curves(
        tmp_path, points, 1e-45 * (points["m1"] + points["m2"]), figures={"views": [{"x": "m1", "where": {"m2": 1}}]}
    )
    seen = seen_in_browser(
        tmp_path,
        """seen.elements = all("*").length;
        limits.querySelector(".next").click(); seen.second = limits.querySelector(".count").textContent;
        seen.last = filtered("m1=100 m2=100", "observed");
        seen.ticks = all("text[text-anchor=middle]", open()).map(one => Number(one.textContent));""",
    )
    assert seen["elements"] < 3000
    assert (seen["second"], seen["last"]) == ("101 to 200 of 10000", ["2e-43"])
    assert seen["ticks"][:4] == pytest.approx([1e-43, 2e-43, 3e-43, 4e-43], abs=0)
