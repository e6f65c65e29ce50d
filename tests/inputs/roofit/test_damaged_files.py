"""Whatever is done to a workspace or an HS3 file, it is read or refused, quickly and in little memory."""

import json
import lzma
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

import limitscan
from limitscan.errors import InputError
from limitscan.inputs.files.root import keys
from limitscan.inputs.roofit.graph import walk
from limitscan.inputs.roofit.rootfile.workspaces import WorkspaceFile

FILES = Path(__file__).parents[2] / "samples/workspaces"
WORKSPACES = ["stores", "histfactory", "constraints", "peaks", "templates", "templates_summed", "abcd"]
HS3 = ["histfactory", "interpolations", "constraints", "peaks"]
ODD_WORDS = [b"\xff\xff\xff\xff", b"\x7f\xff\xff\xff", b"\x40\x00\x00\x00", b"\x00\x00\x00\x00", b"\x7f\xf8\x00\x00"]
ODD_VALUES = [
    None,
    0,
    -1,
    1e308,
    10**30,
    2**31,
    "",
    "x",
    "mu",
    "model",
    "@9",
    "nan",
    True,
    [],
    [[]],
    {},
    [0],
    ["model"],
]


def damaged(content, chance):
    """Change a few bytes, or copy a word over another, as a pointer to the wrong object would be."""
    content = bytearray(content)
    for _ in range(chance.choice([1, 3, 10])):
        at, source = (chance.randrange(len(content) - 4) for _ in range(2))
        word = chance.choice([chance.randbytes(1), chance.choice(ODD_WORDS), content[source : source + 4]])
        content[at : at + len(word)] = word
    return bytes(content)


def read(kind, path, name):
    if name != "stores":
        more = {"pdf": "model", "poi": "mu"} if kind == "hs3" and name in ("interpolations", "constraints") else {}
        return limitscan.load({"channels": {"w": {kind: path, **more}}}).model()
    for graph in WorkspaceFile(path.read_bytes(), name).workspaces.values():
        list(walk(graph.nodes.values()))
        [(data.columns, data.squared_errors) for data in graph.data.values()], dict(graph.sets)
    return None


def try_workspace(name, seed, folder):
    """A third are cut short, a third damaged as they are stored, and a third inside their compression."""
    chance, content, intact = random.Random(seed), (FILES / f"{name}.root").read_bytes(), keys._decompressed
    if seed % 3 == 2:
        keys._decompressed = lambda *block: damaged(intact(*block), chance) if chance.random() < 0.6 else intact(*block)
    else:
        content = damaged(content, chance) if seed % 3 else content[: chance.randrange(len(content) - 200)]
    (folder / "w.root").write_bytes(content)
    try:
        read("workspace", folder / "w.root", name)
    finally:
        keys._decompressed = intact


def try_hs3(name, seed, folder):
    """One value anywhere is dropped, made odd, or replaced by another from the file."""
    chance, document = random.Random(seed), json.loads(lzma.decompress((FILES / f"{name}.json.xz").read_bytes()))
    holders, places = [document], []
    for holder in holders:
        own = list(holder) if isinstance(holder, dict) else range(min(len(holder), 12))
        places += [(holder, key) for key in own]
        holders += [holder[key] for key in own if isinstance(holder[key], dict | list)]
    (holder, key), (other, its_key) = chance.choices(places, k=2)
    holder[key] = json.loads(json.dumps(other[its_key] if seed % 2 else chance.choice(ODD_VALUES)))
    (folder / "w.json").write_text(json.dumps(document))
    read("hs3", folder / "w.json", name)


def fuzz(seeds, folder):
    """Print how many were refused. Anything but an `InputError` ends the program."""
    refused = 0
    for attempt, name in [*((try_workspace, name) for name in WORKSPACES), *((try_hs3, name) for name in HS3)]:
        for seed in seeds:
            try:
                attempt(name, seed, folder)
            except InputError:
                refused += 1
            except BaseException as error:
                raise AssertionError(f"{attempt.__name__}({name!r}, {seed})") from error
    print(refused)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
@pytest.mark.parametrize("seeds", [30, pytest.param(1500, marks=pytest.mark.slow)])
def test_damage_is_refused_under_a_cap(tmp_path, seeds):
    script = f"""
import pathlib, resource, runpy
fuzz = runpy.run_path({__file__!r})["fuzz"]
resource.setrlimit(resource.RLIMIT_DATA, (800 << 20, 800 << 20))
resource.setrlimit(resource.RLIMIT_CPU, ({seeds}, {seeds}))
fuzz(range({seeds}), pathlib.Path({str(tmp_path)!r}))
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr[-2000:]
    assert int(done.stdout) > seeds * len(WORKSPACES + HS3) / 3


def test_a_block_that_claims_more_than_it_holds_is_not_believed():
    content = bytearray((FILES / "peaks.root").read_bytes())
    key = dict(keys.KeyFile(bytes(content)).keys())["w"]
    content[key.start + key.header_bytes + 6 : key.start + key.header_bytes + 9] = b"\xff\xff\xff"
    with pytest.raises(InputError, match="is damaged"):
        WorkspaceFile(bytes(content), "peaks.root").workspace()


@pytest.mark.parametrize("kind", ["product", "sum", "product_dist", "mixture_dist"])
def test_a_cycle_is_refused(tmp_path, kind):
    document = json.loads(lzma.decompress((FILES / "peaks.json.xz").read_bytes()))
    name = "sum_barrel" if kind.endswith("dist") else "s_barrel"
    entry = next(entry for entry in document["distributions"] + document["functions"] if entry["name"] == name)
    entry |= {"type": kind, "factors": [name, "peak_barrel"], "summands": [name, name], "coefficients": []}
    (tmp_path / "w.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="from itself"):
        read("hs3", tmp_path / "w.json", "peaks")
