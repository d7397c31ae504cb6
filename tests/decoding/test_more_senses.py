import dask.array as da
import numpy as np
import pytest

import popcode as pc

PLANE = pc.Line(-30, 30, 25) * pc.Line(-20, 20, 21)
COLUMNS = [slice(0, 36), slice(36, 72), slice(72, 108)]


@pytest.fixture(scope="module")
def world():
    """Three senses in a plane. Any two share a source on half of the trials."""
    rng = np.random.default_rng(0)
    y = rng.normal(0, [9, 6], (2400, 3, 2)).clip([-30, -20], [30, 20])
    for k in (1, 2):
        y[:, k] = y[np.arange(len(y)), rng.integers(k + 1, size=len(y))]
    tunings = [
        pc.GaussianTuning.tile(PLANE, 36, width=12, amplitude=rate, baseline=0.2) for rate in (1, 9, 4)
    ]
    populations = [pc.Population(each, pc.PoissonNoise()) for each in tunings]
    X = np.hstack([each.sample(y[:, k], random_state=rng) for k, each in enumerate(populations)])
    decoder = pc.AudiovisualDecoder(*COLUMNS[:2], pc.ContinuousDecoder(PLANE), other_columns=COLUMNS[2:])
    return decoder.fit(X[:2000], y[:2000]), X[2000:], y[2000:], populations


def test_three_senses_in_a_plane_come_near_the_ideal_observer(world):
    decoder, X, y, populations = world
    np.testing.assert_allclose(decoder.model_.sigma_p, [9, 6], rtol=0.1)
    known = [pc.ContinuousDecoder.from_population(each, PLANE, duration=1) for each in populations]
    cues = [each.posterior(X[:, own]) for each, own in zip(known, COLUMNS, strict=True)]
    ideal, apart = (pc.CausalInference(p_common, [9, 6]).combine(*cues).estimates for p_common in (0.5, 0))
    errors = [np.mean((each - y) ** 2) for each in (decoder.predict(X), ideal, apart)]
    assert errors[0] < 1.1 * errors[1] and errors[0] < 0.95 * errors[2]
    assert decoder.score(X, y) == pytest.approx(1 - np.mean((ideal - y) ** 2 / y.var(axis=0)), abs=0.03)


def test_it_saves_and_takes_a_dask_array(world, tmp_path):
    decoder, X, *_ = world
    pc.save(decoder, tmp_path / "senses.h5")
    lazy = pc.load(tmp_path / "senses.h5").predict(da.from_array(X, chunks=(150, -1)))
    np.testing.assert_allclose(lazy.compute(), decoder.percept(X).estimates)
