import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from scipy.special import softmax
from scipy.stats import poisson
from scipy.stats import t as student
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold

import popcode as pc
from popcode.datasets.simulated import simulate

DATA = simulate("audiovisual", n_samples=1000)
AUDIO, VISUAL = slice(0, 20), slice(20, 40)
QUICK = pc.ContinuousDecoder(noise="poisson", smoothing=4.0, calibrate=False)
MODEL = pc.CausalInference(0.5, 15, 0)


def quick(audio=AUDIO, visual=VISUAL, decoder=QUICK, model=MODEL):
    return pc.AudiovisualDecoder(audio, visual, decoder, model)


@pytest.fixture(scope="module")
def fitted():
    return quick().fit(DATA.X, DATA.y)


@pytest.mark.parametrize("gains", [[1.0], [0.3, 1.0, 3.0]])
def test_it_is_within_three_percent_of_the_ideal_observer(gains):
    rng, points = np.random.default_rng(0), np.linspace(-60, 60, 161)
    y, gain = rng.normal(0, 12, (10_000, 2)), rng.choice(gains, (10_000, 2))
    common = rng.random(10_000) < 0.5
    y[common, 1] = y[common, 0]
    counts, likelihoods = [], []
    for k, width in enumerate([20, 10]):
        population = pc.Population(pc.GaussianTuning(np.linspace(-80, 80, 40), width, 2, 0.1))
        counts.append(population.sample(y[:, k], gain=gain[:, k], random_state=rng))
        rates = population.rates(points)
        likelihoods.append(softmax(counts[k] @ np.log(rates.T) - gain[:, [k]] * rates.sum(axis=1), axis=1))
    prior, (a, v) = softmax(-0.5 * (points / 12) ** 2), likelihoods
    posteriors = [own * prior * (other + (other @ prior)[:, None]) for own, other in [(a, v), (v, a)]]
    ideal = np.column_stack([each @ points / each.sum(axis=1) for each in posteriors])

    X = np.hstack(counts)
    decoder = pc.AudiovisualDecoder(range(40), range(40, 80)).fit(X[:6000], y[:6000])
    ours, best = (
        np.linalg.norm(each - y[6000:], axis=0) for each in (decoder.predict(X[6000:]), ideal[6000:])
    )
    assert (ours < 1.03 * best).all()
    assert decoder.model_.p_common == pytest.approx(0.5, abs=0.03)
    assert decoder.model_.sigma_p == pytest.approx(12, rel=0.05)


def test_a_cue_with_more_spikes_gets_more_weight():
    decoder = pc.AudiovisualDecoder(AUDIO, VISUAL, model=pc.ForcedFusion()).fit(DATA.X, DATA.y)
    audio, visual = DATA.populations
    heard = audio.sample(np.full(300, -5), 0.2, 2, random_state=0)
    pulls = [
        decoder.predict(np.hstack([heard, visual.sample(np.full(300, 5), 0.2, gain, random_state=1)])).mean()
        for gain in (0.1, 1.5)
    ]
    assert pulls[0] + 2 < pulls[1]


def test_a_ridge_is_learned_on_a_circle():
    rng, space = np.random.default_rng(0), pc.Circle(360, 72)
    y = rng.uniform(0, 360, (2000, 1)) + rng.normal(0, 10, (2000, 2))
    population = pc.Population(pc.VonMisesTuning.tile(space, 20, baseline=1))
    X = np.hstack([population.sample(each, 0.2, random_state=rng) for each in y.T])
    decoder = quick(decoder=pc.ContinuousDecoder(space, "poisson"), model=pc.RidgePrior()).fit(X, y)
    assert decoder.model_.sigma_o == pytest.approx(10, rel=0.1)
    assert decoder.score(X, y) > 0.98


def test_each_sense_can_have_its_own_known_tuning():
    pair = [pc.ContinuousDecoder.from_population(each, DATA.space, 0.2) for each in DATA.populations]
    expected = MODEL.combine(pair[0].posterior(DATA.X[:, AUDIO]), pair[1].posterior(DATA.X[:, VISUAL]))
    percept = quick(decoder=pair).fit(DATA.X, DATA.y).percept(DATA.X)
    pd.testing.assert_frame_equal(percept.to_frame(), expected.to_frame())


def test_columns_can_be_named_in_any_way(fitted):
    expected, mask = fitted.predict(DATA.X), np.arange(40) < 20
    names, ids = DATA.to_frame().iloc[:, 2:], pd.DataFrame(DATA.X, columns=np.arange(40)[::-1] + 1)
    for X, audio, visual in [
        (DATA.X, mask, ~mask),
        (sparse.csr_array(DATA.X), range(20), range(-20, 0)),
        (names, names.columns[AUDIO], list(names.columns[VISUAL])),
        (ids, ids.columns[AUDIO], ids.columns[VISUAL]),
        (ids, range(20), range(20, 40)),
    ]:
        decoder = quick(audio, visual).fit(X, DATA.y)
        shuffled = X.iloc[:, ::-1] if isinstance(X, pd.DataFrame) else X
        np.testing.assert_allclose(decoder.predict(shuffled), expected, atol=1e-9)


