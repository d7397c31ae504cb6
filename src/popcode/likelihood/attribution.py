"""Splits a log-likelihood among the neurons."""

import numpy as np

from ..core.checks import Floats, Indices
from .given_noise import GivenNoise
from .matrix_form import MatrixForm
from .model import EncodingModel


def neuron_evidence(
    model: EncodingModel, rates: Floats, seconds: Floats, points: Indices, prior: Floats
) -> Floats:
    """Each neuron's term of the log-likelihood at ``points``, less its mean under ``prior``.

    ``rates`` and the result are (rows, neurons).
    """
    prior, noise, shares = prior * model.possible, model.noise, np.empty(rates.shape)
    prior = prior / prior.sum()
    if isinstance(noise, GivenNoise) and not noise.has_matrix_form:
        return _each_neuron_alone(model, rates, seconds, points, prior)
    for rows, form in noise.matrix_forms(seconds) if isinstance(noise, GivenNoise) else model.noises(seconds):
        assert isinstance(form, MatrixForm)
        features = form.features(rates[rows], seconds[rows])
        shares[rows] = sum(
            features[name] * (w.T[points[rows]] - w @ prior) for name, w in form.weights.items()
        )
    return np.where(np.isnan(rates), 0, shares * model.shortness_factor(seconds)[:, None])


def _each_neuron_alone(
    model: EncodingModel, rates: Floats, seconds: Floats, points: Indices, prior: Floats
) -> Floats:
    """A user's noise shows no terms, so each neuron is scored as if the others were not recorded."""
    shares = np.empty(rates.shape)
    for neuron, is_it in enumerate(np.eye(rates.shape[1], dtype=bool)):
        logs = model.noise.log_likelihood(np.where(is_it, rates, np.nan), seconds, True)
        shares[:, neuron] = logs[np.arange(len(logs)), points] - logs[:, prior > 0] @ prior[prior > 0]
    return shares
