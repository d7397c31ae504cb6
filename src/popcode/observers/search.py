"""The coordinates in which a fit moves, with bounds and starting points on the data's own scale."""

import math

import numpy as np
from scipy.special import logit

from ..core.checks import Floats, Indices
from ..kernels.compiled import compiled
from . import likelihood as slots
from .parameters import SLOTS, ParameterLayout, family
from .responses import ChoiceReports, Responses
from .trials import STIMULI, TrialAnswers

# An sd is searched as its log, but as a variance when it is small and as a precision when it is large. A
# probability is searched as its logit, but linearly near 0 and 1. So no gradient vanishes at the ends. A
# position is searched as its asinh, which straightens the valley along which all of them grow together.
_SMALL, _LARGE, _EDGE = 0.05, 10.0, 0.01
POSITION, SPREAD, CHANCE = range(3)

# The least noise, in a category's widths. Less only lets a stimulus sit on a boundary and act as a coin toss.
_NOISE_IN_CATEGORIES = 0.08

# The (low, start, high) of each kind of parameter. Sds and positions are in units of the data's scale.
_RANGES = {
    "p_common": (1e-5, 0.5, 1 - 1e-5),
    "lapse": (0.0, 0.02, 0.9),
    "audio_gain": (-20.0, 1.0, 20.0),
    "sigma_p": (2e-3, 1.5, 1e3),
    "sigma_d": (2e-3, 2.0, 1e3),
    "sigma_motor": (2e-3, 0.1, 1e3),
    SPREAD: (2e-3, 0.4, 1e3),
    POSITION: (-30.0, 0.0, 30.0),
}


def _kind(name: str) -> int:
    if name in ("p_common", "lapse"):
        return CHANCE
    return SPREAD if name.startswith(("sigma", "criterion")) else POSITION


class SearchSpace:
    """Maps the free parameters to coordinates in which a step of 1 is a large but sensible change.

    Attributes
    ----------
    kinds : (free,) array
        POSITION, SPREAD or CHANCE.
    origin, unit : (free,) arrays
        The center and spread of the stimuli, for the parameters that are measured in their units.
    low, start, high : (free,) arrays
        Coordinates.
    """

    def __init__(
        self,
        layout: ParameterLayout,
        free: np.ndarray,
        data: TrialAnswers,
        counts: Floats,
        responses: Responses,
    ) -> None:
        self.families = [family(layout.names[k]) for k in free]
        self.kinds = np.array([_kind(name) for name in self.families], dtype=np.intp)
        reports = _reported_positions(data, responses)
        weights = counts * (data.question != slots.REPORT_COMMON)
        center, scale = _center_and_scale(data, reports, weights, responses)
        self.origin, self.unit, ranges = np.zeros(len(free)), np.ones(len(free)), np.empty((3, len(free)))
        for i, (k, name) in enumerate(zip(free, self.families, strict=True)):
            if name != "audio_gain" and self.kinds[i] != CHANCE:
                self.origin[i], self.unit[i] = center * (self.kinds[i] == POSITION), scale
            ranges[:, i] = self.origin[i] + self.unit[i] * np.array(
                _RANGES.get(name) or _RANGES[self.kinds[i]]
            )
            if name in STIMULI and (own := weights * (layout.index[data.condition, SLOTS[name]] == k)).any():
                ranges[1, i] = own @ reports / own.sum()
            if name in ("sigma_a", "sigma_v") and responses.sets_the_axis:
                ranges[0, i] = _NOISE_IN_CATEGORIES
            if name == "sigma_motor" and not isinstance(responses, ChoiceReports):
                # Rounded reports repeat, and a narrow enough spike on one would have any likelihood at all.
                rounding = np.diff(np.unique(reports[weights > 0])).min(initial=scale) / np.sqrt(12)
                ranges[0, i] = max(ranges[0, i], rounding)
        self.low, start, self.high = map(self.coordinates, ranges)
        self.start = start.clip(self.low, self.high)

    def coordinates(self, values: Floats) -> Floats:
        """The coordinates of parameter values."""
        scaled = ((values - self.origin) / self.unit).clip(-1e9, 1e9)
        spread = np.log((scaled**2 + _SMALL**2) / (scaled**2 + _LARGE**2)) / 2
        chance = logit((scaled + _EDGE) / (1 + 2 * _EDGE))
        return np.choose(self.kinds, [np.arcsinh(scaled), spread, chance])

    def values(self, point: Floats) -> Floats:
        """The parameter values at a point."""
        return _values(point, self.kinds, self.origin, self.unit)

    def inside(self, values: Floats) -> Floats:
        """The point nearest to the values that is within the bounds."""
        return self.coordinates(values).clip(self.low, self.high)

    def moderate(self, values: Floats) -> Floats:
        """A start near the values of a simpler fit, but off the plateaus at the parameters' extremes."""
        return self.inside(values).clip(self.start - 1.2, self.start + 1.2).clip(self.low, self.high)

    def with_narrow_prior(self, point: Floats) -> Floats:
        """The point with a prior narrower than the noise, where causal inference often has a second peak."""
        return self.inside(np.where(np.equal(self.families, "sigma_p"), 0.15 * self.unit, self.values(point)))

    def scattered(self, rng: np.random.Generator) -> Floats:
        """A random start."""
        return (self.start + rng.uniform(-1, 1, len(self.start))).clip(self.low, self.high)


@compiled
def _values(point: Floats, kinds: Indices, origin: Floats, unit: Floats) -> Floats:
    values = np.empty(len(point))
    for i in range(len(point)):
        if kinds[i] == SPREAD:
            ratio = math.exp(2 * point[i])
            scaled = math.sqrt((ratio * _LARGE**2 - _SMALL**2) / (1 - ratio))
        elif kinds[i] == CHANCE:
            scaled = (1 + 2 * _EDGE) / (1 + math.exp(-point[i])) - _EDGE
            scaled = scaled if scaled > 1e-12 else 0.0
        else:
            scaled = math.sinh(point[i])
        values[i] = origin[i] + unit[i] * scaled
    return values


def _reported_positions(data: TrialAnswers, responses: Responses) -> Floats:
    if isinstance(responses, ChoiceReports):
        return responses.positions[np.searchsorted(responses.edges[1:-1], data.rows[:, 0], side="right")]
    return data.rows[:, 0]


def _center_and_scale(
    data: TrialAnswers, reports: Floats, weights: Floats, responses: Responses
) -> tuple[float, float]:
    """Of the stimuli where they are positions that vary, and otherwise of the reports."""
    stimuli = data.conditions.stimuli[~np.isnan(data.conditions.stimuli)]
    if stimuli.size and np.ptp(stimuli) > 0 and not responses.sets_the_axis:
        return float(stimuli.mean()), float(stimuli.std())
    if isinstance(responses, ChoiceReports):
        return float(responses.positions.mean()), float(responses.positions.std())
    positions = reports[weights > 0] if weights.any() else np.zeros(1)
    return float(positions.mean()), float(positions.std()) or 1.0
