"""Storing and sharing toys, with a made-up method whose chunks take made-up time."""

from collections import Counter

import numpy as np
import pytest
from pipeline.support import assert_same_tables, counting, limits, plan_here, run_here, work_here, write

from limitscan.model import codec
from limitscan.pipeline import cluster as batch
from limitscan.pipeline.plan.jobs import Deferral, MethodSpec, Task
from limitscan.pipeline.plan.packing import Packer
from limitscan.pipeline.plan.state import State
from limitscan.pipeline.store import bank as stored_bank
from limitscan.pipeline.store.clean import clean
from limitscan.pipeline.store.folder import Folder
from limitscan.pipeline.store.store import Store
from limitscan.pipeline.worker import Worker
from limitscan.results import Limit

CLS = MethodSpec("cls", {})


class Toys:
    """Takes a pilot series and then a longer one. A chunk takes as many seconds as there are signal events."""

    def __init__(self):
        self.clock = 0.0
        self.made = Counter()
        self.interrupt_after = None
        self.seconds_to_use = 0.0

    def compute(self, model, settings, bank):
        signal = next(float(sample.yields[0]) for sample in model.channels[0].samples if sample.is_signal)
        chunks = []
        for series, needed in (("pilot", 2), ("main", round(1 / settings.precision))):

            def make(index, series=series):
                if self.made.total() == self.interrupt_after:
                    raise KeyboardInterrupt
                self.clock += signal
                self.made[signal, series, index] += 1
                return np.random.default_rng([len(series), index]).random((5, 3))

            for count in (min(needed, 5), needed):
                chunks += bank.chunks(f"{codec.digest(model)} {series}", make, count, forecast=needed)
                self.clock += self.seconds_to_use * count * (series == "main")
        in_order = np.concatenate(chunks).cumsum().mean()
        return Limit(cl=settings.cl, calculator="toys", expected_from="prefit", observed=in_order / signal)


@pytest.fixture
def toys(add_method, monkeypatch):
    toys = Toys()
    add_method(toys.compute)
    monkeypatch.setattr(stored_bank, "perf_counter", lambda: toys.clock)
    return toys


def scan(folder, signal=None, precision=0.02, **more):
    return write(folder, counting(signal or {1: 0.01, 2: 0.2, 3: 30}, {"trial": {"precision": precision}}, **more))


@pytest.mark.parametrize(("slots", "cluster"), [(2, False), (7, False), (200, True)])
def test_shared_toys_give_the_same_result_and_none_is_made_twice(tmp_path, toys, slots, cluster):
    run_here(scan(tmp_path), tmp_path / "alone")
    needed = toys.made.copy()
    toys.made.clear()
    rounds = run_here(scan(tmp_path), tmp_path / "shared", slots=slots, cluster=cluster)
    assert_same_tables(tmp_path / "alone", tmp_path / "shared")
    assert set(limits(tmp_path / "shared").status) == {"ok"}
    assert toys.made == needed
    assert set(needed.values()) == {1}
    shares = [[job for job in one.jobs if job.startswith("toys")] for one in rounds]
    assert max(map(len, shares)) == (5 if cluster else slots)  # 45 chunks of 30 s, in jobs of 5 minutes


@pytest.mark.parametrize("slots", [1, 2])
def test_the_first_estimate_includes_the_toys_that_are_forecast(tmp_path, toys, slots):
    rounds = run_here(scan(tmp_path, {1: 6}, precision=0.002), tmp_path / "out", slots=slots)
    assert toys.clock / 60 == pytest.approx(50.2)
    assert f"should take about {50 // slots} min" in rounds[1].notes[0]


def test_the_estimate_includes_the_time_to_use_the_toys(tmp_path, toys):
    toys.seconds_to_use = 0.3
    rounds = run_here(scan(tmp_path, {1: 0.3}, precision=0.001), tmp_path / "out")
    assert toys.clock / 60 == pytest.approx(10, abs=0.1)
    assert "should take about 10 min" in rounds[1].notes[0]


def test_more_precision_adds_toys_and_less_ignores_them(tmp_path, toys):
    run_here(scan(tmp_path, precision=0.1), tmp_path / "fresh")
    toys.made.clear()
    for precision in (0.05, 0.02, 0.1):
        run_here(scan(tmp_path, precision=precision), tmp_path / "out", slots=2)
    assert toys.made.total() == 3 * (2 + 50)
    assert_same_tables(tmp_path / "out", tmp_path / "fresh")


def test_an_interrupted_job_keeps_its_toys_even_through_clean(tmp_path, toys):
    config, out = scan(tmp_path, {1: 0.06}), tmp_path / "out"
    toys.interrupt_after = 20
    with pytest.raises(KeyboardInterrupt):
        run_here(config, out)
    clean(State(config, out))
    toys.interrupt_after = None
    run_here(config, out)
    assert toys.made.total() == 2 + 50


def test_a_damaged_chunk_is_made_again(tmp_path, toys):
    run_here(scan(tmp_path, precision=0.1), tmp_path / "out")
    for file in (tmp_path / "out").glob(".limitscan/store-*/toys/*"):
        file.write_bytes(file.read_bytes()[:-8] + bytes(8))
    run_here(scan(tmp_path), tmp_path / "out")
    assert max(toys.made.values()) == 2
    run_here(scan(tmp_path), tmp_path / "fresh")
    assert_same_tables(tmp_path / "out", tmp_path / "fresh")


