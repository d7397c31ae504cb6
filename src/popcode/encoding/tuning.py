"""Tuning curves: each neuron's firing rate in Hz, as a function of the stimulus."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..core.checks import Floats, check_count, check_number, check_range, check_stimuli
from ..core.parallel import tile_rows
from ..core.results import fill_rows
from ..core.spaces import Circle, Line, Space
from ..kernels.compiled import compiled
from ..kernels.simd import exp


class Tuning(ABC):
    """A population's tuning curves. Every parameter is one number, or one for each neuron.

    A subclass gives ``_rates`` and ``_slopes``, which take stimuli as (samples, dims).
    """

    ndim = 1
    n_neurons: int

    def rates(self, s: ArrayLike) -> Floats:
        """Firing rates in Hz, (samples, neurons), for stimuli of shape (samples,) or (samples, dims)."""
        return self._by_tile(self._rates, self.as_columns(s))

    def slopes(self, s: ArrayLike) -> Floats:
        """The rates' derivatives by the stimulus: (samples, neurons), or (samples, neurons, dims)."""
        return self._by_tile(self._slopes, self.as_columns(s))

    def as_columns(self, s: ArrayLike) -> Floats:
        """Checked stimuli as (samples, dims)."""
        return check_stimuli(check_range("A stimulus", s), self.ndim, type(self).__name__)

    @abstractmethod
    def _rates(self, s: Floats) -> Floats: ...

    @abstractmethod
    def _slopes(self, s: Floats) -> Floats: ...

    def _by_tile(self, curves: Callable[[Floats], Floats], s: Floats) -> Floats:
        rows = tile_rows(self.n_neurons)
        return fill_rows(lambda start, stop: curves(s[start:stop]), len(s), rows)

    def _stacked(self, *parameters: ArrayLike) -> Floats:
        """A row for each parameter, as compiled loops need them, whatever a user has since assigned to it."""
        rows = np.empty((len(parameters), self.n_neurons))
        for k, values in enumerate(parameters):
            rows[k] = values
        return rows

    def _per_neuron(self, **parameters: Floats) -> list[Floats]:
        sizes = {value.size for value in parameters.values()} - {1}
        if len(sizes) > 1 or 0 in sizes or any(value.ndim > 1 for value in parameters.values()):
            shapes = ", ".join(f"{name} {value.shape}" for name, value in parameters.items())
            raise ValueError(f"Each parameter must be one number or one for each neuron, but got {shapes}.")
        self.n_neurons = max(sizes, default=1)
        return [np.full(self.n_neurons, value) for value in parameters.values()]

    def __repr__(self) -> str:
        def brief(value: Any) -> str:
            low, high = np.min(value), np.max(value)
            return f"{low:.4g}" if low == high else f"{low:.4g} to {high:.4g}"

        shown = (f"{name}={brief(value)}" for name, value in vars(self).items() if name[0] != "_")
        return f"{type(self).__name__}({', '.join(shown)})"


def _spread(space: Space, n_neurons: int, kind: type[Line] | type[Circle], name: str) -> Space:
    """A grid over ``space`` with about one point for each neuron."""
    if not isinstance(space, Space) or not all(isinstance(axis, kind) for axis in space.axes):
        raise ValueError(f"{name} tiles a {kind.__name__}, but got {space!r}.")
    each = max(round(check_count("n_neurons", n_neurons, 2) ** (1 / space.ndim)), 2)
    return space.with_points(each)


