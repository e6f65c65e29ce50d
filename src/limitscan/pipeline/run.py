"""One run of one config: what is missing, the jobs that compute it, and the files at the end."""

import operator
from collections import Counter
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import msgspec

from limitscan.outputs.presentation import FORMAT_VERSION, PRESENTATION_FILE
from limitscan.pipeline.catalogue import Wanted, digest_of
from limitscan.pipeline.finishing import make_figures, make_tables
from limitscan.pipeline.folder import write_atomically
from limitscan.pipeline.jobs import LOG, Task
from limitscan.pipeline.packing import Packer, estimate
from limitscan.pipeline.progress import announce_round
from limitscan.pipeline.publish import Publisher
from limitscan.pipeline.rounds import Rounds
from limitscan.pipeline.state import State

Call = Callable[..., Any]  # calls a function with the arguments that follow it, here or in another process
UNFINISHED = "not computed, because a job was stopped"


class Run:
    """Call `begin` and `plan`, run each round's jobs, then `gather` and `draw`. The workflow's rules do so."""

    def __init__(
        self,
        config: Path,
        out: Path | None = None,
        *,
        say: Callable[[str], None] = print,
        before_parsing: Callable[[], None] | None = None,
    ) -> None:
        """Read the config and the store. Nothing is written before `begin`."""
        self.state = State(config, out, lock=True, before_parsing=before_parsing)
        self.folder = self.state.folder
        self.say = say
        self.rounds: Rounds | None = None
        self.failures: dict[str, str] = {}
        self.concluded = False
        self.error: Exception | None = None  # what stopped one of its own steps
        self._missing = self.state.missing()
        self._staged: list[Path] = []
        self._dry = False
        if self._missing:
            self.state.read_models()
            self._missing = self.state.missing()

    def is_up_to_date(self) -> bool:
        return not self._missing and Publisher(self.folder).is_current(self._stamp())

    def begin(self, *, dry_in: Path | None = None) -> None:
        """Take the output folder and make an empty working directory. A dry run works in `dry_in` instead."""
        if dry_in:
            self._dry, self.folder.work = True, dry_in
            return
        self.folder.lock()
        self.folder.clear_work()
        self.folder.staging.mkdir(parents=True)
        (self.folder.work / LOG).parent.mkdir()
        self.state.remember()

    def force(self, methods: Collection[str]) -> None:
        """Have these methods' results computed again, toys and all."""
        state = self.state
        state.read_models()
        keys = {wanted.key for wanted in state.wanted if state.catalogue.methods[wanted.label].spec.name in methods}
        if not self._dry:
            state.store.drop(keys)
        state.results = {key: content for key, content in state.results.items() if key not in keys}
        self._missing = state.missing()

    def plan(self, slots: int, *, cluster: bool = False) -> Rounds:
        catalogue = self.state.catalogue
        packer = Packer(slots, cluster, 60 * catalogue.minutes_per_job, catalogue.points_per_job)
        # Points with equal models share a key, and are computed once.
        distinct = {wanted.key: wanted for wanted in self._missing}.values()
        in_order = sorted(distinct, key=lambda wanted: (wanted.label, wanted.combination))
        tasks = [self._task(wanted, packer) for wanted in in_order]
        methods = {label: entry.spec for label, entry in catalogue.methods.items()}
        self.rounds = Rounds(tasks, self.state.models, methods, packer, work=self.folder.work, store=self.folder.store)
        if tasks or self._dry:
            verb, total = "Would compute" if self._dry else "Computing", len(self.state.wanted)
            jobs = Counter(job.rsplit("-", 2)[0] for job in self.rounds.jobs(0))
            by_rule = ", ".join(f"{count:,} {rule}" for rule, count in jobs.items()) or "none"
            self.say(f"{verb} {len(self._missing):,} of {total:,} results. Jobs: {by_rule}.")
        return self.rounds

    def advance(self) -> None:
        assert self.rounds
        self.rounds.advance()
        announce_round(self.rounds, self.say)

    def gather(self, call: Call = operator.call) -> None:
        """Write the tables to the staging folder. A result that no job came to counts as failed."""
        state = self.state
        if self._missing:
            state.store.compact()
        receipts = self.rounds.receipts() if self.rounds else []
        reasons = {key: reason for receipt in receipts for key, reason in receipt.failures.items()}
        state.remember_failures(reasons)
        if_absent = {wanted.key: reasons.get(wanted.key, UNFINISHED) for wanted in state.wanted}
        self._staged, self.failures = call(
            make_tables, state.catalogue, if_absent, self.folder.store, self.folder.staging
        )
        write_atomically(self.folder.staging / PRESENTATION_FILE, state.catalogue.presentation.encode())
        self._staged.append(Path(PRESENTATION_FILE))

    def draw(self, call: Call = operator.call, cores: int = 1) -> None:
        """Make the figures and the report, and publish them with the tables."""
        try:
            drawn = call(make_figures, self.folder.staging, cores)
        except OSError:
            raise
        except Exception:
            self.publish(complete=False)  # a figure's fault must not hold back the tables
            raise
        self.publish(drawn)

    def publish(self, drawn: Collection[Path] = (), *, complete: bool = True) -> None:
        for path in Publisher(self.folder).publish([*self._staged, *drawn], self._stamp() if complete else ""):
            self.say(f"A file that limitscan did not write was in the way. It is now {self.folder.show(path)}.")
        self.conclude()

    def conclude(self) -> None:
        Publisher(self.folder).write_run_file(self._facts())
        self.concluded = True

    def failed(self) -> list[Wanted]:
        return [wanted for wanted in self._missing if wanted.key in self.failures]

    def _task(self, wanted: Wanted, packer: Packer) -> Task:
        catalogue = self.state.catalogue
        digests = catalogue.models_of(wanted)
        costs = [estimate(self.state.models[digest], catalogue.methods[wanted.label].spec) for digest in digests]
        seconds, megabytes = map(sum, zip(*costs, strict=True))
        coordinates = None
        if wanted.point is None:
            coordinates = [catalogue.coordinates(point) for point in catalogue.points_of(*wanted[1:3])]
        title = catalogue.describe(wanted)
        return Task(wanted.key, wanted.label, title, digests, coordinates, min(seconds, packer.patience), megabytes)

    def _stamp(self) -> str:
        """Return a digest of all that the published files are made from."""
        catalogue = self.state.catalogue
        shown = msgspec.json.encode((catalogue.presentation, catalogue.best_expected))
        return digest_of(catalogue.code, shown, self.state.wanted, self.failures)

    def _facts(self) -> dict[str, Any]:
        catalogue = self.state.catalogue
        computed = [wanted for wanted in self._missing if wanted.key not in self.failures]
        provenance = catalogue.presentation.provenance
        return {
            "format": FORMAT_VERSION,
            "name": catalogue.presentation.name,
            "points": catalogue.n_points,
            "computed": len({wanted.point for wanted in computed} - {None}),
            "failed": len({wanted.point for wanted in self.failed()}),
            "results": len(self.state.wanted),
            "computed_by_method": dict.fromkeys(catalogue.methods, 0) | Counter(wanted.label for wanted in computed),
            "versions": provenance.versions,
            "inputs": provenance.inputs,
        }
