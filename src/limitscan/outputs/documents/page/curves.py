"""Every point's p-values or posterior against μ, packed small enough for a report of many thousand points."""

from base64 import b64encode

import numpy as np
import pandas as pd

from limitscan.outputs.limits import CURVES
from limitscan.outputs.results import column
from limitscan.outputs.run import FinishedRun

# Twelve bytes are sixteen characters of base64, so the script can decode one point's part alone.
_RECORD = np.dtype([("mu", "<f4"), ("heights", "u1", 8)])
_MOST_RECORDS = 1_000_000
_DECADES, _TOP, _NONE = 4, 254, 255  # a height from 0 to `_TOP` is a p-value from 1e-4 to 1, or a share of the peak


def packed(run: FinishedRun, limits: pd.DataFrame) -> tuple[list[list[int]], str]:
    """Return the records as text, after each limit's first record, their number, and whether they are a posterior."""
    members = limits["chosen"].fillna(limits["combination"]) if "chosen" in limits else limits["combination"]
    owners = pd.MultiIndex.from_arrays([limits.index, members.astype(str), limits["method"].astype(str)])
    places, parts = np.zeros((len(limits), 3), int), [np.zeros(0, _RECORD)]
    for is_posterior, name in enumerate(("curves", "posterior")):
        if len(rows := run.table(name)):
            rows = rows.rename_axis("point").reset_index().sort_values(["point", "combination", "method", "mu"])
            records, counts = _records(rows, most=max(_MOST_RECORDS // len(limits), 8))
            found = counts.index.get_indexer(owners)
            starts = sum(map(len, parts)) + (counts.cumsum() - counts).to_numpy()
            places[found >= 0] = np.column_stack([starts, counts, np.full(len(counts), is_posterior)])[
                found[found >= 0]
            ]
            parts.append(records)
    return places.tolist(), b64encode(np.concatenate(parts).tobytes()).decode()


def _records(rows: pd.DataFrame, most: int) -> tuple[np.ndarray, pd.Series]:
    """Return at most `most` records of each curve, and how many each has."""
    keys = ["point", "combination", "method"]
    each = rows.groupby(keys, sort=False)["mu"]
    rows = rows[each.cumcount(ascending=False) % np.ceil(each.transform("size") / most) == 0]
    records, heights = np.zeros(len(rows), _RECORD), np.full((len(rows), 8), np.nan)
    if "density" in rows:
        heights[:, 0] = rows["density"] / rows.groupby(keys, sort=False)["density"].transform("max")
    else:
        p_values = np.column_stack([column(rows, name) for name in (*CURVES, "clsb", "clb")])
        heights = 1 + np.log10(p_values.clip(10.0**-_DECADES, 1)) / _DECADES
    # A float32 cannot hold a μ of 1e-45, but its root it can.
    records["mu"], records["heights"] = np.cbrt(column(rows, "mu")), np.nan_to_num(np.rint(_TOP * heights), nan=_NONE)
    return records, rows.groupby(keys, sort=False).size()
