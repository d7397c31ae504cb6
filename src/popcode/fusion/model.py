"""What the fusion models share."""

import zlib
from abc import ABC, abstractmethod
from copy import copy
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ..core.checks import Floats, check_number
from ..core.estimate import Estimate
from ..core.posterior import Posterior
from ..core.spaces import Space, check_space
from .gaussian import GaussianCues
from .grid import GridCues
from .learning import check_sources, learn
from .percept import Percept

Cue = Estimate | Posterior
Cues = GaussianCues | GridCues

_RULES: dict[str, dict[str, Any]] = {
    "criterion": {"low": 0, "infinite": True},
    "mu_p": {},
    "p_common": {"low": 0, "high": 1},
    "sigma_o": {"low": 0, "infinite": True},
    "sigma_d": {"low": 0, "above": True, "infinite": True},
    "sigma_p": {"low": 0, "above": True, "infinite": True},
}


def check_parameter(name: str, value: Any) -> float:
    """``value`` as a float, if the model parameter ``name`` can take it."""
    number = check_number(name, value, **_RULES[name])
    if name.startswith("sigma") and 0 < number < np.inf and not 1e-50 <= number <= 1e50:
        raise ValueError(f"{name} must be from 1e-50 to 1e50 unless it is 0 or inf, but got {number:g}.")
    return number


class FusionModel(BaseEstimator, ABC):
    """A rule for combining cues. It works with scikit-learn's ``clone`` and nested ``set_params``.

    To change a model, subclass it and override `combine`. Decoders, observers and `fitted` all go through it.
    """

    def parameters(self) -> dict[str, float | None]:
        """The numerical parameters by name, checked. ``None`` marks one that a fit learns."""
        return {
            name: None if value is None else check_parameter(name, value)
            for name, value in vars(self).items()
            if name in _RULES
        }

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
        cues = read_cues((audio, visual), space)
        on_space = {} if space is None else {"space": space}

        def estimates(values: dict[str, float]) -> Floats:
            # Selection and matching jump between estimates, so their error has no slope to follow.
            smooth = {"strategy": "averaging"} if hasattr(self, "strategy") else {}
            percept = with_parameters(self, **values, **smooth).combine(audio, visual, **on_space)
            return np.column_stack([percept.audio, percept.visual])

        period = cues.space.period if isinstance(cues, GridCues) else None
        learned = learn(self.parameters(), estimates, check_sources(y, cues.shape), period)
        return with_parameters(self, **learned)

    @abstractmethod
    def _combine(self, cues: Cues) -> Percept: ...

    def _known(self, cues: Cues) -> dict[str, float]:
        """The parameters to combine with. Without a fit, the prior is centered on 0, and flat on a circle."""
        defaults = {"mu_p": 0.0}
        if isinstance(cues, GridCues) and cues.space.period:
            defaults |= {"sigma_p": np.inf, "sigma_d": np.inf}
        given = self.parameters()
        if missing := [name for name, value in given.items() if value is None and name not in defaults]:
            raise ValueError(
                f"{type(self).__name__} needs a value for {' and '.join(missing)}, but got None. "
                "Give a number, or learn it with fitted(audio, visual, y), AudiovisualDecoder or Observer."
            )
        return {name: defaults[name] if value is None else value for name, value in given.items()}


Model = TypeVar("Model", bound=FusionModel)


def with_parameters(model: Model, **values: Any) -> Model:
    """A copy of the model with other values. Unlike ``clone``, it works with any constructor."""
    changed = copy(model)
    for name, value in values.items():
        setattr(changed, name, value)
    return changed


def read_cues(cues: tuple[Cue, ...], space: Space | None) -> Cues:
    """The cues in one form: on a grid if any of them is, or if ``space`` is given."""
    for cue in cues:
        if not isinstance(cue, Estimate | Posterior):
            raise ValueError(
                f"A cue must be an Estimate(mean, sd) or a Posterior, but got {type(cue).__name__}."
            )
    estimates = [cue for cue in cues if isinstance(cue, Estimate)]
    if space is None and len(estimates) == len(cues):
        return GaussianCues(estimates)
    return GridCues(cues, None if space is None else check_space(space))


def random_generator(random_state: Any, cues: Cues) -> np.random.Generator:
    """The generator for a model's draws on these cues.

    An integer seed is mixed with the first trial's cues, or trials combined one at a time would all get the
    same draw.
    """
    if not isinstance(random_state, int | np.integer):
        return np.random.default_rng(random_state)
    arrays = cues.log_likelihoods if isinstance(cues, GridCues) else [x for cue in cues.columns for x in cue]
    return np.random.default_rng([int(random_state), *(zlib.crc32(each[:1].tobytes()) for each in arrays)])
