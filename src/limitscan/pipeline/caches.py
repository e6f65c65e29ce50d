"""Where Snakemake, matplotlib and the kernels keep their caches if the user's own cache folder cannot be written."""

import os
from pathlib import Path
from tempfile import TemporaryFile

from platformdirs import user_cache_path


def has_cache_folder() -> bool:
    try:
        user_cache_path().mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=user_cache_path()).close()
    except OSError:
        return False
    return True


def provide_cache_folder(work: Path) -> None:
    """Fall back on a folder beside the run's working directory, which all its jobs share."""
    if given := os.environ.get("LIMITSCAN_CACHE"):
        os.environ["LIMITSCAN_CACHE"] = str(Path(given).absolute())  # jobs start in another directory
    if not has_cache_folder():
        os.environ["XDG_CACHE_HOME"] = str(work.parent / "cache")
