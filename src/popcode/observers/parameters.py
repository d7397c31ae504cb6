"""An observer's parameters: their names, which are free, and which trials each one governs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.checks import Floats, Indices, check_number, listed, near_names
from ..fusion.causal import CausalInference, check_proper
from ..fusion.forced import ForcedFusion
from ..fusion.model import FusionModel, check_parameter
from ..fusion.named import BUILT_IN, check_model
from ..fusion.segregation import Segregation
from .responses import ChoiceReports, Responses
from .trials import STIMULI, Conditions, group_rows, label

MAX_FREE = 200

# Every parameter, with its value in a condition in which it has no part. An absent cue has infinite noise.
_NEUTRAL = {
    "audio": 0.0,
    "visual": 0.0,
    "audio_gain": 1.0,
    "sigma_a": np.inf,
    "sigma_v": np.inf,
    "mu_p": 0.0,
    "sigma_p": np.inf,
    "p_common": 0.0,
    "sigma_d": np.inf,
    "sigma_o": 0.0,
    "sigma_motor": 0.0,
    "criterion": 0.0,
    "lapse": 0.0,
}
FAMILIES = list(_NEUTRAL)
_ROW = np.dtype([(name, np.float64) for name in FAMILIES])

_RULES: dict[str, dict[str, Any]] = {
    "audio": {},
    "visual": {},
    "audio_gain": {},
    "sigma_a": {"low": 0, "above": True},
    "sigma_v": {"low": 0, "above": True},
    "sigma_motor": {"low": 0},
    "criterion": {"low": 0},
    "lapse": {"low": 0, "high": 1},
}
# The column by which a parameter differs without being asked to
_OWN_COLUMN = {"audio": "audio", "visual": "visual", "sigma_a": "audio_level", "sigma_v": "visual_level"}


def family(name: str) -> str:
    """A parameter's name without its condition: ``sigma_v`` for ``sigma_v[2]``."""
    return name.partition("[")[0]


def own_parameters(model: FusionModel) -> dict[str, float | None]:
    """Every parameter that an observer with this model can have, with its default. None is free."""
    values = dict.fromkeys([*STIMULI, "sigma_a", "sigma_v"]) | {"audio_gain": 1.0} | model.parameters()
    return values | dict.fromkeys(["sigma_motor", "lapse"] + ["criterion"] * ("sigma_o" in values))


def by_columns(by: Mapping) -> dict[str, tuple[str, ...]]:
    """The columns by which each parameter differs."""
    return {name: tuple(given) if isinstance(given, list | tuple) else (given,) for name, given in by.items()}


def check_value(name: str, value: Any) -> float:
    """``value`` as a float, if the parameter can take it."""
    rule = _RULES.get(family(name))
    return check_parameter(family(name), value) if rule is None else check_number(name, value, **rule)


@dataclass(frozen=True)
class ObserverSpec:
    """A model with the observer's own parameters. ``values`` holds a number, or None for one that is free.

    The model's own parameters are among ``values``, which overrule those of ``model``.
    """

    model: FusionModel
    values: dict[str, float | None]
    by: dict[str, tuple[str, ...]]
    responses: Responses
    on_posterior: bool

    @classmethod
    def make(
        cls, model: FusionModel, parameters: Mapping, by: Mapping, responses: Responses, on_posterior: bool
    ) -> "ObserverSpec":
        """The checked arguments of an ``Observer``."""
        values = own_parameters(check_model(model))
        if isinstance(responses, ChoiceReports):
            values["sigma_motor"] = 0.0
        for name in (*parameters, *by):
            if (family(str(name)) if name in parameters else name) not in values:
                raise ValueError(f"This observer has no parameter {name!r}. {near_names(name, values)}")
        values |= {
            name: value if value is None else check_value(name, value) for name, value in parameters.items()
        }
        if isinstance(model, CausalInference):
            check_proper(values["sigma_p"])
        if np.inf in (values.get("sigma_p"), values.get("sigma_d")) and values["mu_p"] is None:
            values["mu_p"] = 0.0
        for name in by:
            if values[name] is not None and not any(family(each) == name != each for each in values):
                raise ValueError(
                    f"{name} cannot differ by {by[name]!r}, as it is fixed at {values[name]:g}. Free it."
                )
        return cls(model, values, by_columns(by), responses, on_posterior)

    @property
    def is_built_in(self) -> bool:
        """Whether the model's reports have a closed form. A subclass may combine cues in any way."""
        return type(self.model) in BUILT_IN

    def contained(self) -> Iterator["ObserverSpec"]:
        """The simpler observers that this one equals at some values of its free parameters."""
        if self.by and not any("[" in name for name in self.values):
            yield replace(self, by={})
        if self.values["audio_gain"] is None:
            yield self._without("audio_gain")._with("audio_gain", 1.0)
        if self.values.get("p_common", 0) is None:
            for model in ForcedFusion(), Segregation():
                yield replace(self._without("p_common"), model=model)
        if self.values.get("sigma_o", 0) is None:
            sigma_d, unridged = self.values["sigma_d"], self._without("sigma_o", "sigma_d", "criterion")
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


