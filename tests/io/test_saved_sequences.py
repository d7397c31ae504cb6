"""Saved sequence and movement decoders: they come back the same, or are refused."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import popcode as pc

RNG = np.random.default_rng(0)
Y = np.sin(np.arange(300)[:, None] / [5, 7.3])
X = RNG.poisson(np.exp(Y @ RNG.normal(0, 0.5, (2, 6))))
SIDE, LINE = np.where(Y[:, 0] > 0, "up", "down"), pc.Line(-1, 1, 5)
MATRIX = np.array([[0.9, 0.1], [0, 1]])


def over_classes(dynamics):
    return pc.SequenceDecoder(pc.DiscreteDecoder("poisson", cv=2), dynamics).fit(X, SIDE)


@pytest.mark.parametrize(
    "matrix",
    [None, MATRIX.tolist(), sparse.csr_matrix(MATRIX), pd.DataFrame(MATRIX, ["up", "down"], ["up", "down"])],
    ids=type,
)
def test_a_classifier_comes_back_the_same(matrix, tmp_path):
    decoder = over_classes(None if matrix is None else pc.Transitions(matrix))
    pc.save(decoder, tmp_path / "model.h5")
    loaded = pc.load(tmp_path / "model.h5")
    np.testing.assert_array_equal(loaded.predict_proba(X), decoder.predict_proba(X))
    np.testing.assert_array_equal(loaded.predict(X), decoder.predict(X))


DECODERS = {
    "momentum": lambda: pc.SequenceDecoder(pc.ContinuousDecoder(LINE * LINE, "poisson", cv=2)).fit(X, Y),
    "dense": lambda: over_classes(None),
    "sparse": lambda: over_classes(pc.Transitions(sparse.csr_array(MATRIX))),
    "smoother": lambda: pc.KalmanDecoder(smooth=True).fit(X, Y),
    "wiener": lambda: pc.LinearDecoder(2).fit(X, Y),
    "vector": lambda: pc.PopulationVectorDecoder().fit(X, Y),
}


@pytest.mark.parametrize("name", [*DECODERS, "kalman.h5", "linear.h5", "population_vector.h5", "sequence.h5"])
def test_any_array_that_is_cut_short_is_refused(name, tmp_path):
    whole, cut, places = tmp_path / "whole.h5", tmp_path / "cut.h5", []
    if name in DECODERS:
        pc.save(DECODERS[name](), whole)
    else:
        shutil.copyfile(Path(__file__).with_name("version_1") / name, whole)
    with h5py.File(whole) as file:
        file["model"].visititems(
            lambda key, node: places.extend(
                (key, k) for k, size in enumerate(getattr(node, "shape", ())) if size
            )
        )
    places = [each for each in places if not each[0].startswith("decoder")]
    assert len(places) > 3
    for key, axis in places:
        shutil.copyfile(whole, cut)
        with h5py.File(cut, "r+") as file:
            node = file["model"].pop(key)
            file["model"].create_dataset(key, data=np.delete(node, -1, axis), dtype=node.dtype).attrs.update(
                node.attrs
            )
        with pytest.raises(ValueError, match="as a saved model"):
            pc.load(cut)
            pytest.fail(f"{key} was cut along the axis {axis}")


@pytest.mark.parametrize(
    "key", ["prior_", "dynamics_/switch", "dynamics_/sd", "smoother_inverse_temperatures_"]
)
def test_impossible_values_are_refused(key, tmp_path):
    pc.save(DECODERS["momentum"](), tmp_path / "model.h5")
    with h5py.File(tmp_path / "model.h5", "r+") as file:
        file["model"][key][0] = -1
    with pytest.raises(ValueError, match=key.split("/")[-1]):
        pc.load(tmp_path / "model.h5")
