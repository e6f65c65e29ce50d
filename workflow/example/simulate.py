"""simulate.py CARD: a stand-in for an event generator. It prints made-up signal yields in two bins."""

import sys
from math import exp
from pathlib import Path

mass, k_factor = map(float, Path(sys.argv[1]).read_text().split()[1::2])
events, share_high = k_factor * 300 * exp(-mass / 300), mass / (mass + 1000)
print("bin,events")
print(f"low,{events * (1 - share_high):.6g}")
print(f"high,{events * share_high:.6g}")
