"""Which parameters some trials need, and which one of each family governs each condition."""

import numpy as np

from ..core.checks import Floats, Indices, listed
from .parameters import FAMILIES, Table, family
from .spec import ObserverSpec
from .trials import Conditions, group_rows, label

MAX_FREE = 200

# The column by which a parameter differs without being asked to
_OWN_COLUMN = {"audio": "audio", "visual": "visual", "sigma_a": "audio_level", "sigma_v": "visual_level"}
_NEUTRAL = {name: np.float64(each.neutral) for name, each in FAMILIES.items()}


class ParameterLayout:
    """Maps a vector of parameters to a `Table`.

    Attributes
    ----------
    names : list of str
        Each parameter in full, such as ``sigma_v[2]``.
    index : dict
        For each family that is used, every condition's place in ``names``. Negative ones count from the end
        of the constants: the known stimuli, and the neutral values for conditions with no use for a family.
    """

    def __init__(self, spec: ObserverSpec, conditions: Conditions) -> None:
        always = "audio", "visual", "sigma_a", "sigma_v"
        used = {name: own for name, own in _governed(spec, conditions).items() if own.any() or name in always}
        constants = np.repeat([[_NEUTRAL[name]] for name in used], len(conditions), axis=1)
        constants[:2] = np.nan_to_num(conditions.stimuli)
        self._constants, index = np.unique(constants, return_inverse=True)
        self._index = index.reshape(constants.shape) - len(self._constants)
        self.index: dict[str, Indices] = dict(zip(used, self._index, strict=True))
        self.names: list[str] = []
        for name, governed in used.items():
            if governed.any():
                columns = dict.fromkeys((_OWN_COLUMN.get(name, ""), *spec.by.get(name, ())))
                levels = [conditions.levels[column] for column in columns if column in conditions.levels]
                self._add(name, governed, [(codes[governed], values) for codes, values in levels])

    def _add(self, name: str, governed: np.ndarray, levels: list[tuple[Indices, np.ndarray]]) -> None:
        """Add one parameter, or one for each combination of the levels."""
        if not levels:
            self.index[name][governed] = len(self.names)
            self.names.append(name)
            return
        groups, examples = group_rows(*(codes for codes, _ in levels))
        self.index[name][governed] = len(self.names) + groups
        for row in examples:
            shown = (label(values[codes[row]]) if codes[row] >= 0 else "blank" for codes, values in levels)
            self.names.append(f"{name}[{', '.join(shown)}]")

    def table(self, values: Floats) -> Table:
        """From a value for each of ``names``. Several rows of values give each family as many rows."""
        numbers = np.empty((*values.shape[:-1], len(self.names) + len(self._constants)))
        numbers[..., : len(self.names)], numbers[..., len(self.names) :] = values, self._constants
        return _NEUTRAL | dict(zip(self.index, numbers.take(self._index, -1).swapaxes(0, -2), strict=True))

    def governs(self, places: Indices) -> np.ndarray:
        """The conditions in which each of some parameters has a part, (places, conditions)."""
        return (self._index == places[:, None, None]).any(axis=1)

    def sharing(self, families: list[str]) -> Indices:
        """A number for each condition, which is the same where it has the same parameters of ``families``."""
        used = [self.index[name] + len(self._constants) for name in families if name in self.index]
        return group_rows(np.zeros_like(self._index[0]), *used)[0]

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
    matters = asks_position | asks_same
    if spec.recalibration:  # a trial with both cues changes the later ones, even if it asks nothing
        matters = matters | conditions.present.all(axis=0)
    heard, seen = conditions.present & matters
    unplaced, both = np.isnan(conditions.stimuli) | spec.responses.sets_the_axis, heard & seen
    governed = {name: heard for name in FAMILIES if name.startswith("audio_") or name.endswith("_a")}
    governed |= {name: seen for name in FAMILIES if name.startswith("visual_") or name.endswith("_v")}
    governed |= dict.fromkeys(["bimodal_a", "bimodal_v", "p_common", "recalibration_rate"], both)
    governed |= dict.fromkeys(["p_same", "criterion_same"], asks_same)
    governed |= {
        "audio": heard & unplaced[0],
        "visual": seen & unplaced[1],
        # With a finite sigma_d, the ridge's width is part of the prior that a single cue meets.
        "sigma_o": both if spec.values.get("sigma_d") == np.inf else matters,
        "criterion": both if "criterion" in spec.model.parameters() else asks_same,
        "recalibration_decay": np.ones_like(matters),
        "bias": asks_position,
        "sigma_motor": asks_position,
    }
    if not spec.is_built_in:  # a subclass may use its parameters with one cue too
        governed |= {name: matters for name in spec.model.parameters() if name not in spec.by}
    return {name: governed.get(name, matters) for name in FAMILIES if name in spec.values}
