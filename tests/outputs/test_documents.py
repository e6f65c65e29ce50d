"""The files of a made-up run in which every name is awkward."""

import re
import shutil
import subprocess
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
import yaml
from made_up_runs import grid, limit_rows, make_run

from limitscan.outputs.documents import hepdata
from limitscan.outputs.documents.latex import latex_tables
from limitscan.outputs.documents.report import report
from limitscan.outputs.documents.summary.whole import summary
from limitscan.outputs.exclusions.table import exclusion_table
from limitscan.outputs.findings import Findings
from limitscan.outputs.presentation import Provenance, Quantity
from limitscan.outputs.run import FinishedRun
from limitscan.outputs.write import warm_up, write_outputs

NAME = "../<script>document.title='run'</script> 5% & $x_{ μ"
MEDIAN = np.array([0.1, 0.2, 10, 0.3, np.nan, 2, 0.9, 9, np.inf])


def awkward_run(folder):
    points = grid(m_1=[100.0, 200.0, 1000.0], m_2=[0.0, 50.0, 100.0], window=["100-200"])
    labels = {"m_1": r"$m_{\tilde{g}}$ [GeV]", "m_2": r"$\input{secret}$"}
    return make_run(
        folder,
        points,
        limit_rows(points, MEDIAN, combination=NAME, mu_hat=-0.25),
        name=NAME,
        quantity=Quantity(np.linspace(1e-45, 9e-45, 9).tolist(), "cm$^2$", r"$\sigma$"),
        figures={"labels": labels, "energy": 13, "formats": ["pdf", "png", "svg"], "views": [{"x": "m_1", "y": "m_2"}]},
        provenance=Provenance({"name": NAME}, {f"{NAME}.csv": "0123abcd"}, {"limitscan": "0.1.0"}),
    )


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = awkward_run(tmp_path_factory.mktemp("outer") / "run")
    return folder, write_outputs(folder)


def test_the_files_are_those_returned_and_have_plain_names(run):
    folder, written = run
    found = {path.relative_to(folder) for path in folder.parent.rglob("*") if path.is_file()}
    assert {path.name for path in found - set(written)} == {"limits.parquet", "presentation.json"}
    assert all(re.fullmatch(r"[\w-]+\.[a-z]+", path.name, re.ASCII) for path in written)
    assert {path.suffix for path in written if path.parent.name == "figures"} == {".pdf", ".png", ".svg"}


def test_a_second_run_that_shares_its_figures_with_another_process_gives_the_same_bytes(run, tmp_path):
    folder, written = run
    with ProcessPoolExecutor(1, get_context("spawn"), initializer=warm_up) as pool:
        assert write_outputs(awkward_run(tmp_path), pool, helpers=1) == written
    assert [path for path in written if (folder / path).read_bytes() != (tmp_path / path).read_bytes()] == []


def test_the_report_shows_a_table_that_it_has_never_heard_of_with_its_failures(tmp_path):
    points = {"mass": [1.0, 2.0]}
    rows = limit_rows(points, [1, np.nan])
    own = rows[["mass", "combination", "method", "status", "message"]].assign(novelty=[0.125, np.nan])
    tables = {"novel": own, "novel_details": own.drop(columns="status")}
    findings = Findings(FinishedRun(make_run(tmp_path, points, rows.head(1), tables)))
    page = report(findings, summary(findings), exclusion_table(findings.run, findings.exclusions), [])
    assert "<button>novelty</button>" in page and ">0.125<" in page
    assert "Failed points" in page and "Table: novel<" in page and "novel_details" not in page


def assert_valid_submission(folder):
    validator = pytest.importorskip("hepdata_validator.full_submission_validator").FullSubmissionValidator()
    valid = validator.validate(directory=str(folder))
    assert valid, [message.message for messages in validator.get_messages().values() for message in messages]


def test_hepdata_is_valid_and_holds_the_limits_their_bands_and_the_contours(run):
    folder = run[0] / "hepdata"
    assert_valid_submission(folder)
    table = yaml.safe_load(next(folder.glob("limits_*")).read_text())
    columns = {
        one["qualifiers"][0]["value"]: [v["value"] for v in one["values"]] for one in table["dependent_variables"]
    }
    wanted = MEDIAN * np.linspace(1e-45, 9e-45, 9)
    for name, factor in {"Observed": 1, "Expected -2 sigma": 0.54, "Expected +1 sigma": 1.39}.items():
        assert columns[name] == [pytest.approx(factor * x, rel=1e-4, abs=0) if np.isfinite(x) else "-" for x in wanted]
    assert table["independent_variables"][0]["header"] == {"name": r"$m_{\tilde{g}}$", "units": "GeV"}
    contour = yaml.safe_load(next(folder.glob("contour_observed_*")).read_text())
    vertices = pd.read_parquet(run[0] / "exclusions.parquet").query("curve == 'observed'")
    across = [cell["value"] for cell in contour["independent_variables"][0]["values"]]
    assert across == pytest.approx(list(vertices.query("line == 0")["m_1"]))


def test_a_long_hepdata_table_is_cut_into_valid_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(hepdata, "_MOST_CELLS", 70)
    points = {"mass": np.arange(1.0, 26.0)}
    files = hepdata.submission(
        Findings(FinishedRun(make_run(tmp_path / "run", points, limit_rows(points, points["mass"] / 9))))
    )
    (tmp_path / "hepdata").mkdir()
    for name, text in files.items():
        (tmp_path / "hepdata" / name).write_text(text)
    assert_valid_submission(tmp_path / "hepdata")
    parts = [yaml.safe_load(text) for name, text in files.items() if name.startswith("limits")]
    assert len(parts) == 3
    assert [cell["value"] for part in parts for cell in part["independent_variables"][0]["values"]] == list(
        range(1, 26)
    )


def test_latex_keeps_formulas_and_makes_text_of_the_rest(run):
    text = latex_tables(Findings(FinishedRun(run[0])))
    assert r"$m_{\tilde{g}}$ {[}GeV] & \$\textbackslash{}input\{secret\}\$ & window & Observed" in text
    assert r"5\% \& \$x\_\{ $\mu$" in text
    assert r"$100$ & $0$ & 100-200 & $1.00 \times 10^{-46}$ & $5.40 \times 10^{-47}$" in text


def test_bands_that_are_given_by_their_coverage_are_headed_by_quantiles(tmp_path):
    points, methods = {"mass": [1.0]}, {"cls": {"method": "cls", "bands": [0.9944578832, 1.9599639845]}}
    findings = Findings(FinishedRun(make_run(tmp_path, points, limit_rows(points, [1.0]), methods=methods)))
    assert r"Observed & 2.5\% & 16\% & Expected & 84\% & 97.5\%" in latex_tables(findings)
    assert "Expected, 97.5% quantile" in hepdata.submission(findings)["limits_all_cls.yaml"]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_without_packages(run, tmp_path):
    shutil.copy(run[0] / "limits.tex", tmp_path)
    (tmp_path / "paper.tex").write_text(r"\documentclass{article}\begin{document}\input{limits}\end{document}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, input=b"")
    assert done.returncode == 0, done.stdout[-1000:]
