"""Input past a stated limit is refused within little memory and processor time."""

import gzip
import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from limitscan import InputError, load
from limitscan.config.caps import MAX_PARAMETERS

CAPPED_CHECK = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (700 << 20, 700 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
import limitscan
try:
    list(limitscan.load(sys.argv[1]).models())
except limitscan.InputError as error:
    print(error)
"""
CHANNELS = "channels: {sr: {observed: 1, signal: 1, backgrounds: {b: 1}}}\n"
ALIASES = "a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(30))
CONFIGS = {
    "a fine step": "points: {m: {from: 0, to: 1e30, step: 1e-30}}\n" + CHANNELS,
    "many axes": f"points: {{{', '.join(f'{a}: {{from: 1, to: 9e5, step: 1}}' for a in 'abcdefghijklmnopqrst')}}}\n"
    + CHANNELS,
    "aliases": ALIASES + CHANNELS,
    "a compressed workspace": "channels: {a: {histfactory: large.gz}}",
    "a compressed table": CHANNELS.replace("signal: 1", "signal: {table: large.gz, column: s}"),
    "a parquet table": CHANNELS.replace("signal: 1", "signal: {table: large.parquet, column: s}"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_refused_under_a_cap(tmp_path, config):
    if "large.gz" in config:
        (tmp_path / "large.gz").write_bytes(gzip.compress(b" " * 2**20) * 4096)
    if "large.parquet" in config:
        with pq.ParquetWriter(tmp_path / "large.parquet", pa.schema({"s": pa.int8()})) as writer:
            for _ in range(40):
                writer.write_table(pa.table({"s": np.zeros(10**6, np.int8)}))
    (tmp_path / "scan.yaml").write_text(config)
    command = [sys.executable, "-c", CAPPED_CHECK, tmp_path / "scan.yaml"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    assert "the limit of" in done.stdout, done.stderr


def test_too_many_parameters():
    background = {"yields": 1, "uncertainties": {f"u{i}": "free" for i in range(MAX_PARAMETERS + 1)}}
    with pytest.raises(InputError, match="10,001 parameters"):
        load({"channels": {"sr": {"observed": 1, "signal": 1, "backgrounds": {"b": background}}}}).model()
