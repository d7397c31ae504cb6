"""What the fusion models share."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ..core.checks import Floats, check_number
from ..core.estimate import Estimate
from ..core.posterior import Posterior
from ..core.spaces import Space, check_space
from .gaussian import GaussianCues
from .grid import GridCues
from .learning import learn
from .percept import Percept

Cue = Estimate | Posterior
Cues = GaussianCues | GridCues

_RULES: dict[str, dict[str, Any]] = {
    "mu_p": {},
    "p_common": {"low": 0, "high": 1},
    "sigma_o": {"low": 0, "infinite": True},
    "sigma_d": {"low": 0, "above": True, "infinite": True},
    "sigma_p": {"low": 0, "above": True, "infinite": True},
}
# Values that surely keep the rules, which take longer to apply than a thousand trials do to combine.
_USUAL = dict.fromkeys(_RULES, (1e-50, 1e50, np.inf)) | {"mu_p": (-1e50, 1e50, 0), "p_common": (0, 1, 0)}


def check_parameter(name: str, value: Any) -> float:
    """``value`` as a float, if the model parameter ``name`` can take it."""
    if type(value) is float or type(value) is int:
        low, high, endless = _USUAL[name]
        if low <= value <= high or value == endless:
            return float(value)
    number = check_number(name, value, **_RULES[name])
    if name.startswith("sigma") and 0 < number < np.inf and not 1e-50 <= number <= 1e50:
        raise ValueError(f"{name} must be from 1e-50 to 1e50 unless it is 0 or inf, but got {number:g}.")
    return number


class FusionModel(BaseEstimator, ABC):
    """A rule for combining cues. It works with scikit-learn's ``clone`` and nested ``set_params``."""

    def parameters(self) -> dict[str, float | None]:
        """The numerical parameters by name, checked. ``None`` marks one that a fit learns."""
        checked = {}
        for name, value in self.__dict__.items():
            if name in _RULES:
                checked[name] = value if value is None else check_parameter(name, value)
        return checked

    def combine(self, audio: Cue, visual: Cue, *, space: Space | None = None) -> Percept:
        """The percept on each trial.

        Parameters
        ----------
        audio, visual : Estimate or Posterior
            What each cue says alone. Estimates broadcast. Of a posterior only the likelihood is used, so
            its prior is not counted again; an estimate beside it is put on the same grid.
        space : Line or Circle, optional
            A grid to put estimates on. Give a ``Circle`` when they are angles.
        """
        return self._combine(read_cues((audio, visual), space))

    def fitted(self, audio: Cue, visual: Cue, y: ArrayLike, *, space: Space | None = None) -> Self:
        """A copy whose ``None`` parameters are learned from trials with known stimuli.

        The parameters are the statistics of ``y``. Where the model does not describe ``y`` (common sources
        that differ a little, a prior that is not Gaussian) and other values give a clearly smaller error on
        these cues, those are taken instead.

        Parameters
        ----------
        audio, visual, space
            As for `combine`.
        y : (trials, 2) array_like
            The true audio and visual stimuli; NaN where one was absent.
        """
        return learn(self, read_cues((audio, visual), space), y)

    def _estimates(self, cues: Cues) -> Floats:
        """The audio and the visual estimate alone, (trials, 2)."""
        if isinstance(cues, GridCues):
            cues.spread = False
        percept = self._combine(cues)
        return np.array([percept.audio, percept.visual]).T

    @abstractmethod
    def _combine(self, cues: Cues) -> Percept: ...

    def _known(self, cues: Cues) -> dict[str, float]:
        """The parameters to combine with. Without a fit, the prior is centered on 0, and flat on a circle."""
        known: dict[str, Any] = self.parameters()
        if known["mu_p"] is None:
            known["mu_p"] = 0.0
        if None not in known.values():
            return known
        missing = [name for name, value in known.items() if value is None]
        if isinstance(cues, GridCues) and cues.axis.period:
            known |= {name: np.inf for name in missing if name in ("sigma_p", "sigma_d")}
        if missing := [name for name in missing if known[name] is None]:
            raise ValueError(
                f"{type(self).__name__} needs a value for {' and '.join(missing)}, but got None. "
                "Give a number, or learn it with fitted(audio, visual, y), AudiovisualDecoder or Observer."
            )
        return known


def read_cues(cues: tuple[Cue, ...], space: Space | None) -> Cues:
    """The cues in one form: on a grid if any of them is, or if ``space`` is given."""
    gaussian = space is None
    for cue in cues:
        if not isinstance(cue, Estimate):
            gaussian = False
            if not isinstance(cue, Posterior):
                raise ValueError(
                    f"A cue must be an Estimate(mean, sd) or a Posterior, but got {type(cue).__name__}."
                )
    if gaussian:
        return GaussianCues(cues)  # type: ignore[arg-type]
    return GridCues(cues, None if space is None else check_space(space))
