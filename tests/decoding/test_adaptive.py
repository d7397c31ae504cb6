"""Adapting without labels, judged by the truth of simulations and by decoders that got the labels."""

import warnings
from copy import deepcopy
from unittest import mock

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.ndimage import gaussian_filter1d
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB

import popcode as pc

FIT, LATER, TEST = slice(3000), slice(3000, 5000), slice(5000, None)
RNG = np.random.default_rng(0)
VELOCITY = gaussian_filter1d(RNG.normal(0, 3.8, (6500, 2)), 4, axis=0)
ANGLES, BASELINES = RNG.uniform(0, 2 * np.pi, 60), RNG.uniform(1, 4, 60)
CIRCLE = pc.Circle(360, 36)
HEADING = pc.RandomWalk(15).sample(CIRCLE, 6500, random_state=0)
FIELDS = RNG.uniform(0, 360, 60)


def motor(velocity=VELOCITY, angles=ANGLES, baselines=BASELINES, seed=0):
    rates = baselines + 0.6 * velocity @ [np.cos(angles), np.sin(angles)]
    return np.random.default_rng(seed).poisson(rates.clip(0)).astype(float)


def head_cells(heading=HEADING, fields=FIELDS, seed=0):
    tuning = pc.VonMisesTuning(fields, 5, np.linspace(8, 24, 60), 0.5, period=360)
    return pc.Population(tuning).sample(heading, 0.05, random_state=seed).astype(float)


X, SPIKES = motor(), head_cells()


@pytest.fixture(scope="module")
def fitted():
    sequence = pc.SequenceDecoder(pc.ContinuousDecoder(CIRCLE, duration=0.05), smooth=False)
    return {
        "kalman": pc.AdaptiveDecoder().fit(X[FIT], VELOCITY[FIT]),
        "sequence": pc.AdaptiveDecoder(sequence).fit(SPIKES[FIT], HEADING[FIT]),
    }


@pytest.fixture
def kalman(fitted):
    return deepcopy(fitted["kalman"])


@pytest.fixture
def sequence(fitted):
    return deepcopy(fitted["sequence"])


@pytest.fixture(params=["kalman", "sequence"])
def case(request, fitted):
    """A decoder of each kind that is followed in its own way, with its activity and its targets."""
    data = (X, VELOCITY) if request.param == "kalman" else (SPIKES, HEADING)
    return deepcopy(fitted[request.param]), *data


def broken(clean):
    """Channels 0-5 are dead, 6-11 noisy, 12-17 louder, and 20-27 have swapped places with 50-57."""
    rng, x = np.random.default_rng(1), clean.copy()
    x[:, :6] = 0
    x[:, 6:12] += rng.poisson(5 * clean.mean(), (len(x), 6))
    x[:, 12:18] *= 3
    x[:, 20:28], x[:, 50:58] = clean[:, 50:58], clean[:, 20:28]
    return x


def loss(decoder, x, y):
    return -decoder.posterior(x[TEST]).log_density(y[TEST]).clip(-25).mean()


def test_with_no_change_the_estimates_are_the_decoders_own(case):
    adaptive, x, _ = case
    assert set(adaptive.adapt(x[LATER]).channels_["state"]) == {"stable"}
    np.testing.assert_array_equal(adaptive.predict(x[TEST]), adaptive.decoder_.predict(x[TEST]))
    assert adaptive.information_ == pytest.approx(1)


def test_faults_are_named_and_the_loss_is_won_back(case):
    adaptive, clean, y = case
    x = broken(clean)
    channels = adaptive.adapt(x[LATER]).channels_
    assert (channels["state"][:6] == "dead").all()
    assert (channels["state"][6:12] == "noisy").sum() >= 5
    np.testing.assert_allclose(channels["gain"][12:18], 3, rtol=0.2)
    assert np.mean(channels["source"][20:28] == np.arange(50, 58)) >= 0.5  # others are relearned instead
    assert (channels["state"][28:50] == "stable").mean() > 0.9

    frozen, relabeled = (
        loss(adaptive.decoder_, x, y),
        loss(clone(adaptive.decoder_).fit(x[FIT], y[FIT]), x, y),
    )
    assert frozen - loss(adaptive, x, y) > 0.85 * (frozen - relabeled) > 0.1
    assert 0.85 < adaptive.posterior(x[TEST]).coverage(y[TEST]) < 0.95


