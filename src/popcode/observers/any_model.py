"""The percepts of a user's subclass of a fusion model, by quadrature through its ``combine``.

The noise is split into thousands of narrow Gaussians on a grid. Over each, the model is taken to be linear,
so its estimates are a narrow Gaussian too (the Gaussian-sum approximation). Unlike the windows that
`popcode.kernels.quadrature` merges, this needs no knowledge of where the estimates jump. Tests hold the two
to each other.
"""

from functools import cache
from typing import Any

import numpy as np
from scipy.special import ndtr

from ..core.checks import Floats
from ..kernels.mixture import add_probabilities
from .perception import Perceiver, noiseless_posterior
from .senses import measure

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


def add_any_reports(
    perceiver: Perceiver, at: np.ndarray, cells: np.ndarray, answers: np.ndarray, out: Floats
) -> None:
    """Add to ``out`` as the loops of `popcode.kernels.reports` do, for one situation ``at``."""
    (noise, weights, _), lapse = _nodes(), at["lapse"].item()
    means = _perceive(perceiver, at, noise)
    slopes = np.array(
        [_perceive(perceiver, at, noise + _SHIFT * each[:, None]) - means for each in np.eye(2)]
    )
    slopes *= _WIDTH / _SHIFT
    sd = np.sqrt((slopes[:, 2] ** 2).sum(axis=0) + 1e-200)
    same = ndtr((at["same_high"] - means[2]) / sd) - ndtr((at["same_low"] - means[2]) / sd)
    for cell in cells:
        senses = [cell[name] for name in ("first", "second") if cell[name] >= 0]
        rows = [row for k in senses for row in (means[k] + at["bias"], (slopes[:, k] ** 2).sum(axis=0))]
        rows += [(slopes[:, 0] * slopes[:, 1]).sum(axis=0)] * (len(senses) == 2)
        says_same = (1 - lapse) * same + lapse / 2 if cell["asks_same"] else 0
        for start, end, chance in (
            (cell["start"], cell["split"], 1 - says_same),
            (cell["split"], cell["end"], says_same),
        ):
            mixture = np.array([weights * chance, *rows])
            if senses and perceiver.spec.readout == "posterior":
                mixture = _posterior(perceiver, at, senses[0])
            if senses:
                add_probabilities(
                    mixture, answers[start:end], at["sigma_motor"].item(), lapse, 0.0, out[start:end]
                )
            else:
                out[start:end] += mixture.sum()


def _perceive(perceiver: Perceiver, at: np.ndarray, z: Floats) -> Floats:
    return perceiver(at, measure(at, z, 0), _EvenDraws)


def _posterior(perceiver: Perceiver, at: np.ndarray, sense: int) -> Floats:
    chance, means, sds = noiseless_posterior(perceiver.model, at)
    return np.array([np.append(chance, 1 - chance), means[:, sense, 0] + at["bias"], sds[:, sense, 0] ** 2])


def check_repeatable(perceiver: Perceiver, at: np.ndarray) -> None:
    """Refuse a model whose slope can't be found, because all but equal cues give it other estimates."""
    name = type(perceiver.model).__name__
    first, second = (_perceive(perceiver, at, _nodes()[0] + shift)[:2] for shift in (0, 1e-9))
    if np.isclose(first, second, equal_nan=True).mean() < 0.99:
        raise ValueError(
            f"{name}.combine gives other estimates each time for the same cues, so its reports can't be "
            "scored. Take its draws from np.random.default_rng(self.random_state)."
        )
