"""The coordinates in which a fit moves, with bounds and starting points on the data's own scale."""

import numpy as np
from scipy.special import expit, logit

from ..core.checks import Floats
from ..core.grids import circular_mean, wrap
from .answers import Answers
from .parameters import FAMILIES, family
from .responses import ChoiceReports
from .spec import ObserverSpec
from .trials import STIMULI

_SMALL_SD, _LARGE_SD = 0.05, 10.0  # in units of the data's scale
_NEAR_CERTAIN = 0.01

# The least noise, in a category's widths. Less only lets a stimulus sit on a boundary and act as a coin toss.
_NOISE_IN_CATEGORIES = 0.08


class SearchSpace:
    """Maps the free parameters to coordinates in which a step of 1 is a large but sensible change.

    An sd is searched as its log, but as a variance when it is small and as a precision when it is large. A
    probability is searched as its logit, but linearly near 0 and 1. So no gradient vanishes at the ends. A
    position is searched as its asinh, which straightens the valley along which all of them grow together.

    Attributes
    ----------
    families, kinds : (free,) list and array
    origin, unit : (free,) arrays
        The center and spread of the stimuli, for the parameters that are measured in their units.
    low, start, high : (free,) arrays
        Coordinates.
    """

    def __init__(
        self, spec: ObserverSpec, names: list[str], governs: np.ndarray, answers: Answers, counts: Floats
    ) -> None:
        """``governs``, (free, answers), marks the answers in which each named parameter has a part."""
        self.families = [family(name) for name in names]
        self.kinds = np.array([FAMILIES[name].kind for name in self.families], dtype=np.intp)
        is_reported, responses = ~np.isnan(answers.positions) & (counts > 0)[:, None], spec.responses
        reports = answers.positions[is_reported]
        center, scale = _center_and_scale(spec, answers.conditions.stimuli, reports)
        self.origin, self.unit, ranges = np.zeros(len(names)), np.ones(len(names)), np.empty((3, len(names)))
        low, start, _ = ranges
        for i, name in enumerate(self.families):
            self.unit[i] = scale ** FAMILIES[name].power
            if name in (*STIMULI, "mu_p"):
                self.origin[i] = center
            elif name == "bias" and isinstance(responses, ChoiceReports) and len(responses.choices) == 2:
                self.origin[i] = _bias_toward_the_middle(responses.boundary, center, scale, spec.period)
            ranges[:, i] = self.origin[i] + self.unit[i] * np.array(FAMILIES[name].search)
            if name in STIMULI and (own := ((counts * governs[i])[:, None] * is_reported)[is_reported]).any():
                start[i] = own @ reports / own.sum()
            if name in ("sigma_a", "sigma_v") and responses.sets_the_axis:
                low[i] = _NOISE_IN_CATEGORIES
            if name == "sigma_motor" and not isinstance(responses, ChoiceReports):
                # Rounded reports repeat, and a narrow enough spike on one would have any likelihood at all.
                low[i] = max(low[i], np.diff(np.unique(reports)).min(initial=scale) / np.sqrt(12))
        self.low, self.start, self.high = self.coordinates(ranges)
        self.start = self.start.clip(self.low, self.high)
        # How far starts are spread. Distortions are small, and large ones would leave no report explained.
        self._reach = np.where(
            [name.endswith(("gain", "offset", "rescale", "bias")) for name in self.families], 0.2, 1
        )

    def coordinates(self, values: Floats) -> Floats:
        """The coordinates of parameter values."""
        scaled = ((values - self.origin) / self.unit).clip(-1e9, 1e9)
        sd = np.log((scaled**2 + _SMALL_SD**2) / (scaled**2 + _LARGE_SD**2)) / 2
        probability = logit((scaled + _NEAR_CERTAIN) / (1 + 2 * _NEAR_CERTAIN))
        return self.kinds.choose([np.arcsinh(scaled), sd, probability])

    def values(self, point: Floats) -> Floats:
        """The reverse of `coordinates`."""
        ratio = np.exp(2 * point)
        with np.errstate(invalid="ignore", divide="ignore"):  # at the coordinates that aren't an sd's
            sd = np.sqrt((ratio * _LARGE_SD**2 - _SMALL_SD**2) / (1 - ratio))
        probability = (1 + 2 * _NEAR_CERTAIN) * expit(point) - _NEAR_CERTAIN
        probability[probability < 1e-12] = 0  # the lower bound, but for rounding
        return self.origin + self.unit * self.kinds.choose([np.sinh(point), sd, probability])

    def inside(self, values: Floats) -> Floats:
        """The point nearest to the values that is within the bounds."""
        return self.coordinates(values).clip(self.low, self.high)

    def moderate(self, values: Floats) -> Floats:
        """A start near the values of a simpler fit, but off the plateaus at the parameters' extremes."""
        least = np.where(np.equal(self.families, "lapse"), self.start, self.start - 1.2)
        return self.inside(values).clip(least, self.start + 1.2).clip(self.low, self.high)

    def with_narrow_prior(self, point: Floats) -> Floats:
        """The point with a prior narrower than the noise, where causal inference often has a second peak."""
        return self.inside(np.where(np.equal(self.families, "sigma_p"), 0.15 * self.unit, self.values(point)))

    def scattered(self, rng: np.random.Generator) -> Floats:
        """A random start."""
        return (self.start + self._reach * rng.uniform(-1, 1, len(self.start))).clip(self.low, self.high)


def _center_and_scale(spec: ObserverSpec, stimuli: Floats, reports: Floats) -> tuple[float, float]:
    """Of the stimuli where they are positions that vary, and otherwise of the reports."""
    positions = stimuli[~np.isnan(stimuli)]
    if not positions.size or np.ptp(positions) == 0 or spec.responses.sets_the_axis:
        positions = spec.responses.positions if isinstance(spec.responses, ChoiceReports) else reports
    if not positions.size:
        return 0.0, 1.0
    if not spec.period:
        return float(positions.mean()), float(positions.std()) or 1.0
    center = circular_mean(
        positions, spec.period
    )  # noise is far less than stimuli that go all the way around
    return center, min(float(wrap(positions - center, spec.period).std()) or np.inf, spec.period / 12)


def _bias_toward_the_middle(boundary: float, center: float, scale: float, period: float) -> float:
    """0, unless the stimuli lie to one side of the boundary, as when they are compared with a standard."""
    bias = float(wrap(boundary - center, period)) if period else boundary - center
    return bias if abs(bias) > scale else 0.0
