import sys

import pytest
from pipeline.support import ENVIRONMENT, command

KERNEL = """
import numpy as np
from limitscan.likelihood.kernels.compiler import entry_point

@entry_point
def double(x):
    x[0] *= 2

double(x := np.full(1, 21.0))
print(x[0])
"""


@pytest.mark.parametrize("suffix", ["nbi", "nbc", "sha256"])
@pytest.mark.slow
def test_a_damaged_file_is_made_again(tmp_path, suffix):
    def answer():
        environment = ENVIRONMENT | {"LIMITSCAN_CACHE": str(tmp_path / "cache"), "NUMBA_DEBUG_CACHE": "1"}
        return command(tmp_path / "kernel.py", program=[sys.executable], env=environment).stdout

    (tmp_path / "kernel.py").write_text(KERNEL)
    answer()
    file = next(tmp_path.rglob(f"*.{suffix}"))
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    for what in ("data saved", "data loaded"):
        assert what in (said := answer())
        assert said.endswith("42.0\n")
