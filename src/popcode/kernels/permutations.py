"""The passes over the rows that cross-validate many permutations at once.

Throughout, ``x`` is (rows, neurons), and the first axis of every other array counts permutations, p.
"""

import numpy as np

from . import Floats, Indices
from .compiled import SUMS, compiled
from .simd import larger, log


@compiled
def add_by_cell(x: Floats, cells: Indices, first: Floats, second: Floats | None) -> None:
    """``first[p, cells[p, row]] += x[row]`` for every row, and any ``second`` likewise by ``x[row] ** 2``."""
    for p in range(len(cells)):
        for row in range(len(x)):
            cell = cells[p, row]
            for k in range(x.shape[1]):
                first[p, cell, k] += x[row, k]
            if second is not None:
                for k in range(x.shape[1]):
                    second[p, cell, k] += x[row, k] * x[row, k]


@compiled
def add_products(x: Floats, y: Floats, sources: Indices, folds: Indices, sums: Floats) -> None:
    """``sums[p, folds[p, row]] += outer(y[sources[p, row]], x[row])`` for every row."""
    for row in range(len(x)):
        own = x[row]
        for p in range(len(sources)):
            for column in range(y.shape[1]):
                factor = y[sources[p, row], column]
                if factor != 0:
                    total = sums[p, folds[p, row], column]
                    for k in range(len(own)):
                        total[k] += factor * own[k]


@compiled(fastmath=SUMS)
def poisson_weights(
    counts: Floats, first: Floats, origin: Floats, prior_rows: float, floor: float, bias: Floats
) -> None:
    """Turn each class's sums of x - ``origin``, (models, classes, neurons), into Poisson weights for that.

    With each class's mean as in `gaussian_weights`, but at least ``floor``,

        first = log mean      bias = Σ (origin × log mean - mean)
    """
    n_classes, n_neurons = first.shape[1:]
    grand = np.empty(n_neurons)
    for model in range(len(first)):
        per_row = 1 / counts[model].sum()
        grand[:] = 0
        for label in range(n_classes):
            for k in range(n_neurons):
                grand[k] += first[model, label, k] * per_row
        for label in range(n_classes):
            n, sums = counts[model, label], first[model, label]
            r = prior_rows if n else 1.0  # a class with no rows is like all rows
            share, total = 1 / (n + r), 0.0
            for k in range(n_neurons):
                mean = larger(origin[k] + (sums[k] + r * grand[k]) * share, floor)
                sums[k] = log(mean)
                total += origin[k] * sums[k] - mean
            bias[model, label] = total


@compiled(fastmath=SUMS)
def gaussian_weights(counts: Floats, first: Floats, second: Floats, prior_rows: float, bias: Floats) -> None:
    """Turn each class's sums, (models, classes, neurons), into the weights of its Gaussian log-likelihood.

    For a class of n rows, and with ``prior_rows`` = r,

        mean = (Σx + r × the mean of all rows) / (n + r)
        variance = (Σ(x - mean)² + r × that sum's mean over all rows) / (n + r)

    and the variance is at least 1e-9 of the neuron's overall one. Then, for the neurons that vary,

        first = mean / variance      second = -1 / (2 variance)
        bias = -Σ (mean² / variance + log variance) / 2
    """
    n_classes, n_neurons = first.shape[1:]
    grand, overall, pooled = np.empty(n_neurons), np.empty(n_neurons), np.empty(n_neurons)
    for model in range(len(first)):
        per_row = 1 / counts[model].sum()
        grand[:], overall[:], pooled[:] = 0, 0, 0
        for label in range(n_classes):
            sums, squares = first[model, label], second[model, label]
            for k in range(n_neurons):
                grand[k] += sums[k] * per_row
            for k in range(n_neurons):
                overall[k] += squares[k] * per_row
        for k in range(n_neurons):
            overall[k] -= grand[k] * grand[k]
        for label in range(n_classes):  # the sums become means, and the squares are taken about those
            n, sums, squares = counts[model, label], first[model, label], second[model, label]
            r = prior_rows if n else 1.0  # a class with no rows is like all rows
            share = 1 / (n + r)
            for k in range(n_neurons):
                mean = (sums[k] + r * grand[k]) * share
                squares[k] = larger(squares[k] - mean * (2 * sums[k] - n * mean), 0.0)
                sums[k] = mean
            for k in range(n_neurons):
                pooled[k] += squares[k] * per_row
        for label in range(n_classes):
            n, means, squares = counts[model, label], first[model, label], second[model, label]
            r = prior_rows if n else 1.0
            share, total = 1 / (n + r), 0.0
            for k in range(n_neurons):
                varies = overall[k] > 1e-13 * grand[k] * grand[k]  # less is rounding
                variance = larger((squares[k] + r * pooled[k]) * share, 1e-9 * overall[k]) if varies else 1.0
                precision = 1 / variance if varies else 0.0
                total += means[k] * means[k] * precision + log(variance)
                means[k] *= precision
                squares[k] = -0.5 * precision
            bias[model, label] = -0.5 * total


@compiled(fastmath=SUMS)
def score_tests(
    x: Floats,
    linear: Floats,
    quadratic: Floats | None,
    bias: Floats,
    splits: Indices,
    rows: Indices,
    out: Floats,
) -> None:
    """``out[p, test] = linear[p, split] @ x[row] + quadratic[p, split] @ x[row] ** 2 + bias[p, split]``.

    ``splits[p, test]`` and ``rows[p, test]`` are each test's split and row.
    """
    last = rows.shape[1] - 1
    for p in range(len(rows)):
        test = 0
        while test <= last:
            # Four tests of one split share each load of the weights.
            split, stop = splits[p, test], test + 1
            while stop <= last and stop < test + 4 and splits[p, stop] == split:
                stop += 1
            t1, t2, t3 = min(test + 1, stop - 1), min(test + 2, stop - 1), stop - 1
            x0, x1, x2, x3 = x[rows[p, test]], x[rows[p, t1]], x[rows[p, t2]], x[rows[p, t3]]
            for column in range(out.shape[2]):
                s0 = s1 = s2 = s3 = bias[p, split, column]
                for k in range(len(x0)):
                    a = linear[p, split, column, k]
                    if quadratic is None:
                        s0, s1, s2, s3 = s0 + a * x0[k], s1 + a * x1[k], s2 + a * x2[k], s3 + a * x3[k]
                    else:
                        b = quadratic[p, split, column, k]
                        s0 += (a + b * x0[k]) * x0[k]
                        s1 += (a + b * x1[k]) * x1[k]
                        s2 += (a + b * x2[k]) * x2[k]
                        s3 += (a + b * x3[k]) * x3[k]
                out[p, test, column], out[p, t1, column], out[p, t2, column], out[p, t3, column] = (
                    s0,
                    s1,
                    s2,
                    s3,
                )
            test = stop