class GaussianTuning(Tuning):
    """``baseline + amplitude * exp(-(s - preferred)² / (2 width²))``.

    Parameters
    ----------
    preferred : (neurons,) or (neurons, dims) array_like
        Each neuron's best stimulus. With several dimensions, the curves are round place fields.
    width : array_like
        The curve's sd, in the stimulus's units.
    amplitude, baseline : array_like
        In Hz.

    Examples
    --------
    >>> GaussianTuning.tile(Line(-10, 10), 3, width=10, amplitude=20).rates(0).round(1)
    array([[12.1, 20. , 12.1]])
    """

    def __init__(
        self, preferred: ArrayLike, width: ArrayLike, amplitude: ArrayLike, baseline: ArrayLike = 0
    ) -> None:
        centers = check_range("preferred", preferred)
        first, self.width, self.amplitude, self.baseline = self._per_neuron(
            preferred=centers[:, 0] if centers.ndim == 2 else centers,
            width=check_range("width", width, 0, above=True),
            amplitude=check_range("amplitude", amplitude),
            baseline=check_range("baseline", baseline, 0),
        )
        _check_dips(self.amplitude, self.baseline)
        self.ndim = centers.shape[1] if centers.ndim == 2 else 1
        self.preferred = first if self.ndim == 1 else np.full((self.n_neurons, self.ndim), centers)

    @classmethod
    def tile(
        cls,
        space: Space,
        n_neurons: int,
        *,
        width: float | None = None,
        amplitude: float = 20.0,
        baseline: float = 0.0,
    ) -> Self:
        """Neurons evenly spread over a line, or on the nearest square grid over a product of lines.

        The default width is a tenth of the first line, or the neurons' spacing if that is more.
        """
        grid = _spread(space, n_neurons, Line, cls.__name__)
        return cls(grid.points, _default_width(grid) if width is None else width, amplitude, baseline)

    def _bumps(self, s: Floats, baseline: ArrayLike) -> Floats:
        centers = self._stacked(*np.reshape(self.preferred, (-1, self.ndim)).T)
        return _raise(
            _squared_distances(s.copy(), centers),
            self._stacked(-0.5 / self.width**2, self.amplitude, baseline),
        )

    def _rates(self, s: Floats) -> Floats:
        return self._bumps(s, self.baseline)

    def _slopes(self, s: Floats) -> Floats:
        steepness = self._bumps(s, 0)
        steepness *= 1 / self.width**2
        if self.ndim == 1:
            return steepness * (self.preferred - s)
        return steepness[:, :, None] * (self.preferred - s[:, None, :])


class SigmoidTuning(Tuning):
    """``baseline + amplitude / (1 + exp(-(s - midpoint) / width))``. A negative width makes it fall.

    Parameters
    ----------
    midpoint, width : array_like
        In the stimulus's units.
    amplitude, baseline : array_like
        In Hz.
    """

    def __init__(
        self, midpoint: ArrayLike, width: ArrayLike, amplitude: ArrayLike, baseline: ArrayLike = 0
    ) -> None:
        self.midpoint, self.width, self.amplitude, self.baseline = self._per_neuron(
            midpoint=check_range("midpoint", midpoint),
            width=check_range("width", width),
            amplitude=check_range("amplitude", amplitude),
            baseline=check_range("baseline", baseline, 0),
        )
        check_range("The size of width", np.abs(self.width), 0, above=True)
        _check_dips(self.amplitude, self.baseline)

    @classmethod
    def tile(
        cls,
        space: Line,
        n_neurons: int,
        *,
        width: float | None = None,
        amplitude: float = 20.0,
        baseline: float = 0.0,
    ) -> Self:
        """Neurons with midpoints evenly spread over a line, which rise and fall in turn."""
        grid = _spread(space, n_neurons, Line, cls.__name__)
        signs = (-1.0) ** np.arange(grid.size)
        return cls(
            grid.points, signs * (_default_width(grid) if width is None else width), amplitude, baseline
        )

    def _rates(self, s: Floats) -> Floats:
        return _logistic(
            s[:, 0].copy(), self._stacked(self.midpoint, 1 / self.width, self.amplitude, self.baseline)
        )

    def _slopes(self, s: Floats) -> Floats:
        rising, falling = (
            _logistic(s[:, 0].copy(), self._stacked(self.midpoint, sign / self.width, 1, 0))
            for sign in (1, -1)
        )
        return self.amplitude / self.width * rising * falling


class _CircularTuning(Tuning):
    preferred: Floats
    period: float

    def _turn(self, s: Floats, shift: float = 0.0) -> Floats:
        """cos(2π (s - preferred) / period + shift), with no cosine for each pair of stimulus and neuron."""
        stimulus = 2 * np.pi / self.period * s[:, 0] + shift
        neuron = 2 * np.pi / self.period * self.preferred
        return np.stack([np.cos(stimulus), np.sin(stimulus)], 1) @ np.stack([np.cos(neuron), np.sin(neuron)])

    def _turn_slope(self, s: Floats) -> Floats:
        return 2 * np.pi / self.period * self._turn(s, np.pi / 2)


