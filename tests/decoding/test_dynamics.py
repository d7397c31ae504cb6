import numpy as np
import pytest

import popcode as pc
from popcode.decoding.dynamics import SwitchingWalk

LINE = pc.Line(-100, 100, 101)
UNIFORM = np.full(101, 1 / 101)
ONE_RUN = np.array([0])


def after_one_step(motion, point):
    belief = np.zeros_like(motion.start)
    belief[:, point] = motion.start[:, point] / motion.start[:, point].sum()
    return motion.apply(belief).sum(axis=0)


@pytest.mark.parametrize("sd", [0, 0.02, 0.3, 0.9, 2, 7])
def test_a_step_keeps_its_variance_on_a_coarse_grid(sd):
    moved = after_one_step(pc.RandomWalk(sd).motion(LINE, UNIFORM), 50)
    assert np.sqrt(moved @ LINE.points**2) == pytest.approx(sd, rel=0.01, abs=1e-4)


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


def test_an_sd_for_each_axis_must_match_the_space():
    with pytest.raises(ValueError, match="one for each axis"):
        pc.RandomWalk([1, 2]).motion(LINE, UNIFORM)


def test_sampled_paths_stay_in_the_space_and_have_the_steps_asked_for():
    space = pc.Line(100, 300) * pc.Circle(360)
    path = pc.RandomWalk([1, 3], jump=0.01).sample(space, 50_000, random_state=0)
    steps = space.difference(path[1:], path[:-1])
    assert space.covers(path).all()
    np.testing.assert_allclose(np.median(abs(steps), axis=0) / 0.6745, [1, 3], rtol=0.04)
    assert np.mean(np.linalg.norm(steps, axis=1) > 15) == pytest.approx(0.01, rel=0.2)


def test_a_random_walk_is_learned_as_one_mode_with_its_sd_and_jumps():
    space = pc.Circle(360)
    path = pc.RandomWalk(4, jump=0.01).sample(space, 20_000, random_state=0)
    walk = SwitchingWalk.from_path(space, path[:, None], ONE_RUN)
    assert walk.sd.item() == pytest.approx(4, rel=0.08)
    assert walk.jump == pytest.approx(0.01, rel=0.35)


def test_steps_between_runs_and_beside_gaps_are_not_learned():
    path = np.tile([0.0, 1, 2, np.nan, 4, 5], 5)[:, None]
    walk = SwitchingWalk.from_path(LINE, path, np.arange(0, 30, 6))
    assert (walk.drift.item(), walk.sd.item()) == (1, 0)
    assert after_one_step(walk.motion(LINE, UNIFORM), 50) @ LINE.points == pytest.approx(1, rel=0.1)


def test_runs_of_one_sample_teach_nothing():
    with pytest.raises(ValueError, match="every run has just 1 sample"):
        SwitchingWalk.from_path(LINE, np.zeros((5, 1)), np.arange(5))


def test_a_learned_walk_keeps_to_the_places_that_its_prior_visits():
    space, time = pc.Line(-1, 1, 24) * pc.Line(-1, 1, 24), np.arange(3000) / 5
    walk = SwitchingWalk.from_path(space, 0.7 * np.column_stack([np.cos(time), np.sin(time)]), ONE_RUN)
    ring = abs(np.linalg.norm(space.points, axis=1) - 0.7) < 0.1
    motion = walk.motion(space, (ring + 1e-3) / (ring + 1e-3).sum())
    belief = motion.start
    for _ in range(200):
        belief = motion.apply(belief)
    assert belief.sum() == pytest.approx(1)
    assert belief[:, ring].sum() > 0.97


def test_momentum_is_found_under_tracking_that_is_slower_than_the_bins():
    path = (80 * np.sin(np.arange(2000) / 20)).repeat(4)[:, None]
    walk = SwitchingWalk.from_path(LINE, path, ONE_RUN)
    assert np.abs(walk.drift).max() == pytest.approx(1, rel=0.15)
    assert walk.switch.diagonal().min() > 0.9
