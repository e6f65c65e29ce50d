"""Which points a scan has, and which rows of a table are theirs."""

import json
import pickle

import pytest
from by_hand import expected, refusal, scan_in

from limitscan import InputError
from limitscan.inputs.scan import Scan
from limitscan.inputs.summary import summarise
from limitscan.model.codec import digest

COUNT = "channels: {sr: {observed: 1, signal: 1, backgrounds: {b: 1}}}\n"
FROM_TABLE = "channels: {sr: {observed: 1, signal: {table: t.csv, column: sig}, backgrounds: {b: 0}}}\n"


def signals(scan):
    return [expected(model, mu=1).tolist() for _, _, model in scan.models()]


@pytest.mark.parametrize(("start", "step"), [(4100000000, 1), (4.1, 1e-10), (-1e-20, 1e-30)])
def test_close_points_stay_apart_and_find_their_own_rows(tmp_path, start, step):
    values = [start + k * step for k in range(5)]
    table = "f,sig\n" + "".join(f"{value!r},{k + 1}\n" for k, value in enumerate(values))
    assert signals(scan_in(tmp_path, f"points: {{f: {values}}}\n" + FROM_TABLE, t_csv=table)) == [
        [1],
        [2],
        [3],
        [4],
        [5],
    ]
    assert signals(scan_in(tmp_path, f"points: {{f: [{values[2]}]}}\n" + FROM_TABLE)) == [[3]]
    without_third = table.replace(f"{values[2]!r},3\n", "")
    assert "has nothing for" in refusal(tmp_path, f"points: {{f: {values}}}\n" + FROM_TABLE, t_csv=without_third)


def test_a_number_is_the_same_after_arithmetic_or_printing(tmp_path):
    assert len(scan_in(tmp_path, f"points: {{f: [0.3, {0.1 + 0.2}]}}\n" + COUNT).points) == 1
    text = "points: {f: {from: 1, to: 10, count: 3, log: true}}\n" + FROM_TABLE
    assert signals(scan_in(tmp_path, text, t_csv="f,sig\n1,1\n3.16227766,2\n10,3\n")) == [[1], [2], [3]]
    assert "12th digit" in refusal(tmp_path, "points: {f: {from: 1e15, to: 1000000000000005, step: 1}}\n" + COUNT)


def blind(table):
    signal = "{table: t.csv, column: sig}" if "sig" in table else 1
    return f"points: {{table: t.csv}}\nblind: true\nchannels: {{sr: {{signal: {signal}, backgrounds: {{}}}}}}"


@pytest.mark.parametrize(
    ("table", "axes"),
    [
        ("data,mass,sig\n4317,500,9\n1288,750,5\n", ("mass",)),
        ("mass,N_obs,sig\n500,4317,9\n500,7,9\n750,1288,5\n750,3,5\n", ("mass",)),
        ("mass,run2,sig\n500,4317,9\n750,1288,5\n", ("mass",)),
        ("mass,observed\n500,4317\n750,1288\n", ("mass",)),
        ("m1,m2,sig\n500,0,9\n500,100,8\n750,0,5\n", ("m1", "m2")),
        ("mass,g,sig\n500,0.1,9\n500,0.2,8\n750,0.1,5\n", ("mass", "g")),
        ("mass,ctau\n500,1\n500,10\n750,1\n", ("mass", "ctau")),
    ],
)
def test_blinded_data_are_no_axis(tmp_path, table, axes):
    scan = scan_in(tmp_path, blind(table), t_csv=table)
    assert scan.axes == axes
    assert "4317" not in summarise(scan)