class VonMisesTuning(_CircularTuning):
    """``baseline + amplitude * exp(kappa * (cos(2π (s - preferred) / period) - 1))``.

    Parameters
    ----------
    preferred : array_like
        Angles, in the units of ``period``.
    kappa : array_like
        The concentration: larger is narrower.
    amplitude, baseline : array_like
        In Hz.
    period : float
        One full turn, such as 360, 180 or 2π.
    """

    def __init__(
        self,
        preferred: ArrayLike,
        kappa: ArrayLike,
        amplitude: ArrayLike,
        baseline: ArrayLike = 0,
        *,
        period: float,
    ) -> None:
        self.preferred, self.kappa, self.amplitude, self.baseline = self._per_neuron(
            preferred=check_range("preferred", preferred),
            kappa=check_range("kappa", kappa, 0),
            amplitude=check_range("amplitude", amplitude),
            baseline=check_range("baseline", baseline, 0),
        )
        self.period = check_number("period", period, 0, above=True)
        _check_dips(self.amplitude, self.baseline)

    @classmethod
    def tile(
        cls,
        space: Circle,
        n_neurons: int,
        *,
        kappa: float = 2.5,
        amplitude: float = 20.0,
        baseline: float = 0.0,
    ) -> Self:
        """Neurons evenly spread around a circle."""
        grid = _spread(space, n_neurons, Circle, cls.__name__)
        return cls(grid.points, kappa, amplitude, baseline, period=space.period)

    def _bumps(self, s: Floats, baseline: ArrayLike) -> Floats:
        below_peak = np.subtract(self._turn(s), 1, out=np.empty((len(s), self.n_neurons)))
        return _raise(below_peak, self._stacked(self.kappa, self.amplitude, baseline))

    def _rates(self, s: Floats) -> Floats:
        return self._bumps(s, self.baseline)

    def _slopes(self, s: Floats) -> Floats:
        return self._bumps(s, 0) * self.kappa * self._turn_slope(s)


class CosineTuning(_CircularTuning):
    """``max(0, baseline + amplitude * cos(2π (s - preferred) / period))``.

    Parameters
    ----------
    preferred : array_like
        Angles, in the units of ``period``.
    amplitude, baseline : array_like
        In Hz.
    period : float
        One full turn, such as 360 or 2π.
    """

    def __init__(
        self, preferred: ArrayLike, amplitude: ArrayLike, baseline: ArrayLike = 0, *, period: float
    ) -> None:
        self.preferred, self.amplitude, self.baseline = self._per_neuron(
            preferred=check_range("preferred", preferred),
            amplitude=check_range("amplitude", amplitude),
            baseline=check_range("baseline", baseline),
        )
        self.period = check_number("period", period, 0, above=True)

    @classmethod
    def tile(cls, space: Circle, n_neurons: int, *, amplitude: float = 10.0, baseline: float = 10.0) -> Self:
        """Neurons evenly spread around a circle."""
        grid = _spread(space, n_neurons, Circle, cls.__name__)
        return cls(grid.points, amplitude, baseline, period=space.period)

    def _rates(self, s: Floats) -> Floats:
        return np.maximum(self.baseline + self.amplitude * self._turn(s), 0)

    def _slopes(self, s: Floats) -> Floats:
        firing = self._rates(s) > 1e-12 * np.abs(self.amplitude)  # cos(90°) rounds to just above zero
        return firing * self.amplitude * self._turn_slope(s)


@compiled
def _squared_distances(s: Floats, centers: Floats) -> Floats:
    squares = np.empty((len(s), centers.shape[1]))
    for i in range(len(s)):
        for k in range(len(centers)):
            for j in range(centers.shape[1]):
                squares[i, j] = (s[i, k] - centers[k, j]) ** 2 + (squares[i, j] if k else 0.0)
    return squares


@compiled
def _raise(x: Floats, parameters: Floats) -> Floats:
    """``baseline + amplitude * exp(rate * x)``, in place, for exponents of at most zero.

    A square of `exp` underflows where NumPy's does, and a rate of exactly zero draws no random number.
    """
    rate, amplitude, baseline = parameters[0], parameters[1], parameters[2]
    for i in range(len(x)):
        for j in range(len(rate)):
            x[i, j] = baseline[j] + amplitude[j] * exp(0.5 * rate[j] * x[i, j]) ** 2
    return x


@compiled
def _logistic(s: Floats, parameters: Floats) -> Floats:
    midpoint, rate, amplitude, baseline = parameters[0], parameters[1], parameters[2], parameters[3]
    out = np.empty((len(s), len(rate)))
    for i in range(len(s)):
        for j in range(len(rate)):
            odds_against = exp(min(0.5 * rate[j] * (midpoint[j] - s[i]), 700.0)) ** 2
            out[i, j] = baseline[j] + amplitude[j] * (1 / (1 + odds_against))
    return out


def _default_width(grid: Space) -> float:
    axis = grid.axes[0]
    return axis.step * max((axis.n - 1) / 10, 1)


def _check_dips(amplitude: Floats, baseline: Floats) -> None:
    check_range("baseline + amplitude, a firing rate,", baseline + amplitude, 0)
