import numpy as np
import pytest
from sklearn.model_selection import KFold

import popcode as pc


def test_errors_are_distances_along_the_maze_and_the_excerpt_is_held_out(w_maze, run_maze):
    X, y, _ = run_maze(1500)
    y = y + np.random.default_rng(0).normal(0, 2, y.shape)
    decoder = pc.ContinuousDecoder(w_maze, "poisson", smoothing=5, calibrate=False, duration=0.1)
    result = pc.cross_validate(decoder, X, y, cv=KFold(3))
    probability = np.vstack(
        [decoder.fit(X[a], y[a]).posterior(X[b]).probability for a, b in KFold(3).split(X)]
    )
    posterior, scores = pc.Posterior(w_maze, probability), result.scores
    errors, of_mode = w_maze.distance(posterior.mean, y), w_maze.distance(posterior.mode, y)
    np.testing.assert_allclose(result.predictions[["error", "sd"]].T, [errors, posterior.sd], atol=1e-9)
    assert scores.loc["median_error", "value"] == pytest.approx(np.median(of_mode))
    least = (w_maze.distance(y[:, None], w_maze.points) ** 2).mean(axis=0).min()
    assert scores.loc["rms_error", "chance"] == pytest.approx(least**0.5)
    assert scores.loc["r2", "value"] == pytest.approx(1 - np.mean(errors**2) / least)

    rows, kept, truth = result.excerpt
    assert len(rows) == 400 and rows[0] >= 500 and rows[-1] < 1000
    np.testing.assert_allclose(kept.probability, probability[rows])
    np.testing.assert_array_equal(truth, y[rows])

    for refit in True, False:
        assert pc.permutation_test(decoder, X, y, cv=2, n_permutations=9, refit=refit).p_value == 0.1
    with pytest.raises(ValueError, match="other units"):
        pc.cross_validate(decoder, X, 10 * y)
