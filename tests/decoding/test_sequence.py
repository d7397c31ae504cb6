import copy
import pickle
import tracemalloc

import h5py
import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from scipy.special import logsumexp, softmax
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import popcode as pc

SPACE, WALK = pc.Circle(360, 60), pc.RandomWalk(8)
POPULATION = pc.Population(pc.VonMisesTuning.tile(SPACE, 20, baseline=1))
SINGLE = pc.ContinuousDecoder.from_population(POPULATION, SPACE, duration=0.02)
HEADING = WALK.sample(SPACE, 6000, random_state=0)
COUNTS = POPULATION.sample(HEADING, 0.02, random_state=0)


def learner(**settings):
    return pc.SequenceDecoder(pc.ContinuousDecoder(SPACE, "poisson", duration=0.02), **settings)


@pytest.fixture(scope="module")
def fitted():
    return learner().fit(COUNTS[:3000], HEADING[:3000])


def dense_in_logs(space, sd, log_likelihood):
    """The filter and the smoother of a Gaussian walk with none of its tails cut."""
    steps = -0.5 * (space.difference(space.points, space.points[:, None]) / sd) ** 2
    steps -= logsumexp(steps, axis=1, keepdims=True)
    past, future = log_likelihood.copy(), np.zeros_like(log_likelihood)
    for t in range(1, len(past)):
        past[t] += logsumexp(past[t - 1][:, None] + steps, axis=0)
        future[-1 - t] = logsumexp(steps + log_likelihood[-t] + future[-t], axis=1)
    return softmax(past, axis=1), softmax(past + future, axis=1)


@pytest.mark.parametrize("path", [[60] * 30, [60] * 15 + [240] * 15, [60] * 12 + [150] * 6 + [60] * 12])
@pytest.mark.parametrize("duration", [0.05, 1.0])
def test_posteriors_are_exact_even_if_the_stimulus_leaps_far_outside_the_band(path, duration):
    space = pc.Circle(360, 180)
    single = pc.ContinuousDecoder.from_population(POPULATION, space, duration)
    X = POPULATION.sample(path, duration, random_state=0)
    for smooth, expected in enumerate(dense_in_logs(space, 6, single.log_likelihood(X))):
        decoder = pc.SequenceDecoder.from_parts(single, pc.RandomWalk(6), bool(smooth))
        np.testing.assert_allclose(decoder.posterior(X).probability, expected, atol=1e-9)
    best = decoder.most_likely_path(X)
    assert space.distance(best[1:], best[:-1]).max() < 170  # a Gaussian walk never crosses in one step


@pytest.mark.parametrize("smooth", [False, True])
def test_evidence_beyond_the_range_of_floats_wins_over_the_walk(smooth):
    space, path = pc.Line(0, 100, 101), np.repeat([10.0, 90.0, 20.0], 4)
    population = pc.Population(pc.GaussianTuning.tile(space, 200, amplitude=200))
    single = pc.ContinuousDecoder.from_population(population, space)
    decoder, X = (
        pc.SequenceDecoder.from_parts(single, pc.RandomWalk(0.5), smooth),
        population.sample(path, random_state=0),
    )
    np.testing.assert_allclose(decoder.predict(X), path, atol=1)
    np.testing.assert_allclose(decoder.most_likely_path(X), path, atol=1)


def test_a_point_never_visited_stays_impossible():
    single = pc.ContinuousDecoder.from_tuning_curves([[10, np.nan, 2], [2, np.nan, 10]], pc.Line(0, 2, 3))
    posterior = pc.SequenceDecoder.from_parts(single, pc.RandomWalk(1)).posterior(np.zeros((4, 2)))
    np.testing.assert_allclose(posterior.probability, [[0.5, 0, 0.5]] * 4)


@pytest.mark.parametrize("method", ["predict", "most_likely_path"])
def test_runs_do_not_leak(fitted, method):
    decode, X = getattr(fitted, method), COUNTS[3000:3090]
    alone = np.concatenate([decode(part) for part in np.split(X, 3)])
    np.testing.assert_allclose(decode(X, groups=np.repeat(["a", "b", "a"], 30)), alone)


def test_the_epochs_of_a_tsdframe_are_its_runs(fitted):
    nap = pytest.importorskip("pynapple")
    X = nap.TsdFrame(np.r_[0:30, 100:130], COUNTS[:60], time_support=nap.IntervalSet([0, 100], [30, 130]))
    np.testing.assert_allclose(fitted.predict(X), fitted.predict(COUNTS[:60], np.repeat([0, 1], 30)))


def test_a_stream_gives_the_causal_batch_result_for_any_chunking(fitted):
    X, live = COUNTS[3000:3060], fitted.stream()
    expected = learner(smooth=False).fit(COUNTS[:3000], HEADING[:3000]).posterior(X)
    np.testing.assert_allclose([live.step(x) for x in X], expected.mean)
    np.testing.assert_allclose(live.posterior.probability, expected.probability[-1:])
    live.reset()
    np.testing.assert_allclose(np.concatenate([live.step(x) for x in np.split(X, [1, 1, 17])]), expected.mean)


