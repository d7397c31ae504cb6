"""An observer's parameters: their names, which are free, and which trials each one governs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.checks import Floats, Indices, check_number, listed, near_names
from ..fusion.causal import check_proper
from ..fusion.model import FusionModel, check_parameter
from ..fusion.named import MODEL_NAMES, model_name
from ..kernels.compiled import compiled
from . import likelihood as slots
from .grouping import group_rows
from .responses import ChoiceReports, Responses
from .trials import STIMULI, TrialConditions, label

MAX_FREE = 200

SLOTS = {
    "audio": slots.AUDIO,
    "visual": slots.VISUAL,
    "audio_gain": slots.GAIN,
    "sigma_a": slots.SIGMA_A,
    "sigma_v": slots.SIGMA_V,
    "mu_p": slots.MU,
    "sigma_p": slots.PRIOR,
    "sigma_d": slots.PRIOR,
    "p_common": slots.COUPLING,
    "sigma_o": slots.COUPLING,
    "sigma_motor": slots.MOTOR,
    "criterion": slots.CRITERION,
    "lapse": slots.LAPSE,
}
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
_OWN_COLUMN = {"audio": "audio", "visual": "visual", "sigma_a": "audio_level", "sigma_v": "visual_level"}
_NEUTRAL = np.array(slots.NEUTRAL)
# A condition's roles: its cues, those of them whose position is a parameter, and what it asks.
_HEARD, _SEEN, _AUDIO_PLACED, _VISUAL_PLACED, _BOTH, _POSITION, _SAME = (1 << bit for bit in range(7))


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
    """A model with the observer's own parameters. ``values`` holds a number, or None for one that is free."""

    kind: int
    values: dict[str, float | None]
    by: dict[str, tuple[str, ...]]
    responses: Responses
    on_posterior: bool

    @classmethod
    def make(
        cls, model: FusionModel, parameters: Mapping, by: Mapping, responses: Responses, on_posterior: bool
    ) -> "ObserverSpec":
        """The checked arguments of an ``Observer``."""
        kind, discrete = MODEL_NAMES.index(model_name(model)), isinstance(responses, ChoiceReports)
        values = own_parameters(model) | ({"sigma_motor": 0.0} if discrete else {})
        for name in (*parameters, *by):
            if (family(str(name)) if name in parameters else name) not in values:
                raise ValueError(f"This observer has no parameter {name!r}. {near_names(name, values)}")
        values |= {
            name: value if value is None else check_value(name, value) for name, value in parameters.items()
        }
        if kind >= slots.AVERAGING:
            check_proper(values["sigma_p"])
        if np.inf in (values.get("sigma_p"), values.get("sigma_d")) and values["mu_p"] is None:
            values["mu_p"] = 0.0
        for name in by:
            if values[name] is not None and not any(family(each) == name != each for each in values):
                raise ValueError(
                    f"{name} cannot differ by {by[name]!r}, as it is fixed at {values[name]:g}. Free it."
                )
        return cls(kind, values, by_columns(by), responses, on_posterior)

    def contained(self) -> Iterator[tuple["ObserverSpec", dict[str, Any]]]:
        """Simpler observers that this one can equal, each with what makes it so.

        That is a value for some of this one's parameters, or a function of the simpler observer's prior sd.
        """
        if self.by and not any("[" in name for name in self.values):
            yield replace(self, by={}), {}
        if self.values["audio_gain"] is None:
            yield self._without("audio_gain", {"audio_gain": 1.0}), {}
        if self.values.get("p_common", 0) is None:
            yield replace(self._without("p_common"), kind=slots.FORCED), {"p_common": 1.0}
            yield replace(self._without("p_common"), kind=slots.SEGREGATION), {"p_common": 0.0}
        if self.values.get("sigma_o", 0) is None:
            sigma_d, by = self.values["sigma_d"], self.by.get("sigma_d")
            for kind, ratio in (slots.FORCED, 2**0.5), (slots.SEGREGATION, 1.0):
                simpler = self._without("sigma_o")._without("criterion")
                simpler = simpler._without("sigma_d", {"sigma_p": sigma_d and sigma_d / ratio})
                simpler = replace(simpler, kind=kind, by=simpler.by | ({"sigma_p": by} if by else {}))
                if kind == slots.FORCED:
                    yield simpler, {"sigma_o": 0.0, "sigma_d": lambda sigma_p: sigma_p * 2**0.5}
                else:
                    yield simpler, {"sigma_o": lambda sigma_p: sigma_p, "criterion": 0.0}

    def _without(self, dropped: str, added: Mapping[str, float | None] = {}) -> "ObserverSpec":
        values = {name: value for name, value in self.values.items() if family(name) != dropped}
        return replace(
            self, values=values | dict(added), by={k: v for k, v in self.by.items() if k != dropped}
        )


