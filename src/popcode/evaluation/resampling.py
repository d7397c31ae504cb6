"""Decoding a pseudo-population, over many draws of its trials."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import Floats, check_count
from ..core.jobs import parallel_map
from ..recordings.pseudo import PseudoPopulation
from .held_out import held_out
from .problem import make_problem
from .scores import pick_score


@dataclass(frozen=True, repr=False, eq=False)
class ResampledScores:
    """A cross-validated score for each draw. `decode_pseudo_population` makes it.

    The draws share their real trials, so their spread is not a confidence interval.

    Attributes
    ----------
    scores : (draws,) array
    chance : float
    scoring : str
    """

    scores: Floats
    chance: float
    scoring: str

    @property
    def mean(self) -> float:
        """The mean over draws."""
        return float(self.scores.mean())

    def to_frame(self) -> pd.DataFrame:
        """A row for each draw."""
        return pd.DataFrame({"draw": np.arange(len(self.scores)), self.scoring: self.scores})

    def __repr__(self) -> str:
        return (
            f"ResampledScores({self.scoring} {self.mean:.3f} ± {self.scores.std():.3f} over "
            f"{len(self.scores)} draws, chance {self.chance:.3f})"
        )


def decode_pseudo_population(
    estimator: Any,
    population: PseudoPopulation,
    *,
    n_trials: int | None = None,
    n_draws: int = 20,
    cv: Any = 5,
    duration: float | None = None,
    period: float | None = None,
    scoring: str | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> ResampledScores:
    """Draw pseudo-trials and cross-validate on them, many times. No real trial is on both sides of a split.

    Parameters
    ----------
    population : PseudoPopulation
        Of trials × neurons. For time bins, give its ``sample()`` to `decode_through_time`.
    n_trials : int, optional
        Pseudo-trials for each class. By default, as many as every session has.
    n_draws : int
    estimator, cv, duration, period, n_jobs, progress
        As in `cross_validate`.
    scoring, random_state
        As in `permutation_test`.

    Returns
    -------
    ResampledScores
    """
    if not isinstance(population, PseudoPopulation):
        raise ValueError(f"population must be a PseudoPopulation, but got a {type(population).__name__}.")
    seeds = np.random.default_rng(random_state).integers(2**63, size=check_count("n_draws", n_draws))
    build = partial(make_problem, estimator, cv=cv, groups=None, duration=duration, period=period)
    work = partial(_score_draw, build, partial(population.sample, n_trials), scoring)
    draws = parallel_map(work, seeds, n_jobs=n_jobs, progress=progress, description="Drawing trials")
    return ResampledScores(np.array([draw[0] for draw in draws]), *draws[0][1:])


def _score_draw(build: Any, sample: Any, scoring: str | None, seed: int) -> tuple[float, float, str]:
    problem = build(*sample(random_state=seed))
    score = pick_score(scoring, problem.targets)
    held = problem.targets, held_out(problem, score.needs_uncertainty)
    return score.value(*held), score.chance(*held), score.name
