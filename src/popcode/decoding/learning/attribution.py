"""Splits a log-likelihood among the neurons."""

import numpy as np

from ...core.checks import Floats, Indices
from ...core.evidence import Evidence
from ...core.parallel import tile_rows
from ...core.results import allocate


def neuron_evidence(evidence: Evidence, points: Indices, prior: Floats) -> Floats:
    """Each neuron's term of the log-likelihood at ``points``, less its mean under ``prior``."""
    prior, (n_rows, n_neurons) = prior / prior.sum(), evidence.activity.shape
    shares, step = allocate(n_rows, n_neurons), 4 * tile_rows(n_neurons)
    for start in range(0, n_rows, step):
        x, seconds = evidence.activity.rows(start, start + step), evidence.seconds[start : start + step]
        for length in seconds[:1] if evidence.scorer.any_length else np.unique(seconds):
            rows = np.flatnonzero((seconds == length) | evidence.scorer.any_length)
            readout = evidence.scorer.kernel(length).readout
            rates = x[rows] if evidence.in_hz else x[rows] / seconds[rows, None]
            features = readout.features(rates, seconds[rows])
            terms = (
                features[name] * (w.T[points[start + rows]] - w @ prior)
                for name, w in readout.weights.items()
            )
            shares[start + rows] = np.where(np.isnan(rates), 0, sum(terms))
    return shares
