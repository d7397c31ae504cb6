"""What a movement decoder keeps of its training bins, so that it can go on learning and forgetting."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ...core.checks import Floats
from .bins import times
from .training import TrainingSet


@dataclass(frozen=True, eq=False, repr=False)
class Experience:
    """Sums over the bins so far, in which an old bin may count for less than one. No bin itself is kept.

    The first fit sets their origin and unit: activity is summed less ``mean``, and the movement less
    ``center``. ``scale`` is the movement's sd in that fit.
    """

    mean: Floats
    center: Floats
    scale: Floats
    n_bins: float = 0.0
    sums: Any = None

    @classmethod
    def start(cls, training: TrainingSet, y: Floats) -> Self:
        """No experience yet, with the origin and unit of these bins."""
        known = training.known_part(y)
        return cls(
            training.mean, known.mean(axis=0), np.where(np.ptp(known, axis=0) > 0, known.std(axis=0), 1)
        )

    def faded(self, keep: float) -> Self:
        """With each bin counting ``keep`` times as much."""
        return replace(self, n_bins=keep * self.n_bins, sums=times(self.sums, keep))

    def share_of(self, training: TrainingSet) -> float:
        """The new bins' part of the weight of all bins."""
        return training.n_known / (training.n_known + self.n_bins)

    def as_folds(self) -> list[Any]:
        """The sums, to go after the new bins' folds as one more that is never held out."""
        return [] if self.sums is None else [self.sums]

    def after(self, training: TrainingSet, sums: Any) -> Self:
        """With new bins. The ``sums`` are those of all bins."""
        return replace(self, n_bins=self.n_bins + training.n_known, sums=sums)