class ParameterLayout:
    """The parameters that some conditions need, and which one of each family governs each condition.

    Attributes
    ----------
    names : list of str
        Each parameter in full, such as ``sigma_v[2]``.
    index : (conditions, families) array
        Places in ``names``. Negative ones count from the end of the constants: the known stimuli, and the
        neutral values of the families for which a condition has no use.
    """

    def __init__(self, spec: ObserverSpec, conditions: Conditions) -> None:
        neutral = _NEUTRAL | {"p_common": float(isinstance(spec.model, ForcedFusion))}
        constants = np.tile(list(neutral.values()), (len(conditions), 1))
        constants[:, :2] = np.nan_to_num(conditions.stimuli.T)
        self._constants, index = np.unique(constants, return_inverse=True)
        self.index: Indices = index.reshape(constants.shape) - len(self._constants)
        self.names: list[str] = []
        for name, governed in _governed(spec, conditions).items():
            if governed.any():
                columns = dict.fromkeys((_OWN_COLUMN.get(name, ""), *spec.by.get(name, ())))
                levels = [conditions.levels[column] for column in columns if column in conditions.levels]
                self._add(name, governed, [(codes[governed], values) for codes, values in levels])

    def _add(self, name: str, governed: np.ndarray, levels: list[tuple[Indices, np.ndarray]]) -> None:
        """Add one parameter, or one for each combination of the levels."""
        if not levels:
            self.index[governed, FAMILIES.index(name)] = len(self.names)
            self.names.append(name)
            return
        groups, examples = group_rows(*(codes for codes, _ in levels))
        self.index[governed, FAMILIES.index(name)] = len(self.names) + groups
        for row in examples:
            shown = (label(values[codes[row]]) if codes[row] >= 0 else "blank" for codes, values in levels)
            self.names.append(f"{name}[{', '.join(shown)}]")

    def table(self, values: Floats, index: Indices | None = None) -> np.ndarray:
        """A record for each condition with a field for each family, from a value for each of ``names``.

        Several rows of values, with a (tables, conditions, families) ``index``, give several tables.
        """
        numbers = np.concatenate([values.ravel(), self._constants]).take(
            self.index if index is None else index
        )
        return numbers.view(_ROW)[..., 0]

    def short_names(self) -> dict[str, str]:
        """Each name as it is shown: a noise with only one level needs no brackets."""
        families = [family(name) for name in self.names]
        single = {each for each in ("sigma_a", "sigma_v") if families.count(each) == 1}
        return {
            name: each if each in single else name for name, each in zip(self.names, families, strict=True)
        }

    def given(self, spec: ObserverSpec) -> Floats:
        """The value that ``spec`` fixes for each of ``names``; NaN where it is free."""
        for name in spec.values:
            if "[" in name and name not in self.names and family(name) in map(family, self.names):
                others = [each for each in self.names if family(each) == family(name)]
                raise ValueError(f"No trial has the parameter {name!r}. They have {listed(others)}.")
        given = np.array(
            [spec.values.get(name, spec.values[family(name)]) for name in self.names], dtype=float
        )
        if (n_free := np.isnan(given).sum()) > MAX_FREE:
            raise ValueError(
                f"A fit takes up to {MAX_FREE} free parameters, but this has {n_free}: {listed(self.names)}. "
                "Levels, labeled stimuli and the columns in `by` should each have a few values."
            )
        return given


def _governed(spec: ObserverSpec, conditions: Conditions) -> dict[str, np.ndarray]:
    """For each of the observer's families of parameters, the conditions in whose reports it has a part."""
    asks_position, asks_same = conditions.asked[:2].any(axis=0), conditions.asked[2]
    asks = asks_position | asks_same
    heard, seen = conditions.present & asks
    unplaced = np.isnan(conditions.stimuli) | spec.responses.sets_the_axis
    special = {
        "audio": heard & unplaced[0],
        "visual": seen & unplaced[1],
        "audio_gain": heard,
        "sigma_a": heard,
        "sigma_v": seen,
        "p_common": heard & seen,
        # With a finite sigma_d, the ridge's width is part of the prior that a single cue meets.
        "sigma_o": heard & seen if spec.values.get("sigma_d") == np.inf else asks,
        "sigma_motor": asks_position,
        "criterion": asks_same,
    }
    if not spec.is_built_in:  # a subclass may use these with one cue too
        special |= {name: asks for name in ("p_common", "sigma_o") if name not in spec.by}
    return {name: special.get(name, asks) for name in spec.values if name in FAMILIES}
