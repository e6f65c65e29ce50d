"""scripts/benchmark [PART ...] [--seed N]: the figures of docs/performance.md. Run it on an idle machine."""

import argparse
import os
import secrets
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from commands import on_one_core

os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")

REFERENCE = Path(os.environ.get("LIMITSCAN_REFERENCE", "")).resolve()
PARTS = {
    "peers": lambda seed: import_module("headline").main(REFERENCE),
    "scan": lambda seed: import_module("whole_scan").main(REFERENCE),
    "toy_scans": lambda seed: import_module("toy_scans").main(REFERENCE),
    "workspaces": lambda seed: import_module("workspace_cards").main(REFERENCE),
    "regions": lambda seed: import_module("regions").main(REFERENCE),
    "apex": lambda seed: import_module("apex").compare(REFERENCE / "spectra/apex_ee_mass.txt"),
    "impacts": lambda seed: on_one_core(import_module("impacts").compare, REFERENCE),
    "events": lambda seed: import_module("events").main(),
    "functions": lambda seed: import_module("functions").main(seed),
    "paths": lambda seed: import_module("paths").main(seed),
    "scale": lambda seed: import_module("scale").main(seed),
    "hard": lambda seed: import_module("hard").main(seed),
}
NEED_REFERENCE = ("peers", "scan", "toy_scans", "workspaces", "regions", "apex", "impacts")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument(
        "--seed", type=int, default=secrets.randbelow(10_000), help="of the made-up inputs; new by default"
    )
    arguments = parser.parse_args()
    print(
        *(
            f"{name} {version(name)}"
            for name in ("numba", "snakemake", "pyhf", "jax", "nextstat", "cabinetry", "iminuit")
        ),
        sep=", ",
    )
    for part in arguments.parts or PARTS:
        print(f"\n== {part}", flush=True)
        if part in NEED_REFERENCE and "LIMITSCAN_REFERENCE" not in os.environ:
            print("Skipped: LIMITSCAN_REFERENCE is not set.")
        else:
            PARTS[part](arguments.seed)
