import numpy as np
import pytest
from scipy import special, stats
from sklearn.metrics import r2_score

import popcode as pc

LINE, CIRCLE, PLANE = pc.Line(-30, 30, 61), pc.Circle(360, 72), pc.Line(0, 1, 20) * pc.Line(0, 1, 16)
TUNINGS = {
    LINE: pc.GaussianTuning.tile(LINE, 24, baseline=1),
    CIRCLE: pc.VonMisesTuning.tile(CIRCLE, 24, baseline=1),
    PLANE: pc.GaussianTuning.tile(PLANE, 25, width=0.2, baseline=1),
}


def simulate(space, n_rows, noise=None, seed=0):
    rng = np.random.default_rng(seed)
    y = space.from_columns(
        np.column_stack([rng.uniform(*axis.edges[[0, -1]], n_rows) for axis in space.axes])
    )
    pop = pc.Population(TUNINGS[space], noise)
    return pop, pop.sample(y, 0.2, random_state=seed), y


@pytest.mark.parametrize(
    ("space", "noise"),
    [
        (LINE, None),
        (CIRCLE, None),
        (PLANE, None),
        (LINE, pc.NegativeBinomialNoise(2)),
        (LINE, pc.GaussianNoise(4, 0.3)),
    ],
)
def test_defaults_come_near_the_decoder_that_knows_the_truth(space, noise):
    pop, X, y = simulate(space, 7000, noise)
    learned = pc.ContinuousDecoder(space, duration=0.2).fit(X[:4000], y[:4000]).posterior(X[4000:])
    ideal = pc.ContinuousDecoder.from_population(pop, space, 0.2).posterior(X[4000:])
    assert learned.log_density(y[4000:]).mean() > ideal.log_density(y[4000:]).mean() - 0.05
    assert learned.coverage(y[4000:]) == pytest.approx(0.9, abs=0.025)


def test_no_smoothing_gives_each_points_mean():
    _, X, y = simulate(LINE, 3000)
    y = np.rint(y).clip(None, 20)
    means = np.array([X[y == s].mean(axis=0) for s in LINE.points[:51]]).clip(2e-5)
    expected = special.softmax(stats.poisson.logpmf(X[:50, None], means).sum(axis=2), axis=1)
    decoder = pc.ContinuousDecoder(
        LINE, "poisson", prior="uniform", smoothing=0, calibrate=False, duration=0.2
    )
    np.testing.assert_allclose(
        decoder.fit(X, y).posterior(X[:50]).probability, np.pad(expected, [(0, 0), (0, 10)]), atol=1e-10
    )


def test_a_fine_grid_gives_the_same_curves():
    _, X, y = simulate(LINE, 2000)
    coarse, fine = (
        pc.ContinuousDecoder(pc.Line(-30, 30, n), "poisson", smoothing=3, calibrate=False).fit(X, y).rates_
        for n in (301, 601)
    )
    np.testing.assert_allclose(fine[:, ::2], coarse, rtol=0.05)


@pytest.mark.parametrize("estimate", ["mean", "median", "mode"])
@pytest.mark.parametrize("space", TUNINGS)
def test_predict_and_stream_summarize_the_posterior(space, estimate):
    pop, X, _ = simulate(space, 3000)
    decoder = pc.ContinuousDecoder.from_population(pop, space, 0.2, estimate=estimate)
    expected = getattr(decoder.posterior(X), estimate)
    np.testing.assert_allclose(decoder.predict(X), expected, atol=1e-9)
    np.testing.assert_allclose(decoder.stream().step(X[7]), expected[7], atol=1e-9)


def test_score_is_r_squared_with_wrapped_errors():
    pop, X, y = simulate(PLANE, 300)
    decoder = pc.ContinuousDecoder.from_population(pop, PLANE, 0.2)
    assert decoder.score(X, y) == pytest.approx(r2_score(y, decoder.predict(X)))
    pop, X, y = simulate(CIRCLE, 300)
    decoder = pc.ContinuousDecoder.from_population(pop, CIRCLE, 0.2)
    assert decoder.score(X, y - 720) == pytest.approx(decoder.score(X, y))
    assert decoder.score(X, y) > 0.98


def test_trials_sorted_by_stimulus_are_calibrated_too():
    _, X, y = simulate(LINE, 4000)
    order = np.argsort(y[:1500])
    post = pc.ContinuousDecoder(LINE).fit(X[order], y[order]).posterior(X[1500:])
    assert post.coverage(y[1500:]) == pytest.approx(0.9, abs=0.03)


def test_rows_without_a_target_are_left_out_and_counted():
    _, X, y = simulate(LINE, 600)
    lost = np.where(np.arange(600) < 100, np.nan, y)
    decoder = pc.ContinuousDecoder().fit(X, lost)
    assert decoder.n_without_target_ == 100
    np.testing.assert_allclose(
        decoder.predict(X), pc.ContinuousDecoder().fit(X[100:], y[100:]).predict(X), atol=1e-6
    )


def test_a_real_recording(shared_data):
    with np.load(shared_data / "recordings" / "head_direction.npz") as data:
        X, y = data["X"], data["y"]
    post = (
        pc.ContinuousDecoder(pc.Circle(2 * np.pi), duration=0.2).fit(X[:5000], y[:5000]).posterior(X[5000:])
    )
    assert 0.85 < post.coverage(y[5000:]) < 0.95
    assert np.degrees(np.median(post.space.distance(post.mode, y[5000:]))) < 27.2  # pynapple's


@pytest.mark.parametrize("n_bins", [24, 25])
def test_pynapples_curves_from_minus_pi_give_its_estimates(n_bins, tmp_path):
    nap = pytest.importorskip("pynapple")
    circle, time = pc.Circle(2 * np.pi, n_bins), np.arange(3000) * 0.1
    heading = np.random.default_rng(0).uniform(-np.pi, np.pi, len(time))
    X = pc.Population(pc.VonMisesTuning.tile(circle, 16, baseline=3)).sample(heading, 0.1, random_state=0)
    counts = nap.TsdFrame(t=time, d=X)
    curves = 10 * nap.compute_tuning_curves(counts, nap.Tsd(time, heading), n_bins, range=(-np.pi, np.pi))
    expected = nap.decode_bayes(curves, counts, counts.time_support, 0.1)[0].values
    pc.save(
        pc.ContinuousDecoder.from_tuning_curves(curves, circle, 0.1, estimate="mode"), tmp_path / "model.h5"
    )
    assert circle.distance(pc.load(tmp_path / "model.h5").predict(counts), expected).max() < 1e-5
    with pytest.raises(ValueError, match="bin centers run from -3"):
        pc.ContinuousDecoder.from_tuning_curves(curves, pc.Circle(360, n_bins))
