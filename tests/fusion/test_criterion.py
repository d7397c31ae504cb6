import numpy as np
import pytest
from numpy.testing import assert_allclose

import popcode as pc

AUDIO, VISUAL = pc.Estimate([3, 9, 3, np.nan], 4), pc.Estimate([-2, -2, np.nan, 1], 2)


@pytest.mark.parametrize("space", [None, pc.Line(-60, 60, 601)])
def test_close_cues_are_fused_and_others_are_not(space):
    percept = pc.FixedCriterion(6, 10, 1).combine(AUDIO, VISUAL, space=space).to_frame()
    fused, alone = (
        model(10, 1).combine(AUDIO, VISUAL).to_frame() for model in (pc.ForcedFusion, pc.Segregation)
    )
    assert_allclose(percept[:1], fused[:1], atol=1e-5)
    assert_allclose(percept[1:], alone[1:], atol=1e-5)


def test_the_criterion_applies_the_short_way_around():
    percept = pc.FixedCriterion(30).combine(
        pc.Estimate([350, 300], 5), pc.Estimate(10, 5), space=pc.Circle(360, 360)
    )
    assert list(percept.p_common) == [1, 0]
    assert_allclose(np.cos(np.radians(percept.audio - [0, 300])), 1)


def test_a_fit_learns_the_criterion_with_the_least_error(tmp_path):
    rng = np.random.default_rng(0)
    y = rng.normal(0, 20, (4000, 2))
    y[::2, 1] = y[::2, 0]
    cues = [pc.Estimate(rng.normal(s, sd), sd) for s, sd in zip(y.T, (4, 2), strict=True)]
    model = pc.FixedCriterion().fitted(*cues, y)

    def error(criterion):
        return np.mean((pc.FixedCriterion(criterion).combine(*cues).to_frame()[["audio", "visual"]] - y) ** 2)

    assert error(model.criterion) <= min(map(error, range(30)))
    pc.save(model, tmp_path / "model.h5")
    assert pc.load(tmp_path / "model.h5").get_params() == model.get_params()


def test_bad_input():
    with pytest.raises(ValueError, match="criterion must be at least 0"):
        pc.FixedCriterion(-1)
    with pytest.raises(ValueError, match="needs a value for criterion"):
        pc.FixedCriterion().combine(AUDIO, VISUAL)
