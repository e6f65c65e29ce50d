"""The search that drives the peers: six limits to 0.1%, with every evaluation shared among the six curves."""

import numpy as np

TARGET = np.sqrt(-2 * np.log(0.05))


def six_limits(cls_at, start):
    """Return the observed and the five expected limits, where `cls_at(mu)` gives CLs for those six."""
    heights = {}

    def evaluate(mu):
        heights[np.log(mu)] = np.log(np.sqrt(-2 * np.log(np.clip(cls_at(mu), 1e-300, 1 - 1e-12))) / TARGET)

    def predict(curve):
        nearest = sorted(heights, key=lambda log_mu: abs(heights[log_mu][curve]))[:3]
        through = np.polyfit([heights[log_mu][curve] for log_mu in nearest], nearest, len(nearest) - 1)
        return float(np.exp(np.clip(through[-1], nearest[0] - 0.7, nearest[0] + 0.7)))

    evaluate(start)
    evaluate(1.5 * start)
    limits = []
    for curve in range(6):
        guess = predict(curve)
        for _ in range(20):
            evaluate(guess)
            guess, before = predict(curve), guess
            if abs(guess / before - 1) < 0.01:  # the interpolation is then good to well under 0.1%
                break
        limits.append(guess)
    return limits
