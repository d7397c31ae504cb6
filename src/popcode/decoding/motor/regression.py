"""Each neuron regressed on the same predictors, over the bins where it was recorded."""

from typing import NamedTuple

import numpy as np

from ...core.checks import Floats
from .bins import Gaps


class NeuronRegression(NamedTuple):
    """Sums over some bins, for a design of the predictors and a 1, and centered activity x.

    ``gram`` is ``design.T @ design`` and ``cross`` is ``design.T @ x``. ``counts`` and ``squares`` are each
    neuron's number of bins and sum of x². ``missed`` has the part of ``gram`` from the bins that it lacks.
    """

    gram: Floats
    cross: Floats
    counts: Floats
    squares: Floats
    missed: dict[int, Floats]

    @classmethod
    def of(cls, predictors: Floats, centered: Floats, gaps: Gaps) -> "NeuronRegression":
        design = np.vstack([predictors.T, np.ones(len(predictors))])
        counts, missed = np.full(centered.shape[1], float(len(centered))), {}
        for neuron, missing in gaps.items():
            absent = design[:, missing]
            missed[neuron] = absent @ absent.T
            counts[neuron] -= absent.shape[1]
        return cls(
            design @ design.T, design @ centered, counts, np.einsum("ti,ti->i", centered, centered), missed
        )

    def solve(self, ridge: float) -> tuple[Floats, Floats]:
        """Slopes, (neurons, predictors), and intercepts. ``ridge`` is a share of each predictor's squares."""
        squares = np.where(np.diag(self.gram) > 0, np.diag(self.gram), 1)
        system = self.gram + np.diag(np.append(ridge * squares[:-1], 1e-9))
        weights = np.asarray(np.linalg.solve(system, self.cross).T)
        for neuron, missed in self.missed.items():
            weights[neuron] = np.linalg.solve(system - missed, self.cross[:, neuron])
        return weights[:, :-1], weights[:, -1]
