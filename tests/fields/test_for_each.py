"""Channels from the rows of a table, and their toys."""

import numpy as np
import pytest
import yaml

import limitscan
from limitscan.inputs.summary import summarise
from limitscan.statistics.toys.pooling import pooled

# Made up.
RUNS = "run,exposure,signal,width\nA,2,0.5,1.0\nB,3,0.9,1.4\nC,1,0.2,2\n"
EVENTS = "run,energy\nA,39.5\nC,12\nA,70\n"
CONFIG = """
channels:
  ge:
    for_each: {table: runs.csv, column: run, derived: {twice: 2 * Signal}}
    edges: [0, 100]
    unbinned: true
    observed: {events: {table: events.csv, column: energy}}
    signal: {shape: gaussian, position: 40, width: {width}, yields: "{twice}", uncertainties: {"eff_{run}": 20%}}
    backgrounds:
      flat: {yields: {table: runs.csv, column: exposure}, uncertainties: {index: free}}
"""


@pytest.fixture
def load(tmp_path):
    def load(config=CONFIG, runs=RUNS, events=EVENTS):
        for name, text in (("scan.yaml", config), ("runs.csv", runs), ("events.csv", events)):
            (tmp_path / name).write_text(text, encoding="utf-8")
        return limitscan.load(tmp_path / "scan.yaml")

    return load


def rise(model, mu=3):
    return limitscan.fit(model, fixed={"mu": mu}).nll - limitscan.fit(model, fixed={"mu": 0}).nll


def test_rows_are_the_channels_that_one_would_type(load):
    def typed(run, exposure, signal, width, events):
        peak = {"shape": "gaussian", "position": 40, "width": width, "yields": signal}
        return {
            "edges": [0, 100],
            "unbinned": True,
            "observed": {"events": events},
            "signal": peak | {"uncertainties": {f"eff_{run}": "20%"}},
            "backgrounds": {"flat": {"yields": exposure, "uncertainties": {"index": "free"}}},
        }

    rows = [("A", 2, 1.0, 1.0, [39.5, 70]), ("B", 3, 1.8, 1.4, []), ("C", 1, 0.4, 2, [12])]
    by_hand, model = limitscan.load({"channels": {row[0]: typed(*row) for row in rows}}).model(), load().model()
    assert [channel.name for channel in model.channels] == ["ge_A", "ge_B", "ge_C"]
    assert model.parameters == by_hand.parameters
    assert rise(model) == pytest.approx(rise(by_hand), abs=1e-9)


@pytest.mark.parametrize(
    ("blind", "has_data"), [("ge", [False] * 3), ("ge_A", [False, True, True]), ("false", [True] * 3)]
)
def test_the_entry_or_one_row_can_be_blind(load, blind, has_data):
    assert [c.observed is not None for c in load(f"{CONFIG}blind: {blind}").model().channels] == has_data


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"events": EVENTS + "D,5\n"}, "events.csv, line 5, column run: runs.csv has no 'D'"),
        ({"events": "energy\n39.5\n"}, "observed is the same for every row"),
        ({"events": "run,energy\nA,39500\n"}, "ge_A.observed: left out 1 event outside 0 to 100: 39500. No event"),
        ({"runs": RUNS + "B,1,1,1\n"}, "runs.csv, line 5, column run comes twice"),
        ({"runs": RUNS.replace("1.4", "")}, "runs.csv, line 3, column width: the cell is empty"),
        ({"runs": RUNS.replace("1.4", "-1")}, "channels.ge_B.signal.width is -1"),
        ({"config": CONFIG.replace("eff_{run}", "eff_{rnu}")}, "runs.csv has no column rnu"),
        ({"config": CONFIG + "points: {width: [1, 2]}"}, "both an axis and a column"),
    ],
)
def test_slips_are_refused(load, change, message):
    with pytest.raises(limitscan.InputError, match=message):
        load(**change).model()


def test_a_row_may_have_its_only_event_outside_the_range(load):
    assert "ge_C.observed: left out 1 event outside 0 to 100: 112" in summarise(
        load(events=EVENTS.replace("12", "112"))
    )


