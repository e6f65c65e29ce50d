import json
import shutil
import tempfile
from pathlib import Path

import pytest

from limitscan.pipeline.store.folder import Folder, default_folder, write_atomically
from limitscan.pipeline.store.publish import Publisher


def publish(root, files):
    folder = Folder(root)
    folder.discard(folder.staging)
    for name, text in files.items():
        (folder.staging / name).parent.mkdir(parents=True, exist_ok=True)
        (folder.staging / name).write_text(text)
    Publisher(folder).publish("stamp")
    files = json.dumps({"files": Publisher(folder).written.files})
    write_atomically(root / "run.json", files.encode(), scratch=folder.private)


def visible(root):
    files = (path for path in root.rglob("*") if path.is_file() and ".limitscan" not in path.parts)
    return {path.relative_to(root).as_posix(): path.read_text() for path in files if path.name != "run.json"}


@pytest.mark.parametrize("lose_private_part", [False, True])
def test_stale_files_go_and_other_peoples_stay(tmp_path, lose_private_part):
    publish(tmp_path, {"limits.csv": "old", "figures/fc.pdf": "fc", "figures/x.svg": "x", "hepdata/t.yaml": "t"})
    (tmp_path / "figures" / "mine.pdf").write_text("mine")
    (tmp_path / "figures" / "x.svg").write_text("retouched")
    if lose_private_part:
        shutil.rmtree(tmp_path / ".limitscan")
    publish(tmp_path, {"limits.csv": "new"})
    assert visible(tmp_path) == {"limits.csv": "new", "figures/mine.pdf": "mine", "figures/x.svg": "retouched"}
    assert not (tmp_path / "hepdata").exists()


def test_a_file_that_is_in_the_way_is_kept(tmp_path):
    (tmp_path / "limits.csv").write_text("theirs")
    (tmp_path / "run.json").write_text("[1]")
    publish(tmp_path, {"limits.csv": "ours"})
    assert visible(tmp_path) == {"limits.csv": "ours", "limits.csv.kept-1": "theirs", "run.json.kept-1": "[1]"}


@pytest.mark.parametrize("moves", range(6))
def test_publishing_can_be_cut_short_at_any_step(tmp_path, monkeypatch, moves):
    publish(tmp_path, {"a": "1", "b": "1", "gone": "1"})
    replace, allowed = Path.replace, iter(range(moves))
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(Path, "replace", lambda source, target: (next(allowed), replace(source, target)))
        publish(tmp_path, {"a": "2", "b": "2", "brief": "2"})
    publish(tmp_path, {"a": "3", "b": "1"})
    assert visible(tmp_path) == {"a": "3", "b": "1"}


def test_a_list_of_files_cannot_reach_outside_the_folder(tmp_path):
    publish(tmp_path / "other", {"limits.csv": "theirs"})
    digest = json.loads((tmp_path / "other" / "run.json").read_text())["files"]["limits.csv"]
    (tmp_path / "out").mkdir()
    names = ["../other/limits.csv", str(tmp_path / "other" / "limits.csv")]
    (tmp_path / "out" / "run.json").write_text(json.dumps({"files": dict.fromkeys(names, digest)}))
    publish(tmp_path / "out", {"limits.csv": "ours"})
    assert visible(tmp_path / "other") == {"limits.csv": "theirs"}


@pytest.mark.parametrize("name", ["..", ".", "../../x", "/etc/x", "a/b", "a\0b"])
def test_the_default_folder_lies_in_results_whatever_the_name(name):
    assert default_folder(name).resolve().parent == Path("results").resolve()


def test_figures_may_lie_on_another_file_system(tmp_path):
    if not Path("/dev/shm").is_dir() or Path("/dev/shm").stat().st_dev == tmp_path.stat().st_dev:
        pytest.skip("there is no second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as elsewhere:
        (tmp_path / "figures").symlink_to(elsewhere)
        publish(tmp_path, {"figures/a.pdf": "1", "figures/b.pdf": "1"})
        publish(tmp_path, {"figures/a.pdf": "2"})
        assert visible(Path(elsewhere)) == {"a.pdf": "2"}
