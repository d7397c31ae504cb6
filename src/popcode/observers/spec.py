"""An observer's parts, checked, and which of its parameters are fixed and free."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core.checks import check_option, near_names
from ..core.grids import Axis
from ..fusion.causal import STRATEGIES, CausalInference, check_proper
from ..fusion.criterion import FixedCriterion
from ..fusion.forced import ForcedFusion
from ..fusion.model import FusionModel, check_parameter
from ..fusion.named import BUILT_IN, check_model
from ..fusion.ridge import RidgePrior
from ..fusion.segregation import Segregation
from ..kernels.percepts import ALWAYS, AVERAGING, DISPARITY, GAP, LOG_RATIO, SELECTION
from .parameters import FAMILIES, FOR_SAME, check_value, family
from .priors import PRIORS, Prior, check_prior
from .responses import ChoiceReports, ContinuousReports, Responses
from .senses import NOISES

READOUTS = ("estimate", "posterior", "side")
RECALIBRATIONS = ("disparity", "causal")
_DISTORTIONS = ("audio_gain", "visual_gain", "audio_offset", "visual_offset", "bias")
_FACTORS = ("bimodal_a", "bimodal_v", "audio_rescale")
_ON_REQUEST = (*_FACTORS, *FOR_SAME.values())  # left out unless they are named


@dataclass(frozen=True, eq=False)
class ObserverSpec:
    """The arguments of an ``Observer``. Make one from its parts, and then call `with_parameters`.

    Attributes
    ----------
    values : dict
        A number for each parameter, or None if it is free. These overrule the model's own.
    optional : tuple of str
        What a fit frees if the design can identify it, most wanted first.
    """

    model: FusionModel
    responses: Responses
    prior: Prior = "normal"
    noise: str = "constant"
    space: Axis | None = None
    recalibration: str | None = None
    readout: str = "estimate"
    joint: bool = True
    values: dict[str, float | None] = field(default_factory=dict)
    optional: tuple[str, ...] = ()
    by: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def period(self) -> float:
        """That of a circle, or 0."""
        return getattr(self.space, "period", None) or 0.0

    @property
    def is_built_in(self) -> bool:
        """Whether we know the model's equations. A subclass may combine cues in any way."""
        return type(self.model) in (*BUILT_IN, FixedCriterion)

    @cached_property
    def is_gaussian(self) -> bool:
        """Whether the cues and the prior are Gaussian, as the model's ``combine`` takes them to be."""
        parts = self.prior if isinstance(self.prior, str) else "own", self.noise, self.space
        return parts == ("normal", "constant", None) and self.readout != "side"

    @cached_property
    def rule(self) -> int:
        """When it fuses, as in `popcode.kernels.percepts`."""
        if isinstance(self.model, CausalInference):
            return AVERAGING + STRATEGIES.index(self.model.strategy)
        return SELECTION if isinstance(self.model, FixedCriterion) else ALWAYS

    @cached_property
    def evidence(self) -> int:
        """What it judges the number of sources by, as in `popcode.kernels.percepts`."""
        if isinstance(self.model, CausalInference):
            return LOG_RATIO
        return GAP if isinstance(self.model, RidgePrior) else DISPARITY

    @property
    def columns(self) -> list[str]:
        """The columns by which parameters differ."""
        return [column for columns in self.by.values() for column in columns]

    def with_parameters(self, parameters: Mapping, by: Mapping, veridical: bool) -> "ObserverSpec":
        """The observer with its default parameters, overruled by a user's."""
        known, values = parameter_names(self), self._defaults()
        for name in (*parameters, *by):
            if (family(str(name)) if name in parameters else name) not in known:
                raise ValueError(f"This observer has no parameter {name!r}. {near_names(name, known)}")
        for name, value in parameters.items():
            if not (isinstance(value, str) and FOR_SAME.get(value) == name):  # otherwise the two are one
                values.setdefault(family(name), FAMILIES[family(name)].neutral)
                values[name] = value if value is None else check_value(name, value)
        if np.inf in (values.get("sigma_p"), values.get("sigma_d")) and values["mu_p"] is None:
            values["mu_p"] = 0.0

        named = set(map(family, parameters))
        optional = [] if veridical else self._distortions()
        optional += [FOR_SAME[name] for name in FOR_SAME if FOR_SAME[name] in known and values[name] is None]
        optional = [name for name in optional if name not in named]
        for name in by:
            if name in optional or name not in values:
                values[name] = None
            elif values[name] is not None and not any(family(each) == name != each for each in values):
                raise ValueError(
                    f"{name} cannot differ by {by[name]!r}, as it is fixed at {values[name]:g}. Free it."
                )
        optional = [name for name in optional if name not in by]
        return replace(self, values=values, optional=tuple(optional), by=by_columns(by))._checked_prior()

    def _defaults(self) -> dict[str, float | None]:
        values: dict[str, Any] = {name: None for name in parameter_names(self) if name not in _ON_REQUEST}
        fixed = [*_DISTORTIONS] + ["sigma_motor"] * isinstance(self.responses, ChoiceReports)
        values |= {name: float(FAMILIES[name].neutral) for name in fixed}
        for name, value in self.model.parameters().items():
            if name in values:
                values[name] = (
                    None if value is None else check_parameter(name, value)
                )  # not one for each axis
        for name in {"sigma_p", "sigma_d"} & set(values):
            if "peak_weight" in values:  # a flat prior has no share to give to a peak
                values[name] = None if values[name] == np.inf else values[name]
            elif self.period and values[name] is None:
                values[name] = np.inf
        return values

    def _distortions(self) -> list[str]:
        """The offsets and gains that mean something for these reports."""
        if self.responses.sets_the_axis:  # the stimuli's own positions are fitted
            return []
        if isinstance(self.responses, ChoiceReports) and len(self.responses.choices) == 2:
            return ["bias", "audio_offset"]  # left and right have no scale, and one boundary
        offsets = ["audio_offset", "visual_offset"]
        return offsets if self.period else [*offsets, "audio_gain", "visual_gain"]

    def _checked_prior(self) -> "ObserverSpec":
        width = "sigma_d" if "sigma_d" in self.values else "sigma_p"
        if "peak_weight" in self.values and self.values[width] == np.inf:
            raise ValueError(f"A peaked prior needs a finite {width}, but got inf.")
        if isinstance(self.model, CausalInference) and self.space is None:
            check_proper(self.values["sigma_p"])
        if self.readout == "side" and self.values["sigma_motor"] != 0:
            raise ValueError("readout='side' compares probabilities, so it has no sigma_motor.")
        return self

    def freeing(self, names: Iterable[str]) -> "ObserverSpec":
        """The observer once it is settled which of the optional parameters are free."""
        return replace(self, values=self.values | dict.fromkeys(names), optional=())

    def contained(self) -> Iterator["ObserverSpec"]:
        """The simpler observers that this one equals at some values of its free parameters."""
        if self.by and not any("[" in name for name in self.values):
            yield replace(self, by={})
        if not self.is_gaussian:
            return
        fuses_by = [
            name for name in FOR_SAME if name in self.model.parameters() and self.values[name] is None
        ]
        if fuses_by:
            for model, criterion in (ForcedFusion(), np.inf), (Segregation(), 0.0):
                has_own = FOR_SAME[fuses_by[0]] in self.values
                simpler = self._without(*fuses_by, *FOR_SAME.values())
                yield replace(simpler._with("criterion", None if has_own else criterion), model=model)
        if self.values.get("sigma_o", 0) is None:
            sigma_d, unridged = self.values["sigma_d"], self._without("sigma_o", "sigma_d")
            for model, ratio in (ForcedFusion(), 2**0.5), (Segregation(), 1.0):  # sigma_d over sigma_p
                sigma_p = None if sigma_d is None else sigma_d / ratio
                yield replace(unridged._with("sigma_p", sigma_p, self.by.get("sigma_d")), model=model)

    def _without(self, *dropped: str) -> "ObserverSpec":
        values = {name: value for name, value in self.values.items() if family(name) not in dropped}
        return replace(
            self, values=values, by={name: by for name, by in self.by.items() if name not in dropped}
        )

    def _with(self, name: str, value: float | None, by: tuple[str, ...] | None = None) -> "ObserverSpec":
        return replace(self, values=self.values | {name: value}, by=self.by | ({name: by} if by else {}))


