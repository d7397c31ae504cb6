"""The log-likelihood under a `Noise` object, built in or a user's own."""

from functools import lru_cache
from typing import Any

import numpy as np

from ..core.activity import infinite_activity
from ..core.checks import Floats, as_floats
from ..core.parallel import tile_rows
from ..encoding.noise import GaussianNoise, NegativeBinomialNoise, Noise, PoissonNoise
from . import matrix_form
from .matrix_form import RATE_FLOOR, MatrixForm, negative_activity
from .missing import same_gaps


class GivenNoise:
    """``inverse_temperature × noise.log_probability``, at each point's (neurons, points) ``rates`` in Hz.

    The three built-in types go through their matrix form, which is faster. A subclass of one never does.
    """

    def __init__(self, noise: Noise, rates: Floats, inverse_temperature: float = 1.0) -> None:
        self.noise, self.inverse_temperature = noise, inverse_temperature
        self.rates = np.maximum(rates, RATE_FLOOR) if noise.counts_only else rates
        is_built_in = type(noise) in (PoissonNoise, NegativeBinomialNoise, GaussianNoise)
        self.has_matrix_form = is_built_in and "log_probability" not in vars(noise)
        self._matrix_form = lru_cache(maxsize=16)(self._make_matrix_form)
        if self.has_matrix_form:
            self._matrix_form(1.0)  # parameters that don't suit these neurons should fail here

    def log_likelihood(self, x: Floats, seconds: Floats, in_hz: bool, counts_only: bool = False) -> Floats:
        """(rows, points), for (rows, neurons) counts or rates. A neuron that is NaN is left out."""
        if not self.has_matrix_form:
            return self._from_log_probability(x, seconds, in_hz, counts_only)
        forms = self.matrix_forms(seconds)
        if len(forms) == 1:
            return forms[0][1].log_likelihood(x, seconds, in_hz, counts_only)
        out = np.empty((len(x), self.rates.shape[1]))
        for rows, form in forms:
            out[rows] = form.log_likelihood(x[rows], seconds[rows], in_hz, counts_only)
        return out

    def matrix_forms(self, seconds: Floats) -> list[tuple[Any, MatrixForm]]:
        """Rows with their matrix form. Only the negative binomial's depends on the window's length."""
        if not isinstance(self.noise, NegativeBinomialNoise):
            return [(slice(None), self._matrix_form(1.0))]
        return [(seconds == length, self._matrix_form(length)) for length in np.unique(seconds).tolist()]

    def _make_matrix_form(self, seconds: float) -> MatrixForm:
        noise, rates, n_neurons = self.noise, self.rates, len(self.rates)
        if isinstance(noise, NegativeBinomialNoise):
            form = matrix_form.negative_binomial(rates, noise.shapes(n_neurons)[:, None], seconds)
        elif not isinstance(noise, GaussianNoise):
            form = matrix_form.poisson(rates)
        elif noise.correlation.any():
            sd = noise.sds(n_neurons)
            directions, sds, _ = np.linalg.svd(noise.cholesky(n_neurons) / sd[:, None])
            form = matrix_form.correlated("rate", rates, sd, directions, sds**2)
        else:
            form = matrix_form.gaussian(rates, noise.sds(n_neurons)[:, None] ** 2, rates.mean(axis=1))
        return matrix_form.weighted_sum([form], np.array([self.inverse_temperature]))

    def _from_log_probability(self, x: Floats, seconds: Floats, in_hz: bool, counts_only: bool) -> Floats:
        if np.isinf(x).any():
            raise infinite_activity()
        if counts_only and (x < 0).any():
            raise negative_activity(np.nanmin(x))
        counts = x
        if in_hz:  # a whole count must come back whole, or a probability mass function would give it zero
            counts = x * seconds[:, None]
            counts = np.where(np.abs(counts - counts.round()) < 1e-6 * np.abs(counts), counts.round(), counts)
        gaps, out = np.isnan(x), np.zeros((len(x), self.rates.shape[1]))
        for rows in same_gaps(gaps):
            recorded = ~gaps[rows[0]]
            noise = self.noise if recorded.all() else self.noise.for_neurons(recorded)
            out[rows] = _every_pair(noise, counts[rows][:, recorded], seconds[rows], self.rates[recorded].T)
        return self.inverse_temperature * out

    def __reduce__(self) -> tuple[Any, ...]:
        return GivenNoise, (self.noise, self.rates, self.inverse_temperature)


def _every_pair(noise: Noise, counts: Floats, seconds: Floats, rates: Floats) -> Floats:
    """The log probability of each row of ``counts`` at each row of ``rates``, a tile of pairs at a time."""
    logs, step = np.empty(len(counts) * len(rates)), tile_rows(counts.shape[1])
    for start in range(0, len(logs), step):
        row, point = np.divmod(np.arange(start, min(start + step, len(logs))), len(rates))
        duration, name = seconds[row, None], f"{type(noise).__name__}.log_probability"
        found = as_floats(name, noise.log_probability(counts[row], duration * rates[point], duration))
        if found.shape != row.shape:
            raise ValueError(
                f"{name} must return one value for each sample, summed over neurons, but gave the shape "
                f"{found.shape} for {len(row)} samples."
            )
        if not (worst := found.max()) < np.inf:
            raise ValueError(f"{name} must be finite or -inf, but gave {worst}.")
        logs[start : start + step] = found
    return logs.reshape(len(counts), len(rates))
