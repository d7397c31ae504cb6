"""The fusion models beside their equations in plain NumPy."""

from functools import partial

import numpy as np
from scipy.special import softmax

import popcode as pc
from popcode.fusion.percept import COLUMNS

from .harness import Comparison, counted

P_COMMON, SIGMA_P, SIGMA_O = 0.4, 12.0, 3.0
GRID = pc.Line(-60, 60, 121)


def forced(x, y, sd_a, sd_v):
    a, v = sd_a**2, sd_v**2
    total = a + v
    mean, variance = (v * x + a * y) / total, a * v / total
    sd = np.sqrt(variance)
    return mean, mean, sd, sd, variance


def segregated(x, y, sd_a, sd_v):
    a, v, p = sd_a**2, sd_v**2, SIGMA_P**2
    shrink_a, shrink_v = p / (a + p), p / (v + p)
    return x * shrink_a, y * shrink_v, np.sqrt(a * shrink_a), np.sqrt(v * shrink_v)


def ridge(x, y, sd_a, sd_v):
    a, v, o = sd_a**2, sd_v**2, SIGMA_O**2
    b = 1 / (2 * o + a + v)
    own_a, own_v = b * (2 * o + v), b * (2 * o + a)
    return own_a * x + b * a * y, own_v * y + b * v * x, np.sqrt(a * own_a), np.sqrt(v * own_v), b * a * v


def causal(x, y, sd_a, sd_v):
    a, v, p = sd_a**2, sd_v**2, SIGMA_P**2
    d, a_p, v_p = a * v + (a + v) * p, a + p, v + p
    one = P_COMMON * np.exp(-((y - x) ** 2 * p + y**2 * a + x**2 * v) / (2 * d)) / np.sqrt(d)
    two = (1 - P_COMMON) * np.exp(-(x**2 / a_p + y**2 / v_p) / 2) / np.sqrt(a_p * v_p)
    c = one / (one + two)
    rest, fused = 1 - c, (x * v + y * a) * p / d
    gap_a, gap_v = fused - x * p / a_p, fused - y * p / v_p
    within, between = c * a * v * p / d, c * rest
    sd_a = np.sqrt(within + rest * a * p / a_p + between * gap_a**2)
    sd_v = np.sqrt(within + rest * v * p / v_p + between * gap_v**2)
    return fused - rest * gap_a, fused - rest * gap_v, sd_a, sd_v, within + between * gap_a * gap_v, c


def moments(audio, visual, product):
    s = GRID.points
    mean_a, mean_v = audio @ s, visual @ s
    sd_a, sd_v = np.sqrt(audio @ s**2 - mean_a**2), np.sqrt(visual @ s**2 - mean_v**2)
    return mean_a, mean_v, sd_a, sd_v, product - mean_a * mean_v


def forced_on_grid(log_a, log_v):
    posterior = softmax(log_a + log_v, axis=1)
    mean = posterior @ GRID.points
    sd = np.sqrt(posterior @ GRID.points**2 - mean**2)
    return mean, mean, sd, sd


def ridge_on_grid(log_a, log_v):
    s, a, v = GRID.points, softmax(log_a, axis=1), softmax(log_v, axis=1)
    prior = np.exp(-((s[:, None] - s) ** 2) / (4 * SIGMA_O**2))
    audio, visual = a * (v @ prior), v * (a @ prior)
    total = audio.sum(axis=1, keepdims=True)
    return moments(audio / total, visual / total, (a * ((v * s) @ prior)) @ s / total[:, 0])


def causal_on_grid(log_a, log_v):
    s, a, v = GRID.points, softmax(log_a, axis=1), softmax(log_v, axis=1)
    prior = softmax(-0.5 * (s / SIGMA_P) ** 2)
    alone_a, alone_v, fused = a * prior, v * prior, a * v * prior
    one, mass_a, mass_v = P_COMMON * fused.sum(axis=1), alone_a.sum(axis=1), alone_v.sum(axis=1)
    total = one + (1 - P_COMMON) * mass_a * mass_v
    shared, rest = fused * (P_COMMON / total)[:, None], (1 - P_COMMON) / total
    audio, visual = shared + alone_a * (rest * mass_v)[:, None], shared + alone_v * (rest * mass_a)[:, None]
    return *moments(audio, visual, shared @ s**2 + rest * (alone_a @ s) * (alone_v @ s)), one / total


def same_percept(percept, fields):
    for name, expected in zip(COLUMNS, fields, strict=False):
        np.testing.assert_allclose(getattr(percept, name), expected, atol=1e-7)


def combine_estimates(model, x, y, sd_a, sd_v):
    return model.combine(pc.Estimate(x, sd_a), pc.Estimate(y, sd_v))


def draw_cues(n_trials):
    rng = np.random.default_rng(0)
    return *rng.normal(0, SIGMA_P, (2, n_trials)), rng.uniform(4, 9, n_trials), rng.uniform(1, 4, n_trials)


def comparisons():
    models = {
        "forced fusion": (pc.ForcedFusion(), forced, forced_on_grid),
        "segregation": (pc.Segregation(SIGMA_P), segregated, None),
        "ridge prior": (pc.RidgePrior(SIGMA_O), ridge, ridge_on_grid),
        "causal inference": (pc.CausalInference(P_COMMON, SIGMA_P), causal, causal_on_grid),
    }
    for n_trials in (1_000, 1_000_000):
        cues = draw_cues(n_trials)
        for name, (model, equations, _) in models.items():
            yield Comparison(
                f"{name}, Gaussian cues, {counted(n_trials)}",
                "NumPy",
                partial(combine_estimates, model, *cues),
                partial(equations, *cues),
                target=3 if equations is causal and n_trials == 1_000_000 else None,
                check=same_percept,
            )
    cues = *draw_cues(1_000_000)[:2], 6.0, 2.0
    yield Comparison(
        "forced fusion, one sd for each cue, 1,000,000 trials",
        "NumPy",
        partial(combine_estimates, pc.ForcedFusion(), *cues),
        partial(forced, *cues),
        check=same_percept,
    )
    for n_trials in (1_000, 50_000):
        x, y, sd_a, sd_v = (each[:, None] for each in draw_cues(n_trials))
        logs = -0.5 * ((GRID.points - x) / sd_a) ** 2, -0.5 * ((GRID.points - y) / sd_v) ** 2
        posteriors = [pc.Posterior.from_log_likelihood(GRID, each) for each in logs]
        for name, (model, _, sums) in models.items():
            if sums:
                work = f"{name}, {GRID.n} grid points, {counted(n_trials)}"
                yield Comparison(
                    work,
                    "NumPy",
                    partial(model.combine, *posteriors),
                    partial(sums, *logs),
                    check=same_percept,
                )
