"""Tuning curves with noise: a population that can be simulated."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.checks import Floats, check_option, per_row
from ..core.parallel import allocate, run_tiles, tile_rows
from .noise import Noise, PoissonNoise
from .tuning import Tuning


class Population:
    """Neurons whose mean count in T seconds at gain g is ``g T f(s)``.

    Parameters
    ----------
    tuning : Tuning
        The curves f, in Hz.
    noise : Noise, default PoissonNoise()

    Examples
    --------
    >>> import popcode as pc
    >>> pop = pc.Population(pc.GaussianTuning.tile(pc.Line(-40, 40), 30), pc.PoissonNoise())
    >>> pop.sample([-10, 0, 10], duration=0.1, random_state=0).shape
    (3, 30)
    """

    def __init__(self, tuning: Tuning, noise: Noise | None = None) -> None:
        if not isinstance(tuning, Tuning):
            raise ValueError(
                f"tuning must be tuning curves, such as GaussianTuning(...), but got {tuning!r}."
            )
        if not isinstance(noise, Noise | None):
            raise ValueError(f"noise must be a noise object, such as PoissonNoise(), but got {noise!r}.")
        self.tuning = tuning
        self.noise = noise or PoissonNoise()

    @property
    def n_neurons(self) -> int:
        """The number of neurons."""
        return self.tuning.n_neurons

    def rates(self, s: ArrayLike) -> Floats:
        """Mean firing rates in Hz, (samples, neurons)."""
        return self.tuning.checked_rates(s)

    @property
    def curves(self) -> Tuning:
        """The tuning behind `rates`. That is ``tuning``, unless a subclass changes the rates."""
        return self.tuning if type(self).rates is Population.rates else _OverriddenRates(self)

    def sample(
        self,
        s: ArrayLike,
        duration: ArrayLike = 1.0,
        gain: ArrayLike = 1.0,
        units: str = "counts",
        random_state: Any = None,
    ) -> np.ndarray:
        """Draw noisy activity, (samples, neurons).

        Parameters
        ----------
        s : (samples,) or (samples, dims) array_like
            The stimuli.
        duration, gain : float or (samples,) array_like
            The window in seconds, and a factor on the rates that stands for the cue's reliability.
        units : {"counts", "hz"}
        random_state : int, numpy.random.Generator or None
        """
        in_hz = check_option("units", units, ("counts", "hz")) == "hz"
        stimuli, seconds, exposure = self._trials(s, duration, gain)
        rng = np.random.default_rng(random_state)

        def draw(start: int, stop: int, rng: np.random.Generator) -> np.ndarray:
            mean = self.curves.checked_rates(stimuli[start:stop]) * exposure[start:stop]
            counts = self.noise.sample(mean, seconds[start:stop], rng)
            return counts / seconds[start:stop] if in_hz else counts

        n_neurons = self.curves.checked_rates(stimuli[:1]).shape[1]
        rows = max(tile_rows(n_neurons), 4 * n_neurons)
        if len(stimuli) <= rows:
            return draw(0, len(stimuli), rng)
        seed = int(rng.integers(2**63))  # for a stream in each tile, so that threads don't matter
        return _by_tile(lambda a, b: draw(a, b, np.random.default_rng([seed, a])), len(stimuli), rows)

    def fisher_information(self, s: ArrayLike, duration: ArrayLike = 1.0, gain: ArrayLike = 1.0) -> Floats:
        """The inverse of the least variance of an unbiased estimate: (samples,) or (samples, dims, dims)."""
        stimuli, seconds, exposure = self._trials(s, duration, gain)
        curves, ndim = self.curves, stimuli.shape[1]
        n_neurons = curves.checked_rates(stimuli[:1]).shape[1]

        def information(start: int, stop: int) -> Floats:
            own, scale = stimuli[start:stop], exposure[start:stop]
            mean = curves.checked_rates(own) * scale
            slopes = np.reshape(curves.slopes(own[:, 0] if ndim == 1 else own), (*mean.shape, ndim))
            scores = [self.noise.whiten(slopes[..., k], mean, seconds[start:stop]) for k in range(ndim)]
            return np.array([[np.vecdot(a, b) for a in scores] for b in scores]).T * scale[..., None] ** 2

        rows = max(tile_rows(2 * n_neurons), 2 * n_neurons)
        matrices = _by_tile(information, len(stimuli), rows)
        return matrices[:, 0, 0] if ndim == 1 else matrices

    def _trials(self, s: ArrayLike, duration: ArrayLike, gain: ArrayLike) -> tuple[Floats, Floats, Floats]:
        stimuli = self.tuning.as_columns(s)
        if len(stimuli) == 1:
            stimuli = stimuli.repeat(max(np.size(duration), np.size(gain)), axis=0)
        seconds = per_row("duration", duration, len(stimuli), above=True)[:, None]
        return stimuli, seconds, seconds * per_row("gain", gain, len(stimuli))[:, None]

    def __repr__(self) -> str:
        return f"Population({self.tuning!r}, {self.noise!r})"


class _OverriddenRates(Tuning):
    def __init__(self, population: Population) -> None:
        self.population, self.ndim = population, population.tuning.ndim

    def rates(self, s: ArrayLike) -> Floats:
        return self.population.rates(s)


def _by_tile(rows_of: Callable[[int, int], np.ndarray], n_rows: int, rows_per_tile: int) -> np.ndarray:
    """The rows that ``rows_of(start, stop)`` makes, on all cores."""
    if n_rows <= rows_per_tile:
        return rows_of(0, n_rows)
    example = np.asarray(rows_of(0, 1))
    out = allocate(n_rows, example.size, example.dtype).reshape(n_rows, *example.shape[1:])

    def fill(start: int, stop: int) -> None:
        out[start:stop] = rows_of(start, stop)

    run_tiles(fill, n_rows, rows_per_tile)
    return out
