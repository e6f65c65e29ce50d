"""A rerun computes what an edit touched and no more, and gives the tables of a fresh run."""

import json
import os
import re
import shutil
import struct
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pipeline.support import (
    ASYMPTOTIC,
    ENVIRONMENT,
    WAY,
    WAYS,
    assert_same_tables,
    command,
    counting,
    facts,
    limits,
    missing,
    published,
    run_command,
    run_scan,
    tree,
    write,
)

import limitscan
from limitscan.config.methods import METHODS
from limitscan.errors import InputError
from limitscan.pipeline.plan import manifest
from limitscan.pipeline.plan.state import State
from limitscan.pipeline.plan.status import status
from limitscan.pipeline.store.clean import clean


@pytest.fixture
def out(tmp_path):
    """The output folder of `counting()`."""
    run_scan(write(tmp_path, counting()), tmp_path / "out")
    assert facts(tmp_path / "out").items() >= {"points": 3, "computed": 3, "failed": 0}.items()
    return tmp_path / "out"


def rerun(out, config):
    run_scan(write(out.parent, config), out)
    return facts(out)["computed_by_method"]


def test_an_edited_or_added_point_is_computed_alone(out):
    before = limits(out).observed
    assert rerun(out, counting({100: 4, 200: 12, 300: 9})) == {"cls": 1}
    assert list(limits(out).observed / before) == pytest.approx([1, 0.5, 1], rel=1e-3)
    assert rerun(out, counting({100: 4, 150: 5, 200: 12, 300: 9})) == {"cls": 1}


def test_an_added_method_is_computed_alone_and_a_renamed_one_not_at_all(out):
    assert rerun(out, counting(methods=ASYMPTOTIC | {"fc": {"calculator": "asymptotic"}})) == {"cls": 0, "fc": 3}
    assert rerun(out, counting(methods={"mine": {"method": "cls", "calculator": "asymptotic"}})) == {"mine": 0}
    assert set(limits(out).method) == {"mine"}


def test_a_removed_point_leaves_the_tables(out):
    assert rerun(out, counting({100: 4, 300: 9})) == {"cls": 0}
    assert list(limits(out).mass) == [100, 300]


def is_up_to_date(config, out):
    """A `WAY`'s command must then compute nothing. Snakemake may plan again for a new date alone."""
    assert not missing(config, out)
    was_so = State(config, out).is_up_to_date()
    if WAY:
        said = command(program=run_command(WAY, config, out), cwd=config.parent).stderr
        assert not re.search(r"Computing \d", said)
        assert State(config, out).is_up_to_date()
    return was_so


def test_a_touch_or_a_move_leaves_nothing_to_do(out, tmp_path_factory):
    (out.parent / "scan.yaml").touch()
    assert is_up_to_date(out.parent / "scan.yaml", out)
    moved = Path(shutil.move(out.parent, tmp_path_factory.mktemp("elsewhere")))
    assert is_up_to_date(moved / "scan.yaml", moved / "out")


def test_a_label_or_a_lost_file_redraws_but_never_refits(out):
    (out / "limits.csv").unlink()
    assert not is_up_to_date(out.parent / "scan.yaml", out)
    assert rerun(out, counting()) == {"cls": 0}
    labelled = write(out.parent, counting(figures={"labels": {"mass": "m"}}))
    labelled.write_text(f"# a comment\n{labelled.read_text()}")
    assert not is_up_to_date(labelled, out)


