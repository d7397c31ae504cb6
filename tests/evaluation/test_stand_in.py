import numpy as np
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import popcode as pc
from popcode.evaluation.stand_in import tunes_itself


def test_the_result_has_the_decoders_score_and_names_what_was_tested(trials):
    test = pc.permutation_test(pc.DiscreteDecoder(), *trials, n_permutations=200)
    assert test.score == pc.cross_validate(pc.DiscreteDecoder(), *trials).to_dict()["accuracy"]
    assert test.used_stand_in
    assert "linear stand-in" in repr(test)
    assert test.statistic == pytest.approx(test.score, abs=0.08)
    assert test.p_value == (1 + np.count_nonzero(test.null >= test.statistic)) / 201 == 1 / 201
    refitted = pc.permutation_test(pc.DiscreteDecoder(), *trials, cv=2, n_permutations=2, refit=True)
    assert (refitted.used_stand_in, refitted.statistic) == (False, refitted.score)


def test_only_our_own_self_tuning_decoders_are_stood_in_for(textbook):
    class Mine(pc.DiscreteDecoder):
        pass

    ours = [
        pc.DiscreteDecoder(),
        pc.ContinuousDecoder(),
        pc.SequenceDecoder(pc.ContinuousDecoder()),
        pc.KalmanDecoder(),
    ]
    others = [textbook, Mine(), pc.DiscreteDecoder(pc.PoissonNoise()), make_pipeline(clone(ours[0]))]
    assert all(map(tunes_itself, ours))
    assert not any(map(tunes_itself, others))


def p_values(estimator, make, n_runs):
    rngs = map(np.random.default_rng, range(n_runs))
    return np.array(
        [pc.permutation_test(estimator, n_permutations=39, refit=False, **make(rng)).p_value for rng in rngs]
    )


def test_p_values_are_uniform_under_a_shared_gain(textbook):
    def make(rng):
        return {"X": rng.poisson(5 * rng.gamma(5, 0.2, (90, 1)), (90, 30)), "y": rng.permutation(90) % 3}

    assert stats.kstest(p_values(textbook, make, 80), "uniform").pvalue > 0.01


@pytest.mark.parametrize("units", ["counts", "hz"])
def test_the_length_of_a_window_is_not_a_code(textbook, units):
    def make(rng):
        y = rng.permutation(100) % 2
        duration = np.where(y, 1, 0.2) * rng.uniform(0.9, 1.1, 100)
        X = rng.poisson(duration[:, None], (100, 50)) / (duration[:, None] if units == "hz" else 1)
        return {"X": X, "y": y, "duration": duration}

    assert np.count_nonzero(p_values(textbook.set_params(units=units), make, 30) <= 0.05) <= 4


@pytest.mark.parametrize(
    ("n_neurons", "n_tuned", "effect", "gain"),
    [(300, 2, 1.3, 0), (60, 60, 0.3, 0), (60, 30, 0.45, 2), (250, 250, 2, 0)],
    ids=["two among many", "all weakly", "under shared noise", "strongly, with more neurons than trials"],
)
def test_codes_of_each_kind_are_found(textbook, n_neurons, n_tuned, effect, gain):
    def make(rng):
        y, pattern = (
            rng.permutation(100) % 2,
            rng.choice([-1, 1], n_neurons) * (np.arange(n_neurons) < n_tuned),
        )
        X = (
            rng.normal(size=(100, n_neurons))
            + gain * rng.normal(size=(100, 1))
            + effect * np.outer(y, pattern)
        )
        X[rng.random(X.shape) < 0.02] = np.nan
        return {"X": X, "y": y}

    assert np.mean(p_values(textbook, make, 6) <= 0.05) > 0.8


def test_an_angle_is_tested_around_its_circle(rng):
    space = pc.Circle(360, 24)
    y = rng.uniform(-180, 180, 200)
    X = pc.Population(pc.VonMisesTuning.tile(space, 12, baseline=1)).sample(y, 0.3, random_state=0)
    test = pc.permutation_test(pc.ContinuousDecoder(space), X, y, 2, 19, scoring="median_error")
    assert test.statistic < 20 < 70 < test.null.mean()
    assert test.p_value == 0.05


@pytest.mark.parametrize("value", [-999, 65535])
def test_an_artifact_does_not_hide_a_code(rng, textbook, value):
    y = rng.permutation(120) % 2
    X = rng.poisson(rng.uniform(4, 6, (2, 40))[y])
    clean = pc.permutation_test(textbook, X, y, n_permutations=99, refit=False)
    X[20] = value
    test = pc.permutation_test(textbook, X, y, n_permutations=99, refit=False)
    assert test.statistic == pytest.approx(clean.statistic, abs=0.06)
    assert test.p_value == 0.01
