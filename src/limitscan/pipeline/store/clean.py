"""Drop what is stored and no longer used."""

import shutil

from limitscan.pipeline.plan.state import State
from limitscan.pipeline.store.store import decode_result


def clean(state: State) -> str:
    """Drop the results and toys that the config does not use, and say how much that was."""
    folder, store = state.folder, state.store
    if not folder.private.is_dir():
        state.load()
        return f"Nothing is stored in {folder.root}."
    state.load_refined()
    keys = {wanted.key for wanted in state.wanted}
    before, dropped = store.size(), len(state.results.keys() - keys)
    series = {name for key in keys & state.results.keys() for name in decode_result(state.results[key]).series}
    unfinished = {digest for wanted in state.missing() for digest in state.manifest.models_of(wanted)}
    store.results.keep(keys.__contains__)
    store.keep_toys(series=series, models=unfinished)
    for other in set(folder.private.glob("store-*")) - {folder.store}:
        shutil.rmtree(other)
    for part in (folder.work, folder.private / ".snakemake"):
        folder.discard(part)
    return f"Dropped {dropped:,} stored results from {folder.root}, and freed {(before - store.size()) / 1e6:.1f} MB."
