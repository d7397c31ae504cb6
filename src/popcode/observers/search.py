"""The coordinates in which a fit moves, with bounds and starting points on the data's own scale."""

import numpy as np
from scipy.special import expit, logit

from ..core.checks import Floats
from ..kernels.reports import REPORT_COMMON
from .parameters import family
from .responses import ChoiceReports, Responses
from .trials import STIMULI, Answers

POSITION, SD, PROBABILITY = range(3)  # the kinds of parameter
_SMALL_SD, _LARGE_SD = 0.05, 10.0  # in units of the data's scale
_NEAR_CERTAIN = 0.01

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
    SD: (2e-3, 0.4, 1e3),
    POSITION: (-30.0, 0.0, 30.0),
}


def _kind(name: str) -> int:
    if name in ("p_common", "lapse"):
        return PROBABILITY
    return SD if name.startswith(("sigma", "criterion")) else POSITION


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
        self, names: list[str], governs: np.ndarray, answers: Answers, counts: Floats, responses: Responses
    ) -> None:
        """``governs``, (free, answers), marks the answers in which each named parameter has a part."""
        self.families = [family(name) for name in names]
        self.kinds = np.array([_kind(name) for name in self.families], dtype=np.intp)
        reports, counts = (
            _reported_positions(answers, responses),
            counts * (answers.question != REPORT_COMMON),
        )
        center, scale = _center_and_scale(answers.conditions.stimuli, reports[counts > 0], responses)
        self.origin, self.unit, ranges = np.zeros(len(names)), np.ones(len(names)), np.empty((3, len(names)))
        low, start, _ = ranges
        for i, (name, kind) in enumerate(zip(self.families, self.kinds, strict=True)):
            if name != "audio_gain" and kind != PROBABILITY:
                self.origin[i], self.unit[i] = center if kind == POSITION else 0, scale
            ranges[:, i] = self.origin[i] + self.unit[i] * np.array(_RANGES.get(name) or _RANGES[kind])
            if name in STIMULI and (own := counts * governs[i]).any():
                start[i] = own @ reports / own.sum()
            if name in ("sigma_a", "sigma_v") and responses.sets_the_axis:
                low[i] = _NOISE_IN_CATEGORIES
            if name == "sigma_motor" and not isinstance(responses, ChoiceReports):
                # Rounded reports repeat, and a narrow enough spike on one would have any likelihood at all.
                rounding_sd = np.diff(np.unique(reports[counts > 0])).min(initial=scale) / np.sqrt(12)
                low[i] = max(low[i], rounding_sd)
        self.low, self.start, self.high = self.coordinates(ranges)
        self.start = self.start.clip(self.low, self.high)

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
        return self.inside(values).clip(self.start - 1.2, self.start + 1.2).clip(self.low, self.high)

    def with_narrow_prior(self, point: Floats) -> Floats:
        """The point with a prior narrower than the noise, where causal inference often has a second peak."""
        return self.inside(np.where(np.equal(self.families, "sigma_p"), 0.15 * self.unit, self.values(point)))

    def scattered(self, rng: np.random.Generator) -> Floats:
        """A random start."""
        return (self.start + rng.uniform(-1, 1, len(self.start))).clip(self.low, self.high)


def _reported_positions(answers: Answers, responses: Responses) -> Floats:
    if isinstance(responses, ChoiceReports):
        return responses.positions[responses.nearest(answers.spans[:, 1])]
    return answers.spans[:, 1]


def _center_and_scale(stimuli: Floats, reports: Floats, responses: Responses) -> tuple[float, float]:
    """Of the stimuli where they are positions that vary, and otherwise of the reports."""
    positions = stimuli[~np.isnan(stimuli)]
    if not positions.size or np.ptp(positions) == 0 or responses.sets_the_axis:
        positions = responses.positions if isinstance(responses, ChoiceReports) else reports
    return (float(positions.mean()), float(positions.std()) or 1.0) if positions.size else (0.0, 1.0)
