"""Replay that was simulated is recovered, and what is no replay doesn't pass."""

import numpy as np
import pandas as pd
import pytest

import popcode as pc
from popcode.replay import decode_events, score_events

LINE, CIRCLE = pc.Line(0, 200, 81), pc.Circle(360, 60)
RING = pc.Track([[0, 0], [50, 0], [50, 50], [0, 50]], [[0, 1], [1, 2], [2, 3], [3, 0]], spacing=3.0)
SECONDS, N_TICKS = 0.15, 150


def place_cells(space, width, n_cells=50):
    centers = space.points[np.linspace(0, space.size - 1, n_cells).astype(int)]
    distances = np.array(
        [space.distance(np.broadcast_to(each, space.points.shape), space.points) for each in centers]
    )
    return pc.ContinuousDecoder.from_tuning_curves(0.1 + 20 * np.exp(-0.5 * (distances / width) ** 2), space)


def fire_along(decoder, paths, n_spikes=40, seed=0):
    """An event each second, whose spikes come from the places on its path."""
    rng, times, cells = np.random.default_rng(seed), [], []
    for start, path in enumerate(paths):
        when = rng.random(n_spikes)
        rates = decoder.rates_.T[decoder.space_.index(np.asarray(path)[(when * len(path)).astype(int)])]
        cells.append((rates.cumsum(1) < rng.random((n_spikes, 1)) * rates.sum(1, keepdims=True)).sum(1))
        times.append(start + when * SECONDS)
    return as_events(decoder, np.concatenate(times), np.concatenate(cells), len(paths))


def as_events(decoder, times, cells, n_events):
    spikes = pc.Spikes({cell: times[cells == cell] for cell in range(len(decoder.rates_))})
    return decoder, spikes, np.arange(n_events), np.arange(n_events) + SECONDS


def sweep(first, last):
    return np.linspace(first, last, N_TICKS)


@pytest.fixture(scope="module")
def on_a_line():
    return fire_along(place_cells(LINE, 8), [sweep(20, 180), sweep(150, 60), sweep(90, 90)])


@pytest.mark.parametrize("statistic", ["evidence", "correlation", "line_score"])
def test_sweeps_on_a_line_pass_and_standing_still_does_not(on_a_line, statistic):
    events = score_events(*on_a_line, n_shuffles=99, statistic=statistic)
    assert events["p_value"][:2].max() <= 0.02
    assert events["p_value"][2] > 0.05
    assert events["direction"][:2].tolist() == [1, -1]
    np.testing.assert_allclose(events["speed"], [160 / SECONDS, 90 / SECONDS, 0], atol=100)
    np.testing.assert_allclose(events[["origin", "destination"]], [[20, 180], [150, 60], [90, 90]], atol=12)
    assert events["n_spikes"].tolist() == [40] * 3


def test_the_scores_are_those_of_their_definitions(on_a_line):
    decoder, spikes, starts, stops = on_a_line
    row = score_events(*on_a_line, n_shuffles=0).iloc[1]
    counts = spikes.bin(0.01, starts[1], stops[1]).to_numpy()
    rates = decoder.rates_ + 0.005 * 20.1
    maps = rates / rates.sum(axis=0)
    likelihood = np.exp(counts @ np.log(maps / maps.mean(axis=1, keepdims=True)))
    posterior = likelihood / likelihood.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(decode_events(*on_a_line)[1].posterior.probability, posterior, rtol=0.01)

    weights = posterior * counts.any(axis=1, keepdims=True)
    covariance = np.cov(np.indices(weights.shape).reshape(2, -1), aweights=weights.ravel())
    assert row["correlation"] == pytest.approx(
        covariance[0, 1] / np.sqrt(covariance.diagonal().prod()), abs=1e-3
    )
    lines = np.linspace(*np.meshgrid(LINE.points, LINE.points), len(weights))[..., None]
    near = np.einsum("tabx,tx->ab", np.abs(lines - LINE.points) <= 15, weights)
    assert row["line_score"] == pytest.approx(near.max() / counts.any(axis=1).sum(), abs=0.03)

    differences = np.diff(np.eye(LINE.size), axis=0) * 12 / LINE.step
    step, belief = np.linalg.inv(np.eye(LINE.size) + differences.T @ differences / 2), 1 / LINE.size
    for each in likelihood:
        belief = step @ (belief * each)
    assert row["evidence"] == pytest.approx(np.log(belief.sum()), abs=0.01)
    assert row[["p_value", "p_time", "p_cell"]].isna().all()


