import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

import popcode as pc
from popcode.decoding.streaming import StatelessStream

X = pd.DataFrame(np.random.default_rng(0).poisson(3, (30, 3)), columns=["a", "b", "c"])
MODEL = Ridge().fit(X, X.to_numpy() @ [[1, 0], [2, 1], [0, 3]])


def test_one_bin_gives_one_estimate_and_a_chunk_gives_rows():
    live, expected = StatelessStream(MODEL), MODEL.predict(X)
    for one in (X.to_numpy()[0], X.to_numpy()[0].tolist(), X.to_numpy(np.float32)[0]):
        np.testing.assert_allclose(live.step(one), expected[0], strict=True)
    for n in (0, 1, 7):
        np.testing.assert_allclose(live.step(X.to_numpy()[:n]), expected[:n], strict=True)


def test_labels_are_matched():
    live, shuffled = StatelessStream(MODEL), X[["c", "a", "b"]]
    np.testing.assert_allclose(live.step(shuffled), MODEL.predict(X))
    np.testing.assert_allclose(live.step(shuffled.iloc[4]), MODEL.predict(X)[4])


@pytest.mark.parametrize(
    ("x", "message"),
    [(np.ones(2), "expecting 3"), (np.array([1, np.inf, 1]), "infinity"), (X[["a", "b"]].iloc[0], "'c'")],
)
def test_a_wrong_bin_is_refused(x, message):
    with pytest.raises(ValueError, match=message):
        StatelessStream(MODEL).step(x)


def test_a_stream_needs_a_fit():
    with pytest.raises(NotFittedError):
        StatelessStream(Ridge())


class Nearest:
    def __init__(self, space):
        self.space_ = space

    def log_likelihood(self, X, duration=None):
        return -((np.asarray(X["a"])[:, None] - np.arange(3)) ** 2)


def test_a_bare_likelihood_gets_bins_as_they_came():
    live = StatelessStream(Nearest(pc.Categories(["none", "one", "more"])))
    expected = np.array(["none", "one", "more"])[X["a"].clip(upper=2)]
    assert live.step(X.iloc[0]) == expected[0]
    for n in (0, 7):
        np.testing.assert_array_equal(live.step(X[:n]), expected[:n])
    on_line = Nearest(pc.Line(0, 2, 3))
    np.testing.assert_allclose(
        StatelessStream(on_line).step(X), pc.Posterior.from_likelihood(on_line, X).mean
    )
