"""The two passes over the rows that cross-validate many permutations at once."""

import numpy as np

from . import Floats, Indices
from .compiled import SUMS, compiled


@compiled
def add_rows(terms: Floats, cells: Indices, sums: Floats, counts: Floats) -> None:
    """``sums[p, cells[p, row]] += terms[row]`` for each permutation p, and ``counts`` likewise by 1."""
    for permutation in range(len(cells)):
        for row in range(len(terms)):
            cell = cells[permutation, row]
            counts[permutation, cell] += 1
            total, own = sums[permutation, cell], terms[row]
            for k in range(len(own)):
                total[k] += own[k]


@compiled(fastmath=SUMS)
def decode_test_rows(
    features: Floats,
    weights: Floats,
    bias: Floats,
    blocks: Indices,
    is_tested: np.ndarray,
    tested: Indices,
    out: Floats,
) -> None:
    """``weights[p, fold] @ features[row] + bias[p, fold]``, for each row that each fold tests.

    Under permutation p, a fold tests a row if ``is_tested[fold, blocks[p, row]]``. The results go to
    ``out[p]``, fold after fold, and the rows' numbers to ``tested[p]``.
    """
    for permutation in range(len(blocks)):
        test = 0
        for fold in range(len(is_tested)):
            for row in range(len(features)):
                if not is_tested[fold, blocks[permutation, row]]:
                    continue
                own = features[row]
                for label in range(out.shape[2]):
                    total, weight = 0.0, weights[permutation, fold, label]
                    for k in range(len(own)):
                        total += own[k] * weight[k]
                    out[permutation, test, label] = total + bias[permutation, fold, label]
                tested[permutation, test] = row
                test += 1
