import shutil

import h5py
import numpy as np
import pytest
from scipy import signal
from scipy.optimize import approx_fprime

import popcode as pc
from popcode.decoding.motor.networks import _forward, _gradients
from popcode.decoding.motor.signals import _running_mean

TRAIN, TEST = slice(2500), slice(2500, None)


def recording(dims=3, n_bins=4500, seed=0):
    """Neurons that follow a velocity a bin early, and muscles that each pull one way."""
    rng = np.random.default_rng(seed)
    path = signal.lfilter([1], np.poly([0.85, 0.5]), rng.normal(size=(n_bins + 1, 2)), axis=0)
    path /= path.std()
    X = rng.poisson((3 + path[1:] @ rng.normal(0, 0.7, (2, 30))).clip(0))
    angles = np.linspace(0, 2 * np.pi, dims, endpoint=False)
    pulls = np.maximum(path[:-1] @ [np.cos(angles), np.sin(angles)] - 0.3, 0) ** 2
    return X.astype(float), 50 * (pulls + rng.normal(0, 0.1, pulls.shape)) + 7


X, Y = recording()


@pytest.fixture(scope="module")
def decoder():
    return pc.MovementDecoder().fit(X[TRAIN], Y[TRAIN])


def test_beats_the_kalman_decoder_where_the_code_is_not_linear(decoder):
    kalman = pc.KalmanDecoder().fit(X[TRAIN], Y[TRAIN])
    assert decoder.network_weight_ > 0.5
    assert 1 - decoder.score(X[TEST], Y[TEST]) < 0.8 * (1 - kalman.score(X[TEST], Y[TEST]))
    ours, theirs = (each.posterior(X[TEST]).log_density(Y[TEST]).mean() for each in (decoder, kalman))
    assert ours > theirs


@pytest.mark.parametrize("n_bins", [8, 40, 150, 400])
def test_is_no_worse_than_the_kalman_decoder_on_little_data(n_bins):
    X, Y = recording(seed=n_bins, n_bins=1500)
    ours, theirs = (
        each.fit(X[:n_bins], Y[:n_bins]).score(X[500:], Y[500:])
        for each in (pc.MovementDecoder(), pc.KalmanDecoder())
    )
    assert ours > theirs - 1e-6


def test_regions_are_calibrated_also_when_channels_are_missing(decoder):
    whole, part = (decoder.posterior(np.where(np.arange(30) < n, X[TEST], np.nan)) for n in (30, 10))
    assert np.median(part.sd) > np.median(whole.sd)
    assert 0.85 < whole.coverage(Y[TEST]) < 0.97
    assert 0.85 < part.coverage(Y[TEST]) < 0.97
    np.testing.assert_allclose(decoder.predict(X[TEST], return_std=True), (whole.mean, whole.sd))


@pytest.mark.parametrize("n_missing", [0, 4])
def test_live_steps_give_the_batch_result(decoder, n_missing):
    x = np.where(np.arange(30) < n_missing, np.nan, X[TEST][:400])
    x[250, 9] = np.nan
    live, steps = decoder.stream(), []
    for t, row in enumerate(x):
        if t == 150:
            live.reset()
        steps.append(live.step(row))
    np.testing.assert_allclose(steps, decoder.predict(x, groups=np.arange(400) >= 150), atol=1e-4)
    with pytest.raises(ValueError, match="infinity"):
        live.step(np.where(np.arange(30) == 9, np.inf, x[0]))


def test_an_output_that_never_varies_is_decoded_exactly():
    decoder = pc.MovementDecoder().fit(X[:1200], Y[:1200] * [1, 1, 0])
    assert decoder.network_weight_ > 0
    assert not decoder.predict(X[TEST])[:, 2].any()


def test_dead_channels_count_as_not_recorded(decoder):
    dead, missing = (np.where(np.arange(30) < 5, value, X[TEST]) for value in (0, np.nan))
    np.testing.assert_allclose(decoder.posterior(dead).mean[300:], decoder.predict(missing)[300:], atol=0.01)


def test_takes_more_outputs_than_a_kalman_filter_can(tmp_path):
    X, Y = recording(dims=40)
    decoder = pc.MovementDecoder().fit(X[TRAIN], Y[TRAIN])
    assert decoder.score(X[TEST], Y[TEST]) > 0.8
    assert 0.85 < decoder.posterior(X[TEST]).coverage(Y[TEST]) < 0.97
    pc.save(decoder, tmp_path / "model.h5")
    live = pc.load(tmp_path / "model.h5").stream()
    np.testing.assert_allclose([live.step(x) for x in X[:20]], decoder.predict(X[:20]), atol=1e-4)


def test_a_saved_array_that_is_cut_short_is_refused(decoder, tmp_path):
    pc.save(decoder, whole := tmp_path / "whole.h5")
    places = [
        "axes_",
        "patterns_",
        "feature_scale_",
        "signals_/weights",
        "spread_/weights",
        "experience_/gram",
    ]
    for place in [*places, "networks_/first", "networks_/second", "networks_/last"]:
        with h5py.File(whole) as file:
            array = file["model"][place][()]
        for axis in range(array.ndim):
            with h5py.File(shutil.copyfile(whole, tmp_path / "cut.h5"), "r+") as file:
                labels = dict(file["model"].pop(place).attrs)
                file["model"].create_dataset(place, data=np.delete(array, -1, axis)).attrs.update(labels)
            with pytest.raises(ValueError, match="MovementDecoder"):
                pc.load(tmp_path / "cut.h5")


def test_gradients_are_the_slopes_of_the_error():
    rng = np.random.default_rng(0)
    layers = [rng.normal(size=(2, n_in + 1, n_out)) for n_in, n_out in [(3, 4), (4, 3), (3, 2)]]
    x, y = rng.normal(size=(2, 6, 3)), rng.normal(size=(2, 6, 2))
    for k, gradient in enumerate(_gradients(layers, x, y)):

        def error(weights, k=k):
            changed = [*layers[:k], weights.reshape(layers[k].shape), *layers[k + 1 :]]
            return np.sum((_forward(changed, x)[-1] - y) ** 2) / 12

        np.testing.assert_allclose(gradient.ravel(), approx_fprime(layers[k].ravel(), error), atol=1e-4)


def test_running_means_start_anew_in_each_run():
    keep, edges = np.exp(-1 / 8), np.array([0, 5, 6, 30])
    runs = [signal.lfilter([1 - keep], [1, -keep], run, axis=0) for run in np.split(Y[:30], edges[1:-1])]
    np.testing.assert_allclose(_running_mean(Y[:30], edges, 8), np.vstack(runs), atol=1e-10)


def test_beats_a_recurrent_network_on_a_monkeys_reaches(shared_data):
    data = np.load(shared_data / "recordings/hand_long.npz")
    (X, X_test), (y, y_test) = (np.split(data[name], [12_429]) for name in "Xy")
    decoder = pc.MovementDecoder().fit(X, y)
    assert decoder.score(X_test, y_test) > 0.9  # the GRU of the benchmarks has 0.893
    assert 0.85 < decoder.posterior(X_test).coverage(y_test) < 0.95
