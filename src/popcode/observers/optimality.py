"""Psychometric fits for a whole table, and the classic test of optimal integration (Ernst & Banks 2002).

With the thresholds t_a and t_v of each cue alone, an optimal observer of both has

    visual weight = t_a² / (t_a² + t_v²)        threshold = t_a t_v / √(t_a² + t_v²)
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ..core.checks import Floats, check_number
from .long_table import choices_of, left_or_right, long_table
from .psychometric import fit_probit, has_a_curve, psychometric
from .trials import LEVELS, STIMULI

_CURVE = ["report", "level", "condition"]


def psychometric_fits(
    trials: pd.DataFrame, choices: Sequence | None = None, *, n_intervals: int = 1
) -> pd.DataFrame:
    """A psychometric fit for each ``subject``, ``report``, ``level`` and ``condition`` of left/right trials.

    The conditions are those of `psychometric_curves`. Each has its ``pse``, ``threshold``, ``sigma`` and
    ``lapse``, their standard errors (``pse_error``, ...), and any ``notes``. One that has too few trials, or
    only one answer, is left out. ``choices`` is (left, right), and is needed for labels.
    """
    keys, rows = ["subject", *_CURVE], []
    for key, own in _sides(trials, choices).groupby(keys, observed=True):
        if has_a_curve(own["stimulus"], own["right"]):
            fit, doubt = psychometric(own["stimulus"], own["right"], n_intervals=n_intervals)
            estimates = [getattr(fit, name) for name in fit.errors]
            rows.append([*key, fit.n_trials, *estimates, *fit.errors.values(), doubt])
    names = ["pse", "threshold", "sigma", "lapse"]
    return pd.DataFrame(
        rows, columns=[*keys, "n_trials", *names, *(f"{name}_error" for name in names), "notes"]
    )


def optimality_test(
    trials: pd.DataFrame, choices: Sequence | None = None, *, max_conflict: float | None = None
) -> pd.DataFrame:
    """Measured against optimal cue weights and thresholds, from left/right trials with one cue and with both.

    Parameters
    ----------
    trials : DataFrame
        As for ``Observer``. With two intervals, the stimuli are the comparison's less the standard's. A trial
        with two reports counts once, by its audio report.
    choices : (left, right), optional
        Needed for labels.
    max_conflict : float, optional
        Trials whose cues are further apart are left out, since people don't fuse those. By default it is two
        sds of the cues' difference, √(t_a² + t_v²), or the smallest conflict if that is more.

    Returns
    -------
    DataFrame
        For each ``subject`` and ``level``, a row for each ``quantity``: "threshold", and "visual_weight" if
        the cues ever conflict. It has the ``measured`` and the ``optimal`` value, their standard errors, and
        the two-sided ``p_value`` of their difference. ``audio`` and ``visual`` are the value with that cue
        alone. A level is left out if the data don't pin down both of those thresholds. A person's curves
        share a lapse rate.
    """
    limit = None if max_conflict is None else check_number("max_conflict", max_conflict, 0, infinite=True)
    rows = []
    for subject, own in _sides(trials, choices).drop_duplicates("trial").groupby("subject", observed=True):
        both, lapse = own[["audio", "visual"]].notna().all(axis=1), _lapse_rate(own)
        for level, paired in own[both].groupby("level", observed=True):
            if (cues := _single_cues(own[~both], paired.iloc[0], lapse)) is not None:
                rows += [[subject, level, *row] for row in _compare(paired, cues, lapse, limit)]
    names = ["measured", "measured_error", "optimal", "optimal_error", "audio", "visual"]
    result = pd.DataFrame(rows, columns=["subject", "level", "quantity", "n_trials", *names]).astype(
        dict.fromkeys(names, float)
    )
    z = (result["measured"] - result["optimal"]) / np.hypot(result["measured_error"], result["optimal_error"])
    return result.assign(p_value=2 * ndtr(-abs(z)))


def _sides(trials: pd.DataFrame, choices: Sequence | None) -> pd.DataFrame:
    return left_or_right(long_table(None, trials), choices_of(None, trials, choices))


def _lapse_rate(person: pd.DataFrame) -> float:
    """The mean over a person's curves. On one short curve, lapses can pass for a high threshold."""
    curves = (
        own for _, own in person.groupby(_CURVE, observed=True) if has_a_curve(own["stimulus"], own["right"])
    )
    fits = [psychometric(own["stimulus"], own["right"])[0] for own in curves]
    return sum(fit.lapse * fit.n_trials for fit in fits) / max(sum(fit.n_trials for fit in fits), 1)


def _single_cues(alone: pd.DataFrame, paired: pd.Series, lapse: float) -> Floats | None:
    """Each cue's threshold alone, at its level on the ``paired`` trial, and their errors; or None."""
    fits = []
    for sense, level in zip(STIMULI, LEVELS, strict=True):
        own = alone[alone[sense].notna() & (alone[level] == paired[level])]
        if not has_a_curve(own[sense], own["right"]):
            return None
        fit, doubt = psychometric(own[sense], own["right"], lapse=lapse)
        if doubt:
            return None
        fits.append((fit.threshold, fit.errors["threshold"]))
    return np.transpose(fits)


def _compare(paired: pd.DataFrame, cues: Floats, lapse: float, max_conflict: float | None) -> Iterator[list]:
    """The rows of the test at one level."""
    (t_a, t_v), (error_a, error_v) = cues
    audio, visual, right = paired[["audio", "visual", "right"]].to_numpy().T
    distances = abs(visual - audio).round(9)
    if max_conflict is None:
        max_conflict = max(2 * np.hypot(t_a, t_v), distances[distances > 0].min(initial=np.inf))
    near = distances <= max_conflict
    if not has_a_curve(paired["stimulus"][near], paired["right"][near]):
        return
    # The perceived position is the cues' midpoint plus (visual weight - ½) × their conflict.
    middle, conflict, n = (audio + visual)[near] / 2, (visual - audio)[near], near.sum()
    has_conflicts = bool(np.ptp(conflict).round(9))
    values, errors, _ = fit_probit(
        middle, conflict[:, None].repeat(has_conflicts, 1), right[near], np.ones(n), lapse
    )

    weight = t_a**2 / (t_a**2 + t_v**2)
    threshold = t_v * np.sqrt(weight)
    error = threshold * np.hypot((1 - weight) * error_a / t_a, weight * error_v / t_v)
    yield ["threshold", n, values[1], errors[1], threshold, error, t_a, t_v]
    if has_conflicts:
        error = 2 * weight * (1 - weight) * np.hypot(error_a / t_a, error_v / t_v)
        yield ["visual_weight", n, 0.5 + values[2], errors[2], weight, error, 0, 1]
