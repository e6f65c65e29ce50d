"""A line for the paper, from the scan's table of exclusions. Snakemake defines `snakemake`."""

from pathlib import Path

import pandas as pd

(table,), (abstract,) = snakemake.input, snakemake.output  # noqa: F821
edge = pd.read_parquet(table).query("curve == 'observed'")["high"].max()
Path(abstract).write_text(f"Masses below {edge:.0f} GeV are excluded at 95% CL.\n")
