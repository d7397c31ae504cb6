"""Tuning curves: each neuron's firing rate in Hz, as a function of the stimulus."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from ..core.checks import Floats, check_count, check_number, check_range, check_stimuli
from ..core.grids import Circle, Grid, Line

_STEP = 1e-6  # of the stimulus's size, so that a central difference is right to about ten digits


class Tuning(ABC):
    """A population's tuning curves. For your own, such as a fitted GLM, a subclass needs only `rates`.

    In the built-in ones, every parameter is one number, or one for each neuron.

    Attributes
    ----------
    ndim : int or None
        The number of coordinates of a stimulus. None takes whatever comes.
    """

    ndim: int | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "rates" in vars(cls) and "slopes" not in vars(cls):  # a parent's slopes belong to its own rates
            cls.slopes = Tuning.slopes  # type: ignore[method-assign]

    @abstractmethod
    def rates(self, s: ArrayLike) -> Floats:
        """Firing rates in Hz, (samples, neurons), for stimuli of shape (samples,) or (samples, dims)."""

    def slopes(self, s: ArrayLike) -> Floats:
        """The rates' derivatives by the stimulus: (samples, neurons), or (samples, neurons, dims).

        Unless a subclass gives them, they come from central differences.
        """
        columns, slopes = self.as_columns(s), []
        for direction in np.eye(columns.shape[1]):
            step = _STEP * np.maximum(np.abs(columns @ direction), 1)[:, None]
            above, below = (self.checked_rates(columns + side * step * direction) for side in (1, -1))
            slopes.append((above - below) / (2 * step))
        return slopes[0] if len(slopes) == 1 else np.stack(slopes, axis=2)

    @cached_property
    def n_neurons(self) -> int:
        """The number of neurons."""
        return self.checked_rates(np.zeros((1, self.ndim or 1))).shape[1]

    def as_columns(self, s: ArrayLike) -> Floats:
        """Checked stimuli as (samples, dims)."""
        values = check_range("A stimulus", s)
        ndim = self.ndim or (values.shape[1] if values.ndim == 2 else 1)
        return check_stimuli(values, ndim, type(self).__name__)

    def checked_rates(self, s: ArrayLike) -> Floats:
        """`rates`, which is handed an array of the shape that it promises, and must return one."""
        columns = self.as_columns(s)
        rates = np.asarray(self.rates(columns[:, 0] if columns.shape[1] == 1 else columns), dtype=np.float64)
        if rates.ndim != 2 or len(rates) != len(columns):
            raise ValueError(
                f"{type(self).__name__}.rates must return (samples, neurons), but gave {rates.shape} for "
                f"{len(columns)} stimuli."
            )
        return rates

    def _per_neuron(self, **parameters: Floats) -> list[Floats]:
        sizes = {value.size for value in parameters.values()} - {1}
        if len(sizes) > 1 or 0 in sizes or any(value.ndim > 1 for value in parameters.values()):
            shapes = ", ".join(f"{name} {value.shape}" for name, value in parameters.items())
            raise ValueError(f"Each parameter must be one number or one for each neuron, but got {shapes}.")
        self.n_neurons = max(sizes, default=1)
        return [np.full(self.n_neurons, value) for value in parameters.values()]

    def __repr__(self) -> str:
        def brief(value: Any) -> str:
            if np.asarray(value).dtype.kind not in "iuf" or not np.size(value):
                return f"<{type(value).__name__}>"
            low, high = np.min(value), np.max(value)
            return f"{low:.4g}" if low == high else f"{low:.4g} to {high:.4g}"

        shown = (f"{name}={brief(value)}" for name, value in vars(self).items() if name[0] != "_")
        return f"{type(self).__name__}({', '.join(shown)})"


def _spread(space: Grid, n_neurons: int, kind: type[Line] | type[Circle], name: str) -> Grid:
    """A grid over ``space`` with about one point for each neuron."""
    if not isinstance(space, Grid) or not all(isinstance(axis, kind) for axis in space.axes):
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
        self.ndim: int = centers.shape[1] if centers.ndim == 2 else 1
        self.preferred = first if self.ndim == 1 else np.full((self.n_neurons, self.ndim), centers)

    @classmethod
    def tile(
        cls,
        space: Grid,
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

    def rates(self, s: ArrayLike) -> Floats:
        return self.baseline + self._bumps(self._offsets(s))

    def slopes(self, s: ArrayLike) -> Floats:
        offsets = self._offsets(s)
        slopes = -offsets * self._bumps(offsets) / self.width**2
        return slopes[0] if self.ndim == 1 else np.moveaxis(slopes, 0, 2)

    def _offsets(self, s: ArrayLike) -> Floats:
        """``s - preferred``, (dims, samples, neurons)."""
        return self.as_columns(s).T[:, :, None] - np.atleast_2d(np.transpose(self.preferred))[:, None]

    def _bumps(self, offsets: Floats) -> Floats:
        return self.amplitude * np.exp(np.einsum("k...,k...->...", offsets, offsets) / (-2 * self.width**2))


class SigmoidTuning(Tuning):
    """``baseline + amplitude / (1 + exp(-(s - midpoint) / width))``. A negative width makes it fall.

    Parameters
    ----------
    midpoint, width : array_like
        In the stimulus's units.
    amplitude, baseline : array_like
        In Hz.
    """

    ndim = 1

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

    def rates(self, s: ArrayLike) -> Floats:
        return self.baseline + self.amplitude * expit((self.as_columns(s) - self.midpoint) / self.width)

    def slopes(self, s: ArrayLike) -> Floats:
        z = (self.as_columns(s) - self.midpoint) / self.width
        return self.amplitude / self.width * expit(z) * expit(-z)


class _CircularTuning(Tuning):
    ndim = 1
    preferred: Floats
    period: float

    def _cosine(self, s: ArrayLike, shift: float = 0.0) -> Floats:
        """cos(2π (s - preferred) / period + shift), as the dot product of two unit vectors."""
        stimulus = 2 * np.pi / self.period * self.as_columns(s)[:, 0] + shift
        neuron = 2 * np.pi / self.period * self.preferred
        return np.stack([np.cos(stimulus), np.sin(stimulus)], 1) @ np.stack([np.cos(neuron), np.sin(neuron)])

    def _cosine_slope(self, s: ArrayLike) -> Floats:
        return 2 * np.pi / self.period * self._cosine(s, np.pi / 2)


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

    def rates(self, s: ArrayLike) -> Floats:
        return self.baseline + self._bumps(s)

    def slopes(self, s: ArrayLike) -> Floats:
        return self._bumps(s) * self.kappa * self._cosine_slope(s)

    def _bumps(self, s: ArrayLike) -> Floats:
        return self.amplitude * np.exp(self.kappa * (self._cosine(s) - 1))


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

    def rates(self, s: ArrayLike) -> Floats:
        return np.maximum(self.baseline + self.amplitude * self._cosine(s), 0)

    def slopes(self, s: ArrayLike) -> Floats:
        firing = self.rates(s) > 1e-12 * np.abs(self.amplitude)  # cos(90°) rounds to just above zero
        return firing * self.amplitude * self._cosine_slope(s)


def _default_width(grid: Grid) -> float:
    axis = grid.axes[0]
    return axis.step * max((axis.n - 1) / 10, 1)


def _check_dips(amplitude: Floats, baseline: Floats) -> None:
    check_range("baseline + amplitude, a firing rate,", baseline + amplitude, 0)
