"""What the fusion models share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ..core.checks import Floats, check_number
from ..core.spaces import Space
from .cues import Cue, Cues, read_cues
from .grid import GridCues
from .learning import Design, check_sources, learn
from .percept import Percept, side_by_side

Setting = float | Sequence[float] | Floats | None  # one number, one for each dimension, or to be learned
Known = dict[str, Any]  # a number for each parameter, or on a grid of several axes an array

_UNIFORM_SD = 1.1  # in turns. A circular sd is this large only if the posterior is uniform but for rounding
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


def _check_for_axes(name: str, value: Any) -> Any:
    """As `check_parameter`, where a mean or an sd may also have a value for each dimension."""
    if np.ndim(value) == 1 and len(value) > 1 and name.startswith(("mu", "sigma")):
        return np.array([check_parameter(name, each) for each in value])
    return check_parameter(name, value)


class FusionModel(BaseEstimator, ABC):
    """A rule for combining cues. It works with scikit-learn's ``clone`` and nested ``set_params``.

    A mean or an sd of the prior is one number, or one for each dimension of the cues.
    To change a model, subclass it and override `combine`. Decoders, observers and `fitted` all go through it.
    """

    def parameters(self) -> dict[str, Any]:
        """The numerical parameters by name, checked. ``None`` marks one that a fit learns."""
        return {
            name: None if value is None else _check_for_axes(name, value)
            for name, value in vars(self).items()
            if name in _RULES
        }

    def combine(self, audio: Cue, visual: Cue, *others: Cue, space: Space | None = None) -> Percept:
        """The percept on each trial.

        Parameters
        ----------
        audio, visual, *others : Estimate or Posterior, or a tuple of them
            What each cue says alone. Estimates broadcast. Of a posterior only the likelihood is used, so
            its prior is not counted again; an estimate beside it is put on the same grid. A tuple holds
            independent dimensions, such as ``(place, time)``. An estimate's last axis holds the dimensions if
            the grid has several, or if a parameter has a value for each.
        space : Line, Circle or a product of them, optional
            A grid to put estimates on, or the first of each tuple. Give a ``Circle`` when they are angles.
        """
        return self._percept((audio, visual, *others), space)

    def _percept(self, cues: Sequence[Cue], space: Space | None) -> Percept:
        parts = read_cues(cues, space, self._ndim())
        percept = self._combine_dimensions(parts, self._known(parts))
        _blank_unknown_angles(percept, parts)
        return percept

    def fitted(
        self, audio: Cue, visual: Cue, y: ArrayLike, *, others: Sequence[Cue] = (), space: Space | None = None
    ) -> Self:
        """A copy whose ``None`` parameters are learned from trials with known stimuli.

        The parameters are the statistics of ``y``. Where the model does not describe ``y`` (common sources
        that differ a little, a prior that is not Gaussian) and other values give a clearly smaller error on
        these cues, those are taken instead.

        Parameters
        ----------
        audio, visual, others, space
            As for `combine`.
        y : (trials, cues) or (trials, cues, dims) array_like
            The true stimuli; NaN where one was absent.
        """
        cues = (audio, visual, *others)
        parts = read_cues(cues, space, np.shape(y)[2] if np.ndim(y) == 3 else self._ndim())
        periods = [period for part in parts for period in part.periods]
        design = Design(check_sources(y, parts[0].shape, len(cues), len(periods)), periods)
        on_space: dict[str, Any] = {} if space is None else {"space": space}
        given = self.parameters()
        _check_dimensions(given, len(periods))
        # Plain estimates have several dimensions only if a parameter has a value for each.
        by_axis = {}
        if len(periods) > 1 and given["mu_p"] is not None:
            by_axis["mu_p"] = np.full(len(periods), given["mu_p"])

        def estimates(values: Known) -> Floats:
            # Selection and matching jump between estimates, so their error has no slope to follow.
            smooth = {"strategy": "averaging"} if hasattr(self, "strategy") else {}
            model = with_parameters(self, **values, **by_axis, **smooth)
            return model.combine(*cues, **on_space).estimates.reshape(design.y.shape)

        return with_parameters(self, **learn(given, estimates, design), **by_axis)

    @abstractmethod
    def _combine(self, cues: Cues, known: Known) -> Percept:
        """The percept along one dimension, or on one grid."""

    def _combine_dimensions(self, parts: list[Cues], known: list[Known]) -> Percept:
        """The percept in all dimensions. Under a Gaussian prior they are independent."""
        percepts = list(map(self._combine, parts, known))
        return percepts[0] if len(percepts) == 1 else side_by_side(percepts)

    def _ndim(self) -> int:
        return max(map(np.size, self.parameters().values()), default=1)

    def _known(self, parts: list[Cues]) -> list[Known]:
        """The parameters for each part. Without a fit, the prior is centered on 0, and flat on a circle."""
        given, known, start = self.parameters(), [], 0
        _check_dimensions(given, sum(part.ndim for part in parts))
        for part in parts:
            defaults = {"mu_p": 0.0}
            if isinstance(part, GridCues) and all(part.periods):
                defaults |= {"sigma_p": np.inf, "sigma_d": np.inf}
            if missing := [name for name, value in given.items() if value is None and name not in defaults]:
                raise ValueError(
                    f"{type(self).__name__} needs a value for {' and '.join(missing)}, but got None. "
                    "Give one, or learn it with fitted(audio, visual, y), AudiovisualDecoder or Observer."
                )
            axes = start if part.ndim == 1 else slice(start, start + part.ndim)
            own = {name: value[axes] if np.ndim(value) else value for name, value in given.items()}
            known.append({name: defaults[name] if value is None else value for name, value in own.items()})
            start += part.ndim
        return known


def _blank_unknown_angles(percept: Percept, parts: list[Cues]) -> None:
    """An absent cue's source that may be anywhere on a circle gets NaN and an infinite sd, as on a line.

    Decoded cues keep their number: a trial without spikes is as flat as an absent cue, and is still scored.
    """
    if any(isinstance(part, GridCues) and part.is_decoded for part in parts):
        return
    widest = _UNIFORM_SD * np.array([period or np.inf for part in parts for period in part.periods])
    if np.isinf(widest).all() or not (percept.sds > widest).any():
        return
    lacks_a_cue = ~np.all([part.present(slice(None)) for part in parts], axis=(0, 2))
    sds = percept.audio_sd, percept.visual_sd, *percept.other_sds
    for estimate, sd in zip((percept.audio, percept.visual, *percept.others), sds, strict=True):
        unknown = ((sd > widest).T & lacks_a_cue).T
        estimate[unknown], sd[unknown] = np.nan, np.inf


def _check_dimensions(parameters: Known, ndim: int) -> None:
    for name, value in parameters.items():
        if np.size(value) not in (1, ndim):
            raise ValueError(f"{name} has {np.size(value)} values, but the cues have {ndim} dimension(s).")


Model = TypeVar("Model", bound=FusionModel)


def with_parameters(model: Model, **values: Any) -> Model:
    """A copy of the model with other values. Unlike ``clone``, it works with any constructor."""
    changed = copy(model)
    for name, value in values.items():
        setattr(changed, name, value)
    return changed
