"""What sorted units and imaged cells share: labels, facts such as the brain area, and choice by those."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from ..core.checks import listed, near_names
from . import names
from .conditions import is_condition, parse_conditions, rows_where

AREA_NAMES = (
    "area",
    "areas",
    "brain_area",
    "brain_region",
    "region",
    "location",
    "structure",
    "structure_acronym",
    "ecephys_structure_acronym",
    "acronym",
)
QUALITY_NAMES = ("group", "quality", "KSLabel", "label")
_LAYER = r"(2/3|[1-6][ab]?)?"  # as in VISp2/3 and VISp6a
_FACT = re.compile(r"""(?:^|[;,{])[\s"']*([\w ]{1,40})["']?:[\s"']*([^;,}"']*)""")


class Neurons:
    """Neurons with labels, ``units``, and a table of facts about them, ``info``."""

    def __init__(self, labels: Sequence[Any], info: pd.DataFrame | Mapping[str, Any] | None) -> None:
        self.units = np.array(labels)
        if self.units.ndim != 1 or len(np.unique(self.units)) < len(self.units) or not len(self.units):
            raise ValueError(
                f"There must be at least one unit, each with its own label, but got [{listed(labels)}]."
            )
        columns = {} if info is None else {name: np.asarray(info[name]) for name in info}
        self.info = pd.DataFrame(columns, index=pd.Index(self.units, name="unit"))

    @property
    def areas(self) -> pd.Series:
        """Each unit's brain area, indexed by unit. It is missing where the file doesn't say."""
        return areas_in(self.info)

    def select(self, units: Any = None, **where: Any) -> Self:
        """Some of the units: by label or pattern, and by values in ``info``, as in ``group="good"``."""
        chosen = rows_where(self.info, where)
        if units is not None:
            chosen &= names.matching(units, self.units.tolist(), "unit")
        return self.take(chosen)

    def take(self, chosen: np.ndarray) -> Self:
        """The units where ``chosen`` is true."""
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self.units)


def joined_labels(by_source: Mapping[str, Sequence[Any]]) -> list[Any]:
    """The labels of several probes' or planes' neurons. If any repeats, all become ``source/label``."""
    labels = [label for own in by_source.values() for label in own]
    if len(set(labels)) == len(labels):
        return labels
    return [f"{source}/{label}" for source, own in by_source.items() for label in own]


def areas_in(info: pd.DataFrame) -> pd.Series:
    """The column of brain areas in a table of neurons, whichever of the usual names it has."""
    text = info.select_dtypes(exclude=["number", "bool"])
    text = text.mask(text.isin(["", "unknown", "Unknown", "none", "None", "n/a"])).dropna(axis=1, how="all")
    name = names.first_of(AREA_NAMES, text)
    if name is None:
        return pd.Series(None, info.index, object, "area")
    return text[name].map(_named_area, na_action="ignore").rename("area")


def _named_area(location: Any) -> Any:
    """The area in a location that lists many facts, as in "region: ALM; layer: 5; depth: 0.8"."""
    facts = _FACT.findall(location) if isinstance(location, str) else []
    values = {key.strip(): value.strip() for key, value in facts}
    return (values.get(names.first_of(AREA_NAMES, values)) if len(values) > 1 else None) or location


def reasons_to_leave_out(info: pd.DataFrame, wanted: Any = None) -> np.ndarray:
    """For each neuron in a table indexed by label, why it is not to be used; "" for those that are.

    ``wanted`` may mix labels, patterns, brain areas, qualities and conditions on ``info``. A neuron must meet
    every condition, and fit one of the others of each sort. Noise, and regions that are not cells, are left
    out unless they are asked for by label or by their quality.
    """
    labels, areas = info.index.tolist(), areas_in(info)
    quality = names.first_of(QUALITY_NAMES, info.select_dtypes(exclude="number"))
    grades = [] if quality is None else info[quality].tolist()
    fits: dict[str, list[np.ndarray]] = {}
    conditions = []
    for each in map(str, [] if wanted is None else names.as_list(wanted)):
        if is_condition(each):
            conditions += parse_conditions(each)
        elif names.look_up(each, grades):
            fits.setdefault("quality", []).append(names.fitting(each, grades))
        elif (by_label := names.fitting(each, labels)).any():
            fits.setdefault("label", []).append(by_label)
        elif (by_area := are_in_area(each, areas)).any():
            fits.setdefault("area", []).append(by_area)
        else:
            known = [*areas.dropna().unique(), *dict.fromkeys(grades), *labels]
            raise ValueError(f"There is no neuron, area or quality {each!r}. {near_names(each, known)}")
    is_chosen = rows_where(info, conditions)
    for alternatives in fits.values():
        is_chosen &= np.any(alternatives, axis=0)
    if not is_chosen.any():
        raise ValueError(f"No neuron is all of {listed(names.as_list(wanted))}.")

    reasons = np.where(is_chosen, "", "not chosen").astype(object)
    asked = {*fits, *(names.key(each.name) for each in conditions)}
    if quality is not None and not asked & {"label", "quality", names.key(quality)}:
        _leave_out(reasons, names.fitting("noise", grades), "labeled noise")
    if "iscell" in info and not asked & {"label", "iscell"}:
        _leave_out(reasons, info["iscell"].to_numpy() == 0, "not a cell")
    return reasons


def _leave_out(reasons: np.ndarray, is_junk: np.ndarray, reason: str) -> None:
    """Give the reason to those that are still in, unless none would be left."""
    is_in = reasons == ""
    if (is_in & ~is_junk).any():
        reasons[is_in & is_junk] = reason


def are_in_area(area: str, areas: pd.Series) -> np.ndarray:
    """VISp is also found in VISp5 and in "left VISp", but not in VISpm."""
    text = areas.fillna("").astype(str)
    layer = _LAYER if area[-1:].isalpha() else ""
    word = re.compile(rf"(?<![^\W_]){re.escape(area)}{layer}(?![^\W_])", re.IGNORECASE)
    has_word = np.array([bool(word.search(each)) for each in text], dtype=bool)
    return (has_word | names.fitting(area, text.tolist())) & areas.notna().to_numpy()
