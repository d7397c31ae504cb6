import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import popcode as pc
from popcode.dynamics.transitions import checked_matrix

LINE = pc.Line(-100, 100, 101)


class Beads(pc.Space):
    """`LINE`'s points, but not as a grid."""

    points = LINE.points

    def distance(self, a, b):
        return np.abs(np.subtract(a, b))


@pytest.mark.parametrize("sd", [0, 0.02, 0.3, 0.9, 2, 7])
def test_a_step_keeps_its_variance_on_a_coarse_grid_and_on_any_space(sd):
    walk, middle = pc.RandomWalk(sd), np.eye(101)[[50]]
    on_grid = walk.on_grid(LINE, np.full(101, 1 / 101)).moved(middle)[0]
    for moved in on_grid, walk.transition_matrix(LINE)[50], walk.transition_matrix(Beads())[50]:
        assert np.sqrt(moved @ LINE.points**2) == pytest.approx(sd, rel=0.01, abs=1e-4)


def test_no_step_reaches_a_point_that_is_infinitely_far():
    class Islands(pc.Space):
        points = np.array([0.0, 1, 10])

        def distance(self, a, b):
            return np.where(np.abs(np.subtract(a, b)) > 5, np.inf, np.abs(np.subtract(a, b)))

    np.testing.assert_allclose(
        pc.RandomWalk(1e6).transition_matrix(Islands()), [[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]], atol=1e-9
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((-1,), "sd must be finite and at least 0, but got -1"),
        ((np.nan,), "sd must be finite"),
        ((1, 1.5), "jump must be at least 0 and at most 1, but got 1.5"),
        (([[1, 2]],), "one for each axis"),
    ],
)
def test_bad_walks_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        pc.RandomWalk(*arguments)


@pytest.mark.parametrize("space", [LINE, Beads()], ids=type)
def test_an_sd_for_each_axis_must_match_the_space(space):
    with pytest.raises(ValueError, match="one for each axis"):
        pc.RandomWalk([1, 2]).transition_matrix(space)


def test_sampled_paths_stay_in_the_space_and_have_the_steps_asked_for():
    space = pc.Line(100, 300) * pc.Circle(360)
    path = pc.RandomWalk([1, 3], jump=0.01).sample(space, 50_000, random_state=0)
    steps = space.difference(path[1:], path[:-1])
    assert space.covers(path).all()
    np.testing.assert_allclose(np.median(abs(steps), axis=0) / 0.6745, [1, 3], rtol=0.04)
    assert np.mean(np.linalg.norm(steps, axis=1) > 15) == pytest.approx(0.01, rel=0.2)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0.5, 0.5, 0], [0, 0.5, 0.5]], "square"),
        ([[1.5, -0.5], [0, 1]], "at least 0, but got -0.5"),
        ([[np.nan, 1], [0, 1]], "finite"),
        ([[0.999, 0.002], [0.001, 0.998]], "sums to .*transpose it"),
        ([[9, 1], [2, 18]], "row 1 sums to 20. Divide"),
        ([[1, 0], [0, 0]], "row 1 sums to 0"),
    ],
)
def test_bad_matrices_are_refused(matrix, message, form):
    with pytest.raises(ValueError, match=message):
        pc.Transitions(form(matrix))


def test_a_matrix_must_have_the_size_of_the_space():
    with pytest.raises(ValueError, match=r"each of the 2 points.*\(4, 4\)"):
        checked_matrix(pc.Transitions(np.eye(4)), pc.Categories(["a", "b"]))


def test_a_tables_labels_are_matched_to_the_classes():
    table = pd.DataFrame([[0.1, 0.9], [0.7, 0.3]], index=["wake", "sleep"], columns=["sleep", "wake"])
    matrix = checked_matrix(pc.Transitions(table), pc.Categories(["sleep", "wake"]))[0]
    np.testing.assert_array_equal(matrix, [[0.7, 0.3], [0.1, 0.9]])
    with pytest.raises(ValueError, match="labels 'rem', 'wake'"):
        checked_matrix(pc.Transitions(table), pc.Categories(["rem", "wake"]))
