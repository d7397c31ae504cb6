"""Psychometric functions: the share of "right" answers, as a cumulative Gaussian with lapses.

p(right | s) = lapse / 2 + (1 - lapse) Φ((s - pse) / threshold)        threshold = sigma √n_intervals
"""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri
from sklearn.exceptions import ConvergenceWarning

from ..core.checks import Floats, as_floats, check_number, check_range, listed, per_row
from .optimizer import maximize

_MOST_LAPSES = 0.5  # with more, a shallow curve and a steep one with many guesses can't be told apart
# Thresholds run from this much of the stimuli's sd to its inverse, and the PSE as far from their mean.
_LEAST_THRESHOLD = 1e-3


@dataclass(frozen=True, eq=False)
class Psychometric:
    """A fitted psychometric function. Call it with stimuli for the probability of "right".

    Attributes
    ----------
    pse : float
        The point of subjective equality, where both answers are equally likely.
    threshold : float
        The step from the PSE to 84% "right", lapses aside.
    sigma : float
        The noise in one interval: the threshold over √2 if there are two, and otherwise the threshold.
    lapse : float
        The share of guesses. Half of them are right.
    errors : dict
        The standard error of each of those four.
    log_likelihood : float
    n_trials : int
    """

    pse: float
    threshold: float
    sigma: float
    lapse: float
    errors: dict[str, float]
    log_likelihood: float
    n_trials: int

    def __call__(self, stimulus: ArrayLike) -> Floats:
        return self.lapse / 2 + (1 - self.lapse) * ndtr(
            (as_floats("stimulus", stimulus) - self.pse) / self.threshold
        )

    def intervals(self, level: float = 0.95) -> pd.DataFrame:
        """Each ``estimate`` with its ``low`` and ``high``, by its standard error (of its log, for sds)."""
        z = ndtri((1 + check_number("level", level, 0.01, 0.9999)) / 2) * np.array([0, -1, 1])
        rows = {name: getattr(self, name) + z * error for name, error in self.errors.items()}
        for name in "threshold", "sigma":
            rows[name] = getattr(self, name) * np.exp(
                (z * self.errors[name] / getattr(self, name)).clip(max=700)
            )
        rows["lapse"] = rows["lapse"].clip(0, 1)
        return pd.DataFrame(rows, ["estimate", "low", "high"]).T.rename_axis("parameter")


def fit_psychometric(
    stimulus: ArrayLike,
    chose_right: ArrayLike,
    *,
    n_trials: ArrayLike | None = None,
    n_intervals: int = 1,
    lapse: float | None = None,
) -> Psychometric:
    """The maximum-likelihood psychometric function.

    Parameters
    ----------
    stimulus : (rows,) array_like
        With two intervals, the comparison's value, or its difference from the standard's.
    chose_right : (rows,) array_like
        True or the larger of two codes, such as 0/1, -1/1 or 1/2, for "right" or "more". Rows with NaN here
        or in ``stimulus`` are left out.
    n_trials : array_like, optional
        If each row sums several trials, their number. ``chose_right`` is then how many of them chose right.
    n_intervals : {1, 2}
        How many noisy stimuli a trial compares. It changes only ``sigma``.
    lapse : float, optional
        Fixes the share of guesses.

    Examples
    --------
    >>> fit = fit_psychometric([-8, -4, 0, 4, 8], [1, 7, 31, 69, 93], n_trials=100)
    >>> round(fit.pse), round(fit.sigma)
    (2, 4)
    """
    fit, doubt = psychometric(stimulus, chose_right, n_trials, n_intervals, lapse)
    if doubt:
        warnings.warn(doubt, ConvergenceWarning, stacklevel=2)
    return fit


def has_a_curve(stimulus: pd.Series, chose_right: pd.Series) -> bool:
    """Whether there are ten trials or more, with different stimuli and both answers."""
    return len(stimulus) >= 10 and stimulus.nunique() > 1 and chose_right.nunique() == 2


def psychometric(
    stimulus: ArrayLike,
    chose_right: ArrayLike,
    n_trials: ArrayLike | None = None,
    n_intervals: int = 1,
    lapse: float | None = None,
) -> tuple[Psychometric, str]:
    """As `fit_psychometric`, with what is doubtful about the fit in words."""
    if n_intervals not in (1, 2):
        raise ValueError(f"n_intervals must be 1 or 2, but got {n_intervals!r}.")
    s, right, n = _read(stimulus, chose_right, n_trials)
    fit = fit_probit(s, np.empty((len(s), 0)), right, n, lapse)
    (pse, threshold, lapse), errors = fit.values.tolist(), fit.errors.tolist()
    root = n_intervals**0.5
    named = {"pse": errors[0], "threshold": errors[1], "sigma": errors[1] / root, "lapse": errors[2]}
    doubt = ""
    if errors[1] > threshold or threshold > 10 * np.ptp(s):
        doubt = (
            "The data do not pin down the threshold. The share of right answers must rise with the stimulus, "
            "and pass through values between 0 and 1."
        )
    return Psychometric(
        pse, threshold, threshold / root, lapse, named, fit.log_likelihood, int(n.sum())
    ), doubt