def test_retuned_motor_channels_go_on_counting(kalman):
    rng = np.random.default_rng(2)
    x = motor(angles=ANGLES + rng.normal(0, 0.7, 60), baselines=BASELINES * rng.uniform(0.6, 1.5, 60))
    best = pc.KalmanDecoder().fit(x[FIT], VELOCITY[FIT]).score(x[TEST], VELOCITY[TEST])
    frozen = kalman.score(x[TEST], VELOCITY[TEST])
    assert kalman.adapt(x[LATER]).score(x[TEST], VELOCITY[TEST]) > best - 0.03 > frozen
    assert 0.85 < kalman.posterior(x[TEST]).coverage(VELOCITY[TEST]) < 0.97


def test_fields_that_moved_are_relearned(sequence):
    x = head_cells(fields=np.where(np.arange(60) % 3 == 0, FIELDS[::-1] + 7, FIELDS), seed=1)
    frozen, unchanged = loss(sequence, x, HEADING), loss(sequence, SPIKES, HEADING)
    assert loss(sequence.adapt(x[LATER]), x, HEADING) < unchanged + 0.1 < frozen - 0.1
    assert 0.85 < sequence.posterior(x[TEST]).coverage(HEADING[TEST]) < 0.95


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("behavior", ["rest", "one side"])
def test_behavior_is_not_drift(case, behavior, live):
    adaptive, x, y = case
    if y is VELOCITY:
        one_side = np.column_stack([np.abs(y[FIT, 0]), y[FIT, 1]])
        odd = motor(one_side * (behavior == "one side"), seed=3)
    else:
        odd = head_cells(np.abs(y[FIT] - 180) * (behavior == "one side"), seed=3)
    with warnings.catch_warnings(action="ignore"):
        adaptive.stream().step(odd) if live else adaptive.adapt(odd)
    assert adaptive.is_trusted_
    assert behavior == "one side" or adaptive.is_idle_
    assert loss(adaptive, x, y) < loss(adaptive.decoder_, x, y) + 0.02


def test_a_rest_erases_nothing(kalman):
    before = kalman.adapt(broken(X)[LATER]).channels_
    kalman.stream().step(broken(motor(np.zeros((20_000, 2)), seed=4)))
    pd.testing.assert_series_equal(kalman.channels_["state"], before["state"])


def test_a_stream_finds_faults_and_sees_them_end(case):
    adaptive, clean, y = case
    live = adaptive.stream()
    live.step(clean[:1000])
    live.step(broken(clean)[LATER])
    assert (adaptive.channels_["state"][:18] != "stable").all()
    live.step(clean[:3000])
    assert (adaptive.channels_["state"][:12] == "stable").all()
    np.testing.assert_allclose(adaptive.channels_["gain"], 1, atol=0.15)
    assert loss(adaptive, clean, y) < loss(adaptive.decoder_, clean, y) + 0.06


def test_a_dead_channel_counts_again_from_its_first_spike(kalman):
    kalman.adapt(X[LATER] * (np.arange(60) > 9))
    np.testing.assert_allclose(
        kalman.predict(X[TEST])[100:], kalman.decoder_.predict(X[TEST])[100:], atol=1e-6
    )


def test_a_stream_gives_the_same_however_it_is_split_or_saved(case, tmp_path):
    adaptive, clean, _ = case
    x, twin = broken(clean)[:900], deepcopy(adaptive)
    x[[250, 251], 30] = np.nan
    live = adaptive.stream()
    first, second = live.step(x[:530]), adaptive.stream().step(x[530:])
    live = twin.stream()
    np.testing.assert_allclose([live.step(row) for row in x[:530]], first, atol=1e-8)
    pc.save(twin, tmp_path / "state.h5")
    resumed = pc.load(tmp_path / "state.h5")
    np.testing.assert_allclose(resumed.stream().step(x[530:]), second, atol=1e-6)
    pd.testing.assert_frame_equal(resumed.channels_, adaptive.channels_)