@pytest.mark.parametrize(
    "table",
    [
        "seen,mass,sig\n4317,500,9\n1288,750,5\n",
        "mass,seen,sig\n500,4317,9\n500,7,9\n750,1288,5\n750,3,5\n",
        "mass,seen\n500,4317.5\n750,1288.5\n",
    ],
)
def test_a_blind_scan_asks_about_a_column_that_may_hold_data(tmp_path, table):
    message = refusal(tmp_path, blind(table), t_csv=table)
    assert "is seen an axis" in message and "4317" not in message
    assert scan_in(tmp_path, blind(table).replace("t.csv}", "t.csv, axes: {mass: mass}}")).axes == ("mass",)


def test_points_are_dropped_by_some_or_all_of_their_coordinates(tmp_path):
    text = "points: {m1: [1, 2, 3], m2: [0, 5]}\n" + COUNT
    scan = scan_in(tmp_path, text + "drop_points: [{m1: 1.0, m2: 5}, {m1: 2}]")
    assert [tuple(point.values()) for point in scan.points] == [(1, 0), (3, 0), (3, 5)]
    assert "drop_points: the scan has no point with m1 7" in refusal(tmp_path, text + "drop_points: [{m1: 7}]")
    assert "drop_points: m3 is not an axis" in refusal(tmp_path, text + "drop_points: [{m3: 7}]")
    assert "no point is left" in refusal(tmp_path, text + "drop_points: [{m2: 0}, {m2: 5}]")


def test_added_points_are_ordinary_points(tmp_path):
    text = "points: {mass: [1, 3]}\n" + FROM_TABLE.replace("t.csv", "'t{mass}.csv'")
    listed = scan_in(tmp_path, text, **{f"t{mass}_csv": f"sig\n{mass}\n" for mass in (1, 2.5, 3)})
    scan = Scan(listed._document, listed.sources, listed.path, added=[{"mass": "2.5"}])
    assert (scan.added, signals(scan)) == ([1], [[1], [2.5], [3]])


def test_a_scan_can_be_pickled_and_notices_a_changed_file(tmp_path):
    scan = scan_in(tmp_path, "points: {mass: [1.50, 2]}\n" + FROM_TABLE, t_csv="mass,sig\n1.5,3\n2,4\n")
    copy, model = pickle.loads(pickle.dumps((scan, scan.model(mass=2))))
    assert digest(copy.model(mass=2)) == digest(model) == digest(scan.model(mass=2))
    assert copy.describe(copy.points[0]) == "mass 1.50"
    (tmp_path / "t.csv").write_text("mass,sig\n1.5,3\n2,5\n")
    with pytest.raises(InputError, match="changed"):
        pickle.loads(pickle.dumps(scan))


def test_check_adds_up_no_gaussian_measurements(tmp_path):
    text = "channels: {c: {observed: [10, 20], covariance: [[4, 3], [3, 9]], signal: [1, 1]}}"
    assert "c: 2 bins, Gaussian measurements;" in summarise(scan_in(tmp_path, text))


def test_a_broken_point_of_a_patchset_is_dropped(tmp_path):
    background = {"name": "b", "data": [5.0], "modifiers": []}
    workspace = {
        "channels": [{"name": "sr", "samples": [background]}],
        "observations": [{"name": "sr", "data": [5]}],
        "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }

    def patch(mass, yields):
        signal = {"name": "s", "data": yields, "modifiers": [{"name": "mu", "type": "normfactor", "data": None}]}
        change = {"op": "add", "path": "/channels/0/samples/1", "value": signal}
        return {"metadata": {"name": f"m{mass}", "values": [mass]}, "patch": [change]}

    metadata = {"description": "made up", "digests": {"md5": ""}, "labels": ["m"], "references": {}}
    patchset = {"metadata": metadata, "patches": [patch(1, [1, 1]), patch(2, [2]), patch(3, [3])], "version": "1.0.0"}
    text = "channels: {a: {histfactory: w.json, patchset: p.json, verify: false}}\n"
    assert refusal(tmp_path, text, w_json=json.dumps(workspace), p_json=json.dumps(patchset))
    assert signals(scan_in(tmp_path, text + "drop_points: [{m: 1}]")) == [[7], [8]]