@pytest.mark.parametrize("strategy", ["averaging", "selection", "matching"])
def test_predict_in_blocks_equals_the_percept(strategy, monkeypatch):
    decoder = quick(model=pc.CausalInference(0.5, 15, 0, strategy)).fit(DATA.X, DATA.y)
    monkeypatch.setattr("popcode.decoding.audiovisual._CELLS", 121 * 300)
    seconds = np.linspace(0.5, 2, 1000)
    estimates = decoder.predict(DATA.X, seconds)
    for percept in decoder.percept(DATA.X, seconds), decoder.model_.combine(*decoder.cues(DATA.X, seconds)):
        np.testing.assert_allclose(estimates.T, [percept.audio, percept.visual], atol=1e-9)


def test_a_subclassed_model_predicts_through_its_own_combine():
    class TrustsTheEyes(pc.CausalInference):
        def combine(self, audio, visual):
            percept = super().combine(audio, visual)
            percept.audio = visual.mode
            return percept

    decoder = quick(model=TrustsTheEyes(0.5, 15, 0)).fit(DATA.X, DATA.y)
    np.testing.assert_array_equal(decoder.predict(DATA.X)[:, 0], decoder.cues(DATA.X)[1].mode)


def test_a_subclassed_decoder_predicts_through_its_own_cues():
    class Swapped(pc.AudiovisualDecoder):
        def cues(self, X, duration=None):
            return super().cues(X, duration)[::-1]

    swapped, plain = Swapped(AUDIO, VISUAL, QUICK, MODEL).fit(DATA.X, DATA.y), quick().fit(DATA.X, DATA.y)
    np.testing.assert_allclose(swapped.predict(DATA.X), plain.predict(DATA.X)[:, ::-1], atol=1e-9)


def test_a_users_noise_is_fused_exactly():
    class HeavyTailed(pc.Noise):
        counts_only = False

        def sample(self, mean, duration=1.0, random_state=None):
            return mean + np.random.default_rng(random_state).standard_t(3, np.shape(mean))

        def log_probability(self, counts, mean, duration=1.0):
            return student.logpdf(counts - mean, 3).sum(axis=-1)

    X, pair, cues = DATA.X[:50], [], []
    for population, own in zip(DATA.populations, (AUDIO, VISUAL), strict=True):
        pair.append(
            pc.ContinuousDecoder.from_population(
                pc.Population(population.tuning, HeavyTailed()), DATA.space, 0.2
            )
        )
        logs = HeavyTailed().log_probability(X[:, None, own], 0.2 * population.rates(DATA.space.points))
        cues.append(pc.Posterior.from_log_likelihood(DATA.space, logs))
    percept = quick(decoder=pair).fit(X, DATA.y[:50]).percept(X)
    pd.testing.assert_frame_equal(percept.to_frame(), MODEL.combine(*cues).to_frame())