def test_predictions_change_nothing_and_match_a_stream_that_does_not_adapt(case):
    adaptive, clean, _ = case
    x = broken(clean)
    before, expected = adaptive.adapt(x[LATER]).channels_, adaptive.predict(x[TEST])
    adaptive.posterior(clean)
    np.testing.assert_allclose(adaptive.stream(adapt=False).step(x[TEST]), expected, atol=1e-6)
    pd.testing.assert_frame_equal(adaptive.channels_, before)


def test_it_says_when_too_little_is_left(case):
    adaptive, x, _ = case
    with pytest.warns(RuntimeWarning, match="Too little is left to trust"):
        deepcopy(adaptive).stream().step(x[LATER] * (np.arange(60) < 5))
    with pytest.warns(RuntimeWarning, match="rest, or the tuning is lost"):
        adaptive.adapt(np.random.default_rng(0).permuted(x[LATER], axis=0))


def test_an_artifact_is_not_a_change(case):
    adaptive, x, _ = case
    x = x[LATER].copy()
    x[[300, 301, 1500]] = 255
    assert set(adaptive.adapt(x).channels_["state"]) == {"stable"}


@pytest.mark.parametrize(
    ("decoder", "y"),
    [
        (pc.MovementDecoder(), VELOCITY),
        (pc.LinearDecoder(2), VELOCITY[:, 0]),
        (pc.PopulationVectorDecoder(), VELOCITY),
        (pc.ContinuousDecoder(noise="gaussian"), VELOCITY[:, 0]),
        (pc.DiscreteDecoder(), np.where(VELOCITY[:, 0] > 0, "right", "left")),
        (pc.ClassifierDecoder(GaussianNB()), VELOCITY[:, 0] > 0),
        (Ridge(), VELOCITY),
    ],
    ids=lambda each: type(each).__name__,
)
def test_any_decoder_is_wrapped(decoder, y):
    x = pd.DataFrame(broken(X)).add_prefix("unit_")
    adaptive = pc.AdaptiveDecoder(decoder).fit(pd.DataFrame(X[:1500], columns=x.columns), y[:1500])
    frozen, relabeled = (
        each.score(x[TEST], y[TEST]) for each in (adaptive, clone(decoder).fit(x[:1500], y[:1500]))
    )
    adaptive.adapt(x[LATER].iloc[:, ::-1])
    assert adaptive.score(x[TEST], y[TEST]) > max(frozen, relabeled - 0.08)
    assert adaptive.channels_.loc["unit_0", "state"] == "dead"
    assert adaptive.stream().step(x.iloc[0]).shape == y[0].shape


def test_activity_may_be_negative_sparse_or_on_disk(tmp_path):
    z, changed = (X - 2) / 3, (X - 2) / 3 * np.where(np.arange(60) < 15, 4, 1) + (np.arange(60) < 15)
    decoder = pc.KalmanDecoder().fit(z[FIT], VELOCITY[FIT])
    adaptive = pc.AdaptiveDecoder.from_fitted(decoder, z[FIT])
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["X"] = changed
        estimates = adaptive.adapt(file["X"]).predict(file["X"])
    np.testing.assert_allclose(adaptive.channels_["gain"], [4] * 15 + [1] * 45, rtol=0.1)
    np.testing.assert_allclose(adaptive.predict(sparse.csr_array(changed)), estimates)
    assert np.abs(estimates - decoder.predict(z)).mean() < 0.05


@pytest.mark.parametrize("name", ["kalman", "sequence"])
def test_a_dask_array_is_repaired_and_decoded_lazily(fitted, name):
    da, adaptive = pytest.importorskip("dask.array"), deepcopy(fitted[name])
    x, runs = {"kalman": X, "sequence": SPIKES}[name][3000:].copy(), np.arange(3500) // 700
    x[:, 4:12], x[:, 12:20] = x[:, 11:3:-1], 2 * x[:, 12:20]
    x[:, :3] = x[:3000, 3] = 0  # the last one comes back
    lazy, expected = da.from_array(x, (900, 25)), deepcopy(adaptive).adapt(x[:2000])
    assert {"dead", "swapped"} < set(adaptive.adapt(lazy[:2000]).channels_["state"])
    estimates, sd = adaptive.predict(lazy, runs, return_std=True)
    assert estimates.numblocks[0] > 1
    np.testing.assert_allclose(estimates, expected.predict(x, runs), atol=1e-8)
    np.testing.assert_allclose(sd, expected.posterior(x, runs).sd, atol=1e-8)


