"""Decoding through time: a decoder's likelihoods, chained by how the stimulus moves."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags, get_tags

from ..core.activity import label_neurons, read_activity
from ..core.checks import Floats, Indices, as_floats, check_option
from ..core.grids import check_grid
from ..core.parallel import allocate
from ..core.posterior import Posterior
from ..core.runs import run_starts
from ..core.spaces import ESTIMATES, Space
from .continuous import ContinuousDecoder
from .dynamics import RandomWalk, SwitchingWalk
from .markov.calibration import fit_powers, hold_out
from .markov.chain import Chain
from .markov.recursions import (
    Series,
    TileWork,
    best_path,
    filter_series,
    smooth_series,
)
from .markov.stream import SequenceStream
from .markov.tempering import Powers, scaled_softmax, temper
from .run_decoder import RunDecoder
from .runs import Runs, runs_of
from .streaming import check_fitted
from .targets import r_squared

Dynamics = RandomWalk | SwitchingWalk
Result = TypeVar("Result")

_MOST_STEPS, _STRETCHES = 2**19, 128


class SequenceDecoder(RunDecoder):
    """A hidden Markov model over a `ContinuousDecoder`'s grid. Rows are consecutive time bins.

    The filter is ``p(s_t | r_1..t) ∝ p(r_t | s_t) Σ p(s_t | s_t-1) p(s_t-1 | r_1..t-1)``, and the smoother
    also uses the later bins of the run.

    Parameters
    ----------
    decoder : ContinuousDecoder, default ContinuousDecoder()
        Gives each bin's likelihood, the prior at the start of a run, and the ``estimate``. If it
        calibrates, so does this decoder.
    dynamics : RandomWalk, optional
        By default a walk with momentum is learned from the training path.
    smooth : bool
        False makes every estimate causal. ``stream()`` always is.

    Attributes
    ----------
    decoder_ : ContinuousDecoder
    dynamics_ : RandomWalk or SwitchingWalk
    space_ : Space
    filter_powers_, smoother_powers_ : (evidence, posterior)
        The exponents on each bin's likelihood and on the result, fitted on held-out blocks.

    Examples
    --------
    >>> import popcode as pc
    >>> space, walk = pc.Circle(360), pc.RandomWalk(sd=4)
    >>> pop = pc.Population(pc.VonMisesTuning.tile(space, 30, baseline=1))
    >>> heading = walk.sample(space, 2000, random_state=0)
    >>> X = pop.sample(heading, duration=0.01, random_state=0)
    >>> single = pc.ContinuousDecoder.from_population(pop, space, duration=0.01)
    >>> chained = SequenceDecoder.from_parts(single, walk)
    >>> single.score(X, heading) < 0.8, chained.score(X, heading) > 0.97
    (True, True)
    """

    __metadata_request__fit = __metadata_request__predict = __metadata_request__score = {  # noqa: RUF012
        "groups": True,
        "duration": True,
    }

    def __init__(
        self, decoder: ContinuousDecoder | None = None, dynamics: Dynamics | None = None, smooth: bool = True
    ) -> None:
        self.decoder = decoder
        self.dynamics = dynamics
        self.smooth = smooth

    @classmethod
    def from_parts(cls, decoder: ContinuousDecoder, dynamics: Dynamics, smooth: bool = True) -> Self:
        """Exact Bayes from a ready or fitted decoder and given dynamics, with no fit."""
        self = cls(decoder, dynamics, smooth)
        self._check_parts()
        if decoder is None or dynamics is None:
            raise ValueError("from_parts needs a decoder and dynamics, but got None. To learn them, use fit.")
        check_fitted(decoder)
        return self._adopt(copy(decoder), Chain(copy(dynamics), decoder.space_, decoder.prior_))

    def fit(
        self, X: Any, y: ArrayLike, groups: ArrayLike | None = None, duration: ArrayLike | None = None
    ) -> Self:
        """Fit the decoder, learn the dynamics unless they are given, and calibrate the two together.

        Parameters
        ----------
        X : (bins, neurons) array_like
            As for `ContinuousDecoder.fit`.
        y : (bins,) or (bins, dims) array_like
            NaN where it is not known.
        groups : (bins,) array_like, optional
            A new value starts a new run, and nothing carries over from one run to the next. Without it, a
            TsdFrame's epochs are its runs, and any other ``X`` is one run.
        duration : float or (bins,) array_like, optional
            Each bin's length in seconds, in place of the decoder's own.
        """
        self._check_parts()
        decoder, groups = clone(self.decoder or ContinuousDecoder()), runs_of(X, groups)
        if decoder.calibrate:
            folds, others = decoder._fit_with_folds(X, y, groups, duration)
        else:
            decoder, others = decoder.fit(X, y, groups=groups, duration=duration), {}
        path = as_floats("y", y).reshape(-1, decoder.space_.ndim)
        starts = run_starts(groups, len(path))
        rows = _enough_steps(path)
        steps, firsts = path[rows], np.flatnonzero(np.isin(rows, starts) | (np.diff(rows, prepend=-2) > 1))
        chain = self._learn_chain(decoder, steps, firsts)
        if not others:
            return self._adopt(decoder, chain)

        chains = dict.fromkeys(others, chain)
        for fold, other in others.items():
            with suppress(ValueError):  # this fold holds every step that there is
                chains[fold] = self._learn_chain(
                    other, np.where(folds[rows, None] == fold, np.nan, steps), firsts
                )
        activity, seconds = read_activity(decoder, X), decoder._seconds(duration, len(path))
        stretches = hold_out(activity, seconds, path, starts, folds, others, chains)
        powers = [fit_powers(method, stretches) for method in (filter_series, smooth_series)]
        return self._adopt(decoder, chain, *powers)

    def posterior(
        self, X: Any, groups: ArrayLike | None = None, duration: ArrayLike | None = None
    ) -> Posterior:
        """The probability of each point in each bin. Its ``log_likelihood`` is that less the prior."""
        runs = self._read(X, groups, duration)
        series = self._series(runs, self._powers())
        series.store = allocate(series.n_rows, series.n_points)
        self._decode(series, lambda *_: None)
        return self.chain_.posterior(series.store)

    def predict(
        self,
        X: Any,
        groups: ArrayLike | None = None,
        duration: ArrayLike | None = None,
        return_std: bool = False,
    ) -> Any:
        """Each bin's ``estimate``, (bins,) or (bins, dims); with ``return_std``, also its sd.

        The posterior is never held whole, and an ``X`` on disk is read a block at a time. A Dask array gives
        a lazy result, whose chunks are whole runs.
        """
        return self._predict(self._read(X, groups, duration), bool(return_std))

    def most_likely_path(
        self, X: Any, groups: ArrayLike | None = None, duration: ArrayLike | None = None
    ) -> Floats:
        """The one sequence of grid points with the highest probability: (bins,) or (bins, dims).

        It uses all bins of a run, whatever ``smooth`` is. Jumps and modes count as part of the sequence.
        """
        runs = self._read(X, groups, duration)
        path = np.empty(len(runs.activity), dtype=np.intp)
        series = self._series(runs, self.smoother_powers_)
        self.chain_.run(lambda motion: best_path(motion, series, path))
        return self.chain_.space.points[path]

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        duration: ArrayLike | None = None,
    ) -> float:
        """R², averaged over axes, with errors wrapped on a circle. Bins whose ``y`` is NaN are left out."""
        estimates = np.asarray(self.predict(X, groups, duration))
        return r_squared(self.space_, y, estimates, sample_weight)

    def stream(self) -> SequenceStream:
        """The live filter: ``step(x)`` takes a bin and returns its estimate, and ``reset()`` starts a run."""
        return SequenceStream(self)

    @property
    def dynamics_(self) -> Dynamics:
        """The dynamics in use, given or learned."""
        return self.chain_.dynamics

    @property
    def space_(self) -> Space:
        """The decoder's grid."""
        return self.chain_.space

    def _check_parts(self) -> None:
        if not isinstance(self.decoder, ContinuousDecoder | None):
            raise ValueError(f"decoder must be a ContinuousDecoder, but got {self.decoder!r}.")
        if not isinstance(self.dynamics, Dynamics | None):
            raise ValueError(
                f"dynamics must be a RandomWalk, or None to learn them, but got {self.dynamics!r}."
            )
        if not isinstance(self.smooth, bool | np.bool_):
            raise ValueError(f"smooth must be True or False, but got {self.smooth!r}.")

    def _learn_chain(self, decoder: ContinuousDecoder, path: Floats, starts: Indices) -> Chain:
        dynamics = copy(self.dynamics) or SwitchingWalk.from_path(
            check_grid(decoder.space_, "A learned walk"), path, starts
        )
        return Chain(dynamics, decoder.space_, decoder.prior_)

    def _adopt(self, decoder: ContinuousDecoder, chain: Chain, *powers: Powers) -> Self:
        chain.motion  # noqa: B018  dynamics that don't suit the space should fail here
        self.decoder_, self.chain_ = decoder, chain
        self.filter_powers_, self.smoother_powers_ = powers or (Powers(), Powers())
        label_neurons(self, decoder.n_features_in_, decoder.neuron_labels_)
        return self

    def _powers(self) -> Powers:
        return self.smoother_powers_ if self.smooth else self.filter_powers_

    def _read(self, X: Any, groups: ArrayLike | None, duration: ArrayLike | None = None) -> Runs:
        check_fitted(self)
        activity = read_activity(self, X)
        return Runs.of(activity, X, groups, self.decoder_._seconds(duration, len(activity)))

    def _series(self, runs: Runs, powers: Powers) -> Series:
        activity, seconds = runs.activity.buffered(), runs.seconds

        def fill(start: int, stop: int, tile: Floats) -> None:
            rows = slice(start, stop)
            scaled_softmax(
                self.decoder_.log_likelihood(activity.take(rows), seconds[rows]), powers.evidence, tile
            )

        return Series(len(activity), len(self.chain_.prior), runs.starts, fill)

    def _decode(self, series: Series, use: TileWork) -> None:
        power = self._powers().posterior

        def emit(start: int, stop: int, tile: Floats) -> None:
            temper(tile, power)
            use(start, stop, tile)

        if not self.smooth or series.n_rows == len(series.run_starts):  # no bin has a later one
            filter_series(self.chain_.motion, series, emit)
        elif power == 1:
            self.chain_.run(lambda motion: smooth_series(motion, series, emit))
        else:  # tempering raises the tails, so they must be exact too
            smooth_series(self.chain_.motion, series, emit)

    def _map_posterior(
        self, summary: Callable[[slice, Posterior], Result], X: Any, groups: Any = None, duration: Any = None
    ) -> list[Result]:
        """``summary(rows, their posterior)`` for each block of bins, in order. No more is ever held."""
        results = {}

        def summarize(start: int, stop: int, tile: Floats) -> None:
            results[start] = summary(slice(start, stop), self.chain_.posterior(tile))

        self._decode(self._series(self._read(X, groups, duration), self._powers()), summarize)
        return [results[start] for start in sorted(results)]

    def _estimate_shape(self) -> tuple[int, ...]:
        return self.space_.points.shape[1:]

    def _write(self, runs: Runs, outputs: Sequence[Any]) -> None:
        space, estimate = self.space_, check_option("estimate", self.decoder_.estimate, ESTIMATES)

        def summarize(start: int, stop: int, tile: Floats) -> None:
            for k, summary in enumerate([getattr(space, estimate), space.sd][: len(outputs)]):
                outputs[k][start:stop] = summary(tile)

        self._decode(self._series(runs, self._powers()), summarize)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "chain_")

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.decoder or ContinuousDecoder())


def _enough_steps(path: Floats) -> Indices:
    """The rows that dynamics are learned from: all or, of very many, evenly spread stretches."""
    known = np.flatnonzero(~np.isnan(path).any(axis=1))
    if len(known) <= _MOST_STEPS:
        return np.arange(len(path))
    firsts = np.arange(_STRETCHES) * len(known) // _STRETCHES
    return known[(firsts[:, None] + np.arange(_MOST_STEPS // _STRETCHES)).ravel()]
