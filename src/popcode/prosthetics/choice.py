"""Left or right: evidence adds up, bin by bin, until the decoder is sure enough."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.checks import check_count, check_number, check_range
from ..decoding.discrete import DiscreteDecoder
from ..encoding.population import Population
from ..encoding.tuning import Tuning
from .neurons import as_population
from .plugging import check_no_memory, train
from .tasks import CenterOut


@dataclass(frozen=True, kw_only=True)
class ChoiceTask:
    """The user holds an intention to move left or right, until its posterior crosses a threshold.

    Parameters
    ----------
    speed : float
        The strength of the intention, in cm/s.
    bin_width, time_limit : float
        In seconds. At the limit, the likelier side is chosen.
    calibration : float
        Seconds of each side that the decoder is fitted on.

    Examples
    --------
    >>> trials = ChoiceTask().run(48, thresholds=[0.7, 0.99])
    >>> trials.groupby("threshold")[["correct", "time"]].mean().diff().iloc[1].gt(0).tolist()
    [True, True]
    """

    speed: float = 5.0
    bin_width: float = 0.02
    time_limit: float = 3.0
    calibration: float = 60.0

    def __post_init__(self) -> None:
        check_number("speed", self.speed, 0)
        width = check_number("bin_width", self.bin_width, 0.001)
        check_number("time_limit", self.time_limit, width, 3600)
        check_number("calibration", self.calibration, 5 * width, 3600)

    def run(
        self,
        population: Population | Tuning | int = 192,
        decoder: Any = None,
        *,
        thresholds: ArrayLike = (0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999),
        n_trials: int = 400,
        random_state: Any = 0,
    ) -> pd.DataFrame:
        """Calibrate a copy of a classifier, then try each threshold on the same trials.

        Parameters
        ----------
        population : Population, Tuning or int
            As for `ClosedLoop`.
        decoder : classifier, default DiscreteDecoder()
            It needs ``predict_proba``. Bins are taken as independent, so one with memory is refused.
        thresholds : array_like
            Posterior probabilities, from 0.5 to 1.
        n_trials : int
        random_state : int or numpy.random.Generator

        Returns
        -------
        DataFrame
            A row for each ``threshold`` and ``trial``: the ``side``, the ``choice``, whether it was
            ``correct``, its posterior ``confidence``, the ``time`` in seconds, and whether it ``timed_out``.
        """
        population, rng = as_population(population, CenterOut()), np.random.default_rng(random_state)
        levels = check_range("thresholds", thresholds, 0.5, 1).ravel()
        names, velocities = np.array(["left", "right"]), np.array([[-self.speed, 0], [self.speed, 0]])

        def spikes(sides: np.ndarray) -> np.ndarray:
            return population.sample(velocities[sides], self.bin_width, random_state=rng)

        shown = np.tile([0, 1], round(self.calibration / self.bin_width))
        fitted = train(
            DiscreteDecoder() if decoder is None else decoder, spikes(shown), shown, self.bin_width
        )
        probe = population.sample(velocities[np.arange(256) % 3 % 2], self.bin_width, random_state=0)
        check_no_memory(
            fitted,
            "predict_proba",
            probe,
            "The task adds up the bins' evidence, so each must be judged alone.",
        )
        sides = rng.integers(2, size=check_count("n_trials", n_trials))
        n_bins = round(self.time_limit / self.bin_width)
        # Both sides were shown equally, so a bin's posterior odds are its likelihood ratio.
        logs = np.log(
            np.clip([fitted.predict_proba(spikes(side.repeat(n_bins))) for side in sides], 1e-300, 1)
        )
        log_odds = np.cumsum(logs[:, :, 1] - logs[:, :, 0], axis=1)
        confidence, trial, tables = 1 / (1 + np.exp(-np.abs(log_odds))), np.arange(n_trials), []
        for level in levels:
            decided = (confidence >= level).any(axis=1)
            end = np.where(decided, (confidence >= level).argmax(axis=1), n_bins - 1)
            choices = (log_odds[trial, end] > 0).astype(int)
            columns = {"threshold": level, "trial": trial, "side": names[sides], "choice": names[choices]}
            columns |= {"correct": choices == sides, "confidence": confidence[trial, end]}
            tables.append(pd.DataFrame(columns | {"time": (end + 1) * self.bin_width, "timed_out": ~decided}))
        return pd.concat(tables, ignore_index=True)
