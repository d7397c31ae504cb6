"""Bayes' rule on rows of log-likelihoods."""

from . import Floats
from .compiled import SUMS, compiled
from .simd import exp, larger


@compiled(fastmath=SUMS)
def softmax(logs: Floats, log_prior: Floats, out: Floats, flat: Floats, peak: Floats, total: Floats) -> None:
    """``out = exp(logs + log_prior - peak) / total``, with each row's largest term and its sum.

    ``out`` may be ``logs``. ``flat`` is ``out.ravel()``, in which even rows of two classes fill SIMD lanes.
    """
    n_rows, n_points = logs.shape
    for i in range(n_rows):
        largest = -1e308
        for j in range(n_points):
            largest = larger(largest, logs[i, j] + log_prior[j])
        peak[i] = largest
        for j in range(n_points):
            out[i, j] = logs[i, j]
        for j in range(n_points):
            out[i, j] += log_prior[j] - largest
    for k in range(flat.size):
        flat[k] = exp(flat[k])
    for i in range(n_rows):
        row_sum = 0.0
        for j in range(n_points):
            row_sum += out[i, j]
        total[i], scale = row_sum, 1 / row_sum
        for j in range(n_points):
            out[i, j] *= scale