def workspace(signal):
    samples = [
        {"name": "b", "data": [28], "modifiers": [{"name": "n", "type": "normsys", "data": {"hi": 1.1, "lo": 0.9}}]},
        {"name": "s", "data": [signal], "modifiers": [{"name": "mu", "type": "normfactor", "data": None}]},
    ]
    return {
        "channels": [{"name": "sr", "samples": samples}],
        "observations": [{"name": "sr", "data": [30]}],
        "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }


def test_one_patch_of_a_patchset_is_computed_alone(tmp_path):
    (tmp_path / "base.json").write_text(json.dumps(workspace(1)))
    channel = {"histfactory": "base.json", "patchset": "patches.json"}
    config = write(tmp_path, {"channels": {"search": channel}, "methods": ASYMPTOTIC})
    for signals, computed in (([4, 6, 9], 3), ([4, 7, 9], 1)):
        patches = [
            {
                "metadata": {"name": f"p{mass}", "values": [mass]},
                "patch": [{"op": "replace", "path": "/channels/0/samples/1/data", "value": [signal]}],
            }
            for mass, signal in enumerate(signals)
        ]
        patchset = {"metadata": {"labels": ["mass"]}, "patches": patches, "version": "1.0.0"}
        (tmp_path / "patches.json").write_text(json.dumps(patchset))
        run_scan(config, tmp_path / "out")
        assert facts(tmp_path / "out")["computed"] == computed


def test_a_new_file_that_fits_a_pattern_is_a_new_point(tmp_path):
    config = write(tmp_path, {"channels": {"search": {"histfactory": "ws_{mass}.json"}}, "methods": ASYMPTOTIC})
    for points, mass in enumerate((100, 200), 1):
        (tmp_path / f"ws_{mass}.json").write_text(json.dumps(workspace(mass / 20)))
        run_scan(config, tmp_path / "out")
        assert facts(tmp_path / "out").items() >= {"points": points, "computed": 1}.items()


def test_a_folder_refuses_another_scan_of_the_same_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = write(tmp_path / "a", counting()), write(tmp_path / "b", counting())
    run_scan(first, None)
    run_scan(second, None)  # a copy is the same scan, until it is edited
    write(tmp_path / "b", counting({100: 4}))
    before = tree(tmp_path)
    for name in ("run", "clean", "status"):
        assert f"holds the results of another scan, {first}" in command(name, second, expect=2).stderr
    assert tree(tmp_path) == before
    (tmp_path / "results/scan/.limitscan/owner").unlink()
    run_scan(second, None)
    assert list(limits(tmp_path / "results/scan").mass) == [100]


def test_a_renamed_and_edited_config_keeps_its_folder(out):
    (out.parent / "scan.yaml").unlink()
    run_scan(write(out.parent, counting({100: 4, 400: 5}), "other.yaml"), out)
    assert facts(out).items() >= {"points": 2, "computed": 1}.items()


def test_a_copied_project_follows_an_absolute_path_into_the_original(tmp_path):
    config, table = counting(), tmp_path / "v1" / "signal.csv"
    config["channels"]["sr"]["signal"] = {"table": str(table), "column": "s"}
    write(tmp_path / "v1", config)
    table.write_text("mass,s\n100,4\n200,6\n300,9\n")
    run_scan(tmp_path / "v1/scan.yaml", tmp_path / "v1/out")
    shutil.copytree(tmp_path / "v1", tmp_path / "v2")
    table.write_text("mass,s\n100,8\n200,6\n300,9\n")
    assert not State(tmp_path / "v2/scan.yaml", tmp_path / "v2/out").is_up_to_date()
    run_scan(tmp_path / "v2/scan.yaml", tmp_path / "v2/out")
    assert list(limits(tmp_path / "v1/out").observed / limits(tmp_path / "v2/out").observed) == pytest.approx(
        [2, 1, 1], 1e-3
    )


@pytest.fixture
def upgrade(tmp_path_factory, monkeypatch):
    """Return a function that makes a library look newer."""

    def install(name, code=""):
        (folder := tmp_path_factory.mktemp("site")).joinpath(f"{name}-999.0.dist-info").mkdir()
        monkeypatch.syspath_prepend(folder)
        (folder / "sitecustomize.py").write_text(code)
        monkeypatch.setitem(ENVIRONMENT, "PYTHONPATH", f"{folder}{os.pathsep}{ENVIRONMENT['PYTHONPATH']}")
        forget()

    def forget():
        manifest.library_versions.cache_clear()
        manifest.code_digest.cache_clear()

    yield install
    forget()


@pytest.mark.parametrize("library", ["matplotlib", "mplhep", "pyarrow", "uproot"])
def test_a_new_library_redraws_but_never_refits(out, upgrade, library):
    upgrade(library)
    assert not is_up_to_date(out.parent / "scan.yaml", out)


def test_a_methods_new_version_is_computed_with_a_reason_and_only_clean_drops_the_old(out, upgrade, monkeypatch):
    monkeypatch.setitem(METHODS, "cls", METHODS["cls"]._replace(version=METHODS["cls"].version + 1))
    in_commands = f"M['cls'] = M['cls']._replace(version={METHODS['cls'].version})"
    upgrade("numpy", f"from limitscan.config.methods import METHODS as M; {in_commands}")
    note = run_scan(out.parent / "scan.yaml", out)[0]
    assert note.startswith("cls: this version of limitscan gives other numbers, so 3 stored results must be")
    assert facts(out)["computed"] == 3
    assert "Dropped 3 " in clean(State(out.parent / "scan.yaml", out))


def test_a_flipped_bit_in_any_private_file_never_changes_the_tables(out):
    before = published(out)
    for path in sorted(path for path in (out / ".limitscan").iterdir() if path.is_file() and path.stat().st_size):
        size = path.stat().st_size
        positions = [path.read_bytes().find(struct.pack(">d", 200)) + 2, *range(0, size, size // 5 + 1)]
        for position in positions[:2] if WAY else positions:
            content = bytearray(path.read_bytes())
            content[position % len(content)] ^= 1
            path.write_bytes(content)
            (out / "limits.csv").unlink()
            assert rerun(out, counting()) == {"cls": 0}
            assert published(out) | {Path("run.json"): b""} == before | {Path("run.json"): b""}, (path, position)


def test_a_folder_of_the_first_release_opens_and_after_a_run_equals_a_fresh_one(tmp_path):
    shutil.copytree(Path(__file__).with_name("released"), tmp_path, dirs_exist_ok=True)
    config, out = tmp_path / "scan.yaml", tmp_path / "results"
    assert len(stored := State(config, out).results) == 2
    assert limitscan.list_figures(out)
    assert "2 points" in status(State(config, out), 10)
    notes = run_scan(config, out, draw=True)
    assert bool(facts(out)["computed"]) == any("gives other numbers" in note for note in notes)
    assert stored.items() <= State(config, out).results.items()
    run_scan(config, tmp_path / "fresh", draw=True)
    assert published(out) | {Path("run.json"): b""} == published(tmp_path / "fresh") | {Path("run.json"): b""}


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
def test_commands_notice_an_edit_that_keeps_size_and_date(tmp_path, way):
    config, table, out = counting(figures={"views": []}), tmp_path / "signal.csv", tmp_path / "out"
    config["channels"]["sr"]["signal"] = {"table": "signal.csv", "column": "s"}
    run = run_command(way, write(tmp_path, config), out)
    for signal, computed in ((6, 3), (3, 1), (6, 0)):
        table.write_text(f"mass,s\n100,4\n200,{signal}\n300,9\n")
        os.utime(table, (1e9, 1e9))
        command(program=run, cwd=tmp_path)
        assert facts(out)["computed"] == computed
        assert limits(out).observed[1] == pytest.approx(limits(out).observed[0] * 4 / signal, rel=1e-3)
    (out / "curves.parquet").unlink()
    command(program=run, cwd=tmp_path)
    assert (out / "curves.parquet").exists()
    assert re.search("Nothing to be done|Everything is up to date", command(program=run, cwd=tmp_path).stderr)


def test_forcing_a_method_gets_past_the_store(out):
    run_scan(out.parent / "scan.yaml", out, force=["cls"])
    assert facts(out)["computed"] == 3


def test_a_truncated_store_loses_only_its_last_result(out):
    before = limits(out)
    (file,) = out.glob(".limitscan/store-*/results/*")
    file.write_bytes(file.read_bytes()[:-10])
    assert rerun(out, counting()) == {"cls": 1}
    assert limits(out).equals(before)


def test_a_store_of_another_format_is_not_read_and_is_cleaned_away(out):
    other = (out / ".limitscan/store-1").rename(out / ".limitscan/store-0")
    assert rerun(out, counting()) == {"cls": 3}
    clean(State(out.parent / "scan.yaml", out))
    assert not other.exists()


def test_bad_input_changes_nothing(out):
    def contents():
        """Plain Snakemake has begun its run, and its logs, when `plan` reads the config."""
        files = (path for path in out.rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in files if WAY != "snakemake" or "run" not in path.parts}

    before = contents()
    with pytest.raises(InputError, match="200"):
        rerun(out, counting({100: 4, 200: "many"}))
    assert contents() == before


def test_status_says_why_each_result_is_stale(out):
    config = counting({100: 4, 200: 7, 250: 8}, methods=ASYMPTOTIC | {"fc": {}})
    assert status(State(write(out.parent, config), out), 10).splitlines()[1:] == [
        "done: 1",
        "to do: 5",
        *("  a new method", "    mass 100, fc", "    mass 200, fc", "    mass 250, fc"),
        *("  its inputs changed (scan.yaml)", "    mass 200, cls"),
        *("  a new point", "    mass 250, cls"),
        "failed: 0",
    ]
    config = counting(methods={"cls": {"calculator": "asymptotic", "cl": 0.9}})
    assert "settings changed (cl)" in status(State(write(out.parent, config), out), 10)


def test_results_stay_stored_until_they_are_cleaned(out):
    rerun(out, counting({100: 4}))
    assert rerun(out, counting()) == {"cls": 0}
    assert "Dropped 2 " in clean(State(write(out.parent, counting({100: 4})), out))
    assert rerun(out, counting()) == {"cls": 2}


EDITS = st.one_of(
    st.tuples(st.just("signal"), st.sampled_from([100, 200, 300, 400]), st.sampled_from([None, 0, 4, 6, 9])),
    st.tuples(st.just("methods"), st.sampled_from(["cls", "fc"]), st.sampled_from([None, 0.9, 0.95])),
    st.tuples(st.just("other"), st.just("observed"), st.sampled_from([20, 30])),
    st.tuples(st.just("other"), st.sampled_from(["blind", "best", "quantity", "clean"]), st.booleans()),
)


def write_scan(folder, state):
    signal = {mass: value for mass, value in state["signal"].items() if value is not None} or {100: 1}
    levels = {name: cl for name, cl in state["methods"].items() if cl} or {"cls": 0.68}
    config = counting(signal, {name: {"cl": cl, "calculator": "asymptotic"} for name, cl in levels.items()})
    # Yields come from a table, so that some edits leave the config file as it was.
    (folder / "signal.csv").write_text("mass,s\n" + "".join(f"{mass},{value}\n" for mass, value in signal.items()))
    other = state["other"]
    config["channels"]["sr"] |= {"observed": other["observed"], "signal": {"table": "signal.csv", "column": "s"}}
    config["channels"]["tail"] = {"observed": 9, "signal": 3, "backgrounds": {"b": 10}}
    config["blind"] = other.get("blind", False)
    if other.get("best"):
        config["combinations"] = {"best": {"best_expected": ["sr", "tail"]}}
    if other.get("quantity"):
        config["quantity"] = {"reference": 2.5, "unit": "fb"}
    return write(folder, config)


@settings(max_examples=3 if WAY else 15)
@given(st.lists(EDITS, min_size=3, max_size=7))
def test_after_any_edits_the_tables_equal_a_fresh_runs(edits):
    state = {"signal": {100: 4, 200: 6}, "methods": {"cls": 0.95}, "other": {"observed": 30}}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run_scan(write_scan(folder, state), folder / "out")
        for step, (part, key, value) in enumerate(edits):
            state[part][key] = value
            config = write_scan(folder, state)
            if key == "clean":
                clean(State(config, folder / "out"))
            if WAY or not State(config, folder / "out").is_up_to_date():
                run_scan(config, folder / "out", slots=1 + step % 2)
        run_scan(config, folder / "fresh")
        assert facts(folder / "fresh")["failed"] == 0
        assert_same_tables(folder / "out", folder / "fresh")