@pytest.mark.parametrize("smooth", [False, True])
def test_a_fit_is_nearly_ideal_and_calibrated(fitted, smooth):
    X, y = COUNTS[3000:], HEADING[3000:]
    ideal = pc.SequenceDecoder.from_parts(SINGLE, WALK, smooth).posterior(X)
    learned = pickle.loads(pickle.dumps(fitted)).set_params(smooth=smooth).posterior(X)
    assert learned.log_density(y).mean() > ideal.log_density(y).mean() - 0.06
    assert learned.coverage(y) == pytest.approx(0.9, abs=0.03)


def test_errors_that_last_for_many_bins_are_calibrated():
    felt = HEADING + np.random.default_rng(0).normal(0, 20, 600).repeat(10)
    X = POPULATION.sample(felt, 0.1, random_state=0)
    decoder = learner(dynamics=WALK).fit(X[:3000], HEADING[:3000])
    naive = pc.SequenceDecoder.from_parts(decoder.decoder_, WALK)
    assert naive.posterior(X[3000:]).coverage(HEADING[3000:]) < 0.7
    assert decoder.posterior(X[3000:]).coverage(HEADING[3000:]) == pytest.approx(0.9, abs=0.04)


def test_learned_momentum_beats_the_best_random_walk():
    heading = 400 * np.sin(np.arange(6000) / 40)
    X = POPULATION.sample(heading, 0.02, random_state=0)
    errors = [
        SPACE.distance(decoder.predict(X[3000:]), heading[3000:]).mean()
        for decoder in [learner().fit(X[:3000], heading[:3000])]
        + [pc.SequenceDecoder.from_parts(SINGLE, pc.RandomWalk(sd)) for sd in (5, 7, 10, 14)]
    ]
    assert errors[0] < 0.95 * min(errors[1:])


def test_lost_tracking_and_missing_neurons_are_bridged():
    X, y = COUNTS[:1500].astype(float), HEADING[:1500].copy()
    X[100:105], X[:, 3], y[500:800] = np.nan, np.nan, np.nan
    decoder = learner().fit(X, y)
    sd = decoder.posterior(X).sd
    assert decoder.score(X, HEADING[:1500]) > 0.9
    assert sd[102] > sd[95]


@pytest.mark.parametrize("smooth", [False, True])
def test_every_form_of_input_gives_the_same_estimates(smooth, tmp_path, monkeypatch):
    monkeypatch.setattr("popcode.core.activity.BLOCK_CELLS", 20 * 700)
    decoder, X = pc.SequenceDecoder.from_parts(SINGLE, WALK, smooth), COUNTS[:4000]
    seconds = np.random.default_rng(0).uniform(0.01, 0.03, 4000)
    expected = decoder.posterior(X, duration=seconds).mean
    np.save(tmp_path / "x.npy", X)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        forms = (
            file.create_dataset("X", data=X),
            np.load(tmp_path / "x.npy", mmap_mode="r"),
            sparse.csr_array(X),
        )
        for form in forms:
            np.testing.assert_allclose(decoder.predict(form, duration=seconds), expected)


def test_a_dask_array_gives_a_lazy_result_that_can_be_sent_to_a_worker(fitted):
    result = fitted.predict(pytest.importorskip("dask.array").from_array(COUNTS[:500], chunks=(200, 7)))
    sent = pickle.loads(pytest.importorskip("cloudpickle").dumps(result))
    np.testing.assert_allclose(sent.compute(), fitted.predict(COUNTS[:500]))


def test_columns_are_matched_by_label():
    table = pd.DataFrame(COUNTS[:500], columns=np.arange(20) * 3)
    decoder = learner().fit(table, HEADING[:500])
    np.testing.assert_allclose(decoder.predict(table.iloc[:, ::-1]), decoder.predict(table))


def test_an_hour_of_short_bins_needs_little_more_memory_than_its_result():
    decoder, X = pc.SequenceDecoder.from_parts(SINGLE, WALK), np.tile(COUNTS.astype(np.uint8), (60, 1))
    decoder.predict(X[:10])
    size = 8 * len(X) * SPACE.size
    tracemalloc.start()
    try:
        estimates, peak_of_predict = decoder.predict(X), tracemalloc.get_traced_memory()[1]
        posterior, peak = decoder.posterior(X), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_of_predict < 0.1 * size
    assert peak < 1.1 * size
    np.testing.assert_allclose(posterior[-5000:].mean, estimates[-5000:])
    np.testing.assert_allclose(estimates[-5000:], decoder.predict(COUNTS)[1000:])


def test_the_posterior_can_be_fused_without_its_prior(fitted):
    posterior = fitted.posterior(COUNTS[:20])
    again = pc.Posterior.from_log_likelihood(SPACE, posterior.log_likelihood, fitted.decoder_.prior_)
    np.testing.assert_allclose(again.probability, posterior.probability)


def test_a_saved_decoder_predicts_the_same(fitted, tmp_path):
    for decoder in fitted, pc.SequenceDecoder.from_parts(SINGLE, WALK):
        expected = decoder.predict(COUNTS[:50])
        pc.save(decoder, tmp_path / "model.h5")
        np.testing.assert_array_equal(pc.load(tmp_path / "model.h5").predict(COUNTS[:50]), expected)


