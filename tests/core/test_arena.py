import numpy as np
import pytest

import popcode as pc


def wander(is_floor, n_steps=20_000):
    rng, place, heading, path = np.random.default_rng(0), np.array([10.0, 10.0]), 0.0, []
    for turn in rng.normal(0, 0.25, n_steps):
        heading += turn
        if is_floor(*(ahead := place + 0.7 * np.array([np.cos(heading), np.sin(heading)]))):
            place = ahead
        else:
            heading = rng.uniform(0, 7)
        path.append(place)
    return np.array(path)


def two_rooms(thickness):
    return lambda x, y: (x > 0) & (x < 60) & (y > 0) & (y < 60) & ((abs(x - 30) > thickness / 2) | (y > 45))


def test_distances_on_an_open_floor_are_straight():
    arena, rng = pc.Arena(np.ones((17, 11)), (5, -2), 2.0), np.random.default_rng(0)
    np.testing.assert_allclose(
        arena.distances, np.linalg.norm(arena.points[:, None] - arena.points, axis=2), atol=1e-9
    )
    a, b = rng.uniform([4, -3], [38, 19], (2, 50, 2))
    np.testing.assert_allclose(arena.distance(a, b), np.linalg.norm(a - b, axis=1), atol=1e-6)
    np.testing.assert_allclose(arena.project([[100, 0.3], [7.5, 1]]), [[38, 0.3], [7.5, 1]], atol=1e-6)


@pytest.mark.parametrize(
    ("thickness", "in_order"), [(2, True), (4, True), (10, True), (4, False), (10, False)]
)
def test_distances_go_around_a_wall(thickness, in_order):
    is_floor, scattered = two_rooms(thickness), np.random.default_rng(0).uniform(0, 60, (8000, 2))
    arena = pc.Arena.from_positions(wander(is_floor) if in_order else scattered[is_floor(*scattered.T)])
    around = 2 * np.hypot(15 - thickness / 2, 35) + thickness
    assert arena.distance([15, 10], [45, 10]) == pytest.approx(around, abs=5)
    assert arena.distance([5, 55], [55, 55]) == pytest.approx(50, abs=1)
    assert arena.size * 9 == pytest.approx(3600 - 45 * thickness, rel=0.15)
    assert two_rooms(thickness - 3)(*arena.points.clip(1, 59).T).all()


def test_gaps_that_chance_explains_are_floor_and_tracking_errors_are_not():
    positions = np.random.default_rng(0).uniform(0, 60, (600, 2))
    positions[:3] = [np.nan, np.nan], [5000, 5000], [85, 30]
    arena = pc.Arena.from_positions(positions)
    straight = np.linalg.norm(arena.points[:, None] - arena.points, axis=2)
    assert arena.size > 370 and arena.points.max() < 70 and (arena.distances - straight).mean() < 0.1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda xy: pc.Arena.from_positions(np.r_[xy, xy + 100]), "more than one enclosure"),
        (lambda xy: pc.Arena.from_positions(xy / 100), "their units"),
        (lambda xy: pc.Arena.from_positions(xy * 100), "limit is 8,192"),
        (lambda xy: pc.Arena.from_positions(xy.T), r"\(samples, 2\)"),
        (lambda xy: pc.Arena.from_positions(xy * np.nan), "two different places"),
        (lambda xy: pc.Arena(np.eye(2)), "disconnected"),
        (lambda xy: pc.Arena(np.ones((2, 2)), walls=[[0, 3]]), "side by side"),
    ],
)
def test_bad_arenas(make, message):
    with pytest.raises(ValueError, match=message):
        make(np.random.default_rng(0).uniform(0, 50, (3000, 2)))