def test_a_long_recording_is_passed_over_again_only_where_it_changes(kalman, monkeypatch):
    monkeypatch.setattr("popcode.decoding.adaptive.CHUNK", 2000)
    later, tracker = np.vstack([motor(seed=1), motor(seed=2)])[:8000], kalman.adaptation_.tracker
    later[6000:, :10] = later[6000:, 9::-1]
    with mock.patch.object(type(tracker), "solve", autospec=True, side_effect=type(tracker).solve) as solve:
        channels = kalman.adapt(later).channels_
    assert 4 + 1 + 1 + 2 <= solve.call_count <= 10
    assert (channels["state"][:10] != "stable").sum() >= 8


def test_counts_in_longer_bins_are_no_gain(sequence):
    assert set(
        sequence.adapt(SPIKES[:4000:2] + head_cells(seed=5)[:4000:2], duration=0.1).channels_["state"]
    ) == {"stable"}


@pytest.mark.parametrize("seed", range(6))
def test_any_small_input_gives_finite_estimates(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_channels = [12, 40, 300][seed % 3], [1, 3, 9][seed // 2]
    x, y = rng.poisson(rng.uniform(0, 3, n_channels), (n_rows, n_channels)).astype(float), rng.random(n_rows)
    for decoder in pc.LinearDecoder(), pc.ContinuousDecoder():
        adaptive = pc.AdaptiveDecoder(decoder).fit(x, y)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Too little|The channels")
            for later in x[:1], 5 * x, np.where(rng.random(x.shape) < 0.6, np.nan, x), x * np.nan, 0 * x:
                assert np.isfinite(adaptive.adapt(later).predict(x)).all()


def test_mistakes_are_named(kalman):
    for call, message in [
        (lambda: pc.AdaptiveDecoder(pc.KalmanDecoder).fit(X, VELOCITY), "decoder must be one such as"),
        (lambda: pc.AdaptiveDecoder(memory=5).fit(X, VELOCITY), "memory"),
        (lambda: pc.AdaptiveDecoder().fit(np.ones((9, 4001)), np.ones(9)), "up to 4,000 channels"),
        (lambda: pc.AdaptiveDecoder().adapt(X), "not fitted"),
        (lambda: kalman.adapt(X[:, :5]), "expecting 60"),
        (lambda: kalman.adapt(X + np.inf), "infinity"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_a_saved_state_of_the_wrong_shape_is_refused(kalman, tmp_path):
    pc.save(kalman, path := tmp_path / "state.h5")
    with h5py.File(path, "r+") as file:
        sums = file["model/adaptation_/sums"]
        sums.create_dataset("zu", data=sums.pop("zu")[1:]).attrs["type"] = "array"
    with pytest.raises(ValueError, match="sums/zu has the shape"):
        pc.load(path)


def test_the_plot_marks_each_state(kalman):
    ax = pc.plots.plot_channels(kalman.adapt(broken(X)[LATER]))
    dead = next(line for line in ax.lines if line.get_label() == "dead (6)")
    np.testing.assert_array_equal(dead.get_xydata(), np.column_stack([range(6), np.zeros(6)]))


def test_slow_retuning_is_followed_until_none_of_the_fits_is_left(kalman):
    live, turns = kalman.set_params(memory=600).stream(), np.random.default_rng(6).choice([-1, 1], 60)
    turns[30:] = -turns[:30]
    for step in range(1, 13):
        x = motor(angles=ANGLES + turns * step * np.pi / 24, seed=step)
        live.step(x[:1600])
    assert kalman.is_trusted_
    assert kalman.score(x[TEST], VELOCITY[TEST]) > 0.8 > 0.2 > kalman.decoder_.score(x[TEST], VELOCITY[TEST])