def by_columns(by: Mapping) -> dict[str, tuple[str, ...]]:
    """The columns by which each parameter differs."""
    return {name: tuple(given) if isinstance(given, list | tuple) else (given,) for name, given in by.items()}


def parameter_names(observer: Any) -> list[str]:
    """Every parameter that an ``Observer``, or an `ObserverSpec`, can have."""
    own, prior = list(observer.model.parameters()), check_prior(observer.prior, observer.space)
    names = {"audio", "visual", "sigma_a", "sigma_v", "sigma_motor", "lapse", *_DISTORTIONS, *_FACTORS, *own}
    names |= {
        f"{name}_{sense}" for name in NOISES[check_option("noise", observer.noise, NOISES)] for sense in "av"
    }
    names |= {FOR_SAME[name] for name in own if name in FOR_SAME}
    names |= set() if "p_common" in own else {"criterion"}
    names |= {"recalibration_rate", "recalibration_decay"} if observer.recalibration else set()
    names = names | set(PRIORS[prior]) if isinstance(prior, str) else names - {"mu_p", "sigma_p", "sigma_d"}
    return [name for name in FAMILIES if name in names]


def check_parts(observer: Any, responses: Responses) -> ObserverSpec:
    """The parts of an ``Observer``, if they fit together."""
    model, readout, recalibration = check_model(observer.model), observer.readout, observer.recalibration
    spec = ObserverSpec(
        model,
        responses,
        check_prior(observer.prior, observer.space),
        check_option("noise", observer.noise, NOISES),
        observer.space,
        None if recalibration is None else check_option("recalibration", recalibration, RECALIBRATIONS),
        check_option("readout", readout, READOUTS),
        # The posterior is that of the noiseless cues, so its reports have no noise to share.
        observer.joint and readout != "posterior",
    )
    if readout != "estimate" and isinstance(responses, ContinuousReports):
        raise ValueError(f"readout={readout!r} places the choices' boundaries, but choices is not given.")
    if readout == "side" and len(responses.positions) != 2:  # type: ignore[union-attr]
        raise ValueError("readout='side' is for two choices.")
    if readout == "posterior" and (not spec.is_gaussian or isinstance(model, FixedCriterion)):
        raise ValueError(
            "readout='posterior' needs the default prior, noise and space, and a model other than "
            "FixedCriterion."
        )
    if recalibration == "causal" and not isinstance(model, CausalInference):
        raise ValueError("recalibration='causal' needs CausalInference. Other models take 'disparity'.")
    if not spec.is_built_in and not spec.is_gaussian:
        raise ValueError(
            f"{type(model).__name__} is scored through its combine, which takes Gaussian cues and has its "
            "own prior. So prior, noise, space and readout='side' are only for the built-in models."
        )
    return spec
