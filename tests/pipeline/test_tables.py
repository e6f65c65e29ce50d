import csv
from math import inf
from types import SimpleNamespace

import pandas as pd
import pyarrow.parquet
import pytest
from pipeline.support import assert_same_tables, counting, facts, limits, run_here, write

from limitscan.config.methods import Method, MethodSettings
from limitscan.errors import FitError, InputError
from limitscan.pipeline.gather import columns
from limitscan.pipeline.plan.state import State
from limitscan.pipeline.plan.status import status
from limitscan.results import Limit

TRIAL = {"trial": {}}
PROMISED_COLUMNS = {
    *("mass", "combination", "method", "cl", "calculator", "nuisances", "expected_from", "observed", "observed_lower"),
    *("expected_m2", "expected_m1", "expected", "expected_p1", "expected_p2", "sensitivity", "observed_error"),
    *("expected_error", "cls_observed", "cls_expected", "mu_hat", "chosen", "status", "message"),
}


def signal_of(model):
    return float(sum(s.yields.sum() for channel in model.channels for s in channel.samples if s.is_signal))


def inverse_signal(model, settings, bank):
    """A made-up limit that is easy to foresee: 36 / signal expected, and the data / signal observed."""
    signal, data = signal_of(model), float(model.channels[0].observed[0])
    curves = {"mu": [1, 2], "observed": [signal, None]}
    values = {"observed": data / signal, "expected": (36 / signal,) * 5} if signal else {"observed": inf}
    return Limit(
        cl=settings.cl, calculator="made up", expected_from="prefit", details=lambda: {"curves": curves}, **values
    )


def failing_at(*signals):
    def compute(model, settings, bank):
        if signal_of(model) in signals:
            raise FitError("no minimum")
        return inverse_signal(model, settings, bank)

    return compute


def tables(**given):
    return SimpleNamespace(tables=lambda: given)


def test_a_failed_point_has_a_reason_and_is_tried_again(tmp_path, add_method):
    config, out = write(tmp_path, counting(methods=TRIAL)), tmp_path / "out"
    add_method(failing_at(6))
    run_here(config, out)
    assert facts(out).items() >= {"computed": 2, "failed": 1}.items()
    assert list(limits(out).status) == ["ok", "failed", "ok"]
    assert limits(out).loc[1, ["cl", "message"]].tolist() == [0.95, "no minimum"]
    assert status(State(config, out), 10).endswith("failed: 1\n  no minimum\n    mass 200, trial")
    add_method(inverse_signal)
    run_here(config, out)
    assert facts(out).items() >= {"computed": 1, "failed": 0}.items()
    assert list(limits(out).observed) == [30 / 4, 30 / 6, 30 / 9]


def test_columns_and_their_types_are_the_same_when_every_point_failed(tmp_path, add_method):
    config = write(tmp_path, counting(methods=TRIAL, quantity={"reference": 2}))
    add_method(lambda *_: 1 / 0)
    run_here(config, tmp_path / "bad")
    add_method(inverse_signal)
    run_here(config, tmp_path / "good")
    good, bad = (pyarrow.parquet.read_schema(tmp_path / name / "limits.parquet") for name in ("good", "bad"))
    assert good == bad
    assert set(good.names) > PROMISED_COLUMNS
    assert good.metadata[b"limitscan_format"] == b"1"
    assert set(limits(tmp_path / "bad").message) == {"ZeroDivisionError: division by zero"}


def test_quantity_and_derived_columns(tmp_path, add_method):
    add_method(inverse_signal)
    quantity = {"reference": {100: 5, 200: 7, 300: 2}, "power": 2}
    config = counting({100: 4, 200: 9, 300: 0}, TRIAL, quantity=quantity, derived={"half": "mass / 2"})
    run_here(write(tmp_path, config), tmp_path / "out")
    table = limits(tmp_path / "out")
    assert list(table.half) == [50, 100, 150]
    assert list(table.quantity_expected[:2]) == pytest.approx([5 * 3, 7 * 2])
    assert table.quantity_observed[2] == inf


def test_best_expected_ignores_the_data_and_needs_every_member(tmp_path, add_method):
    add_method(failing_at(9))
    config = counting(methods=TRIAL, combinations={"best": {"best_expected": ["sr", "lucky"]}})
    config["channels"]["lucky"] = {"observed": 1, "signal": 5, "backgrounds": {"b": 8}}
    run_here(write(tmp_path, config), tmp_path / "out")
    best = limits(tmp_path / "out").query("combination == 'best'")
    assert list(best.chosen[:2]) == ["lucky", "sr"]
    assert list(best.observed[:2]) == [1 / 5, 30 / 6]
    assert best[["status", "message"]].iloc[2].tolist() == ["failed", "sr: no minimum"]