@pytest.mark.parametrize("uncertainty", ["eff", "eff_{run}"])
@pytest.mark.parametrize("blind", [[], [{"channel": "ge", "range": [38, 43]}]])
def test_pooled_nodes_keep_the_likelihood_and_the_sensitivity(load, uncertainty, blind):
    runs = RUNS + "".join(f"R{k},{1 + k % 3},0.{k},{1 + k / 10}\n" for k in range(1, 14))
    model = load(CONFIG.replace("eff_{run}", uncertainty) + yaml.safe_dump({"blind": blind}), runs).model()
    small = pooled(model)
    assert sum(c.n_bins for c in small.channels) < sum(c.n_bins for c in model.channels) / 4
    assert blind or rise(small) == pytest.approx(rise(model), abs=1e-5)
    one, other = (limitscan.cls_limit(m, calculator="asymptotic").expected for m in (small, model))
    assert one == pytest.approx(other, rel=1e-3)


def test_methods_with_toys_take_the_pooled_model(load):
    runs = RUNS + "".join(f"R{k},1,1,1\n" for k in range(13))
    model = load(CONFIG.replace("eff_{run}", "eff"), runs).model()
    small = pooled(model)
    assert limitscan.hypotest(model, 0.2, toys=50).cls == limitscan.hypotest(small, 0.2, toys=50).cls
    assert limitscan.confidence_region(model, calculator="asymptotic").best["mu"] == pytest.approx(
        limitscan.confidence_region(small, calculator="asymptotic").best["mu"], rel=1e-3
    )


def test_a_peak_that_moves_is_not_pooled(load):
    runs = RUNS + "".join(f"R{k},1,1,1\n" for k in range(13))
    model = load(CONFIG.replace("position: 40", "position: 40, scale_uncertainties: {scale: 1%}"), runs).model()
    assert np.array_equal(*([channel.n_bins for channel in m.channels] for m in (model, pooled(model))))


GERDA = """
channels:
  partition:
    for_each: {table: partitions.csv, column: partition}
    edges: [1930, 2190]
    gaps: [[2098.511, 2108.511], [2113.513, 2123.513]]
    unbinned: true
    observed: {events: {table: events.csv, column: energy}}
    signal: {shape: gaussian, position: "{position}", width: "{width}", yields: "{signal}"}
    backgrounds:
      flat: {yields: "{exposure}", uncertainties: {background_index: free}}
methods: [fc]
quantity: {reference: 1e26, power: -1, unit: yr}
"""


def test_gerda(experiment):
    """Phase II. Plain toys in NumPy give a half-life above 1.45e26 years."""
    model = experiment("gerda", GERDA).model()
    found = limitscan.fc_interval(model)
    assert (len(model.channels), found.calculator, found.lower) == (383, "toys", 0)
    assert 1e26 / found.upper == pytest.approx(1.45e26, rel=0.04)


def test_a_row_may_have_no_event_that_passes_a_cut(load):
    events = "run,energy,cut\nA,39.5,pass\nC,12,fail\n"
    model = load(CONFIG.replace("column: energy", "column: energy, where: {cut: pass}"), events=events).model()
    assert [channel.observed.sum() for channel in model.channels] == [1, 0, 0]


@pytest.mark.parametrize(
    "errors",
    [{"covariance": [[4, 3], [3, 9]]}, {"sigma": 2, "fractional_covariance": {"matrix": [[1, 0.5], [0.5, 1]]}}],
)
def test_each_row_keeps_its_correlations(load, errors):
    def measured(exposure):
        return {"observed": [exposure, 1], "signal": [1, 2], **errors}

    rows = measured("{exposure}") | {"for_each": {"table": "runs.csv", "column": "run"}}
    by_rows, typed = ({"ge": rows}, {run: measured(x) for run, x in zip("ABC", (2, 3, 1), strict=True)})
    found, expected = (rise(load(yaml.safe_dump({"channels": given})).model()) for given in (by_rows, typed))
    assert found == pytest.approx(expected)
