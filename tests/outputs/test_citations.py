"""A run cites the papers of what it used, and no others."""

import re

import pytest
import yaml
from click.testing import CliRunner
from made_up_runs import limit_rows, make_run
from pipeline.support import ROOT, counting, run_here, write

import limitscan
from limitscan.cli import main
from limitscan.inputs.ingredients import ingredients
from limitscan.outputs.documents.citations.used import cited
from limitscan.outputs.run import FinishedRun

SAMPLES = ROOT / "tests/samples"
FORMULAE, REWEIGHTED = "asymptotic formulae", "reweighted toys"


def typed(signal=(3, 1), **background):
    return {"observed": [9, 4], "signal": signal, "backgrounds": {"b": {"yields": [8, 5], **background}}}


@pytest.mark.parametrize(
    ("channel", "expected"),
    [
        (typed(), []),
        (typed(mc_errors=[1, 1]), ["MC statistics"]),
        (typed(uncertainties={"sideband": {"control_events": [20, 10]}}), []),
        (typed(covariance=[[2, 1], [1, 2]]), ["simplified likelihood"]),
        (typed({100: [3, 1], 200: [1, 3]}) | {"interpolate": True}, ["template interpolation"]),
        ({"observed": 9, "signal": {100: 3, 200: 1}, "backgrounds": {"b": 8}, "interpolate": True}, []),
        ({"datacard": SAMPLES / "abcd.txt"}, ["datacards"]),
        ({"datacard": SAMPLES / "templates.txt"}, ["MC statistics", "datacards"]),
        ({"datacard": SAMPLES / "workspace_cards/envelope.txt"}, ["datacards", "discrete profiling"]),
        ({"histfactory": SAMPLES / "background.json", "poi": "mu_top"}, ["HistFactory", "MC statistics"]),
        ({"workspace": SAMPLES / "workspaces/peaks.root"}, ["RooFit models"]),
    ],
)
def test_formats_and_techniques_are_found_in_the_models(channel, expected):
    scan = limitscan.load(
        {"points": {"mass": [250 if "templates.txt" in str(channel) else 125]}, "channels": {"one": channel}}
    )
    assert ingredients(scan.config, [scan.model()]) == expected


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ({"method": "cls", "calculator": "asymptotic"}, {"CLs", FORMULAE}),
        ({"method": "cls", "calculator": "toys", "precision": 0.1}, {"CLs", REWEIGHTED, "frequentist toys"}),
        ({"method": "cls", "calculator": "toys", "nuisances": "hybrid"}, {"CLs", REWEIGHTED, "hybrid toys"}),
        (
            {"method": "fc", "calculator": "asymptotic", "power": 0.16},
            {"unified intervals", FORMULAE, "power constraint"},
        ),
        ({"method": "profile_likelihood"}, {"Wilks' theorem", FORMULAE}),
        ({"method": "confidence_region", "calculator": "asymptotic"}, {"Wilks' theorem"}),
        ({"method": "diagnostics", "parts": "goodness_of_fit"}, {FORMULAE, "goodness of fit"}),
        ({"method": "diagnostics", "parts": "pulls"}, {FORMULAE}),
    ],
)
def test_a_method_cites_its_calculator(method, expected, tmp_path):
    run_here(write(tmp_path, counting({100: 4.0}, {"mine": method})), tmp_path / "out")
    assert set(cited(FinishedRun(tmp_path / "out"))) == expected


@pytest.mark.parametrize("look_elsewhere", [True, False])
def test_gross_and_vitells_go_with_a_global_p_value(look_elsewhere, tmp_path):
    config = yaml.safe_load((ROOT / "config/examples/discovery.yaml").read_text(encoding="utf-8"))
    config["methods"] = {"discovery": {"calculator": "asymptotic", "look_elsewhere": look_elsewhere}}
    run_here(write(tmp_path, config), tmp_path / "out")
    assert ("look-elsewhere effect" in cited(FinishedRun(tmp_path / "out"))) == look_elsewhere


@pytest.mark.parametrize(("most_events", "years"), [(0, [2002]), (None, [2002, 2007])])
def test_the_maximum_gap_needs_only_yellins_first_paper(most_events, years, tmp_path):
    points, methods = {"mass": [1.0]}, {"cls": {"method": "optimum_interval", "most_events": most_events}}
    run = FinishedRun(make_run(tmp_path, points, limit_rows(points, [1.0], calculator="tables"), methods=methods))
    assert [paper.year for papers in cited(run).values() for paper in papers] == years


def test_a_method_without_a_result_is_not_cited(tmp_path):
    points = {"mass": [1.0]}
    assert cited(FinishedRun(make_run(tmp_path, points, limit_rows(points, [float("nan")])))) == {}


def test_the_summary_report_and_bibtex_follow_what_auto_chose(tmp_path):
    """One count on a known background is summed exactly, so neither the formulae nor toys are cited."""
    config = {"channels": {"sr": {"observed": 2, "signal": 1, "backgrounds": {"b": 3.5}}}, "methods": ["cls"]}
    run_here(write(tmp_path, config), out := tmp_path / "out", draw=True)
    summary, report, bibtex = ((out / n).read_text("utf-8") for n in ("summary.txt", "report.html", "citations.bib"))
    assert summary.endswith("citations.bib:\n  Junk 1999, Read 2002 (CLs)\n")
    assert re.findall(r"doi:([^<]+)", report) == ["10.1016/S0168-9002(99)00498-2", "10.1088/0954-3899/28/10/313"]
    assert re.findall(r"^@\w+\{(\w+),", bibtex, re.MULTILINE) == ["limitscan", "Junk1999", "Read2002"]
    assert bibtex.count("{") == bibtex.count("}")


def test_the_command_and_the_citation_file_have_the_packages_version():
    assert CliRunner().invoke(main, ["--version"]).output.split()[-1] == limitscan.__version__
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))["version"] == limitscan.__version__
