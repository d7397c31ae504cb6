"""Observers beside Monte Carlo, SciPy's optimizer and bcitoolbox."""

import itertools
import os
import time
import warnings
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import least_squares, minimize
from scipy.special import ndtr

import popcode as pc
from popcode.observers import optimizer

from .fusion import P_COMMON, SIGMA_O, SIGMA_P, causal
from .harness import Comparison, Figure, Result, best_time, counted
from .observer_maxima import PLAIN, SETTINGS

BUTTONS = np.array([-10, -5, 0, 5, 10])
EDGES = np.array([-np.inf, -7.5, -2.5, 2.5, 7.5, np.inf])
SD_A, SD_V, N_DRAWS = 9.2, 2.14, 10_000
PERSON = pc.Observer(
    pc.CausalInference(P_COMMON, SIGMA_P),
    list(BUTTONS),
    parameters={"sigma_a": SD_A, "sigma_v": SD_V},
    **PLAIN,
)
LAPSE = 0.02
POINTER = pc.Observer(
    pc.RidgePrior(SIGMA_O),
    lapse_range=(-100, 100),
    parameters={"sigma_a": SD_A, "sigma_v": SD_V, "sigma_motor": 1, "lapse": LAPSE},
    **PLAIN,
)


def design(n_trials):
    pairs = np.resize(list(itertools.product(BUTTONS, repeat=2)), (n_trials, 2))
    return pd.DataFrame(pairs.astype(float), columns=["audio", "visual"])


def presses(audio, visual, size, rng):
    """Which button each of the two reports is."""
    estimates = causal(rng.normal(audio, SD_A, size), rng.normal(visual, SD_V, size), SD_A, SD_V)[:2]
    return [np.searchsorted(EDGES[1:-1], each) for each in estimates]


def simulate_in_numpy(trials):
    audio, visual = presses(trials["audio"], trials["visual"], len(trials), np.random.default_rng(0))
    return trials.assign(report_audio=BUTTONS[audio], report_visual=BUTTONS[visual])


def score_by_monte_carlo(trials):
    rng, scores = np.random.default_rng(0), np.zeros(len(trials))
    reports = np.searchsorted(BUTTONS, trials[["report_audio", "report_visual"]].to_numpy())
    for (audio, visual), rows in trials.groupby(["audio", "visual"]).indices.items():
        for sense, drawn in enumerate(presses(audio, visual, N_DRAWS, rng)):
            scores[rows] += np.log((np.bincount(drawn, minlength=5)[reports[rows, sense]] + 0.5) / N_DRAWS)
    return scores


def score_ridge_in_numpy(trials):
    """Of pointing, in closed form."""
    x, y, *reports = (trials[name].to_numpy() for name in trials)
    a, v, o = SD_A**2, SD_V**2, SIGMA_O**2
    w = np.array([[2 * o + v], [v]]) / (2 * o + a + v)
    sd = np.sqrt(w**2 * a + (1 - w) ** 2 * v + 1)
    z = (np.array(reports) - w * x - (1 - w) * y) / sd
    return np.log((1 - LAPSE) / (sd * np.sqrt(2 * np.pi)) * np.exp(-0.5 * z * z) + LAPSE / 200).sum(axis=0)


def fit_ridge_in_scipy(trials):
    """From as many starts as popcode's default, on the counts of each different trial."""
    counts = trials.value_counts()
    x, y, *reports = counts.index.to_frame().to_numpy().T
    index, weights = np.searchsorted(BUTTONS, reports), counts.to_numpy()

    def loss(point):
        a, v, o, lapse = *np.exp(2 * point[:3]), point[3]
        w = np.array([[2 * o + v], [v]]) / (2 * o + a + v)
        mean, sd = w * x + (1 - w) * y, np.sqrt(w**2 * a + (1 - w) ** 2 * v)
        p = ndtr((EDGES[index + 1] - mean) / sd) - ndtr((EDGES[index] - mean) / sd)
        return -np.log((1 - lapse) * p + lapse / 5).sum(axis=0) @ weights

    starts = [[*start, 0.02] for start in np.random.default_rng(0).uniform(0, 2, (4, 3))]
    return -min(minimize(loss, start, bounds=[(-4, 8)] * 3 + [(1e-9, 0.9)]).fun for start in starts)


def fit_quietly(observer, trials):
    with warnings.catch_warnings(action="ignore"):
        return observer.fit(trials).log_likelihood_


def about_equal(tolerance):
    return lambda ours, theirs: np.testing.assert_allclose(np.mean(ours), np.mean(theirs), rtol=tolerance)


