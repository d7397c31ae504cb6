"""Whether an experiment's trials can reveal an observer's parameters, and tell models apart."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from ..core.checks import check_count, check_option
from ..core.jobs import parallel_map
from .comparison import Observers, name_observers
from .neural import NeuralObserver
from .observer import Observer, fit_quietly
from .parameters import FOR_SAME

Truth = Observer | NeuralObserver


def recover_parameters(
    truth: Truth,
    trials: pd.DataFrame,
    observer: Observer | None = None,
    *,
    n_repeats: int = 20,
    random_state: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Simulate one person's ``trials`` from ``truth`` several times, and fit each simulation.

    ``truth`` is a fitted observer, or one that is given every parameter. ``observer`` is what to fit: by
    default, ``truth``'s own settings. Returns a row for each ``repeat`` and free ``parameter``, with its
    ``true`` value and its ``estimate``. A ``NeuralObserver`` needs an ``observer``, and has no true values.
    """
    if observer is None and not isinstance(truth, Observer):
        raise ValueError(
            f"A {type(truth).__name__} can't be fitted. Give the observer to fit to its reports."
        )
    jobs = [(truth, [random_state, repeat]) for repeat in range(check_count("n_repeats", n_repeats))]
    work = partial(_simulate_and_fit, trials, [observer or truth])
    fits = parallel_map(work, jobs, n_jobs=n_jobs, progress=progress, description="Recovering parameters")
    known = truth._known_parameters(truth._spec_for(trials)) if isinstance(truth, Observer) else {}
    known = {for_same: known.get(name, np.nan) for name, for_same in FOR_SAME.items()} | known
    rows = [
        (repeat, name, known.get(name, np.nan), fit.params_[name])
        for repeat, (fit,) in enumerate(fits)
        for name in fit.free_
    ]
    return pd.DataFrame(rows, columns=["repeat", "parameter", "true", "estimate"])


def recover_models(
    truths: Observers | Mapping[str, Truth],
    trials: pd.DataFrame,
    observers: Observers | None = None,
    *,
    criterion: str = "bic",
    n_repeats: int = 10,
    random_state: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """The share of each true model's (row) simulations in which each fitted model (column) wins.

    ``truths`` and ``observers`` are as in `recover_parameters`, by name.
    ``criterion`` is "bic" or "aic".
    """
    attribute = check_option("criterion", criterion, ("bic", "aic")) + "_"
    rivals = name_observers(truths if observers is None else observers)
    sources = truths if isinstance(truths, Mapping) else name_observers(truths)
    repeats = range(check_count("n_repeats", n_repeats))
    jobs = [
        (truth, [random_state, k, repeat]) for k, truth in enumerate(sources.values()) for repeat in repeats
    ]
    work = partial(_simulate_and_fit, trials, list(rivals.values()))
    fits = parallel_map(work, jobs, n_jobs=n_jobs, progress=progress, description="Recovering models")
    winners = np.argmin([[getattr(fit, attribute) for fit in row] for row in fits], axis=1)
    shares = np.eye(len(rivals))[winners].reshape(len(sources), n_repeats, -1).mean(axis=1)
    return pd.DataFrame(shares, pd.Index(list(sources), name="true"), pd.Index(list(rivals), name="chosen"))


def _simulate_and_fit(
    trials: pd.DataFrame, observers: list[Observer], job: tuple[Truth, list[int]]
) -> list[Observer]:
    truth, seed = job
    reports = truth.simulate(trials, seed)
    return [fit_quietly(observer, reports) for observer in observers]
