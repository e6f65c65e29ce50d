"""The signal of oscillation.yaml."""

import numpy as np


def appearance(dm2):
    """Return the events for sin²2θ = 1, averaged over each bin's energies in GeV and over distances in km."""
    energy = np.linspace(10.125, 59.875, 200).reshape(5, -1, 1)
    distance = np.linspace(0.605, 0.995, 40)
    return (10_000 * np.mean(np.sin(1.27 * dm2 * distance / energy) ** 2, axis=(1, 2))).round(4)
