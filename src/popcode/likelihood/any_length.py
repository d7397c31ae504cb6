"""Makes a learned log-likelihood hold for windows of any length.

A count's mean is T f(s) in every window, so a term that is linear in the count holds for any T, and the terms
of a window's parts add up to its own. Two learned terms aren't linear, and hold only at the length that they
were learned on. The mean of a root count is not √(T f), and a real count's variance doesn't grow as T. At
another length they would take the length itself for evidence.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import fdtrc

from ..core.checks import Floats
from .matrix_form import MatrixForm, SharedCovariance, gaussian
from .statistics import Rows, ratio

NEAR = 1.5  # within this factor of their own length, those terms still do better on real recordings
_MOST_SHARPENING = 2.0  # bursts stay, however short the window is


def one_length(rows: Rows) -> float | None:
    """The rows' usual length, unless they are far apart or their lengths tell their points apart."""
    logs = np.log(rows.seconds)
    logs -= logs.mean()
    if logs.std() > 1e-3:  # more than a clock's rounding
        n_rows, total = np.bincount(rows.point), logs @ logs
        n_points, between = np.count_nonzero(n_rows), ratio(np.bincount(rows.point, logs) ** 2, n_rows).sum()
        if 2 * logs.std() > np.log(NEAR) or 2 * n_points > len(logs):
            return None
        f_ratio = between / max(n_points - 1, 1) / (max(total - between, 1e-12) / (len(logs) - n_points))
        if fdtrc(n_points - 1, len(logs) - n_points, f_ratio) < 0.05:  # one-way analysis of variance
            return None
    return float(np.median(rows.seconds))


def is_linear(form: MatrixForm) -> bool:
    return "root" not in form.weights and "square" not in form.weights


def linearized(form: MatrixForm, rates: Floats) -> MatrixForm:
    """The form with linear terms in place of the others. ``rates`` count from its origin.

    A Gaussian gets each neuron's mean variance at all points. A covariance of roots becomes one of rates,
    with the same correlations.
    """
    weights: dict[str, Any] = {
        name: form.weights[name] for name in ("rate", "exposure") if name in form.weights
    }

    def add(terms: dict[str, Floats], sign: float) -> None:
        for name in terms.keys() & {"rate", "exposure"}:
            weights[name] = weights.get(name, 0) + sign * terms[name]

    if "square" in form.weights and form.center is not None:
        variance = -0.5 / np.minimum(form.weights["square"], -1e-300)
        add(gaussian(rates, variance, form.center).weights, -1)
        add(gaussian(rates, variance.mean(axis=1, keepdims=True), form.center).weights, 1)
    covariances = [_of_rates(each, rates) for each in form.covariances]
    for old, new in zip(form.covariances, covariances, strict=True):
        if new is not old:
            add(old.weights, -1)
            add(new.weights, 1)
    return replace(form, weights=weights, covariances=covariances)


def poisson_sharpening(form: MatrixForm, rates: Floats) -> float:
    """The factor at which a linear form's margins have a mean of half their variance, for Poisson counts."""
    slopes = form.weights["rate"] - form.weights["rate"].mean(axis=1, keepdims=True)
    return float(np.clip(ratio(np.vdot(slopes, rates), np.vdot(slopes**2, rates)), 1, _MOST_SHARPENING))


def _of_rates(shared: SharedCovariance, rates: Floats) -> SharedCovariance:
    if (slope := shared.root_per_rate) is None:
        return shared
    return SharedCovariance("rate", rates, shared.diagonal * slope**2, shared.factor * slope[:, None])
