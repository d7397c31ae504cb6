"""Many days of use, with neurons that change each night, for each way of keeping a decoder working."""

from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import Floats, check_count, check_option
from ..core.jobs import parallel_map
from ..core.parallel import single_threaded_blas
from ..decoding.adaptive import AdaptiveDecoder
from ..decoding.kalman import KalmanDecoder
from ..decoding.streaming import StatelessStream, Stream
from ..encoding.population import Population
from .loop import ClosedLoop
from .neurons import Drift

UPKEEPS = ("frozen", "z-scored", "adaptive", "supervised")
NIGHTLY = Drift(degrees=22, hz=0.4, loss=0.001)


def compare_days(
    decoder: Any = None,
    loop: ClosedLoop | None = None,
    *,
    n_days: int = 30,
    drift: Drift = NIGHTLY,
    upkeeps: Sequence[str] = UPKEEPS,
    n_trials: int = 64,
    n_warm_up: int = 64,
    n_jobs: int | None = None,
    progress: bool = True,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Calibrate a decoder and tune its gain on day 0, and then use it daily while the neurons drift.

    Every upkeep meets the same neurons and targets. Each day starts with some trials that aren't scored.

    Parameters
    ----------
    decoder : unfitted estimator, default KalmanDecoder()
    loop : ClosedLoop
    n_days : int
        The days after day 0.
    drift : Drift
        How the neurons change in a night, in place of a minute.
    upkeeps : any of these
        "frozen" never changes. "z-scored" gives each channel its mean and sd of day 0, as measured in the
        day's warm-up. "adaptive" is an `AdaptiveDecoder` that learns while it is used. "supervised" is
        calibrated anew each day, and is the only one that gets labels.
    n_trials, n_warm_up : int
        The scored trials of a day, and those before them.
    n_jobs : int, optional
        Processes, on joblib's current backend. Results don't depend on it.
    progress : bool
    random_state : int or numpy.random.Generator

    Returns
    -------
    DataFrame
        A row for each ``decoder``, which is the upkeep's name, and ``day``, with `Session.summary`.
    """
    decoder, loop = KalmanDecoder() if decoder is None else decoder, loop or ClosedLoop()
    upkeeps = [check_option("An upkeep", name, UPKEEPS) for name in np.ravel(upkeeps).tolist()]
    if not isinstance(drift, Drift):
        raise ValueError(f"drift must be like Drift(degrees=22), but got {drift!r}.")
    lengths = check_count("n_warm_up", n_warm_up), check_count("n_trials", n_trials)
    rng, populations = np.random.default_rng(random_state), [loop.population]
    for _ in range(check_count("n_days", n_days)):
        populations.append(drift.apply(populations[-1], 60, random_state=rng))
    seeds = rng.integers(2**63, size=(len(populations), 3)).tolist()
    with single_threaded_blas():
        settings = loop.tune(loop.calibrate(decoder, random_state=seeds[0][0]), random_state=rng)
    work = partial(
        _live_through, decoder, loop, settings, lengths, list(zip(populations, seeds, strict=True))
    )
    results = parallel_map(work, upkeeps, n_jobs=n_jobs, progress=progress, description="Steering")
    return pd.DataFrame(
        {"decoder": name, "day": day} | figures
        for name, days in zip(upkeeps, results, strict=True)
        for day, figures in enumerate(days)
    )


def _live_through(
    decoder: Any,
    loop: ClosedLoop,
    settings: dict[str, Any],
    lengths: tuple[int, int],
    days: list[tuple[Population, list[int]]],
    upkeep: str,
) -> list[dict[str, float]]:
    (n_warm_up, n_trials), first, today, summaries = lengths, days[0][1][0], copy(loop), []
    with single_threaded_blas():  # rounding then doesn't depend on the number of workers
        fitted = loop.calibrate(
            AdaptiveDecoder(decoder) if upkeep == "adaptive" else decoder, random_state=first
        )
        if upkeep == "z-scored":
            fitted = _ZScored(fitted, loop.watch(random_state=first).counts)
        for today.population, (calibration, warm_up, test) in days:
            if upkeep == "supervised":
                fitted = today.calibrate(decoder, random_state=calibration)
            elif upkeep != "frozen":
                counts = today.run(fitted, n_warm_up, **settings, random_state=warm_up).counts
                fitted = fitted.matched_to(counts) if upkeep == "z-scored" else fitted
            summaries.append(today.run(fitted, n_trials, **settings, random_state=test).summary())
    return summaries


class _ZScored(Stream):
    """A decoder that gets each channel with the mean and sd that it had in some ``counts``."""

    def __init__(self, decoder: Any, counts: np.ndarray) -> None:
        super().__init__(decoder)
        self.mean, self.sd = counts.mean(axis=0), counts.std(axis=0)
        self.matched_to(counts)

    def matched_to(self, counts: np.ndarray) -> "_ZScored":
        """Take these as today's usual counts."""
        sd = counts.std(axis=0)
        self.center, self.slope = counts.mean(axis=0), self.sd / np.where(sd > 0, sd, np.inf)
        return self

    def stream(self) -> "_ZScored":
        self.reset()
        return self

    def reset(self) -> None:
        self.live = getattr(self.decoder, "stream", partial(StatelessStream, self.decoder))()

    def _advance(self, X: Floats, duration: Any) -> Floats:
        return self.live.step((X - self.center) * self.slope + self.mean)
