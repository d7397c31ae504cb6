import numpy as np
import pytest
from scipy import stats

from popcode.evaluation.intervals import mean_interval, share_interval
from popcode.evaluation.scores import scores_for
from popcode.evaluation.targets import Targets


def test_separate_rows_give_students_interval(rng):
    values = rng.normal(size=15)
    assert mean_interval(values, np.arange(15)) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )


def test_a_perfect_score_still_has_an_interval():
    low, high = share_interval(np.ones(40), np.arange(40))
    assert (low, high) == pytest.approx((0.91, 1), abs=0.01)


def clustered(rng, n_units, kind):
    """Outcomes in which five rows share most of their error."""
    units = np.arange(5 * n_units) // 5
    error = rng.normal(size=(n_units, 1))[units] + 0.3 * rng.normal(size=(len(units), 1))
    if kind == "classes":
        y = (rng.random(n_units) < 0.3).astype(int)[units]
        targets, prediction = Targets(y, y, np.arange(2)), y ^ (error[:, 0] > 0.9 - 0.6 * y)
    else:
        y = 2 * rng.normal(size=(n_units, 1))[units]
        targets, prediction = Targets(y, y, periods=(None,)), y + error
    return targets, {"row": np.arange(len(y)), "prediction": prediction}, units


@pytest.mark.parametrize("name", ["accuracy", "balanced_accuracy", "r2", "median_error", "rms_error"])
def test_intervals_hold_the_true_score_95_times_in_100(name, rng):
    kind = "classes" if "accuracy" in name else "continuous"
    targets, outcomes, _ = clustered(rng, 40_000, kind)
    score = scores_for(targets)[name]
    truth = score.value(targets, outcomes)
    low, high = np.transpose([score.interval(*clustered(rng, 80, kind)) for _ in range(400)])
    assert np.mean((low <= truth) & (truth <= high)) == pytest.approx(0.95, abs=0.035)
