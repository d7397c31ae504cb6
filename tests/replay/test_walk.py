"""The moving-state model, against the matrix that it stands for."""

from functools import reduce

import numpy as np
import pytest

import popcode as pc
from popcode.replay.walk import Walk, laplacians

LASSO = pc.Track([[0, 0], [20, 0], [40, 10], [40, -10]], [[0, 1], [1, 2], [2, 3], [3, 1]], spacing=3.0)
FLOOR = np.ones((9, 7), dtype=bool)
FLOOR[4, :5] = False


class Scattered(pc.Space):
    points = np.random.default_rng(0).uniform(0, 30, (25, 2))

    def distance(self, a, b):
        return np.linalg.norm(np.subtract(a, b), axis=-1)


def as_matrix(space, **options):
    step, walk = np.eye(space.size), Walk.on(space, options.pop("bin_width", 0.01), **options)
    for (i, j), (keep, take) in zip(*walk, strict=True):
        step[i] = keep * step[i] + take * step[j]
    return step


@pytest.mark.parametrize(
    "space",
    [
        pc.Line(0, 1, 2),
        pc.Circle(360, 17),
        pc.Line(0, 9, 6) * pc.Circle(1, 5),
        LASSO,
        pc.DirectedTrack(LASSO),
        pc.Arena(FLOOR),
        Scattered(),
    ],
    ids=lambda space: type(space).__name__,
)
def test_a_step_is_the_inverse_that_favors_no_place(space):
    inverses = [np.linalg.inv(np.eye(space.size) + each) for each in laplacians(space, 0.01)]
    step = as_matrix(space)
    np.testing.assert_allclose(step, reduce(np.matmul, inverses[::-1]), atol=1e-13)
    np.testing.assert_allclose([step.sum(axis=0), step.sum(axis=1)], 1)
    assert (np.linalg.matrix_power(step, 3) > 0).all()


@pytest.mark.parametrize(("options", "sd"), [({"sd": 2.0}, 2), ({}, 12), ({"bin_width": 0.0025}, 6)])
def test_a_step_has_the_stated_sd(options, sd):
    line = pc.Line(-100, 100, 201)
    assert as_matrix(line, **options)[100] @ line.points**2 == pytest.approx(sd**2, rel=1e-3)


def test_a_step_goes_around_a_wall():
    arena = pc.Arena(FLOOR)
    here, through, as_far = arena.index([[9, 0], [15, 0], [3, 0]])
    step = as_matrix(arena)
    assert step[through, here] < 1e-4 * step[as_far, here]
