"""The probability of each answer under any fusion model, by quadrature through its ``combine``.

    p(answer | s_a, s_v) = ∬ p(answer | x_a, x_v) N(x_a; gain s_a, a) N(x_v; s_v, v) dx_a dx_v

The noise is split into thousands of narrow Gaussians on a grid. Over each, the model is taken to be linear,
so its estimate is a narrow Gaussian too (the Gaussian-sum approximation). This serves a user's subclass, and
tests hold the built-in models' much faster `popcode.kernels.reports` to it.
"""

from functools import cache
from typing import Any

import numpy as np
from scipy.special import ndtr

from ..core.checks import Floats, Indices
from ..fusion.model import FusionModel
from ..kernels.mixture import mixture_probabilities
from ..kernels.reports import REPORT_COMMON
from .perception import model_for, noiseless_posterior, perceive, same_range

_REACH = 5.4  # sds of noise, beyond which lies a mass of 5e-7
_STEP = 0.12  # sds between nodes. Where an estimate jumps, a probability is then right to within 0.01
_WIDTH = 0.75 * _STEP  # each narrow Gaussian's sd: the least whose sum has no ripple to speak of
_SHIFT = 1e-6  # sds by which a cue is moved to find the model's slope


@cache
def _nodes() -> tuple[Floats, Floats, Floats]:
    """The narrow Gaussians' centers, (2, nodes); their weights; and a uniform draw for each."""
    half = round(_REACH / _STEP)
    row, column = np.mgrid[-half : half + 1, -half : half + 1]
    near = _STEP * np.hypot(row, column) < _REACH
    row, column = row[near], column[near]
    # The grid is turned by an irrational slope, so that a jump is unlikely to run along a line of nodes.
    centers = _STEP * (row + 1j * column) * np.exp(1j * np.arctan((5**0.5 - 1) / 2))
    weights = np.exp(-(abs(centers) ** 2) / (2 * (1 - _WIDTH**2)))
    # Irrational strides spread the draws evenly among any few neighbors, as chance would only on average.
    draws = (0.5 + 0.754877666 * row + 0.569840291 * column) % 1
    return np.array([centers.real, centers.imag]), weights / weights.sum(), draws


class _EvenDraws(np.random.Generator):
    """A generator for a model that is random. Asked for a uniform draw for each node, it gives their own."""

    def __init__(self) -> None:
        super().__init__(np.random.PCG64(0))
        self.unused = [_nodes()[2].copy()]

    def random(self, size: Any = None, *arguments: Any, **options: Any) -> Any:
        if self.unused and size in (self.unused[0].size, self.unused[0].shape):
            return self.unused.pop()
        return super().random(size, *arguments, **options)


def any_reports(
    model: FusionModel, on_posterior: bool, tables: np.ndarray, cells: Indices, spans: Floats, out: Floats
) -> None:
    """Fill ``out`` as the loops of `popcode.kernels.reports` do."""
    _check_repeatable(model, tables[0, cells[-1, 1]])
    for condition in np.unique(cells[:, 1]):
        for row, probabilities in zip(tables[:, condition], out, strict=True):
            mixtures = _mixtures(model_for(model, row), row, on_posterior)
            for question, _, first, end in cells[cells[:, 1] == condition]:
                own, answers = probabilities[first:end], spans[first:end]
                if question == REPORT_COMMON:
                    low, high = same_range(model, row)
                    weights, means, inverse_sds = mixtures[question]
                    same = weights @ (ndtr((high - means) * inverse_sds) - ndtr((low - means) * inverse_sds))
                    own[:] = np.where(answers[:, 0] == 1, same, 1 - same)
                else:
                    mixture_probabilities(mixtures[question], answers, 0.0, own)
    if np.isnan(out).any():
        raise ValueError(f"{type(model).__name__}.combine gave the estimate NaN for a cue that was present.")


def _mixtures(model: FusionModel, row: np.void, on_posterior: bool) -> list[Floats]:
    """How each of the three results of `perceive` varies in one condition, with motor noise on positions."""
    noise, weights, _ = _nodes()
    means = perceive(model, row, noise, _EvenDraws)
    by_audio = perceive(model, row, noise + np.array([[_SHIFT], [0]]), _EvenDraws) - means
    by_visual = perceive(model, row, noise + np.array([[0], [_SHIFT]]), _EvenDraws) - means
    variances = (by_audio**2 + by_visual**2) * (_WIDTH / _SHIFT) ** 2
    same = _mixture(weights, means[2], variances[2])
    if on_posterior:
        chance, part_means, part_sds = noiseless_posterior(model, row, 1)
        weights, means, variances = (
            np.append(chance, 1 - chance),
            part_means[..., 0].T,
            part_sds[..., 0].T ** 2,
        )
    return [*(_mixture(weights, means[k], variances[k] + row["sigma_motor"] ** 2) for k in range(2)), same]


def _mixture(weights: Floats, means: Floats, variances: Floats) -> Floats:
    return np.array([weights, means, 1 / np.sqrt(variances + 1e-200)])


def _check_repeatable(model: FusionModel, row: np.void) -> None:
    """Refuse a model whose slope can't be found, because all but equal cues give it other estimates."""
    first, second = (
        perceive(model_for(model, row), row, _nodes()[0] + shift, _EvenDraws)[:2] for shift in (0, 1e-9)
    )
    if np.isclose(first, second, equal_nan=True).mean() < 0.99:
        raise ValueError(
            f"{type(model).__name__}.combine gives other estimates each time for the same cues, so its "
            "reports can't be scored. Take its draws from np.random.default_rng(self.random_state)."
        )
