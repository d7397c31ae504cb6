"""Against matrix algebra, and a plain sum over a fine grid of the two cues."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal, norm

from popcode.kernels import percepts
from popcode.kernels.lookup import Lookup
from popcode.kernels.mixture import ANSWER
from popcode.kernels.reports import CELL, gaussian_reports, tabulated_reports

Z = np.linspace(-6, 6, 601)
WEIGHTS = np.outer(norm.pdf(Z), norm.pdf(Z)) * (Z[1] - Z[0]) ** 2
MOTOR, POINTED = 1.0, [2.0, -1.0]
# Audio below 1.5; visual at -1; both reports, without a judgment and with "same"; "same" alone
CELLS = np.array(
    [
        (0, 0, -1, 0, 0, 1, 1),
        (0, 1, -1, 0, 1, 2, 2),
        (0, 0, 1, 0, 2, 3, 3),
        (0, 0, 1, 1, 3, 3, 4),
        (0, -1, -1, 1, 4, 4, 5),
    ],
    CELL,
)
ANSWERS = np.zeros(5, ANSWER)
ANSWERS["low"], ANSWERS["high"] = [[-np.inf, 0], [-1, 0], *[POINTED] * 3], [[1.5, 0], [-1, 0], *[POINTED] * 3]


def situation(**values):
    at = np.zeros((1, 1), percepts.SITUATION)
    for name, value in (
        values | {"sd_a": values["a"] ** 0.5, "sd_v": values["v"] ** 0.5, "sigma_motor": MOTOR}
    ).items():
        at[name] = value
    return at


@pytest.mark.parametrize(("o", "d"), [(9, 225), (0, 162), (81, 81)], ids=["ridge", "forced", "segregation"])
def test_a_linear_models_reports_are_gaussian(o, d):
    noise, prior = np.diag([36, 4]), np.array([[d + o, d - o], [d - o, d + o]]) / 2
    gain = prior @ np.linalg.inv(prior + noise)
    mean, covariance = 1 + gain @ [4 - 1, -3 - 1], gain @ noise @ gain.T
    sd, gap = np.sqrt(np.diag(covariance) + MOTOR**2), np.array([1, -1])
    same = np.diff(norm.cdf([-2, 2], gap @ mean, np.sqrt(abs(gap @ covariance @ gap)) + 1e-12)).item()
    both = multivariate_normal(mean, covariance + MOTOR**2 * np.eye(2)).pdf(POINTED)

    at = situation(
        mean_a=4, mean_v=-3, a=36, v=4, p=81, mu_p=1, o=o, d=d, is_linear=1, same_low=-2, same_high=2
    )
    out = np.zeros((1, 5))
    gaussian_reports(percepts.ALWAYS, percepts.GAP, False, False, at, CELLS, ANSWERS, out)
    assert_allclose(
        out[0, [0, 1, 2, 4]],
        [norm.cdf(1.5, mean[0], sd[0]), norm.pdf(-1, mean[1], sd[1]), both, same],
        rtol=1e-8,
    )


@pytest.mark.parametrize("rule", [percepts.AVERAGING, percepts.SELECTION, percepts.MATCHING])
@pytest.mark.parametrize("trial", [(9.0, -4.0, 80.0, 5.0, 150.0, 0.3), (-2.0, 3.0, 2.0, 4.0, 4.0, 0.6)])
def test_each_strategys_distribution(trial, rule):
    s_a, s_v, a, v, p, p_common = trial
    x_a, x_v, D = s_a + a**0.5 * Z[:, None], s_v + v**0.5 * Z, a * v + a * p + v * p
    one = np.exp(-((x_v - x_a) ** 2 * p + x_v**2 * a + x_a**2 * v) / (2 * D)) / (2 * np.pi * np.sqrt(D))
    two = norm.pdf(x_a, 0, np.sqrt(a + p)) * norm.pdf(x_v, 0, np.sqrt(v + p))
    c = p_common * one / (p_common * one + (1 - p_common) * two)
    fused = np.array([(x_a / a + x_v / v) / (1 / a + 1 / v + 1 / p)] * 2)
    alone = np.array(np.broadcast_arrays(x_a * p / (a + p), x_v * p / (v + p)))
    if rule == percepts.AVERAGING:
        fused = alone = c * fused + (1 - c) * alone
    same = c if rule == percepts.MATCHING else c > 0.5

    def answers(estimates, says_same):
        audio, visual = (norm.pdf(report, own, MOTOR) for report, own in zip(POINTED, estimates, strict=True))
        return np.array(
            [
                norm.cdf(1.5, estimates[0], MOTOR),
                visual,
                audio * visual,
                audio * visual * says_same,
                0 * c + says_same,
            ]
        )

    expected = (WEIGHTS * (same * answers(fused, 1) + (1 - same) * answers(alone, 0))).sum(axis=(1, 2))
    threshold = np.log((1 - p_common) / p_common)
    at = situation(mean_a=s_a, mean_v=s_v, a=a, v=v, p=p, d=2 * p)
    at["fuse_low"], at["fuse_high"], at["same_low"], at["same_high"] = threshold, np.inf, threshold, np.inf
    out = np.zeros((2, 5))
    gaussian_reports(rule, percepts.LOG_RATIO, False, False, at, CELLS, ANSWERS, out[:1])
    corner, steps = np.array([x_a[0, 0], x_v[0]]), (Z[1] - Z[0]) * np.sqrt([a, v])
    table = Lookup(np.array([np.log(one / two), *fused, *alone]), corner, steps)
    tabulated_reports(rule, table, 0.0, table, False, at[0], CELLS, ANSWERS, out[1])
    assert_allclose(out, [expected] * 2, atol=5e-4)
    assert_allclose(out[:, 2], expected[2], rtol=0.02)
