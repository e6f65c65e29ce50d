"""The workflow and the example, which a wheel holds inside the package and a checkout at its top."""

from pathlib import Path

import limitscan


def packaged(name: str) -> Path:
    package = Path(limitscan.__file__).parent
    return (package / "packaged" if (package / "packaged").is_dir() else package.parent.parent) / name


SNAKEFILE = str(packaged("workflow") / "Snakefile")  # for a `module` or an `include` in a user's workflow