def test_speed_has_no_bias():
    events = score_events(*fire_along(place_cells(LINE, 8), [sweep(0, 200), sweep(150, 60)] * 25), 0)
    ratios = events["speed"].to_numpy().reshape(-1, 2) / [200, 90] * SECONDS
    np.testing.assert_allclose(ratios.mean(axis=0), 1, atol=0.04)


def test_stray_spikes_in_a_wide_window_do_not_slow_the_path():
    decoder, spikes, *_ = fire_along(place_cells(LINE, 8), [sweep(0, 200)], 80)
    trains = {unit: spikes.times(unit) for unit in spikes.units}
    trains |= {unit: np.append(trains[unit], [-0.1, 0.25]) for unit in (20, 30)}
    row = score_events(decoder, pc.Spikes(trains), [-0.11], [0.26], 0).iloc[0]
    assert row["speed"] == pytest.approx(200 / SECONDS, rel=0.07)


def test_a_path_crosses_places_that_were_never_visited(on_a_line):
    decoder, *rest = on_a_line
    gappy = pc.ContinuousDecoder.from_tuning_curves(
        np.where(np.arange(81) % 20 < 17, decoder.rates_, np.nan), LINE
    )
    events, whole = score_events(gappy, *rest, 99)[:2], score_events(*on_a_line, 99)[:2]
    np.testing.assert_allclose(events[["p_value", "speed"]], whole[["p_value", "speed"]], rtol=0.15)


def test_a_turn_of_the_head_is_followed_through_zero():
    turns = np.array([200, -120, 500])
    events = score_events(
        *fire_along(place_cells(CIRCLE, 15), [sweep(300, 300 + each) for each in turns], 100), 99
    )
    assert (events["p_value"] <= 0.02).all()
    np.testing.assert_allclose(events["speed"] * events["direction"], turns / SECONDS, rtol=0.12)
    assert (events["correlation"][:2] * np.sign(turns[:2]) > 0.5).all()


def test_a_loop_is_followed_past_its_start():
    points = np.roll(RING.points, 20, axis=0)[:45]
    events = score_events(*fire_along(place_cells(RING, 8), [points, points[::-1]]), 99)
    assert events[["p_value", "route", "direction"]].to_numpy().tolist() == [
        [0.01, "0-1-2-3-0", direction] for direction in (1, -1)
    ]
    np.testing.assert_allclose(events["speed"], 45 * RING.cell_sizes[0] / SECONDS, rtol=0.12)


def test_routes_directions_and_speeds_on_a_maze_are_recovered():
    session = pc.datasets.simulate_replay(24)
    decoder = pc.ContinuousDecoder(session.track, duration=session.duration).fit(session.X, session.y)
    truth = session.events
    events = score_events(decoder, session.spikes, truth["start"], truth["stop"], 99)
    assert (events["p_value"] <= 0.05)[~truth["is_replay"]].sum() <= 1
    events, truth = events[truth["is_replay"]], truth[truth["is_replay"]]
    assert (events["p_value"] == 0.01).all()
    for name in "route", "direction", "order":
        assert events[name].tolist() == truth[name].tolist()
    np.testing.assert_allclose(events["speed"], truth["speed"], rtol=0.12)


