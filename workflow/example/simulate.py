"""simulate.py MASS: a stand-in for an event generator. It prints made-up signal yields in two bins."""

import sys
from math import exp

mass = float(sys.argv[1])
events, share_high = 300 * exp(-mass / 300), mass / (mass + 1000)
print("bin,events")
print(f"low,{events * (1 - share_high):.6g}")
print(f"high,{events * share_high:.6g}")