def test_clean_drops_the_toys_of_removed_points_only(tmp_path, toys):
    out = tmp_path / "out"
    run_here(scan(tmp_path, {1: 1, 2: 2}), out)
    clean(State(scan(tmp_path, {1: 1}), out))
    run_here(scan(tmp_path, {1: 1, 2: 2}, precision=0.1), out)
    assert (toys.made[1, "main", 0], toys.made[2, "main", 0]) == (1, 2)


def test_forcing_makes_the_toys_again(tmp_path, toys):
    for _ in range(2):
        run_here(scan(tmp_path), tmp_path / "out", force=["trial"])
    assert set(toys.made.values()) == {2}


@pytest.mark.parametrize("costs", [[600], [600, 20, 20], [30] * 3, [10] * 25, list(range(5, 100, 7))])
def test_two_cores_get_equal_work(costs):
    deferred = [
        (Task(str(k), CLS, "", []), Deferral("s", list(range(100)), cost / 100, 0, 1)) for k, cost in enumerate(costs)
    ]
    jobs, _ = Packer(2).resume(1, [], deferred)
    seconds = [sum(task.seconds for task in tasks) for batches in jobs.values() for tasks in batches]
    assert sum(seconds) == pytest.approx(sum(costs))
    assert sum(map(max, seconds[::2], seconds[1::2])) <= 1.05 * sum(costs) / 2


@pytest.mark.parametrize(("megabytes", "jobs"), [(1, 2), (200, 4), (5000, 10)])
def test_large_models_are_spread_over_more_jobs_than_cores(megabytes, jobs):
    tasks = [Task(str(k), CLS, "", [], seconds=1, megabytes=megabytes) for k in range(10)]
    assert len(Packer(2).survey(tasks)["cls"]) == jobs


@pytest.mark.parametrize(
    ("slots", "tasks", "jobs"),
    [(2, [9, 9], [1, 1]), (8, [9, 1], [7, 1]), (5, [9, 9], [2, 3]), (2, [9, 9, 9], [2, 2, 2])],
)
def test_methods_with_toys_divide_the_cores_if_each_can_have_one(slots, tasks, jobs):
    methods = [MethodSpec(name, {}) for name, count in zip("abc", tasks, strict=False) for _ in range(count)]
    packed = Packer(slots).survey(Task(str(k), method, "", [], seconds=1) for k, method in enumerate(methods))
    assert list(map(len, packed.values())) == jobs
    assert [sum(map(len, batches)) for batches in packed.values()] == tasks


def test_a_job_helps_that_of_another_method(tmp_path):
    config = write(tmp_path, counting(methods={"cls": {"calculator": "toys"}, "fc": {"calculator": "toys"}}))
    folder, _ = plan_here(config, tmp_path / "out", slots=2)
    Worker(folder.jobs / "fc-0-1.plan", folder.store)  # it has started, and not yet begun a task
    work_here(folder, "cls-0-1")
    assert Store(folder.store).results.read().keys() == {
        wanted.key for wanted in State(config, folder.root).load_refined().wanted
    }


def test_a_job_that_is_done_takes_over_what_its_partner_has_not_begun(tmp_path, toys, add_method):
    def compute_slowly(*arguments):
        if not toys.clock:  # while the first job is at its first point, the second runs from start to end
            toys.clock = 1.0
            work_here(folder, "trial-0-2")
        return toys.compute(*arguments)

    add_method(compute_slowly)
    folder, _ = plan_here(scan(tmp_path, {mass: mass / 1000 for mass in range(1, 11)}), tmp_path / "out", slots=2)
    work_here(folder, "trial-0-1")
    assert [len(Store(folder.store).results.read(f"*-trial-0-{job}")) for job in (1, 2)] == [1, 9]
    assert set(toys.made.values()) == {1}


def test_cheap_points_share_a_cluster_job_unless_told_otherwise(tmp_path, toys):
    signal = {mass: mass * 1e-6 for mass in range(1, 13)}
    for cluster, jobs in (({}, 1), ({"points_per_job": 5}, 3)):
        rounds = run_here(scan(tmp_path, signal, cluster=cluster), tmp_path / f"out{jobs}", slots=200, cluster=True)
        assert len(rounds[0].jobs) == jobs


def test_two_hundred_jobs_leave_two_files_in_the_store(tmp_path, toys):
    config = scan(tmp_path, {mass: mass / 100 for mass in range(1, 201)}, 0.3, cluster={"points_per_job": 1})
    rounds = run_here(config, tmp_path / "out", slots=200, cluster=True)
    assert len(rounds[0].jobs) == 200
    assert len(list(Folder(tmp_path / "out").store.glob("*/*"))) == 2
    assert list(limits(tmp_path / "out").status) == ["ok"] * 200


def test_a_job_asks_for_its_estimated_time_and_for_more_on_a_retry(tmp_path, toys):
    rounds = run_here(scan(tmp_path, cluster={"minutes_per_job": 60}), tmp_path / "out", slots=200, cluster=True)
    seconds, job = max((request.seconds, job) for one in rounds for job, request in one.jobs.items())
    minutes, megabytes = map(batch.resources(Folder(tmp_path / "out")).get, ("runtime", "mem_mb"))
    wildcards = type("Wildcards", (), {"job": job})
    assert seconds == pytest.approx(45 * 30)
    assert seconds / 60 < minutes(wildcards, 1) < minutes(wildcards, 2)
    assert megabytes(wildcards, 1) < megabytes(wildcards, 2)


def test_jobs_take_only_cores_that_would_be_idle():
    assert [Packer(8, is_alone=True).threads(jobs) for jobs in (1, 3, 8, 20)] == [8, 2, 1, 1]
    assert Packer(8).threads(1) == Packer(8, cluster=True, is_alone=True).threads(1) == 1
