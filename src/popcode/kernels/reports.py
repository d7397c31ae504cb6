"""The probability of all of a trial's reports, under any built-in observer.

    p(reports | s_a, s_v) = ∬ Π p(report | x_a, x_v) p(x_a | s_a) p(x_v | s_v) dx_a dx_v

`gaussian_reports` has the observer's percepts in closed form, and `tabulated_reports` looks them up. Both
then integrate them in the same way.
"""

import math

import numpy as np

from . import Floats
from .compiled import compiled
from .lookup import Lookup, interpolate
from .mixture import ONE_REPORT, TWO_REPORTS, add_probabilities, is_choice, total
from .percepts import (
    EVIDENCE,
    FUSED,
    LOG_RATIO,
    MATCHING,
    SELECTION,
    SEPARATE,
    gaussian_percepts,
    linear_chance_of_same,
    linear_mixture,
    posterior_mixture,
)
from .quadrature import Grid, chance_between, logistic, merge, node_values, node_weights, z_scores

# Trials that ask the same questions in the same condition. ``first`` and ``second`` are the senses whose
# positions are reported, or -1. Their answers run from ``start`` to ``end``; from ``split`` they say "same".
CELL = np.dtype(
    [(name, np.intp) for name in ["condition", "first", "second", "asks_same", "start", "split", "end"]]
)

_REACH, _COARSE_REACH = 5.4, 3.0  # sds of noise that the windows' centers cover. The first leaves out 7e-8
# Steps in sds, each the longest that kept errors under about 0.001 in tests against brute force
_ROW_STEP, _COLUMN_STEP = 0.4, 0.25
_FINEST_STEP = 2 * _REACH / 401  # bounds the cost. It resolves one noise up to 25 times the other
_FINER_FOR_DENSITIES, _FINER_FOR_JUMPS, _FINER_FOR_PEAKS, _FINER_FOR_ONE_CUE = 0.8, 0.6, 0.7, 0.25
COARSE = 2.0  # how many times longer the steps are while a search is far from its end


@compiled
def gaussian_reports(
    rule: int,
    evidence: int,
    on_posterior: bool,
    coarse: bool,
    situations: np.ndarray,
    cells: np.ndarray,
    answers: np.ndarray,
    out: Floats,
) -> None:
    """Add to ``out[k, answer]``, for ``situations[k, condition]``. For constant noise and a normal prior."""
    for cell in cells:
        for k in range(len(situations)):
            at = situations[k, cell["condition"]]
            if cell["first"] < 0 and evidence != LOG_RATIO:
                same = linear_chance_of_same(at, evidence)
                _add_same_or_different(same, at, cell, out[k])
            elif on_posterior and not cell["asks_same"]:
                mixture = posterior_mixture(at, cell["first"])
                _add_positions(mixture, at, 0.0, cell["start"], cell["end"], answers, out[k])
            elif at["is_linear"] and not cell["asks_same"]:
                mixture = linear_mixture(at, cell["first"], cell["second"])
                _add_positions(mixture, at, 0.0, cell["start"], cell["end"], answers, out[k])
            else:
                grid, x_a, x_v = _lay_out(at, rule, cell, answers, coarse, 1.0)
                percepts = gaussian_percepts(at, rule, evidence, x_a, x_v)
                _integrate(grid, percepts, at, rule, 0.0, cell, answers, out[k])


@compiled
def tabulated_reports(
    rule: int,
    percepts: Lookup,
    period: float,
    von_mises: Lookup,
    coarse: bool,
    situations: np.ndarray,
    cells: np.ndarray,
    answers: np.ndarray,
    out: Floats,
) -> None:
    """Add to ``out[answer]``, for ``situations[condition]``. ``period`` is 0 on a line."""
    wanted, switches = np.zeros(len(percepts.values), np.bool_), rule in (SELECTION, MATCHING)
    for cell in cells:
        at = situations[cell["condition"]]
        grid, x_a, x_v = _lay_out(at, rule, cell, answers, coarse, _FINER_FOR_PEAKS)
        if period:
            _around_the_circle(x_a, at["mean_a"], at["sd_a"], period, von_mises)
            _around_the_circle(x_v, at["mean_v"], at["sd_v"], period, von_mises)
        wanted[EVIDENCE] = switches or cell["asks_same"]
        for sense in range(2):
            wanted[FUSED + sense] = sense == cell["first"] or sense == cell["second"]
            wanted[SEPARATE + sense] = switches and wanted[FUSED + sense]
        _integrate(grid, interpolate(percepts, wanted, x_a, x_v), at, rule, period, cell, answers, out)


