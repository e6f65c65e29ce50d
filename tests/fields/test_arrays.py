"""Values from NumPy's files and HDF5, and histograms of several dimensions."""

import h5py
import numpy as np
import pytest
import uproot

import limitscan

CUBE = np.arange(1.0, 25).reshape(2, 3, 4)  # made up
EDGES = [np.arange(n + 1.0) for n in CUBE.shape]


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("cube.npy", np.asfortranarray(CUBE.astype(">i4")))
    np.save("objects.npy", np.array([Trap()]), allow_pickle=True)
    holed = np.where(CUBE == 7, np.nan, CUBE)
    np.savez_compressed("all.npz", s10=CUBE, s20=3 * CUBE, turned=CUBE.T, holed=holed, text=["a"], trap=[Trap()])
    np.savez("rows.npz", s10=[4.0, 0, 0], s30=[0, 0, 4.0])
    with h5py.File("all.h5", "w") as file:
        file.create_dataset("sr/cube", data=CUBE.astype("f4"), compression="gzip")
        file["elsewhere"] = h5py.ExternalLink("other.h5", "/x")
    with uproot.recreate("all.root") as file:
        file["cube"], file["moved"] = (CUBE, *EDGES), (CUBE, EDGES[0], EDGES[1] + 0.5, EDGES[2])
        file["plane"] = (CUBE.reshape(6, 4), np.arange(7.0), EDGES[2])


def channel(signal, background=None, mass=10):
    background = background or {"array": "cube.npy"}
    given = {"observed": {"array": "cube.npy"}, "signal": signal, "backgrounds": {"b": background}}
    return limitscan.load({"points": {"mass": [mass]}, "channels": {"c": given}}).model().channels[0]


@pytest.mark.parametrize(
    "value",
    [
        {"array": "cube.npy"},
        {"array": "all.npz", "name": "s{mass}"},
        {"array": "all.npz", "name": "s20", "scale": 1 / 3},
        {"array": "all.h5", "name": "/sr/cube"},
        {"array": "all.h5"},
        {"root": "all.root", "histogram": "cube"},
    ],
)
def test_every_format_gives_the_bins_with_the_last_axis_fastest(value):
    assert channel(value).samples[0].yields == pytest.approx(np.arange(1, 25))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"array": "objects.npy"}, "objects.npy .* pickled"),
        ({"array": "all.npz", "name": "trap"}, "all.npz .* pickled"),
        ({"array": "all.npz", "name": "text"}, "all.npz: text holds <U1"),
        ({"array": "all.npz", "name": "holed"}, r"all.npz: holed\[0, 1, 2\] is not a finite number"),
        ({"array": "all.npz", "name": "turned"}, "signal has 4 × 3 × 2 bins, but channels.c.observed has 2 × 3 × 4"),
        ({"array": "all.npz", "name": "s15"}, "all.npz has no array s15"),
        ({"array": "all.npz"}, "name is missing"),
        ({"array": "all.h5", "name": "elsewhere"}, "all.h5 has no array elsewhere"),
        ({"array": "all.root"}, "an array is read from"),
        ({"array": "rows.npz", "name": "s10"}, "signal has 3 bins, but observed has 24"),
        ({"root": "all.root", "histogram": "plane"}, "signal has 6 × 4 bins, but .* has 2 × 3 × 4"),
    ],
)
def test_bad_arrays_are_refused(value, message):
    with pytest.raises(limitscan.InputError, match=message):
        channel(value)


def test_the_edges_of_every_axis_must_agree():
    with pytest.raises(limitscan.InputError, match=r"b has a bin edge at 0\.5, where channels\.c\.signal has 0"):
        channel({"root": "all.root", "histogram": "cube"}, {"root": "all.root", "histogram": "moved"})


def test_only_rows_of_bins_move_between_masses():
    signal = {"yields": {"array": "rows.npz", "name": "s{mass}"}, "interpolate": True}
    given = {"observed": [0] * 3, "signal": signal, "backgrounds": {}}
    model = limitscan.load({"points": {"mass": [20]}, "channels": {"c": given}}).model()
    assert model.channels[0].samples[0].yields == pytest.approx([0, 4, 0])
    with pytest.raises(limitscan.InputError, match="several dimensions"):
        channel(signal | {"yields": {"array": "all.npz", "name": "s{mass}"}}, mass=15)


def test_events_may_be_an_array():
    def counts(events):
        given = {"edges": [0, 1, 9], "observed": {"events": events}, "signal": [1, 1], "backgrounds": {}}
        return limitscan.load({"channels": {"c": given}}).model().channels[0].observed.tolist()

    assert counts({"array": "rows.npz", "name": "s10", "scale": 2}) == [2, 1]
    with pytest.raises(limitscan.InputError, match=r"events: cube\.npy has 3 dimensions"):
        counts({"array": "cube.npy"})