def against_bcitoolbox(folder):
    """Each package's causal-inference fit of the first person, with no offsets. The peer runs once."""
    import bcitoolbox

    ratios = []
    for name, choices in ("pointing", None), ("flash_beep", [0, 1, 2, 3]):
        trials = pd.read_csv(folder / f"{name}.csv")
        trials = trials[trials["subject"] == trials["subject"][0]]
        ours = best_time(
            partial(fit_quietly, pc.Observer(pc.CausalInference(), choices, veridical=True), trials)
        )
        data = bcitoolbox.Data.from_frame(
            trials.fillna(0) if choices else trials,
            stimulus={"visual": "visual", "auditory": "audio"},
            response={"visual": "report_visual", "auditory": "report_audio"},
        )
        start = time.perf_counter()
        bcitoolbox.Model.from_data(data).fit(data)
        ratios.append((time.perf_counter() - start) / ours)
        yield Result(f"causal-inference fit of one person, {name}", "bcitoolbox", ours, ratios[-1], None)
    yield Figure(
        "causal-inference fit, geometric mean (target 30x)", np.sqrt(np.prod(ratios)), "x bcitoolbox"
    )


def climb_in_scipy(objective, start, low, high, earlier):
    """SciPy's best for these fits: its trust region, with our gradients, outer product and early stop.

    Residuals r and a Jacobian J stand for those, with J'J the outer product and J'r the negative gradient.
    L-BFGS-B and SLSQP, which learn the curvature, need about twice as many evaluations.
    """
    best, path, jacobian = optimizer.Maximum(-np.inf, start, True), [], None

    def residuals(step):
        nonlocal best, jacobian
        point = np.clip(start + step, low, high)
        value, gradient, outer = objective(point)
        if value > best.value:
            best = optimizer.Maximum(value, point, True)
            path.append([value, *point])
            if optimizer._joins(earlier, point, value, outer):
                raise StopIteration
        root = cholesky(outer + 1e-3 * np.eye(len(start)))
        jacobian, r = np.vstack([root, np.zeros(len(start))]), -solve_triangular(root, gradient, trans="T")
        return np.append(r, np.sqrt(2 * (1e5 - value) - r @ r))  # so that the cost is 1e5 less the value

    bounds = np.minimum(low - start, -1e-9), np.maximum(high - start, 1e-9)
    try:
        least_squares(residuals, 0 * start, lambda _: jacobian, bounds, ftol=1e-8, x_scale=0.4, max_nfev=200)
    except StopIteration:
        return None, path
    return best, path


def compare_models(observers, trials, climb=optimizer._climb):
    with mock.patch.object(optimizer, "_climb", climb):
        return pc.compare_observers(observers, trials).table["log_likelihood"]


def never_worse(ours, theirs):
    assert (ours > theirs - 0.5).all()


def against_scipys_optimizer(folder):
    """Whole comparisons of models, with popcode's optimizer and with SciPy's in its place."""
    mcgurk = {"models": ["forced", "ridge"], "choices": ["G", "D", "B"], "by": {"sigma_o": "synchronous"}}
    for name, settings in (SETTINGS | {"mcgurk": mcgurk}).items():
        trials = pd.read_csv(folder / f"{name}.csv").drop(columns="report_common", errors="ignore")
        ours = partial(compare_models, pc.observers.standard_observers(**settings, **PLAIN), trials)
        theirs = partial(ours, climb=climb_in_scipy)
        yield Comparison(
            f"compare the models on {name}", "SciPy's optimizer", ours, theirs, check=never_worse
        )


def comparisons():
    for n_trials in (1_000, 100_000):
        trials = PERSON.simulate(design(n_trials))
        work, stimuli = f"{counted(n_trials)} of button presses", design(n_trials)
        ours, theirs = partial(PERSON.simulate, stimuli), partial(simulate_in_numpy, stimuli)
        yield Comparison(f"simulate {work}", "NumPy", ours, theirs, check=None)
        ours, theirs = partial(PERSON.score_samples, trials), partial(score_by_monte_carlo, trials)
        yield Comparison(f"score {work}", "Monte Carlo in NumPy", ours, theirs, check=about_equal(0.05))
        ours = partial(fit_quietly, pc.Observer(pc.RidgePrior(), list(BUTTONS), **PLAIN), trials)
        theirs = partial(fit_ridge_in_scipy, trials)
        yield Comparison(f"fit the ridge to {work}", "SciPy", ours, theirs, check=about_equal(1e-6))
        pointed = POINTER.simulate(stimuli)
        ours, theirs = partial(POINTER.score_samples, pointed), partial(score_ridge_in_numpy, pointed)
        yield Comparison(f"score {counted(n_trials)} of pointing, ridge", "NumPy", ours, theirs)
    if folder := os.environ.get("POPCODE_TEST_DATA"):
        yield from against_bcitoolbox(Path(folder, "behavior"))
        yield from against_scipys_optimizer(Path(folder, "behavior"))
