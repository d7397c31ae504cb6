"""Several decoders, or several settings, on the same targets."""

from collections.abc import Mapping
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.checks import check_count, check_range
from ..core.jobs import parallel_map
from ..core.parallel import single_threaded_blas
from ..decoding.continuous import ContinuousDecoder
from ..decoding.kalman import KalmanDecoder
from ..decoding.linear import LinearDecoder
from ..decoding.movement import MovementDecoder
from ..decoding.population_vector import PopulationVectorDecoder
from ..encoding.population import Population
from .loop import GAINS, SMOOTHINGS, ClosedLoop
from .neurons import Drift, velocity_tuning
from .session import Session

REFIT_TRIALS = 64


def standard_decoders() -> dict[str, Any]:
    """The four movement decoders and naive Bayes on a grid, unfitted."""
    return {
        "population_vector": PopulationVectorDecoder(),
        "linear": LinearDecoder(),
        "kalman": KalmanDecoder(),
        "movement": MovementDecoder(),
        "bayesian": ContinuousDecoder(noise="poisson"),
    }


def compare(
    decoders: Mapping[str, Any] | None = None,
    loop: ClosedLoop | None = None,
    *,
    n_trials: int = 64,
    refit: bool = False,
    drift: Drift | None = None,
    learn_every: int | None = None,
    n_jobs: int | None = None,
    progress: bool = True,
    random_state: Any = 0,
) -> dict[str, Session]:
    """Calibrate each decoder, find its best gain and smoothing, and then test it on new trials.

    Parameters
    ----------
    decoders : mapping from names to unfitted decoders, default `standard_decoders`
    loop : ClosedLoop
    n_trials : int
    refit : bool
        Retrain each decoder on intention after a closed-loop block, and tune it again.
    drift, learn_every : optional
        As in `ClosedLoop.run`. They act during the test.
    n_jobs : int, optional
        Processes, on joblib's current backend. Results don't depend on it.
    progress : bool
    random_state : int or numpy.random.Generator

    Returns
    -------
    dict of Session
        Each decoder's test, by name.
    """
    decoders, seed = _named(decoders), _seeds(random_state, 1)[0]
    jobs = [(decoder, loop or ClosedLoop(), seed) for decoder in decoders.values()]
    during = {"drift": drift, "learn_every": learn_every}
    work = partial(_try_decoder, [(GAINS, SMOOTHINGS)], check_count("n_trials", n_trials), refit, during)
    results = parallel_map(work, jobs, n_jobs=n_jobs, progress=progress, description="Steering")
    return {name: sessions[0] for name, sessions in zip(decoders, results, strict=True)}


def sweep(
    decoders: Mapping[str, Any] | None = None,
    loop: ClosedLoop | None = None,
    *,
    gain: ArrayLike | None = None,
    smoothing: ArrayLike | None = None,
    bin_width: ArrayLike | None = None,
    n_neurons: ArrayLike | None = None,
    n_repeats: int = 1,
    n_trials: int = 64,
    refit: bool = False,
    drift: Drift | None = None,
    learn_every: int | None = None,
    n_jobs: int | None = None,
    progress: bool = True,
    random_state: Any = 0,
) -> pd.DataFrame:
    """As `compare`, for every combination of the settings.

    Parameters
    ----------
    gain, smoothing : one value or several, optional
        By default each is tuned for each combination.
    bin_width : one value or several, default the loop's
    n_neurons : one value or several, default all
        Sizes of nested random subsets of the loop's population.
    n_repeats : int
        Each repeat has its own subsets, targets and spikes.

    Returns
    -------
    DataFrame
        A row for each ``decoder``, ``bin_width``, ``n_neurons``, ``repeat``, ``gain`` and ``smoothing``,
        with the figures of `Session.summary`.
    """
    decoders, loop = _named(decoders), loop or ClosedLoop()
    widths = _listed(loop.bin_width if bin_width is None else bin_width)
    sizes = _listed(loop.population.n_neurons if n_neurons is None else n_neurons)
    gains = [GAINS] if gain is None else _listed(check_range("gain", gain, 0, above=True))
    smoothings = [SMOOTHINGS] if smoothing is None else _listed(check_range("smoothing", smoothing, 0))
    seeds = _seeds(random_state, check_count("n_repeats", n_repeats))
    conditions, jobs = list(product(decoders, widths, sizes, range(n_repeats))), []
    for name, width, size, repeat in conditions:
        population = _subset(loop.population, size, seeds[repeat])
        variant = ClosedLoop(population, task=loop.task, user=loop.user, bin_width=width)
        jobs.append((decoders[name], variant, seeds[repeat]))
    during = {"drift": drift, "learn_every": learn_every}
    work = partial(
        _summarize, list(product(gains, smoothings)), check_count("n_trials", n_trials), refit, during
    )
    results = parallel_map(work, jobs, n_jobs=n_jobs, progress=progress, description="Sweeping")
    return pd.DataFrame(
        dict(zip(("decoder", "bin_width", "n_neurons", "repeat"), condition, strict=True)) | figures
        for condition, result in zip(conditions, results, strict=True)
        for figures in result
    )


def _try_decoder(
    grids: list[tuple[Any, Any]],
    n_trials: int,
    refit: bool,
    during: dict[str, Any],
    job: tuple[Any, ClosedLoop, int],
) -> list[Session]:
    """A test session for each grid of gains and smoothings, at the grid's best."""
    decoder, loop, seed = job
    calibration, tuning, training, test = _seeds(seed, 4)
    with single_threaded_blas():  # rounding then doesn't depend on the number of workers
        fitted, sessions = loop.calibrate(decoder, random_state=calibration), []
        if refit:
            best = loop.tune(fitted, random_state=tuning)
            fitted = loop.refit(decoder, loop.run(fitted, REFIT_TRIALS, **best, random_state=training))
        for gains, smoothings in grids:
            best = loop.tune(fitted, gains=gains, smoothings=smoothings, random_state=tuning)
            sessions.append(loop.run(fitted, n_trials, **best, **during, random_state=test))
    return sessions


def _summarize(*arguments: Any) -> list[dict[str, float]]:
    return [{"gain": s.gain, "smoothing": s.smoothing} | s.summary() for s in _try_decoder(*arguments)]


def _named(decoders: Mapping[str, Any] | None) -> Mapping[str, Any]:
    if decoders is not None and not (isinstance(decoders, Mapping) and decoders):
        raise ValueError(f'decoders must be like {{"kalman": KalmanDecoder()}}, but got {decoders!r}.')
    return decoders or standard_decoders()


def _listed(values: ArrayLike) -> list[Any]:
    return np.ravel(values).tolist()


def _seeds(random_state: Any, n: int) -> list[int]:
    return np.random.default_rng(random_state).integers(2**63, size=n).tolist()


def _subset(population: Population, size: int, seed: int) -> Population:
    if check_count("n_neurons", size) > population.n_neurons:
        raise ValueError(
            f"n_neurons is {size}, but the loop has {population.n_neurons}. Use ClosedLoop({size})."
        )
    if size == population.n_neurons:
        return population
    order = np.random.default_rng([seed, 1]).permutation(population.n_neurons)
    return Population(velocity_tuning(population, "n_neurons")[order[:size]], population.noise)
