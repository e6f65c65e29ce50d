"""Made-up searches, drawn from a seed, for the studies in this folder."""

import numpy as np

import limitscan

KINDS = ("plain", "control region", "large control region")


def random_search(seed):
    """Return a model (1 to 50 bins, 0.01 to 1,000 background events a bin, 0 to 50% systematics) and its kind."""
    rng = np.random.default_rng(seed)
    kind = KINDS[seed % 3]
    bins = int(np.exp(rng.uniform(0, np.log(51))))
    largest, smallest = np.sort(10 ** rng.uniform(-2, 3, 2))[::-1]
    if kind == "large control region" and seed % 2:
        largest, smallest = np.sort(10 ** rng.uniform(-2, 0.3, 2))[::-1]  # beside a nearly empty signal region
    background = np.geomspace(largest, smallest, bins)
    position, width = rng.uniform(0, bins), bins * 10 ** rng.uniform(-1.3, 0) + 0.3
    signal = np.exp(-(((np.arange(bins) + 0.5 - position) / width) ** 2) / 2).round(3)

    def percent():
        return f"{rng.uniform(0, 50) * rng.choice([0.2, 1]):.2f}%"

    def tilt(yields):
        slope = rng.uniform(0, 0.3) * np.linspace(-1, 1, bins)
        return {"up": (yields * (1 + slope)).tolist(), "down": (yields * (1 - slope)).tolist()}

    on_background = {"norm": percent()} | ({"shape": tilt(background)} if bins > 1 and rng.random() < 0.5 else {})
    sample = {"yields": background.tolist(), "uncertainties": on_background}
    if rng.random() < 0.3:
        sample["mc_errors"] = (background * rng.uniform(0.01, 0.2)).tolist()
    # A third of the data have a deficit, and a third an excess, of up to about three standard deviations.
    sigma = np.sum(signal**2 / (background + signal)) ** -0.5
    truth = np.maximum(background + rng.choice([-1, 0, 1]) * rng.uniform(1, 3) * sigma * signal, 0)
    channels = {
        "search": {
            "observed": rng.poisson(truth).tolist(),
            "signal": {
                "yields": signal.tolist(),
                "uncertainties": {"efficiency": percent()} if rng.random() < 0.6 else {},
            },
            "backgrounds": {"main": sample},
        }
    }
    if kind != "plain":
        events = 10 ** rng.uniform(*((0.5, 2) if kind == "control region" else (2.5, 3)))
        shared = {"scale": "free" if rng.random() < 0.5 else percent()}
        on_background |= shared
        control = {"yields": events, "uncertainties": shared}
        channels["control"] = {"observed": int(rng.poisson(events)) or 1, "backgrounds": {"main": control}}
    return limitscan.load({"channels": channels}).model(), kind
