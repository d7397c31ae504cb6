"""Tuning curves with noise: a population that can be simulated."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.checks import Floats, check_option, per_row
from ..core.parallel import tile_rows
from ..core.results import fill_rows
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
        return self.tuning.rates(s)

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
            mean = self.tuning.rates(stimuli[start:stop]) * exposure[start:stop]
            counts = self.noise.sample(mean, seconds[start:stop], rng)
            return counts / seconds[start:stop] if in_hz else counts

        rows = max(tile_rows(self.n_neurons), 4 * self.n_neurons)
        if len(stimuli) <= rows:
            return draw(0, len(stimuli), rng)
        seed = int(rng.integers(2**63))  # for a stream in each tile, so that threads don't matter
        return fill_rows(lambda a, b: draw(a, b, np.random.default_rng([seed, a])), len(stimuli), rows)

    def fisher_information(self, s: ArrayLike, duration: ArrayLike = 1.0, gain: ArrayLike = 1.0) -> Floats:
        """The inverse of the least variance of an unbiased estimate: (samples,) or (samples, dims, dims)."""
        stimuli, seconds, exposure = self._trials(s, duration, gain)
        n_neurons, ndim = self.n_neurons, self.tuning.ndim

        def information(start: int, stop: int) -> Floats:
            own, scale = stimuli[start:stop], exposure[start:stop]
            mean = self.rates(own) * scale
            slopes = self.tuning.slopes(own).reshape(len(own), n_neurons, ndim)
            scores = [self.noise.whiten(slopes[..., k], mean, seconds[start:stop]) for k in range(ndim)]
            return np.array([[np.vecdot(a, b) for a in scores] for b in scores]).T * scale[..., None] ** 2

        rows = max(tile_rows(2 * n_neurons), 2 * n_neurons)
        matrices = fill_rows(information, len(stimuli), rows)
        return matrices[:, 0, 0] if ndim == 1 else matrices

    def _trials(self, s: ArrayLike, duration: ArrayLike, gain: ArrayLike) -> tuple[Floats, Floats, Floats]:
        stimuli = self.tuning.as_columns(s)
        if len(stimuli) == 1:
            stimuli = stimuli.repeat(max(np.size(duration), np.size(gain)), axis=0)
        seconds = per_row("duration", duration, len(stimuli), above=True)[:, None]
        return stimuli, seconds, seconds * per_row("gain", gain, len(stimuli))[:, None]

    def __repr__(self) -> str:
        return f"Population({self.tuning!r}, {self.noise!r})"