@compiled
def _lay_out(
    at: np.void, rule: int, cell: np.void, answers: np.ndarray, coarse: bool, finer: float
) -> tuple[Grid, Floats, Floats]:
    """A grid, and the two measurements at its nodes.

    The noise has two independent parts: one moves both cues alike, and one leaves their fusion still.
    """
    sd_a, sd_v = at["sd_a"], at["sd_v"]
    scale, reach = (COARSE, _COARSE_REACH) if coarse else (1.0, _REACH)
    if sd_a == 0 or sd_v == 0:
        grid = Grid(z_scores(scale * _FINER_FOR_ONE_CUE * _ROW_STEP, max(reach, 4.0)), np.zeros(1))
        return grid, node_values(grid, at["mean_a"], sd_a, 0.0), node_values(grid, at["mean_v"], sd_v, 0.0)
    disparity = math.hypot(sd_a, sd_v)
    together, apart_a, apart_v = sd_a * sd_v / disparity, sd_a**2 / disparity, sd_v**2 / disparity
    step, has_jumps = _COLUMN_STEP, rule == SELECTION and cell["first"] >= 0
    if _is_continuous(cell, answers):
        step *= _FINER_FOR_JUMPS if has_jumps else _FINER_FOR_DENSITIES
    elif cell["first"] >= 0:
        # Choices' windows lie within a column, so neighboring columns' estimates must overlap.
        apart = max(apart_a, apart_v) if cell["second"] >= 0 else apart_v if cell["first"] else apart_a
        step = min(step, 0.7 * math.hypot(together, at["sigma_motor"]) / apart)
        step *= _FINER_FOR_JUMPS if has_jumps or cell["second"] >= 0 else finer
    columns = z_scores(max(scale * step, scale**2 * _FINEST_STEP), reach + (scale - 1) / 2)
    grid = Grid(z_scores(scale * (1.0 if coarse else finer) * _ROW_STEP, reach), columns)
    x_a = node_values(grid, at["mean_a"], together, apart_a)
    x_v = node_values(grid, at["mean_v"], together, -apart_v)
    return grid, x_a, x_v


@compiled
def _is_continuous(cell: np.void, answers: np.ndarray) -> bool:
    return cell["first"] >= 0 and not is_choice(answers[cell["start"]])


@compiled
def _around_the_circle(x: Floats, mean: float, sd: float, period: float, von_mises: Lookup) -> None:
    """Move each normal measurement to the same quantile of a von Mises distribution."""
    z, turns = np.empty(len(x)), np.empty(len(x))
    for j in range(len(x)):
        z[j], turns[j] = (x[j] - mean) / sd if sd else 0.0, sd / period
    quantiles = interpolate(von_mises, np.ones(1, np.bool_), turns, z)[0]
    for j in range(len(x)):
        x[j] = mean + sd * quantiles[j]


@compiled
def _integrate(
    grid: Grid,
    percepts: Floats,
    at: np.void,
    rule: int,
    period: float,
    cell: np.void,
    answers: np.ndarray,
    out: Floats,
) -> None:
    """Add each answer's probability: a sum over the nodes, and over fusing and not fusing at each."""
    weights, lapse = node_weights(grid), at["lapse"]
    same = _chances(grid, percepts, rule, at["same_low"], at["same_high"]) if cell["asks_same"] else weights
    masses = np.empty(len(weights))
    if cell["first"] < 0:
        for j in range(len(masses)):
            masses[j] = weights[j] * same[j]
        _add_same_or_different(total(masses), at, cell, out)
        return

    switches = rule in (SELECTION, MATCHING) and len(grid.columns) > 1
    fuses = (
        _chances(grid, percepts, rule, at["fuse_low"], at["fuse_high"]) if switches else np.ones(len(masses))
    )
    n_rows = ONE_REPORT if cell["second"] < 0 else TWO_REPORTS
    across = int(_is_continuous(cell, answers) and len(grid.columns) > 1)
    for says_same in range(1 + cell["asks_same"]):
        start, end = (cell["split"], cell["end"]) if says_same else (cell["start"], cell["split"])
        if start == end:
            continue
        mixture = np.empty((n_rows, 0))
        for separate in range(1 + switches):
            for j in range(len(masses)):
                takes = 1 - fuses[j] if separate else fuses[j]
                if cell["asks_same"]:
                    # Both decisions are thresholds on one evidence, so one implies the other.
                    and_same = max(same[j] - fuses[j], 0.0) if separate else min(same[j], fuses[j])
                    takes = (1 - lapse) * (and_same if says_same else takes - and_same) + lapse / 2 * takes
                masses[j] = weights[j] * max(takes, 0.0)
            estimates = percepts[SEPARATE if separate else FUSED :]
            first, second = estimates[cell["first"]], estimates[max(cell["first"], cell["second"])]
            mixture = merge(masses, first, second, n_rows, len(grid.columns), across, mixture)
        _add_positions(mixture, at, period, start, end, answers, out)


@compiled
def _chances(grid: Grid, percepts: Floats, rule: int, low: float, high: float) -> Floats:
    """The probability at each node of deciding on one source."""
    if rule == MATCHING:
        return logistic(percepts[EVIDENCE], low)
    return chance_between(grid, percepts[EVIDENCE], low, high)


@compiled
def _add_positions(
    mixture: Floats, at: np.void, period: float, start: int, end: int, answers: np.ndarray, out: Floats
) -> None:
    for row in range(1, len(mixture) - 1, 2):  # the means
        for j in range(mixture.shape[1]):
            mixture[row, j] += at["bias"]
    add_probabilities(mixture, answers[start:end], at["sigma_motor"], at["lapse"], period, out[start:end])


@compiled
def _add_same_or_different(same: float, at: np.void, cell: np.void, out: Floats) -> None:
    for i in range(cell["start"], cell["end"]):
        out[i] += (1 - at["lapse"]) * (same if i >= cell["split"] else 1 - same) + at["lapse"] / 2
