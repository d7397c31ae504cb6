import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import popcode as pc
from popcode.recordings import Recording, Signal
from popcode.recordings.behavior import velocity_of

TIMES = np.arange(0, 40.01, 0.02)
# Out at 10 a second, a rest, back at 10 a second, and a rest.
PATH = np.interp(TIMES, [0, 10, 20, 30, 40], [0, 100, 100, 0, 0])
SPIKES = pc.Spikes({1: np.arange(0, 41, 0.1)})


def recording(**signals):
    return Recording(SPIKES, signals={name: Signal(TIMES, values) for name, values in signals.items()})


@given(st.integers(0, 999))
def test_the_mean_of_steps_equals_that_of_a_fine_grid(seed):
    rng = np.random.default_rng(seed)
    ticks, values = np.sort(rng.choice(100, 12, replace=False)), rng.choice([0, 1.5, 90, np.nan], 12)
    starts = rng.integers(-5, 110, 30)
    stops = starts + rng.integers(1, 20, 30)
    held = np.append(values, np.nan)[ticks.searchsorted(np.arange(-5, 130), side="right") - 1]
    expected = [held[start + 5 : stop + 5].mean() for start, stop in zip(starts, stops, strict=True)]
    np.testing.assert_allclose(
        Signal(ticks / 10, values, continuity="step").average(starts / 10, stops / 10), expected, atol=1e-9
    )


def test_instants_are_not_interpolated():
    means = Signal([0, 1, 2], [1, 2, 3], continuity="instantaneous").average([0.2, 0.9], [0.4, 1.1])
    np.testing.assert_array_equal(means, [np.nan, 2])


def test_a_word_holds_until_the_next():
    words = Signal.from_labels([0, 1, 2, 3], ["a", "c", "b", "b"])
    assert words.labels_in([0, 0.5, 2.5], [1, 1.5, 9]).tolist() == ["a", None, "b"]


def test_velocity_hides_jitter_and_crosses_no_gap():
    jitter = np.random.default_rng(0).normal(0, 0.1, len(TIMES))
    lost = np.where((TIMES > 4) & (TIMES < 6), np.nan, PATH + jitter + 500 * (TIMES > 5))
    velocity = velocity_of(Signal(TIMES, lost))
    np.testing.assert_allclose(
        velocity.average([1, 6.2, 12, 22], [3.8, 9, 18, 28])[:, 0], [10, 10, 0, -10], atol=0.1
    )
    assert np.nanmax(np.abs(velocity.values)) < 14


@pytest.mark.parametrize(
    "signals",
    [
        {"behavior/Position/SpatialSeries": np.c_[0.6 * PATH, 0.8 * PATH], "lever": -TIMES},
        {"x": 0.6 * PATH, "y": 0.8 * PATH, "lever": -TIMES},
        {"wheel_velocity": np.gradient(PATH, TIMES), "lever": -TIMES},
        {"running_speed": np.abs(np.gradient(PATH, TIMES)), "position": 0 * PATH, "lever": -TIMES},
    ],
    ids=["position", "axes", "velocity", "recorded"],
)
def test_bins_are_chosen_by_speed_and_each_gap_starts_a_run(signals):
    samples = recording(**signals).by_time(1, "lever", where="speed>9")
    assert samples.starts.tolist() == [*range(10), *range(20, 30)]
    assert samples.groups.tolist() == [0] * 10 + [1] * 10


def test_trials_are_chosen_by_columns_and_by_speed():
    session = recording(position=PATH)
    session.intervals["trials"] = pd.DataFrame(
        {"start": np.arange(8) * 5.0, "side": list("lr") * 4, "rt": np.arange(8)}
    )
    samples = session.by_trial("side", window=(0, 5), where=["speed > 5", "rt!=0", "rt<=6"])
    assert samples.rows.tolist() == [1, 4, 5]


def test_of_two_positions_the_target_or_the_one_named_gives_the_speed():
    session = recording(head_position=PATH, body_position=PATH[::-1], lever=-TIMES)
    with pytest.raises(ValueError, match=r"Say which, as in 'speed\(head_position\)'"):
        session.by_time(1, "lever", where="speed>5")
    assert session.by_time(1, "head_position", where="speed>5").starts[0] == 0
    assert session.by_time(1, "lever", where="speed(body_position)>5").starts[0] == 10


def test_direction_is_a_sign_on_a_line_and_an_angle_in_a_plane():
    on_a_line = recording(position=PATH).by_time(1, ["position", "direction"], where="speed>5")
    assert (on_a_line.y[:, 1].tolist(), on_a_line.period) == ([1] * 10 + [-1] * 10, None)
    in_a_plane = recording(position=np.c_[PATH, PATH]).by_time(1, "direction", where="speed>5")
    np.testing.assert_allclose(in_a_plane.y, [45] * 10 + [225] * 10)
    assert in_a_plane.period == 360


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("speed>50", "it runs from 0 to 10"),
        ("speed", "Put it in quotes"),
        ("5<speed<9", "give two conditions"),
        (["speed>9", "speed<1"], "No row meets all"),
        ("position>5", "one number for each row"),
    ],
)
def test_a_condition_that_cannot_hold_says_why(where, message):
    with pytest.raises(ValueError, match=message):
        recording(position=np.c_[0.6 * PATH, 0.8 * PATH]).by_time(1, "position", where=where)