def test_groups_and_duration_are_routed_through_a_search_over_a_pipeline():
    order = np.arange(1200).reshape(-1, 20)[np.random.default_rng(0).permutation(60)].ravel()
    X, y, metadata = COUNTS[order], HEADING[order], {"groups": order // 20, "duration": np.full(1200, 0.02)}
    decoder = pc.SequenceDecoder(pc.ContinuousDecoder(SPACE, "poisson", calibrate=False), pc.RandomWalk(1))
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(FunctionTransformer(), decoder)
        search = GridSearchCV(pipeline, {"sequencedecoder__dynamics__sd": [0.5, 8, 100]}, cv=KFold(2))
        search.fit(X, y, **metadata)
    decoder.set_params(dynamics__sd=8).fit(X[600:], y[600:], order[600:] // 20, 0.02)
    assert search.best_index_ == 1
    expected = decoder.score(X[:600], y[:600], groups=order[:600] // 20, duration=0.02)
    assert search.cv_results_["split0_test_score"][1] == pytest.approx(expected)


def test_it_is_a_scikit_learn_estimator():
    in_order = dict.fromkeys(
        ["check_methods_sample_order_invariance", "check_methods_subset_invariance"], "rows are time bins"
    )
    check_estimator(pc.SequenceDecoder(), expected_failed_checks=in_order, on_skip=None)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: pc.SequenceDecoder().predict(COUNTS), NotFittedError, "not fitted"),
        (lambda: pc.SequenceDecoder.from_parts(pc.ContinuousDecoder(), WALK), NotFittedError, "not fitted"),
        (lambda: pc.SequenceDecoder.from_parts(SINGLE, None), ValueError, "use fit"),
        (lambda: pc.SequenceDecoder.from_parts(SINGLE, 3.0), ValueError, "must be a RandomWalk"),
        (lambda: pc.SequenceDecoder.from_parts(SINGLE, pc.RandomWalk([1, 2])), ValueError, "each axis"),
        (
            lambda: pc.SequenceDecoder(pc.DiscreteDecoder()).fit(COUNTS, HEADING),
            ValueError,
            "ContinuousDecoder",
        ),
        (lambda: pc.SequenceDecoder(pc.KalmanDecoder()).fit(COUNTS, HEADING), ValueError, "log_likelihood"),
        (lambda: pc.SequenceDecoder.from_parts(SINGLE, np.eye(60)), ValueError, r"Transitions\(matrix\)"),
        (lambda: learner(smooth="yes").fit(COUNTS, HEADING), ValueError, "True or False"),
        (lambda: pc.SequenceDecoder.from_parts(SINGLE, WALK).predict(COUNTS, [0, 1]), ValueError, "groups"),
        (lambda: pc.SequenceDecoder.from_parts(SINGLE, WALK).predict(-COUNTS), ValueError, "Negative"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_real_track_is_decoded_better_than_bin_by_bin(shared_data):
    data = np.load(shared_data / "recordings" / "place_track.npz")
    X, y, runs = data["X"], data["y"], data["groups"]
    decoder = pc.SequenceDecoder(pc.ContinuousDecoder(pc.Line(0, 430, 120), duration=0.2))
    posterior = decoder.fit(X[:1200], y[:1200], runs[:1200]).posterior(X[1200:], runs[1200:])
    alone = decoder.decoder_.posterior(X[1200:])
    assert np.median(abs(posterior.mode - y[1200:])) < 0.7 * np.median(abs(alone.mode - y[1200:]))


def test_predict_gives_the_posteriors_sd(fitted):
    posterior = fitted.posterior(COUNTS[:300])
    np.testing.assert_allclose(fitted.predict(COUNTS[:300], return_std=True), [posterior.mean, posterior.sd])


@pytest.mark.parametrize("groups", [[0], [0, 0], [0, 1, 2], [0, 0, 0, 1, 2, 2]], ids=str)
@pytest.mark.parametrize("smooth", [False, True])
def test_a_few_bins_get_what_they_would_in_a_long_series(fitted, groups, smooth):
    decoder, n = copy.copy(fitted).set_params(smooth=smooth), len(groups)
    longer = COUNTS[:40], np.r_[groups, [9] * (40 - n)]
    np.testing.assert_allclose(
        decoder.posterior(COUNTS[:n], groups).probability,
        decoder.posterior(*longer).probability[:n],
        atol=1e-9,
    )
    np.testing.assert_array_equal(
        decoder.most_likely_path(COUNTS[:n], groups), decoder.most_likely_path(*longer)[:n]
    )


def test_the_dynamics_of_a_very_long_path_come_from_stretches_of_it(monkeypatch):
    monkeypatch.setattr("popcode.dynamics.learning._MOST_STEPS", 2560)
    walk = learner().fit(COUNTS, np.where(np.arange(6000) < 2000, np.nan, HEADING)).dynamics_
    assert walk.sd.ravel() == pytest.approx([8], rel=0.05)
    assert walk.jump < 0.002