def test_any_classifier_can_decode_the_senses():
    decoder = quick(decoder=pc.ClassifierDecoder(LinearDiscriminantAnalysis(), pc.Line(-60, 60, 25)))
    y = np.where(np.arange(1000)[:, None] < [0, 100], np.nan, DATA.y)
    decoder.fit(DATA.X[:800], y[:800], groups=np.arange(800) // 10, duration=0.2)
    assert (
        decoder.score(DATA.X[800:], y[800:])
        > quick().fit(DATA.X[:800], y[:800]).score(DATA.X[800:], y[800:]) - 0.1
    )


class KnownPoisson:
    """A likelihood with no fit, and no base class."""

    def __init__(self, population):
        self.space_, self.rates = DATA.space, population.rates(DATA.space.points)

    def log_likelihood(self, X, duration=None):
        return poisson.logpmf(X[:, None], (duration or 0.2) * self.rates).sum(axis=2)


class Regression:
    """An estimator that knows nothing of groups, durations or absent stimuli."""

    def __init__(self, space=None):
        self.space = space

    def fit(self, X, y):
        self.space_, (self.weights, squares) = self.space, np.linalg.lstsq(X, y)[:2]
        self.variance = squares / len(y)
        return self

    def log_likelihood(self, X, duration=None):
        return -((self.space_.points - (X @ self.weights)[:, None]) ** 2) / (2 * self.variance)


def expected_estimates(likelihoods, X, duration=None):
    cues = [
        pc.Posterior.from_log_likelihood(each.space_, each.log_likelihood(X[:, own], duration))
        for each, own in zip(likelihoods, (AUDIO, VISUAL), strict=True)
    ]
    return MODEL.combine(*cues).to_frame()[["audio", "visual"]]


@pytest.mark.parametrize("duration", [None, 0.4])
def test_ready_likelihoods_are_fused_as_they_are(duration):
    pair, X = [KnownPoisson(each) for each in DATA.populations], DATA.X[:100]
    decoder = quick(decoder=pair).fit(X, DATA.y[:100])
    np.testing.assert_allclose(decoder.predict(X, duration), expected_estimates(pair, X, duration), atol=1e-9)


def test_a_users_estimator_is_fitted_on_each_senses_trials():
    y, given = DATA.y.copy(), Regression()
    y[:200, 1] = np.nan
    decoder = quick(decoder=given).fit(DATA.X, y, groups=np.arange(1000) // 10)
    pair = [
        Regression(decoder.space_).fit(DATA.X[:, AUDIO], y[:, 0]),
        Regression(decoder.space_).fit(DATA.X[200:, VISUAL], y[200:, 1]),
    ]
    np.testing.assert_allclose(decoder.predict(DATA.X), expected_estimates(pair, DATA.X), atol=1e-9)
    assert vars(given) == {"space": None} and decoder.space_.covers(y[200:].ravel()).all()


def test_a_decoder_without_a_space_takes_that_of_a_ready_one():
    decoder = quick(decoder=[KnownPoisson(DATA.populations[0]), QUICK]).fit(DATA.X[:200], DATA.y[:200])
    assert decoder.visual_decoder_.space_ == DATA.space


def test_an_absent_cue_leaves_the_other_alone():
    X, y = DATA.X.astype(float), DATA.y.copy()
    X[:200, VISUAL], y[:200, 1] = np.nan, np.nan
    decoder = quick().fit(X, y)
    alone = pc.Segregation(15, 0).combine(*decoder.cues(X[:200]))
    np.testing.assert_allclose(decoder.predict(X[:200])[:, 0], alone.audio, atol=1e-9)
    assert decoder.score(X, y) > 0.5


def test_a_search_over_models_finds_the_true_one_and_can_be_saved(tmp_path):
    models = [pc.ForcedFusion(15), MODEL, pc.Segregation(15)]
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(quick(), {"model": models}, cv=KFold(2))
        search.fit(DATA.X, DATA.y, groups=np.arange(1000) // 10, duration=np.full(1000, 0.2))
    assert search.best_index_ == 1
    pc.save(search.best_estimator_, tmp_path / "model.h5")
    np.testing.assert_array_equal(pc.load(tmp_path / "model.h5").predict(DATA.X), search.predict(DATA.X))


@pytest.mark.parametrize(
    ("decoder", "y", "message"),
    [
        (quick(), DATA.y[:, 0], r"shape \(1000, 2\) or .* but has \(1000,\)"),
        (quick(), DATA.y * np.inf, "must be finite"),
        (quick(visual=slice(19, 40)), DATA.y, "these columns repeat: 19"),
        (quick(visual=[40]), DATA.y, "visual_columns must pick some of X's 40 columns"),
        (quick(audio=[]), DATA.y, "audio_columns must pick"),
        (quick(audio=["a"]), DATA.y, "audio_columns must pick"),
        (quick(model="causal"), DATA.y, "must be a fusion model"),
        (quick(decoder=pc.DiscreteDecoder()), DATA.y, "use ContinuousDecoder"),
        (
            quick(decoder=pc.KalmanDecoder()),
            DATA.y,
            "must be a ContinuousDecoder, another object with log_lik",
        ),
        (quick(decoder=[pc.ContinuousDecoder(pc.Line(-n, n)) for n in (70, 80)]), DATA.y, "the same Line"),
    ],
)
def test_mistakes_are_named(decoder, y, message):
    with pytest.raises(ValueError, match=message):
        decoder.fit(DATA.X, y)
    with pytest.raises(NotFittedError):
        decoder.predict(DATA.X)


@pytest.mark.parametrize("strategy", ["averaging", "selection"])
def test_a_dask_array_gives_a_lazy_result(strategy):
    array = pytest.importorskip("dask.array")
    decoder = quick(model=pc.CausalInference(0.5, 15, 0, strategy)).fit(DATA.X, DATA.y)
    duration = np.linspace(0.5, 2, len(DATA.X))
    lazy = decoder.predict(array.from_array(DATA.X, chunks=((300, 0, 700), (25, 15))), duration)
    percept = decoder.percept(DATA.X, duration)
    assert lazy.chunks == ((300, 700), (2,))
    np.testing.assert_allclose(lazy.compute(), np.column_stack([percept.audio, percept.visual]), atol=1e-9)


def test_the_model_sees_every_condition_of_a_design_that_repeats(monkeypatch):
    monkeypatch.setattr("popcode.decoding.audiovisual._CELLS", 121 * 400)
    same = DATA.y[:, 0] == DATA.y[:, 1]
    alternating = np.column_stack([np.flatnonzero(same)[:390], np.flatnonzero(~same)[:390]]).ravel()
    decoder = quick(model=None).fit(DATA.X[alternating], DATA.y[alternating])
    assert decoder.model_.p_common == pytest.approx(0.5, abs=0.1)
