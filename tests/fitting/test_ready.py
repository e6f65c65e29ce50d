import os
import subprocess
import sys

import pytest

FIT = "import limitscan as ls; print(ls.cls_limit(ls.counting(observed=9, background=7), calculator='asymptotic'))"


@pytest.mark.slow
def test_processes_that_start_together_compile_once_and_say_so(tmp_path):
    environment = os.environ | {"LIMITSCAN_CACHE": str(tmp_path)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", FIT], env=environment, **pipes) for _ in range(4)]
    results, notices = zip(*(process.communicate() for process in processes), strict=True)
    assert len(set(results)) == 1
    assert "status='ok'" in results[0]
    assert sum("Compiling" in notice for notice in notices) == 1
