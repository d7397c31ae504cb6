import runpy
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import popcode as pc
from popcode.io.models import load_settings

FOLDER = Path(__file__).with_name("version_1")
FILES = sorted(FOLDER.glob("*.h5"))


@pytest.fixture(scope="module")
def examples():
    return runpy.run_path(str(FOLDER / "make.py"))["examples"]()


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_version_1_file_gives_its_stored_predictions(path):
    check = load_settings(path)
    result = getattr(pc.load(path), check["method"])(check["argument"])
    np.testing.assert_allclose(result, check["expected"], rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("name", [path.stem for path in FILES])
def test_predictions_after_loading_are_identical(name, examples, tmp_path):
    model, method, argument = examples[name]
    before = getattr(model, method)(argument)
    pc.save(model, tmp_path / "model.h5")
    loaded = pc.load(tmp_path / "model.h5")
    np.testing.assert_array_equal(getattr(loaded, method)(argument), before)
    assert repr(clone(loaded, safe=False)) == repr(model)


def test_every_example_has_a_file(examples):
    assert sorted(examples) == sorted(path.stem for path in FILES)


def test_a_loaded_decoder_goes_on_learning_as_the_original_does(examples, tmp_path):
    model, _, X = examples["discrete"]
    pc.save(model, tmp_path / "model.h5", keep_rows=True)
    y = ["left", "right", "left", "left", "right"]
    loaded, original = (each.partial_fit(X, y) for each in (pc.load(tmp_path / "model.h5"), deepcopy(model)))
    np.testing.assert_allclose(loaded.predict_proba(X), original.predict_proba(X))


VARIANTS = sorted(FOLDER.glob("variants/*.h5"))


def assert_same(found, expected):
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        found, expected = list(found.values()), list(expected.values())
    if np.asarray(expected).dtype.kind == "f":
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-9)
    else:
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("path", VARIANTS, ids=lambda path: path.stem)
def test_a_version_1_file_opens_whole_and_goes_on_learning(path):
    model, check = pc.load(path), load_settings(path)
    for name, value in check["attributes"].items():
        assert_same(getattr(model, name), value)
    if "method" in check:
        assert_same(getattr(model, check["method"])(check["argument"]), check["expected"])
    if "batch" in check:
        model.partial_fit(*check["batch"])
        np.testing.assert_allclose(getattr(model, check["method"])(check["argument"]), check["after"], 1e-4)
    if "intervals" in check:
        np.testing.assert_allclose(model.intervals(), check["intervals"], rtol=0.02, atol=0.01)
