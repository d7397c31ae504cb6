"""A fixed criterion: one source if the cues are close, and two otherwise (Acerbi et al. 2018).

estimate = the fused one where |x_a - x_v| < criterion, and each cue's own elsewhere
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..core.grids import wrap
from ..core.posterior import Posterior
from ..core.spaces import Space
from .cues import Cue, Cues, read_cues
from .forced import fuse
from .grid import GridCues, percept_of
from .model import FusionModel, Known, with_parameters
from .percept import COLUMNS, Percept
from .segregation import Segregation, segregate


class FixedCriterion(FusionModel):
    """Fuse two cues if they are closer than a criterion, however reliable they are (Acerbi et al. 2018).

    Parameters
    ----------
    criterion : float or None
        In the stimulus's units. On a grid, it applies to the means of the cues' likelihoods.
    sigma_p, mu_p : float or None
        The sd and mean of the Gaussian prior on each source; flat by default. A fit learns what is None.
        Without a fit, ``mu_p=None`` means 0.

    Examples
    --------
    >>> import popcode as pc
    >>> percept = pc.FixedCriterion(10).combine(pc.Estimate([5, 30], sd=4), pc.Estimate(0, sd=3))
    >>> print(percept.p_common, percept.audio.round(1))
    [1. 0.] [ 1.8 30. ]
    """

    def __init__(
        self, criterion: float | None = None, sigma_p: float | None = np.inf, mu_p: float | None = None
    ) -> None:
        self.criterion = criterion
        self.sigma_p = sigma_p
        self.mu_p = mu_p
        self.parameters()

    def fitted(
        self, audio: Cue, visual: Cue, y: ArrayLike, *, others: Sequence[Cue] = (), space: Space | None = None
    ) -> Self:
        """A copy whose ``None`` parameters are learned from trials with the known stimuli ``y``, (trials, 2).

        The prior is learned as under segregation. The criterion is the one with the least squared error.
        """
        cues = _pair(read_cues((audio, visual, *others), space, self._ndim()))
        prior = Segregation(self.sigma_p, self.mu_p).fitted(audio, visual, y, space=space).parameters()
        if self.criterion is not None:
            return with_parameters(self, **prior)
        on_space: dict[str, Any] = {} if space is None else {"space": space}

        def squared_errors(criterion: float) -> np.ndarray:
            percept = with_parameters(self, criterion=criterion, **prior).combine(audio, visual, **on_space)
            return np.nansum(_distance(cues, percept.estimates, y) ** 2, axis=1)

        disparity = np.nan_to_num(_disparity(cues))
        order = np.argsort(disparity)
        # What fusing the closest 0, 1, 2, ... trials gains over fusing none
        gain = np.cumsum(np.append(0, (squared_errors(0) - squared_errors(np.inf))[order]))
        return with_parameters(
            self, criterion=float(np.append(disparity[order], np.inf)[gain.argmax()]), **prior
        )

    def _combine_dimensions(self, parts: list[Cues], known: list[Known]) -> Percept:
        return self._combine(_pair(parts), known[0])

    def _combine(self, cues: Cues, known: Known) -> Percept:
        one, two = (model(cues, known["mu_p"], known["sigma_p"]) for model in (fuse, segregate))
        close = _disparity(cues) < known["criterion"]
        fields = {name: np.where(close, getattr(one, name), getattr(two, name)) for name in COLUMNS}
        if not isinstance(cues, GridCues):
            return Percept(**fields)
        audio, visual = (_either(close, one, two, sense) for sense in ("audio_posterior", "visual_posterior"))
        return percept_of([audio, visual], fields["covariance"], fields["p_common"])


def _pair(parts: list[Cues]) -> Cues:
    if parts[0].n_cues > 2 or sum(part.ndim for part in parts) > 1:
        raise ValueError(
            "A fixed criterion compares two cues in one dimension. For more, use CausalInference."
        )
    return parts[0]


def _disparity(cues: Cues) -> np.ndarray:
    """How far apart the cues are, without the prior. NaN if one is absent."""
    alone = segregate(cues, 0.0, np.inf)
    disparity = _distance(cues, alone.audio, alone.visual)
    return np.where(cues.present(slice(None)).all(axis=1).reshape(cues.shape), disparity, np.nan)


def _distance(cues: Cues, a: ArrayLike, b: ArrayLike) -> np.ndarray:
    period = cues.periods[0]
    return abs(wrap(np.subtract(a, b), period) if period else np.subtract(a, b))


def _either(close: np.ndarray, one: Percept, two: Percept, name: str) -> Posterior:
    fused, alone, rows = getattr(one, name), getattr(two, name), close[:, None]
    probability = np.where(rows, fused.probability, alone.probability)
    return Posterior(fused.space, probability, np.where(rows, fused.log_likelihood, alone.log_likelihood))