def _read(
    stimulus: ArrayLike, chose_right: ArrayLike, n_trials: ArrayLike | None
) -> tuple[Floats, Floats, Floats]:
    """Each row's stimulus, number of right answers, and number of trials."""
    s, right = as_floats("stimulus", stimulus), as_floats("chose_right", chose_right)
    if s.ndim != 1 or s.shape != right.shape:
        raise ValueError(
            f"stimulus and chose_right need one value a row, but have the shapes {s.shape} and {right.shape}."
        )
    kept = ~np.isnan(s) & ~np.isnan(right)
    s, right = check_range("stimulus", s[kept]), right[kept]
    n = per_row("n_trials", 1 if n_trials is None else n_trials, len(kept))[kept]
    if n_trials is None:
        if len(codes := np.unique(right)) != 2:
            raise ValueError(
                f"chose_right must hold two codes, but has {listed(codes) or 'none'}. For counts, give "
                "n_trials."
            )
        right = 1.0 * (right == codes[1])
    elif ((right < 0) | (right > n) | (right % 1 != 0)).any():
        raise ValueError(
            "With n_trials, chose_right must be whole numbers from 0 to n_trials. Multiply shares by it."
        )
    if len(np.unique(s[n > 0])) < 2:
        raise ValueError("A psychometric function needs two or more different stimuli.")
    return s, right, n


class Probit(NamedTuple):
    """The PSE, the threshold, each weight and the lapse rate, with their standard errors."""

    values: Floats
    errors: Floats
    log_likelihood: float


def fit_probit(s: Floats, others: Floats, right: Floats, n: Floats, lapse: float | None) -> Probit:
    """Fit the psychometric function of s + others · weights, to ``right`` answers in ``n`` trials."""
    center, scale = np.average(s, weights=n), s.std()
    objective = _Probit((s - center) / scale, others / scale, right, n)
    lapses = (0, _MOST_LAPSES) if lapse is None else [check_number("lapse", lapse, 0, 0.99)] * 2
    far, weights = 1 / _LEAST_THRESHOLD, np.ones(others.shape[1])
    low = np.array([-far, -np.log(far), *-10 * weights, lapses[0]])
    high = np.array([far, np.log(far), *10 * weights, lapses[1]])
    starts = [
        np.array([pse, np.log(threshold), *weights / 2, guesses]).clip(low, high)
        for pse, threshold, guesses in [(0, 1, 0.01), (0, 0.2, 0.1), (-1, 0.3, 0.02), (1, 0.3, 0.02)]
    ]
    best = max(maximize(objective, starts, low, high), key=lambda end: end.value)
    # A lapse rate that is fixed, or at 0, adds nothing to the others' errors.
    information = objective(best.point)[2]
    free = np.append(np.ones(len(low) - 1, bool), lapses[0] < best.point[-1])
    errors = np.append(np.zeros(len(low) - 1), (lapse is None) / np.sqrt(information[-1, -1] + 1e-12))
    errors[free] = np.sqrt(
        abs(np.diag(np.linalg.inv(information[np.ix_(free, free)] + 1e-9 * np.eye(free.sum()))))
    )
    threshold = scale * np.exp(best.point[1])
    values = np.array([center + scale * best.point[0], threshold, *best.point[2:]])
    return Probit(values, errors * [scale, threshold, *weights, 1], best.value)


@dataclass
class _Probit:
    """The log-likelihood of (PSE, log threshold, weights, lapse), its gradient, and its information."""

    s: Floats
    others: Floats
    right: Floats
    n: Floats
    tolerance = 1e-6

    def __call__(self, point: Floats) -> tuple[float, Floats, Floats]:
        pse, threshold, weights, lapse = point[0], np.exp(point[1]), point[2:-1], point[-1]
        z = (self.s + self.others @ weights - pse) / threshold
        p, q = (np.maximum(lapse / 2 + (1 - lapse) * ndtr(each), 1e-12) for each in (z, -z))
        slope = (1 - lapse) * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
        gradients = np.array(
            [-slope / threshold, -slope * z, *slope * self.others.T / threshold, 0.5 - ndtr(z)]
        )
        # Where a whole trial's worth of an answer isn't expected, the lapse's information would be boundless.
        information = (gradients * self.n / np.maximum(p * q, 0.5 / self.n.sum())) @ gradients.T
        left = self.n - self.right
        return (
            float(self.right @ np.log(p) + left @ np.log(q)),
            gradients @ (self.right / p - left / q),
            information,
        )