def test_a_path_in_an_arena_goes_around_the_wall():
    floor = np.ones((16, 16), dtype=bool)
    floor[8, :11] = False
    arena = pc.Arena(floor, spacing=5.0)
    path = np.vstack([sweep([20, 10], [40, 55]), sweep([40, 55], [60, 10])])
    arguments = fire_along(place_cells(arena, 7, 120), [path], 80)
    row = score_events(*arguments, 99).iloc[0]
    assert row["p_value"] == 0.01
    assert row["speed"] == pytest.approx(2 * np.hypot(20, 45) / SECONDS, rel=0.15)
    assert np.cos(np.radians(row["direction"])) > 0.95
    assert arena.points[decode_events(*arguments)[0].path.points][:, 1].max() >= 50
    with pytest.raises(ValueError, match="needs a Line, a Circle or a Track"):
        score_events(*arguments, statistic="correlation")


def test_a_path_across_a_grid_has_a_heading():
    plane = pc.Line(0, 80, 17) * pc.Line(0, 80, 17)
    row = score_events(*fire_along(place_cells(plane, 7, 100), [sweep([70, 10], [10, 70])], 80), 99).iloc[0]
    assert row[["p_value", "direction"]].tolist() == [0.01, pytest.approx(135, abs=10)]
    assert row["speed"] == pytest.approx(np.hypot(60, 60) / SECONDS, rel=0.15)


@pytest.mark.parametrize("null", ["times redrawn", "cells relabeled", "bursts at one place", "jumps"])
def test_no_null_passes_too_often(null):
    decoder, n_events, rng = place_cells(pc.Line(0, 200, 40), 10, 30), 200, np.random.default_rng(1)
    paths = [sweep(100, 100) if null == "bursts at one place" else sweep(20, 180)] * n_events
    spikes = fire_along(decoder, paths, 8 if null == "bursts at one place" else 20)[1]
    times, cells = spikes.spike_times, np.repeat(spikes.units, np.diff(spikes.offsets))
    if null == "times redrawn":
        times = np.floor(times) + rng.uniform(0, SECONDS, len(times))
    elif null == "cells relabeled":
        cells = rng.permuted(np.tile(spikes.units, (n_events, 1)), axis=1)[times.astype(int), cells]
    elif null == "jumps":
        event, bin_number = np.divmod((times * 100).astype(int), 100)
        times = (
            event + (rng.permuted(np.tile(range(15), (n_events, 1)), axis=1)[event, bin_number] + 0.5) / 100
        )
    else:
        times, cells = (times[:, None] + [0, 0.004, 0.008]).ravel(), cells.repeat(3)
    events = score_events(*as_events(decoder, times, cells, n_events), 99)
    assert (events["p_value"] <= 0.05).mean() <= 0.07
    exact = events["p_cell" if null == "cells relabeled" else "p_time"]
    assert 0.44 < exact.mean() < 0.66  # a uniform p, or the larger of two


def test_a_silent_cell_counts_against_its_field_and_one_not_recorded_does_not():
    decoder = pc.ContinuousDecoder.from_tuning_curves([[10, 10, np.nan], [0, 30, np.nan]], pc.Line(0, 2, 3))
    trains = {0: [0.0, 0.005, 2.0], 1: [3.0]}
    silent, absent = (
        decode_events(decoder, pc.Spikes(trains, observed=observed), [0], [0.01])[0].posterior.probability[0]
        for observed in ({}, {1: [[1, 4]]})
    )
    assert silent[0] > 0.9
    assert absent.tolist() == [0.5, 0.5, 0]


def test_an_interneuron_keeps_its_own_map(on_a_line):
    decoder, spikes, starts, stops = on_a_line
    rates = np.vstack([decoder.rates_, np.full(LINE.size, 30.0)])
    trains = {unit: spikes.times(unit)[::4] for unit in spikes.units} | {50: np.arange(0, 3, 0.002)}
    busy = pc.ContinuousDecoder.from_tuning_curves(rates, LINE), pc.Spikes(trains)
    assert score_events(*busy, starts[:1], stops[:1], 99)["p_cell"][0] == 0.01


