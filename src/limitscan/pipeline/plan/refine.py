"""The points that `refine` adds next. Every run begins with the config's own, so no history changes the outcome."""

from limitscan.config.points import Refine
from limitscan.pipeline.plan.manifest import Manifest
from limitscan.pipeline.store.folder import Folder
from limitscan.pipeline.store.store import Store


def more_points(folder: Folder, manifest: Manifest) -> list[dict[str, str]]:
    """Return the points that the stored results call for, with their coordinates as they are to be spelt."""
    if not manifest.presentation.refine:
        return []
    from limitscan.outputs.exclusions.refinement import next_points
    from limitscan.pipeline.gather.tables import write_tables

    folder.discard(folder.staging)
    failures = {wanted.key: "failed" for wanted in manifest.results()}  # of those that are not stored
    write_tables(manifest, Store(folder.store).results.read(), failures, folder.staging)
    return next_points(folder.staging, Refine.model_construct(**manifest.presentation.refine))
