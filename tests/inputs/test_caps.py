"""Input past each stated limit is refused within little memory and processor time."""

import gzip
import json
import lzma
import os
import struct
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot

from limitscan.config import caps

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

# Each config gets a process of its own, forked after the imports.
CAPPED_CHECKS = """
import os, pathlib, resource, sys
import limitscan.inputs.scan, limitscan.inputs.files.tables.arrow
for path in sys.argv[1:]:
    if not os.fork():
        resource.setrlimit(resource.RLIMIT_DATA, (800 << 20, 800 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
        try:
            list(limitscan.load(path).models())
        except Exception as error:
            pathlib.Path(path + ".out").write_text(f"{type(error).__name__}: {error}")
        os._exit(0)
    os.wait()
"""
MIB = b" " * 2**20


def channel(signal="1", background="1", more=""):
    return f"channels: {{sr: {{observed: 1, signal: {signal}, backgrounds: {{b: {background}}}{more}}}}}\n"


def spectrum(more):
    return f"channels: {{sr: {{signal: {{shape: gaussian, position: 1, width: 1}}, {more}}}}}\nblind: true"


ALIASES = "a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(30))
AXES = ", ".join(f"{axis}: {{from: 1, to: 9e5, step: 1}}" for axis in "abcdefghijklmnopqrst")
FREE = ", ".join(f"u{i}: free" for i in range(caps.MAX_PARAMETERS + 1))
ONES = str([1] * 201)
# A config, and the words that name its limit.
CASES = {
    "points in a range": ("points: {m: {from: 0, to: 1e30, step: 1e-30}}\n" + channel(), "limit of 1,000,000"),
    "points in a grid": (f"points: {{{AXES}}}\n" + channel(), "limit of 1,000,000"),
    "points in a table": ("points: {table: rows.csv.gz}\n" + channel(), "more points than the limit of 1,000,000"),
    "bins in a table": (channel("{table: rows.csv.gz, column: s}"), "more bins than the limit of 5,000,000"),
    "bins in a range": (spectrum("edges: {from: 0, to: 1e9, step: 1}, backgrounds: {}"), "limit of 5,000,000"),
    "bins in a workspace": ("channels: {a: {histfactory: bins.json.gz}}\nblind: true", "limits are 5,000,000"),
    "typed parameters": (channel(background=f"{{yields: 1, uncertainties: {{{FREE}}}}}"), "10,001 parameters"),
    "parameters of a card": ("channels: {a: {datacard: card.txt}}", "10,001 parameters"),
    "bytes of a config": (None, "limit of 64 MiB"),
    "values of a config": (channel(f"[{'1,' * caps.MAX_CONFIG_VALUES}1]"), "limit of 5,000,000"),
    "bytes of a table": (channel("{table: large.xz, column: s}"), "limit of 256 MiB"),
    "bytes of a card": ("channels: {a: {datacard: large.gz}}", "limit of 256 MiB"),
    "bytes of a histogram": (channel("{root: large.root, histogram: h}"), "limit of 256 MiB"),
    "bytes of a workspace": ("channels: {a: {histfactory: large.gz}}", "limit of 1024 MiB"),
    "bytes as they are stored": ("channels: {a: {histfactory: sparse.json}}", "limit of 1024 MiB"),
    "cells of a CSV table": (channel("{table: cells.csv.gz, column: s}"), "limit of 30,000,000"),
    "cells of a parquet table": (channel("{table: large.parquet, column: s}"), "limit of 30,000,000"),
    "rows of a matrix": (channel(more=", covariance: {table: pairs.csv, column: c, bins: [i, j]}"), "limit of 2,000"),
    "order": (spectrum("range: [0, 2], backgrounds: {b: {shape: polynomial, order: 31}}"), "or equal to 30"),
    "regions": (channel(ONES, ONES) + "blind: true\nmethods: [model_independent]", "more than 200"),
    "aliases": (ALIASES + channel(), "limit of 2,000,000"),
    "nesting of a config": ("[" * 500, "limit of 50"),
    "nesting of a formula": (channel(f"{{formula: {'(' * 10_000}1{')' * 10_000}}}"), "limit of 50"),
    "operations": (channel(f"{{formula: {'1+' * 100_000}1}}"), "limit of 250"),
}


def write_root_that_claims_a_gibibyte(path):
    with uproot.recreate(path) as file:
        file["h"] = np.ones(1), np.arange(2.0)
    with uproot.open(path) as file:
        key = file.key("h")
    honest, large = (struct.pack(">ihi", key.fNbytes, key.fVersion, size) for size in (key.fObjlen, 1 << 30))
    path.write_bytes(path.read_bytes().replace(honest, large))


def write_large_files(folder):
    """Compressed files may be joined, which makes large ones cheap to write."""
    sample = {"name": "s", "data": [], "modifiers": [{"name": "mu", "type": "normfactor"}]}
    measurement = {"name": "m", "config": {"poi": "mu"}}
    workspace = json.dumps({"channels": [{"name": "a", "samples": [sample]}], "measurements": [measurement]})
    card = "observation 1\nbin a\nprocess s\nprocess 0\nrate 1\n"
    for name, content in {
        "large.gz": gzip.compress(MIB) * 4096,
        "large.xz": lzma.compress(MIB, preset=0) * 4096,
        "bytes of a config.yaml.gz": gzip.compress(MIB) * 4096,
        "rows.csv.gz": gzip.compress(b"s\n") + gzip.compress(b"1\n" * 100_000) * 51,
        "cells.csv.gz": gzip.compress(b"s,t\n") + gzip.compress(b"1,1\n" * 100_000) * 151,
        "bins.json.gz": gzip.compress(workspace.replace("[]", f"[{'1,' * caps.MAX_BINS}1]").encode(), 1),
        "card.txt": (card + "".join(f"u{i} lnN 1.1\n" for i in range(caps.MAX_PARAMETERS + 1))).encode(),
        "pairs.csv": ("i,j,c\n" + "".join(f"{i},{i},1\n" for i in range(100_000))).encode(),
        "sparse.json": b"",
    }.items():
        (folder / name).write_bytes(content)
    os.truncate(folder / "sparse.json", caps.MAX_FILE_BYTES + 1)
    write_root_that_claims_a_gibibyte(folder / "large.root")
    with pq.ParquetWriter(folder / "large.parquet", pa.schema({"s": pa.int8()})) as writer:
        for _ in range(31):
            writer.write_table(pa.table({"s": np.zeros(10**6, np.int8)}))


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    write_large_files(folder)
    paths = {name: folder / f"{name}.yaml{'' if config else '.gz'}" for name, (config, _) in CASES.items()}
    for name, (config, _) in CASES.items():
        if config:
            paths[name].write_text(config)
    command = [sys.executable, "-c", CAPPED_CHECKS, *paths.values()]
    subprocess.run(command, check=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    return {name: path.with_name(f"{path.name}.out") for name, path in paths.items()}


@pytest.mark.parametrize("name", CASES)
def test_refused_under_a_cap(messages, name):
    assert messages[name].exists(), "it was accepted, or stopped at the cap"
    assert messages[name].read_text().startswith("InputError")
    assert CASES[name][1] in messages[name].read_text()
