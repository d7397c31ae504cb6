import numpy as np
import pytest
from scipy import stats

import popcode as pc

S = np.linspace(-170, 170, 23)
PREFERRED = np.array([-40.0, 5, 90])
OFFSET = S[:, None] - PREFERRED
CURVES = [
    (pc.GaussianTuning(PREFERRED, 30, 20, 2), 2 + 20 * stats.norm.pdf(OFFSET / 30) / stats.norm.pdf(0)),
    (
        pc.VonMisesTuning(PREFERRED, 3, 20, 2, period=180),
        2 + 20 * stats.vonmises.pdf(np.radians(2 * OFFSET), 3) / stats.vonmises.pdf(0, 3),
    ),
    (pc.CosineTuning(PREFERRED, 20, 7, period=360), np.clip(7 + 20 * np.cos(np.radians(OFFSET)), 0, None)),
    (pc.SigmoidTuning(PREFERRED, 30, 20, 2), 2 + 20 * stats.logistic.cdf(OFFSET / 30)),
]


@pytest.mark.parametrize(("tuning", "expected"), CURVES)
def test_rates_and_slopes(tuning, expected):
    np.testing.assert_allclose(tuning.rates(S), expected, atol=1e-12)
    np.testing.assert_allclose(
        tuning.slopes(S), (tuning.rates(S + 1e-5) - tuning.rates(S - 1e-5)) / 2e-5, atol=1e-7
    )


def test_tiling_covers_a_space_evenly():
    circle, plane = pc.Circle(360), pc.Line(0, 1) * pc.Line(0, 1)
    for kind in (pc.VonMisesTuning, pc.CosineTuning):
        assert np.ptp(kind.tile(circle, 24).rates(circle.points).sum(axis=1)) < 1e-6
    fields = pc.GaussianTuning.tile(plane, 25, amplitude=9)
    np.testing.assert_allclose(fields.rates(plane.with_points(5).points).diagonal(), 9)
    np.testing.assert_array_equal(
        np.sign(pc.SigmoidTuning.tile(pc.Line(0, 1), 4).slopes(0.5)), [[1, -1, 1, -1]]
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pc.GaussianTuning([0, 1], 0, 1), "width must be finite and above 0"),
        (lambda: pc.GaussianTuning([0, 1], [1, 2, 3], 1), r"width \(3,\)"),
        (lambda: pc.GaussianTuning(0, 1, -5, 1), "firing rate"),
        (lambda: pc.GaussianTuning(0, 1, 1).rates([np.nan]), "got nan"),
        (lambda: pc.GaussianTuning(0, 1, 1).rates(np.ones((3, 2))), r"\(samples,\)"),
        (lambda: pc.GaussianTuning.tile(pc.Circle(360), 8), "tiles a Line"),
    ],
)
def test_bad_tuning(make, message):
    with pytest.raises(ValueError, match=message):
        make()
