"""The tables and the figures. A run has them made in a process that has loaded their libraries in the meantime."""

import multiprocessing
import os
import threading
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from limitscan.pipeline.catalogue import Catalogue
from limitscan.pipeline.standby import FORK
from limitscan.pipeline.store import Store


def warm_up() -> None:
    import limitscan.pipeline.tables  # noqa: F401
    from limitscan.outputs import write

    write.warm_up()


def make_tables(
    catalogue: Catalogue, if_absent: dict[str, str], store: Path, folder: Path
) -> tuple[list[Path], dict[str, str]]:
    """Write the tables into `folder`. Return their names, and those of the messages `if_absent` that apply, by key."""
    from limitscan.pipeline.tables import write_tables

    results = Store(store).results.read()
    failures = {key: message for key, message in if_absent.items() if key not in results}
    return write_tables(catalogue, results, failures, folder), failures


def make_figures(folder: Path, cores: int) -> list[Path]:
    from limitscan.outputs.write import write_outputs

    if cores == 1:
        return write_outputs(folder)
    with ProcessPoolExecutor(cores - 1, FORK, initializer=_end_with_parent) as pool:
        return write_outputs(folder, pool, cores - 1)


def _end_with_parent() -> None:
    """A pool's process would wait for work for ever if its owner were killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
