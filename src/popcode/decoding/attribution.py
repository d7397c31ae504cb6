"""Splits a log-likelihood among the neurons."""

import numpy as np

from ..core.checks import Floats, Indices
from ..core.evidence import Evidence
from ..core.parallel import tile_rows
from ..core.posterior import allocate
from ..core.readout import root


def neuron_evidence(evidence: Evidence, points: Indices, prior: Floats) -> Floats:
    """Each neuron's term of the log-likelihood at ``points``, less its mean under ``prior``."""
    prior, (n_rows, n_neurons) = prior / prior.sum(), evidence.activity.shape
    shares, step = allocate(n_rows, n_neurons), 4 * tile_rows(n_neurons)
    for start in range(0, n_rows, step):
        x, seconds = evidence.activity.rows(start, start + step), evidence.seconds[start : start + step]
        for length in seconds[:1] if evidence.any_length else np.unique(seconds):
            rows = np.flatnonzero((seconds == length) | evidence.any_length)
            readout, time = evidence.kernels(length).readout, seconds[rows, None]
            rates = x[rows] / (1 if evidence.in_hz else time) - (
                0 if readout.origin is None else readout.origin
            )
            center = 0 if readout.center is None else readout.center
            features = {
                "rate": time * rates,
                "root": time * root(rates),
                "square": time * (rates - center) ** 2,
                "second": time,
                "constant": 1,
            }
            terms = (
                features[name] * (w.T[points[start + rows]] - w @ prior)
                for name, w in readout.weights.items()
            )
            shares[start + rows] = np.where(np.isnan(rates), 0, sum(terms))
    return shares
