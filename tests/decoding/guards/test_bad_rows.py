"""Fits leave out artifacts, lost tracking and absent units, name them, and keep what is real."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB

import popcode as pc
from popcode.core import activity
from popcode.decoding.guards.screening import Screening
from popcode.decoding.guards.survey import Scale, Survey
from popcode.decoding.guards.tracking import without_lost

RNG = np.random.default_rng(0)
PATH = np.sin(np.arange(1600) / 9) + 0.5 * np.sin(np.arange(1600) / 23)
COUNTS = RNG.poisson(2 * np.exp(PATH[:, None] * RNG.normal(0, 0.4, 16))).astype(float)
X, Y, LATER = COUNTS[:1200], PATH[:1200], COUNTS[1200:]
LINE = pc.Line(-1.5, 1.5, 31)
regressors = pytest.mark.parametrize(
    "decoder",
    [
        pc.KalmanDecoder(),
        pc.LinearDecoder(2),
        pc.PopulationVectorDecoder(),
        pc.ContinuousDecoder(LINE),
        pc.SequenceDecoder(pc.ContinuousDecoder(LINE)),
    ],
    ids=lambda decoder: type(decoder).__name__,
)


def changed(values, where, value):
    values = np.array(values, dtype=float)
    values[where] = value
    return values


def screen(X, classes):
    targets = np.reshape(classes, (-1, 1)).astype(float)
    return Screening(activity.Activity(X), targets, True, np.ones(len(X), dtype=bool)).left_out()


@regressors
def test_a_fit_is_as_without_the_faults_which_it_names(decoder, tmp_path):
    bad_X, bad_y = changed(changed(X, 300, 255), np.s_[900:, 3], 40), changed(Y, [500, 501], 65535)
    found = clone(decoder).fit(pd.DataFrame(bad_X).add_prefix("unit_"), bad_y)
    pc.save(found, tmp_path / "model.h5")
    for left_out in found.left_out_, pc.load(tmp_path / "model.h5").left_out_:
        assert (left_out.artifacts.tolist(), left_out.lost_targets.tolist()) == ([300], [500, 501])
        assert left_out.absent_units == {"unit_3": [(900, 1200)]}
        assert "artifact: 300" in str(left_out)
    known_X = changed(changed(X, 300, np.nan), np.s_[900:, 3], np.nan)
    expected = clone(decoder).set_params(robust=False).fit(known_X, changed(Y, [300, 500, 501], np.nan))
    assert np.abs(found.predict(LATER) - expected.predict(LATER)).mean() < 0.02
    assert bad_X[300, 0] == 255


@regressors
def test_clean_data_are_left_alone(decoder):
    guarded, plain = (clone(decoder).set_params(robust=robust).fit(X, Y) for robust in (True, False))
    assert not guarded.left_out_
    np.testing.assert_allclose(guarded.predict(LATER), plain.predict(LATER), atol=1e-9)


def test_the_guards_can_be_turned_off():
    bad, classes = changed(X, 300, 255), Y > 0
    assert pc.LinearDecoder(alpha=1.0, robust=False).fit(bad, Y).score(LATER, PATH[1200:]) < 0.8
    assert not pc.SequenceDecoder(pc.DiscreteDecoder(), robust=False).fit(bad, classes).left_out_
    textbook = pc.DiscreteDecoder("gaussian", shrinkage=0, calibrate=False).fit(bad, classes)
    expected = GaussianNB(var_smoothing=0).fit(bad, classes).predict_proba(LATER)
    np.testing.assert_allclose(textbook.predict_proba(LATER), expected, atol=1e-9)
    with pytest.raises(ValueError, match="robust must be True or False"):
        pc.KalmanDecoder(robust="no").fit(X, Y)


@given(st.integers(0, 10**6), st.floats(-3, 3), st.sampled_from([-999, 255, 1e12]), st.booleans())
def test_artifacts_are_found_in_any_unit(seed, log_scale, value, whole_row):
    rng = np.random.default_rng(seed)
    rows = np.sort(rng.choice(len(X), rng.integers(1, 30), replace=False))
    bad = changed(X, (rows, slice(None) if whole_row else 5), value)
    assert screen(10**log_scale * (bad - 7), Y > 0).artifacts.tolist() == rows.tolist()


@given(st.integers(0, 10**6))
def test_bursts_and_sparse_units_are_no_faults(seed):
    rng = np.random.default_rng(seed)
    rates = 10 ** rng.uniform(-3, 1, 30) * rng.lognormal(0, 0.7, (800, 1)) * rng.gamma(2, 0.5, (800, 30))
    assert not screen(rng.poisson(rates).astype(float), rng.integers(4, size=800))


def test_a_rare_class_and_a_silence_that_tuning_explains_stay_in():
    classes = np.repeat([0, 1, 2], [600, 596, 4])
    values = changed(X, np.s_[:600, 0], 0)
    values[classes == 2] += 200
    assert not screen(values, classes)


@pytest.mark.parametrize("value", [-1, 100, 65535])
@pytest.mark.parametrize("rate", [0.005, 3])
def test_many_filled_rows_are_artifacts_and_no_units_absence(rate, value):
    values = np.random.default_rng(0).poisson(rate, (1200, 30))
    found = screen(changed(values, np.s_[300:420], value), Y > 0)
    assert found.artifacts.tolist() == list(range(300, 420))
    assert not found.absent_units


@pytest.mark.parametrize("rate", [0.02, 3])
def test_one_saturated_channel_costs_no_whole_rows(rate):
    values = np.random.default_rng(0).poisson(rate, (1200, 30))
    found = screen(changed(values, np.s_[300:420, 7], 255), Y > 0)
    assert (found.rows.tolist(), found.absent_units) == ([], {7: [(300, 420)]})


def test_a_noiseless_response_is_no_stuck_channel():
    classes = np.repeat(np.arange(5), 40)
    assert not screen(np.exp(-3.0 * (classes[:, None] - np.arange(5)) ** 2), classes)


def test_events_far_above_a_noise_floor_stay_in():
    rng, shape = np.random.default_rng(0), (1200, 40)
    events = rng.poisson(0.002, shape) * rng.lognormal(0, 0.5, shape) + np.abs(rng.normal(0, 0.003, shape))
    assert not screen(events, Y > 0)
    assert screen(changed(events, np.s_[[5, 90], 3], -999), Y > 0).artifacts.tolist() == [5, 90]
    assert screen(changed(events, np.s_[[5, 90], 3], 65535), Y > 0).artifacts.tolist() == [5, 90]


def test_a_later_batch_is_judged_by_the_earlier_ones():
    decoder = pc.DiscreteDecoder().fit(X, Y > 0).partial_fit(changed(LATER[:3], 1, -999), PATH[1200:1203] > 0)
    assert decoder.left_out_.artifacts.tolist() == [1]


@given(st.integers(0, 10**6), st.integers(1, 700))
def test_the_survey_finds_each_channels_range_and_longest_silence(seed, n_rows):
    x = np.random.default_rng(seed).poisson([0.002, 0.05, 3], (n_rows, 3)).astype(float)
    survey = Survey.of(activity.Activity(x), Scale.of(x))
    starts, stops = survey.silences
    expected = [np.diff(np.r_[0, np.flatnonzero(np.diff(each)) + 1, n_rows]).max() for each in x.T]
    assert np.maximum((stops - starts).max(axis=0), survey.longest_within_blocks).tolist() == expected
    np.testing.assert_array_equal(survey.extremes[:2], [x.min(axis=0), x.max(axis=0)])
    np.testing.assert_array_equal(survey.totals.sum(axis=0), x.sum(axis=0))


def test_storage_does_not_change_what_is_found(monkeypatch, tmp_path):
    h5py, da = pytest.importorskip("h5py"), pytest.importorskip("dask.array")
    bad = changed(changed(X, 300, 255), np.s_[700:, 3], 0)
    expected = pc.LinearDecoder(1).fit(bad, Y)
    monkeypatch.setattr(activity, "BLOCK_CELLS", 16 * 250)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        for stored in file.create_dataset("X", data=bad), da.from_array(bad, (333, 8)):
            found = pc.LinearDecoder(1).fit(stored, Y)
            assert str(found.left_out_) == str(expected.left_out_)
            np.testing.assert_allclose(found.coef_, expected.coef_, atol=1e-9)


@pytest.mark.parametrize("stand_in", [65535, -999, 0])
def test_lost_tracking_is_found_far_out_or_by_its_leaps(stand_in):
    place = 200 + 100 * np.column_stack([Y, np.roll(Y, 13)])
    lost = [*range(100, 130), 640, 900]
    assert without_lost(changed(place, lost, stand_in))[1].tolist() == lost


@pytest.mark.parametrize(
    "targets",
    [
        np.random.default_rng(1).lognormal(0, 1.5, 2000),
        np.random.default_rng(1).choice([0, 0.01, 0.1, 1, 10, 100], 500),
        np.maximum(Y, 0),
        np.arange(2000) * 3.7 % 360,
        np.r_[Y, 50 + Y[:100]],
    ],
    ids=["long tail", "log scale", "rests at zero", "wraps", "second room"],
)
def test_real_targets_stay_in(targets):
    assert not len(without_lost(targets[:, None])[1])


def reach(rng, direction):
    return np.linspace(1, 0.7, 30)[:, None] * np.cos([direction, direction - 1.57]) + rng.normal(
        0, 0.005, (30, 2)
    )


def rest(rng, shortest=1):
    return np.zeros((rng.integers(shortest, 25), 2))


TRIALS = {
    "rests": lambda rng, k: np.r_[reach(rng, rng.uniform(0, 7)), rest(rng)],
    "rests in blocks": lambda rng, k: np.r_[reach(rng, k // 4 * 2), rest(rng, 10)],
    "one direction": lambda rng, k: np.r_[reach(rng, 1), rest(rng)],
    "home": lambda rng, k: np.r_[5 + rest(rng), rng.uniform(0, 10, 2) + 0.1 * reach(rng, k).cumsum(axis=0)],
    "treadmill": lambda rng, k: np.r_[rng.normal(20, 1, 50), np.zeros(10)],
    "teleport": lambda rng, k: np.r_[np.linspace(0, 200, 40 + k), np.full(rng.integers(5, 30), -50)],
    "sweep": lambda rng, k: np.r_[np.linspace(4000, 8000, 50), np.zeros(10)],
    "blank": lambda rng, k: rng.choice([0, 4000, 4050, 4100, 4150], 25),
    "contrast": lambda rng, k: rng.choice([0, 0.5, 1, 2, 100], 25),
    "reference": lambda rng, k: np.r_[rng.uniform(0, 10, 25), 100],
    "counts down": lambda rng, k: np.abs(np.arange(-60.0, 60)) - 1,
}


@pytest.mark.parametrize("design", TRIALS)
def test_values_that_a_task_really_takes_stay_in(design):
    for rng in map(np.random.default_rng, range(5)):
        targets = np.concatenate([TRIALS[design](rng, k) for k in range(12)])
        assert not len(without_lost(targets.reshape(len(targets), -1))[1])


@pytest.mark.parametrize(
    ("targets", "lost", "stand_ins"),
    [
        (200 + 100 * Y, [640], 0),
        (150 + 100 * Y, np.argsort(Y)[:3], -1),
        (200 + 100 * Y, [30, 31, 640, 900], [65535, 65535, 0, 0]),
        (45.0 * (np.arange(200) % 8), [3, 50, 51], 999),
        (np.column_stack([Y, np.roll(Y, 13)]), np.r_[10:14, 70, 180:182, 295], 0),
    ],
    ids=["one row", "beside the range", "two codes", "among levels", "amid the arena"],
)
def test_more_stand_ins(targets, lost, stand_ins):
    targets = changed(targets, lost, stand_ins)
    assert without_lost(targets.reshape(len(targets), -1))[1].tolist() == sorted(lost)


def test_lost_tracking_in_a_maze(w_maze, run_maze):
    counts, place, _ = run_maze(900)
    decoder = pc.SequenceDecoder(pc.ContinuousDecoder(w_maze, duration=0.1))
    decoder.fit(changed(counts, 50, 255)[:700], changed(place, [200, 201], 65535)[:700])
    assert decoder.left_out_.rows.tolist() == [50, 200, 201]
    assert decoder.score(counts[700:], place[700:]) > 0.9


def test_lost_tracking_is_not_scored():
    result = pc.cross_validate(pc.LinearDecoder(), X, changed(Y, 40, 65535))
    assert result.n_missing == 1
    expected = pc.cross_validate(pc.LinearDecoder(), X, changed(Y, 40, np.nan))
    pd.testing.assert_frame_equal(result.scores, expected.scores)


def test_a_saturated_row_in_real_movement(shared_data):
    data = np.load(shared_data / "recordings/hand_long.npz")
    counts, velocity = data["X"][:6500], data["y"][:6500]
    for decoder, expected in (pc.KalmanDecoder(), 0.83), (pc.LinearDecoder(3), 0.7):
        decoder.fit(changed(counts[:4800], 1000, 255), velocity[:4800])
        assert decoder.left_out_.rows.tolist() == [1000]
        assert decoder.score(counts[4800:], velocity[4800:]) > expected


def test_a_missing_value_code_in_real_reaches(shared_data):
    table = pd.read_csv(shared_data / "recordings/reach_8.csv").to_numpy()
    result = pc.cross_validate(pc.DiscreteDecoder(), changed(table[:, 1:], 7, -999), table[:, 0])
    assert result.scores.loc["accuracy", "value"] > 0.93


def test_lost_tracking_on_a_real_track(shared_data):
    data = np.load(shared_data / "recordings/place_track.npz")
    decoder = pc.SequenceDecoder(pc.ContinuousDecoder(duration=0.2))
    decoder.fit(data["X"][:1300], changed(data["y"][:1300], 100, 65535))
    assert decoder.score(data["X"][1300:], data["y"][1300:]) > 0.87
