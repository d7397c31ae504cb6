"""The linear models against matrix algebra. tests/observers holds every model to Monte Carlo too."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from popcode.kernels.reports import linear_reports

GIVEN = {"audio": 8, "visual": -3, "audio_gain": 1.2, "sigma_a": 6, "sigma_v": 2, "mu_p": 1, "sigma_p": 9}
GIVEN |= {"sigma_d": 15, "sigma_o": 3, "sigma_motor": 0.5, "criterion": 2}
CELLS = np.array([[0, 0, 0, 2], [1, 0, 2, 3], [2, 0, 3, 4]])
SPANS = np.array([[-np.inf, 2], [2, 4], [-1, -1], [1, 1]])


@pytest.mark.parametrize(
    ("p_common", "prior"),
    [(np.nan, np.array([[234, 216], [216, 234]]) / 2), (1, np.full((2, 2), 81)), (0, 81 * np.eye(2))],
    ids=["ridge", "forced", "segregation"],
)
def test_a_linear_models_reports_are_gaussian(p_common, prior):
    noise = np.diag([36, 4])
    gain = prior @ np.linalg.inv(prior + noise)
    mean, covariance = 1 + gain @ [1.2 * 8 - 1, -3 - 1], gain @ noise @ gain.T
    sd, gap = np.sqrt(np.diag(covariance) + 0.25), np.array([1, -1])
    same = p_common
    if is_ridge := bool(np.isnan(p_common)):
        same = np.diff(norm.cdf([-2, 2], gap @ mean, np.sqrt(gap @ covariance @ gap))).item()
    expected = [*np.diff(norm.cdf([-np.inf, 2, 4], mean[0], sd[0])), norm.pdf(-1, mean[1], sd[1]), same]

    given = GIVEN | {"p_common": p_common}
    tables, out = np.array([[tuple(given.values())]], [(name, float) for name in given]), np.empty((1, 4))
    linear_reports(is_ridge, False, tables, CELLS, SPANS, out)
    assert_allclose(out[0], expected, rtol=1e-8)
