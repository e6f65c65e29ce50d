"""Drop what is stored and no longer used."""

import shutil

from limitscan.pipeline.plan.state import State


def clean(state: State) -> str:
    """Drop the results and toys that the config does not use, and say how much that was."""
    folder, store = state.load_refined().folder, state.store
    if not folder.private.is_dir():
        return f"Nothing is stored in {folder.root}."
    keys = {wanted.key for wanted in state.wanted}
    before, dropped = store.size(), len(state.results.keys() - keys)
    store.keep(keys, {digest for wanted in state.missing() for digest in state.manifest.models_of(wanted)})
    for other in set(folder.private.glob("store-*")) - {folder.store}:
        shutil.rmtree(other)
    for part in (folder.work, folder.private / ".snakemake"):
        folder.discard(part)
    return f"Dropped {dropped:,} stored results from {folder.root}, and freed {(before - store.size()) / 1e6:.1f} MB."
