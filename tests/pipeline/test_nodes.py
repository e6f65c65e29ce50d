"""Jobs as a cluster's nodes run them: many at once, with little that they may write to, and on different processors."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pipeline.support import (
    ENVIRONMENT,
    ROOT,
    assert_same_tables,
    command,
    counting,
    facts,
    limits,
    missing,
    pausing,
    plan_here,
    run_here,
    wait_for,
    write,
)

from limitscan.pipeline.cluster import resources

pytestmark = pytest.mark.slow
JOBS = int(os.environ.get("LIMITSCAN_JOBS_AT_ONCE", 20))
TOGETHER = Path(__file__).with_name("start_together.py")


def install_read_only(folder):
    """Return Python's command and environment for a copy of limitscan that it cannot write to, and without a home."""
    for name in ("src", "workflow", "profiles"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "Snakefile", folder)
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o555)
    environment = {name: value for name, value in ENVIRONMENT.items() if not name.startswith(("XDG_", "LIMITSCAN_"))}
    environment |= {"HOME": str(folder), "PYTHONPATH": str(folder / "src")}
    # Root may write anywhere, so it gives up that capability.
    humble = ["setpriv", "--bounding-set", "-dac_override"] if os.geteuid() == 0 else []
    return [*humble, sys.executable], environment


def cache_folder(environment):
    where = "from limitscan.likelihood.kernels.compiler import cache_folder; print(cache_folder())"
    return Path(command("-c", where, program=[sys.executable], env=environment).stdout.strip())


def test_the_kernels_go_into_the_first_cache_that_can_be_written(tmp_path):
    environment = ENVIRONMENT | {"XDG_CACHE_HOME": str(tmp_path)}
    for given, used in ((tmp_path / "shared", tmp_path / "shared"), ("/dev/null/shared", tmp_path / "limitscan")):
        assert cache_folder(environment | {"LIMITSCAN_CACHE": str(given)}).parent == used


def test_jobs_that_start_together_compile_once_in_a_read_only_installation_without_a_home(tmp_path):
    python, environment = install_read_only(tmp_path / "installed")
    signal, out = {k: 3 + k / 7 for k in range(JOBS)}, tmp_path / "out"
    config = write(tmp_path, counting(signal, cluster={"points_per_job": 1}))
    folder, _ = plan_here(config, out, slots=JOBS, cluster=True)
    command(TOGETHER, *folder.jobs.glob("*.plan"), program=python, env=environment)
    logs = [path.read_text() for path in folder.jobs.glob("*.log")]
    assert sorted("Compiling" in log for log in logs) == [False] * (JOBS - 1) + [True]

    config = write(tmp_path, counting(signal | {JOBS: 2}))
    done = command("run", config, "--out", out, program=[*python, "-m", "limitscan"], env=environment)
    assert "Compiling" not in done.stderr
    assert facts(out).items() >= {"computed": 1, "failed": 0}.items()
    run_here(config, tmp_path / "plain", draw=True)
    assert_same_tables(out, tmp_path / "plain")
    assert len(list(folder.store.glob("*/*"))) <= 16
    assert len(list(out.glob(".limitscan/cache/limitscan/kernels-*"))) == 1
    assert not list((tmp_path / "installed").rglob("__pycache__"))


def test_a_job_stops_and_keeps_its_results_when_only_its_first_process_is_signalled(tmp_path):
    """That is how HTCondor removes, holds or evicts a job."""
    points = 120
    config = write(tmp_path, counting({k: 3 + k / 7 for k in range(points)}))
    folder, first = plan_here(config, tmp_path / "out", cluster=True)
    (job,) = first.jobs
    log = folder.logs / f"{job}.log"
    arguments = ["--snakefile", ROOT / "Snakefile", "--target-jobs", f"cls:job={job}", "--allowed-rules", "cls"]
    arguments += ["--mode", "remote", "--cores", "1", "--force-use-threads", "--nolock", "--config", "out=.."]
    environment = pausing(ENVIRONMENT, tmp_path / "pause")
    with subprocess.Popen([sys.executable, "-m", "snakemake", *arguments], env=environment, cwd=folder.private) as top:
        wait_for(lambda: top.poll() is not None or (log.exists() and ": done" in log.read_text()))
        top.send_signal(resources(folder)["htcondor_submit_kill_sig"])
    assert top.returncode != 0
    wait_for(lambda: log.read_text().endswith("Terminated.\n"), seconds=60)
    assert 0 < missing(config, tmp_path / "out") < points


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the other processor is an x86")
def test_another_processor_has_kernels_of_its_own_and_nearly_the_same_limits(tmp_path):
    """The other is a Nehalem of 2008, which neither fuses multiplications with additions nor has AVX."""
    other = ENVIRONMENT | {
        "NUMBA_CPU_NAME": "nehalem",
        "NUMBA_CPU_FEATURES": "",
        "NPY_DISABLE_CPU_FEATURES": " ".join(np.show_config("dicts")["SIMD Extensions"].get("found", [])),
        "OPENBLAS_CORETYPE": "Nehalem",
        "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA",
    }
    assert cache_folder(other) != cache_folder(ENVIRONMENT)

    methods = {
        f"{method} {calculator}": {"method": method, "calculator": calculator}
        for method in ("cls", "fc")
        for calculator in ("asymptotic", "toys")
    }
    config, bins = counting(methods=methods), np.arange(12)
    shapes = {f"s{k}": {"up": (9 + np.sin(k * bins)).tolist(), "down": (9 - np.sin(k * bins)).tolist()} for k in (1, 2)}
    background = {"yields": [9] * 12, "mc_errors": [0.5] * 12, "uncertainties": shapes | {"norm": "10%"}}
    config["channels"]["shape"] = {
        "observed": (7 + bins % 5).tolist(),
        "signal": (bins / 6).tolist(),
        "backgrounds": {"b": background},
    }
    run_here(write(tmp_path, config), tmp_path / "here")
    command("run", tmp_path / "scan.yaml", "--out", tmp_path / "there", env=other)

    here, there = limits(tmp_path / "here"), limits(tmp_path / "there")
    assert set(here.status) == set(there.status) == {"ok"}
    ends = ["observed", "expected_m2", "expected_m1", "expected", "expected_p1", "expected_p2"]
    pd.testing.assert_frame_equal(here[ends], there[ends], rtol=1e-6, atol=0)