def test_units_are_matched_by_label(on_a_line):
    decoder, spikes, starts, stops = on_a_line
    names = [f"cell {unit}" for unit in spikes.units]
    labeled = pc.ContinuousDecoder.from_tuning_curves(pd.DataFrame(decoder.rates_, names), LINE)
    trains = {"other": [0.1]} | {names[unit]: spikes.times(unit) for unit in spikes.units[::-1]}
    pd.testing.assert_frame_equal(
        score_events(labeled, pc.Spikes(trains), starts, stops, 20), score_events(*on_a_line, 20)
    )


def test_the_seed_decides_and_a_sequence_decoder_gives_its_fields(on_a_line):
    decoder, *rest = on_a_line
    first = score_events(decoder, *rest, 50, random_state=1)
    sequence = pc.SequenceDecoder.from_parts(decoder, pc.RandomWalk(1.0))
    pd.testing.assert_frame_equal(score_events(sequence, *rest, 50, random_state=1), first)
    assert not score_events(decoder, *rest, 50, random_state=2).equals(first)


def test_events_with_nothing_in_them(on_a_line):
    decoder, spikes, *_ = on_a_line
    events = score_events(decoder, spikes, [0.5, 0.1, 0.05], [0.6, 0.1, 0.06])
    assert (events["p_value"] == 1).all()
    assert events["speed"].isna().all()
    assert events["evidence"][:2].tolist() == pytest.approx([0, 0], abs=1e-12)
    assert score_events(decoder, spikes, [], []).dtypes.equals(events.dtypes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"starts": [1000], "stops": [1150]}, "1 of 1 events lie outside the recording.* in seconds"),
        ({"starts": [0, -5], "stops": [0.1, 0.1]}, "Event 1, from -5 to 0.1 s, covers time outside"),
        (
            {
                "spikes": pc.Spikes(
                    {k: [0, 3] for k in range(50)}, observed=dict.fromkeys(range(50), ((0, 1.1), (2, 4)))
                )
            },
            "a gap in",
        ),
        ({"starts": [1], "stops": [0]}, "must not stop before it starts"),
        ({"starts": [np.nan], "stops": [0]}, "starts must be finite"),
        ({"bin_width": 1e-5}, "the limit is 2,000"),
        ({"spikes": pc.Spikes({0: [1]})}, "fitted on 50 neurons, but spikes has 1"),
        ({"spikes": np.ones((3, 50))}, "spikes must be Spikes"),
        ({"decoder": pc.ContinuousDecoder()}, "must be a fitted decoder"),
        ({"decoder": pc.KalmanDecoder()}, "a KalmanDecoder has no log_likelihood"),
        (
            {
                "decoder": pc.DiscreteDecoder.from_population(
                    pc.Population(pc.GaussianTuning(0, 1, 1)), {"a": 0, "b": 1}
                )
            },
            "continuous space",
        ),
        ({"statistic": "radon"}, "statistic must be one of"),
        ({"n_shuffles": -1}, "n_shuffles must be a whole number"),
        ({"step": 0}, "step must be finite and above 0"),
    ],
)
def test_bad_input(on_a_line, change, message):
    with pytest.raises(ValueError, match=message):
        score_events(**dict(zip(["decoder", "spikes", "starts", "stops"], on_a_line, strict=True)) | change)


def test_a_rats_bursts_pass_at_the_speed_of_replay(shared_data):
    data = np.load(shared_data / "recordings" / "w_maze.npz")
    spikes = pc.Spikes({unit: data["spike_time"][data["spike_unit"] == unit] for unit in range(34)})
    counts = spikes.bin(0.1, *data["run"])
    behavior = [*data["position"].T, data["speed"]]
    *y, speed = (np.interp(counts.index + 0.05, data["position_time"], each) for each in behavior)
    track = pc.Track(data["nodes"], data["edges"], spacing=4.0)
    decoder = pc.ContinuousDecoder(track, duration=0.1).fit(counts[speed > 4], np.transpose(y)[speed > 4])
    passed = score_events(decoder, spikes, *data["bursts"].T, 99).query("p_value <= 0.05")
    assert len(passed) > 0.25 * len(data["bursts"])
    assert 400 < passed["speed"].median() < 1000
