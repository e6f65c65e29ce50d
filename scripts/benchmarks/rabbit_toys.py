"""Frequentist toys of large_card.py's card from rabbit, driven by hand. Run by a Python that has rabbit.

Usage: rabbit_toys.py FOLDER MU TOYS. Prints as JSON the CPU seconds of a toy's free fit and of its fit at MU, and the
best fit of the data. To rabbit's advantage, the shapes are symmetrised, no covariance is computed, nothing is written,
and a fit starts from the true values and stops at a tolerance, where `rabbit_fit` goes on to the last digit.
"""

import json
import sys
import time
from pathlib import Path

import hist
import numpy as np
import tensorflow as tf
import uproot
from bin.rabbit_fit import make_parser
from rabbit import fitter, inputdata, tensorwriter
from scipy.optimize import minimize

tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)
tf.random.set_seed(1)
GRADIENT = 0.03  # a fit stops at this norm, which leaves less than 0.001 of -ln L


def write_tensor(folder):
    rows = [line.split() for line in (folder / "card.txt").read_text().splitlines()]
    columns, shapes = list(zip(rows[4][1:], rows[5][1:], strict=True)), uproot.open(folder / "shapes.root")
    writer = tensorwriter.TensorWriter()  # the sparse tensor is slower on this card
    for channel in rows[2][1:]:
        data = shapes[f"{channel}/data_obs"].values()
        writer.add_channel([hist.axis.Regular(len(data), 0, 1, name="x")], channel)
        writer.add_data(data, channel)
    for channel, process in columns:
        nominal = shapes[f"{channel}/{process}"]
        writer.add_process(nominal.values(), process, channel, process == "process0", nominal.variances())
    for name, kind, *entries in rows[8:-1]:
        for (channel, process), entry in zip(columns, entries, strict=True):
            if entry != "-" and kind == "lnN":
                writer.add_norm_systematic(name, process, channel, float(entry))
            elif entry != "-":
                varied = [shapes[f"{channel}/{process}_{name}{side}"].values() for side in ("Up", "Down")]
                writer.add_systematic(varied, name, process, channel)
    writer.write(str(folder), "rabbit.hdf5")
    return folder / "rabbit.hdf5"


def fit(model, start, held):
    """Minimise with the first `held` parameters fixed. Return the CPU seconds and the parameters."""

    def loss(x):
        model.x.assign(np.r_[start[:held], x])
        value, gradient = model.loss_val_grad()
        return value.numpy(), gradient.numpy()[held:]

    def curvature(x, direction):
        model.x.assign(np.r_[start[:held], x])
        return model.loss_val_grad_hessp(tf.constant(np.r_[np.zeros(held), direction]))[2].numpy()[held:]

    began = time.process_time()
    found = minimize(loss, start[held:], method="trust-krylov", jac=True, hessp=curvature, tol=GRADIENT)
    return time.process_time() - began, np.r_[start[:held], found.x]


def toy(model, true_mu, mu):
    model.defaultassign()
    truth = np.r_[true_mu, np.zeros(model.indata.nsyst)]
    model.x.assign(truth)
    model.toyassign()
    free_seconds, best = fit(model, truth, 0)
    return free_seconds, fit(model, np.r_[mu, best[1:]], 1)[0]


if __name__ == "__main__":
    tensor, mu, toys = write_tensor(Path(sys.argv[1])), float(sys.argv[2]), int(sys.argv[3])
    sys.argv[1:] = [str(tensor), "--allowNegativePOI", "--expectSignal", "0", "--binByBinStatType", "normal-additive"]
    model = fitter.Fitter(inputdata.FitInputData(str(tensor)), make_parser())
    model.defaultassign()
    model.set_nobs(model.indata.data_obs)
    best = fit(model, model.x.numpy(), 0)[1]  # this also pays for TensorFlow's tracing
    seconds = np.mean([toy(model, mu * (index % 2), mu) for index in range(toys)], axis=0)
    print(json.dumps([*seconds, dict(zip(model.parms.astype(str), best, strict=True))]))
