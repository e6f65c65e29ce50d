"""After any fault, the next plain run does only what is left, and gives the tables of an undisturbed run."""

import os
import random
import resource
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil
import pytest
from pipeline.support import (
    ENVIRONMENT,
    WAYS,
    assert_same_tables,
    command,
    facts,
    limits,
    missing,
    pausing,
    published,
    run_command,
    toy_scan,
    wait_for,
    write,
)

pytestmark = pytest.mark.slow
POINTS = 20


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    command("run", write(folder, toy_scan(POINTS)), "--out", folder / "out")
    return folder / "out"


class Scan:
    def __init__(self, folder, undisturbed, way):
        self.config, self.out = write(folder, toy_scan(POINTS)), folder / "out"
        self.way, self.program = way, run_command(way, self.config, self.out)
        self.pause = folder / "pause"
        self._undisturbed = undisturbed

    @contextmanager
    def running(self, *, slowly=True):
        """Start a run in a process group of its own, and leave nothing of it behind."""
        environment = pausing(ENVIRONMENT, self.pause) if slowly else ENVIRONMENT
        options = {"env": environment, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(self.program, cwd=self.config.parent, start_new_session=True, **options) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def workers_at_work(self, process):
        """Return the run's jobs, once some result is stored."""
        wait_for(lambda: any(file.stat().st_size for file in self.out.glob(".limitscan/store-*/results/*")))
        workers = [child for child in psutil.Process(process.pid).children() if "job" in child.cmdline()]
        assert workers
        return workers

    def run(self, **options):
        return command(program=self.program, cwd=self.config.parent, **options)

    def finish(self, *, some_kept=True):
        left = missing(self.config, self.out)
        assert 0 < left < POINTS or not some_kept
        self.run()
        assert facts(self.out).items() >= {"computed": left, "failed": 0}.items()
        assert_same_tables(self.out, self._undisturbed)
        assert published(self.out).keys() == published(self._undisturbed).keys()


@pytest.fixture(params=WAYS)
def scan(tmp_path, undisturbed, request):
    return Scan(tmp_path, undisturbed, request.param)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_killed_worker(scan):
    with scan.running() as process:
        scan.workers_at_work(process)[0].kill()
        scan.pause.unlink()
        said, _ = process.communicate()
    assert process.returncode == 1
    assert "Not finished: cls-0-" in said
    assert set(limits(scan.out).status) == {"ok", "failed"}
    scan.finish()


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)], ids=["Ctrl-C", "kill"]
)
def test_a_run_that_is_asked_to_stop(scan, send, number):
    with scan.running() as process:
        scan.workers_at_work(process)
        started = psutil.Process(process.pid).children(recursive=True)
        send(process.pid, number)
        said, _ = process.communicate()
        wait_for(lambda: not any(map(is_alive, started)), seconds=60)
    assert process.returncode == (130 if scan.way == "limitscan" else 1)
    assert "Traceback" not in said
    scan.finish()


def test_jobs_stop_when_their_run_is_killed(scan):
    with scan.running() as process:
        scan.workers_at_work(process)
        started = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        wait_for(lambda: not any(map(is_alive, started)), seconds=60)
    scan.finish()


def test_killing_the_whole_run_at_twenty_random_moments(scan):
    """Each kill comes soon after a random stage has begun, so that all stages are hit on a machine of any speed.

    The ways share the twenty.
    """
    stages = [
        "",
        "jobs/*.plan",
        "jobs/*.progress",
        "jobs/round-1.json",
        "jobs/staging/limits.parquet",
        "jobs/trouble.txt",
    ]
    chance, work = random.Random(WAYS.index(scan.way) + 1), scan.out / ".limitscan" / "run"
    for kill, stage in enumerate(
        sorted(chance.choices(stages, [1, 1, 3, 1, 1, 1], k=20 // len(WAYS)), key=stages.index)
    ):
        # A new label gives the run something to do, even once every result is stored.
        write(scan.config.parent, toy_scan(POINTS, figures={"labels": {"mass": f"m{kill}"}}))
        stale = work / "jobs" / "stale"
        if stale.parent.exists():
            stale.touch()
        with scan.running(slowly=stage.startswith("jobs/*")) as process:
            wait_for(
                lambda s=stage, p=process, old=stale: (
                    not s or p.poll() is not None or (not old.exists() and any(work.glob(s)))
                )
            )
            time.sleep(chance.uniform(0, 0.6))
            assert process.poll() in (None, 0), process.stdout.read()
        if (scan.out / "limits.parquet").exists():
            assert list(limits(scan.out).status) == ["ok"] * POINTS
    scan.finish(some_kept=False)


@pytest.mark.parametrize("room", [1_000, 300_000])
def test_a_full_disk(scan, room):
    """A cap on the size of files makes writes fail part-way, as a full disk does: in the run itself, or in its jobs."""
    said = scan.run(expect=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert "File too large" in said.stderr
    scan.finish(some_kept=False)


def test_an_input_that_is_edited_during_a_run(scan, undisturbed):
    edited = toy_scan(POINTS)
    edited["channels"]["sr"]["signal"][100] *= 3
    with scan.running() as process:
        wait_for(lambda: any(scan.out.glob(".limitscan/run/jobs/*.plan")))
        write(scan.config.parent, edited)
        scan.pause.unlink()
        process.communicate()
    assert process.returncode == 0
    assert_same_tables(scan.out, undisturbed)
    scan.run()
    assert facts(scan.out)["computed"] == 1
    assert limits(scan.out).observed[0] == pytest.approx(limits(undisturbed).observed[0] / 3, rel=0.08)