class ParameterLayout:
    """The parameters that some conditions need, and the slots that each one fills.

    Attributes
    ----------
    names : list of str
        Each parameter in full, such as ``sigma_v[2]``.
    index : (conditions, slots) array
        The parameter in each slot, or -1 where the slot holds a stimulus or has no use.
    """

    def __init__(self, spec: ObserverSpec, grouped: TrialConditions) -> None:
        self.names: list[str] = []
        self._constants = np.empty((grouped.asked.shape[1], len(slots.NEUTRAL)))
        self._constants[:] = _NEUTRAL
        np.copyto(self._constants.T[:2], grouped.stimuli, where=grouped.stimuli == grouped.stimuli)
        roles = _roles(grouped.asked, grouped.present, grouped.stimuli, spec.responses.sets_the_axis)
        found, masks = int(np.bitwise_or.reduce(roles)), _governed(spec)
        plain, by_level = np.zeros((2, len(_NEUTRAL)), dtype=np.intp), []
        for name, mask in masks.items():
            if mask & found:
                columns = dict.fromkeys((_OWN_COLUMN.get(name, ""), *spec.by.get(name, ())))
                if levels := [grouped.levels[column] for column in columns if column in grouped.levels]:
                    used = (roles & mask).nonzero()[0]
                    by_level.append((used, SLOTS[name], self._add(name, used, levels)))
                else:
                    plain[0, SLOTS[name]], plain[1, SLOTS[name]] = mask, len(self.names)
                    self.names.append(name)
        self.index: Indices = np.where(roles[:, None] & plain[0], plain[1], -1)
        for used, slot, places in by_level:
            self.index[used, slot] = places

    def _add(self, name: str, used: Indices, levels: list[tuple[Any, Indices]]) -> Indices:
        """Add a parameter for each combination of levels. Returns that of each of the conditions ``used``."""
        groups, first = group_rows(*(codes[used] for _, codes in levels))
        groups += len(self.names)
        for c in used[first]:
            shown = (label(values[codes[c] - 1]) if codes[c] else "blank" for values, codes in levels)
            self.names.append(f"{name}[{', '.join(shown)}]")
        return groups

    def table(self, values: Floats) -> Floats:
        """A row of slots for each condition, from a value for each of ``names``."""
        return _filled(self._constants, self.index, values)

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


@compiled
def _filled(constants: Floats, index: Indices, values: Floats) -> Floats:
    table = np.empty(constants.shape)
    for c in range(len(index)):
        for slot in range(index.shape[1]):
            table[c, slot] = constants[c, slot] if index[c, slot] < 0 else values[index[c, slot]]
    return table


@compiled
def _roles(asked: np.ndarray, present: np.ndarray, stimuli: Floats, sets_the_axis: bool) -> Indices:
    """The bits that describe each condition. One that asks nothing has none."""
    roles = np.zeros(asked.shape[1], dtype=np.intp)
    for c in range(len(roles)):
        questions = _POSITION * (asked[0, c] | asked[1, c]) + _SAME * asked[slots.REPORT_COMMON, c]
        if questions:
            roles[c] = questions + _BOTH * (present[0, c] & present[1, c])
            for k in range(2):
                placed = sets_the_axis | np.isnan(stimuli[k, c])
                roles[c] += present[k, c] * (_HEARD + _AUDIO_PLACED * placed) << k
    return roles


def _governed(spec: ObserverSpec) -> dict[str, int]:
    """For each parameter, the roles of which a condition needs one for the parameter to have a part in it."""
    special = {
        "audio": _AUDIO_PLACED,
        "visual": _VISUAL_PLACED,
        "audio_gain": _HEARD,
        "sigma_a": _HEARD,
        "sigma_v": _SEEN,
        "p_common": _BOTH,
        # With a finite sigma_d, the ridge's width is part of the prior that a single cue meets.
        "sigma_o": _BOTH | _POSITION * (spec.values.get("sigma_d") != np.inf),
        "sigma_motor": _POSITION,
        "criterion": _SAME,
    }
    return {name: special.get(name, _POSITION | _SAME) for name in spec.values if name in SLOTS}
