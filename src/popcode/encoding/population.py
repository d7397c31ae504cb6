"""Tuning curves with noise: a population that can be simulated."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.checks import Floats, check_option, per_row
from ..core.parallel import run_tiles, tile_rows
from ..core.posterior import allocate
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
        activity = allocate(len(stimuli), self.n_neurons).view(draw(0, 0, rng).dtype)
        seed = int(rng.integers(2**63))

        def work(start: int, stop: int) -> None:  # a stream for each tile, so that threads don't matter
            activity[start:stop] = draw(start, stop, np.random.default_rng([seed, start]))

        run_tiles(work, len(stimuli), rows)
        return activity

    def fisher_information(self, s: ArrayLike, duration: ArrayLike = 1.0, gain: ArrayLike = 1.0) -> Floats:
        """The inverse of the least variance of an unbiased estimate: (samples,) or (samples, dims, dims)."""
        stimuli, seconds, exposure = self._trials(s, duration, gain)
        mean = self.rates(stimuli) * exposure
        slopes = self.tuning.slopes(stimuli).reshape(*mean.shape, self.tuning.ndim)
        scores = np.stack(
            [self.noise.whiten(each * exposure, mean, seconds) for each in np.moveaxis(slopes, 2, 0)]
        )
        information = np.einsum("asn,bsn->sab", scores, scores)
        return information[:, 0, 0] if self.tuning.ndim == 1 else information

    def _trials(self, s: ArrayLike, duration: ArrayLike, gain: ArrayLike) -> tuple[Floats, Floats, Floats]:
        stimuli = self.tuning.as_columns(s)
        if len(stimuli) == 1:
            stimuli = stimuli.repeat(max(np.size(duration), np.size(gain)), axis=0)
        seconds = per_row("duration", duration, len(stimuli), above=True)[:, None]
        return stimuli, seconds, seconds * per_row("gain", gain, len(stimuli))[:, None]

    def __repr__(self) -> str:
        return f"Population({self.tuning!r}, {self.noise!r})"
