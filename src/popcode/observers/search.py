"""The coordinates in which a fit moves, with bounds and starting points on the data's own scale."""

import numpy as np

from ..core.checks import Floats
from . import likelihood as slots
from .parameters import ParameterLayout, family
from .responses import ChoiceReports, Responses
from .trials import STIMULI, TrialAnswers

# An sd is searched as its log between these multiples of the scale, and as a variance or a precision beyond
# them, and a probability as its logit away from 0 and 1. So the gradient does not vanish at either end.
_SMALL, _LARGE, _EDGE = 0.05, 5.0, 0.01
_BOUNDS = {"p_common": (1e-5, 1 - 1e-5), "lapse": (0.0, 0.9), "audio_gain": (-20.0, 20.0)}
_STARTS = {"p_common": 0.5, "lapse": 0.02, "audio_gain": 1.0}
_START_SPREADS = {"sigma_p": 1.5, "sigma_d": 2.0, "sigma_motor": 0.1}


class SearchSpace:
    """Maps the free parameters to coordinates in which a step of 1 is a large but sensible change.

    Attributes
    ----------
    scale : float
        The spread of the stimuli and reports.
    low, high, start : (free,) arrays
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
        self.spread = np.array(
            [name.startswith(("sigma", "criterion")) for name in self.families], dtype=bool
        )
        self.chance = np.isin(self.families, ("p_common", "lapse"))
        reports = _reported_positions(data, responses)
        weights = counts * (data.cells.questions[data.cell] != slots.REPORT_COMMON)
        center, self.scale = _center_and_scale(data, reports, weights, responses)
        self.unit = (
            np.where(np.equal(self.families, "audio_gain"), 1.0, self.scale) if len(free) else np.ones(0)
        )
        bounds, start = np.empty((len(free), 2)), np.empty(len(free))
        for i, (k, name) in enumerate(zip(free, self.families, strict=True)):
            if name in _BOUNDS:
                bounds[i], start[i] = _BOUNDS[name], _STARTS[name]
            elif self.spread[i]:
                bounds[i], start[i] = (
                    (2e-3 * self.scale, 1e3 * self.scale),
                    _START_SPREADS.get(name, 0.4) * self.scale,
                )
            else:
                bounds[i], start[i] = (center - 30 * self.scale, center + 30 * self.scale), center
            if name in STIMULI:
                own = weights * (layout.index[data.cell, STIMULI.index(name)] == k)
                start[i] = own @ reports / own.sum() if own.any() else center
            if name == "sigma_motor" and not isinstance(responses, ChoiceReports) and weights.any():
                # Rounded reports repeat, and a narrow enough spike on one would have any likelihood at all.
                rounding = np.diff(np.unique(reports[weights > 0])).min(initial=self.scale) / np.sqrt(12)
                bounds[i, 0] = max(bounds[i, 0], rounding)
        self.low, self.high = self.coordinates(bounds[:, 0]), self.coordinates(bounds[:, 1])
        self.start = self.inside(start)

    def coordinates(self, values: Floats) -> Floats:
        """The coordinates of parameter values."""
        point = values / self.unit
        variance, chance = np.minimum(point[self.spread], 1e9) ** 2, values[self.chance]
        point[self.spread] = np.log((variance + _SMALL**2) / (variance + _LARGE**2)) / 2
        point[self.chance] = np.log((chance + _EDGE) / (1 + _EDGE - chance))
        return point

    def values(self, point: Floats) -> Floats:
        """The parameter values at a point, or at each row of points."""
        values = point * self.unit
        ratio, odds = np.exp(2 * point[..., self.spread]), np.exp(point[..., self.chance])
        values[..., self.spread] = self.scale * np.sqrt((ratio * _LARGE**2 - _SMALL**2) / (1 - ratio))
        values[..., self.chance] = np.maximum((odds * (1 + _EDGE) - _EDGE) / (1 + odds), 0).round(15)
        return values

    def inside(self, values: Floats) -> Floats:
        """The point nearest to the values that is within the bounds."""
        return self.coordinates(values).clip(self.low, self.high)

    def moderate(self, values: Floats) -> Floats:
        """A start near the values of a simpler fit, but off the plateaus at the parameters' extremes."""
        return self.inside(values).clip(self.start - 1.2, self.start + 1.2).clip(self.low, self.high)

    def with_narrow_prior(self, point: Floats) -> Floats:
        """The point with a prior narrower than the noise, where causal inference often has a second peak."""
        values = np.where(np.equal(self.families, "sigma_p"), 0.15 * self.scale, self.values(point))
        return self.inside(values)

    def scattered(self, rng: np.random.Generator) -> Floats:
        """A random start."""
        return (self.start + rng.uniform(-1, 1, len(self.start))).clip(self.low, self.high)


def _reported_positions(data: TrialAnswers, responses: Responses) -> Floats:
    if isinstance(responses, ChoiceReports):
        return responses.positions[np.searchsorted(responses.edges[1:-1], data.rows[:, 0], side="right")]
    return data.rows[:, 0]


def _center_and_scale(
    data: TrialAnswers, reports: Floats, weights: Floats, responses: Responses
) -> tuple[float, float]:
    """Of the stimuli where they are positions that vary, and otherwise of the reports."""
    stimuli = data.cells.stimuli[~np.isnan(data.cells.stimuli)]
    if stimuli.size and np.ptp(stimuli) > 0 and not responses.sets_the_axis:
        return float(stimuli.mean()), float(stimuli.std())
    if isinstance(responses, ChoiceReports):
        return float(responses.positions.mean()), float(responses.positions.std())
    positions = reports[weights > 0] if weights.any() else np.zeros(1)
    return float(positions.mean()), float(positions.std()) or 1.0