def test_users_text_stays_text_in_a_spreadsheet(tmp_path, add_method):
    add_method(inverse_signal)
    config = counting(methods={"@label": {"method": "trial"}}, combinations={"=1+1": ["sr"]})
    config["points"] |= {"model": ["-a", 'b,"c"'], "shift": [-1.5]}
    config["channels"]["sr"]["signal"] = 4
    run_here(write(tmp_path, config), tmp_path / "out")
    with (tmp_path / "out" / "limits.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [rows[0][name] for name in ("model", "shift", "combination", "method")] == [
        "'-a",
        "-1.5",
        "'=1+1",
        "'@label",
    ]
    assert rows[1]["model"] == 'b,"c"'
    assert set(limits(tmp_path / "out").combination) == {"=1+1"}


def test_an_axis_keeps_a_name_that_a_result_also_has(tmp_path, add_method):
    add_method(inverse_signal)
    run_here(write(tmp_path, counting(methods=TRIAL, points={"mu": [100, 200, 300]})), tmp_path / "out")
    curves = pd.read_parquet(tmp_path / "out" / "curves.parquet")
    assert list(curves.mu) == [100, 100, 200, 200, 300, 300]
    assert list(curves.mu_) == [1, 2] * 3


def test_tables_do_not_depend_on_how_rows_are_batched(tmp_path, add_method, monkeypatch):
    def uneven(model, settings, bank):
        cells = {4: {"a": [None]}, 6: {"b": [1, 2], "a": ["x", "y"]}, 9: {"b": [0.5]}}[signal_of(model)]
        return tables(limits={"status": ["ok"]}, more=cells)

    add_method(uneven)
    config = write(tmp_path, counting(methods=TRIAL))
    run_here(config, tmp_path / "whole")
    monkeypatch.setattr(columns, "_BATCH", 1)
    run_here(config, tmp_path / "batched")
    assert_same_tables(tmp_path / "whole", tmp_path / "batched")
    more = pyarrow.parquet.read_table(tmp_path / "whole" / "more.parquet", columns=["mass", "a", "b"])
    assert more.to_pydict() == {"mass": [100, 200, 200, 300], "a": [None, "x", "y", None], "b": [None, 1, 2, 0.5]}


def test_a_joint_result_follows_every_point(tmp_path, add_method):
    def shares(models, points, settings, bank):
        signals = [signal_of(model) for model in models]
        own = {"point": list(range(len(models))), "share": [signal / sum(signals) for signal in signals]}
        return tables(trial=own, overall={"heaviest": [points[-1]["mass"]]})

    entry = Method(MethodSettings, "trial", joint=lambda settings: True)
    add_method(lambda *_: tables(trial={"status": ["ok"]}), entry=entry, compute_joint=shares)
    for signal, expected in (({100: 1, 200: 3, 300: 4}, [1 / 8, 3 / 8, 4 / 8]), ({100: 1, 200: 3}, [1 / 4, 3 / 4])):
        run_here(write(tmp_path, counting(signal, TRIAL)), tmp_path / "out")
        assert list(pd.read_parquet(tmp_path / "out" / "trial.parquet").share) == expected
        assert list(pd.read_parquet(tmp_path / "out" / "overall.parquet").heaviest) == [max(signal)]
    assert facts(tmp_path / "out")["computed"] == 0


def test_a_method_can_run_on_chosen_points(tmp_path, add_method):
    class Settings(MethodSettings):
        at: tuple[dict[str, float | str], ...] = ()

    add_method(lambda *_: tables(limits={"status": ["ok"]}), entry=Method(Settings))
    for masses in ([200], [200, 300]):
        config = counting(methods={"trial": {"at": [{"mass": mass} for mass in masses]}})
        run_here(write(tmp_path, config), tmp_path / "out")
        assert list(limits(tmp_path / "out").mass) == masses
        assert facts(tmp_path / "out")["computed"] == 1
    with pytest.raises(InputError, match=r"methods\.trial\.at: the scan has no point with mass 250"):
        run_here(write(tmp_path, counting(methods={"trial": {"at": [{"mass": 250}]}})), tmp_path / "out")


def test_best_expected_picks_nothing_where_nothing_is_expected(tmp_path):
    methods = {"classical": {"side": "lower"}, "model_independent": {}}
    config = counting(methods=methods, combinations={"best": {"best_expected": ["sr", "lucky"]}})
    config["channels"]["lucky"] = {"observed": 9, "signal": 5, "backgrounds": {"b": 1}}
    run_here(write(tmp_path, config), tmp_path / "out", draw=True)
    for table in ("limits", "model_independent"):
        assert set(pd.read_parquet(tmp_path / "out" / f"{table}.parquet").combination) == {"sr", "lucky"}
