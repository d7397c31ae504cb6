import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator

import popcode as pc
from popcode.io.models import load_settings

FOLDER = Path(__file__).with_name("version_2")
FILES = sorted(FOLDER.glob("*.h5"))
result_of = runpy.run_path(str(FOLDER / "make.py"))["result_of"]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_version_2_file_gives_its_stored_predictions(path):
    check = load_settings(path)
    result = result_of(pc.load(path), check["method"], check["argument"])
    np.testing.assert_allclose(result, check["expected"], rtol=1e-5, atol=1e-6)


def test_every_estimator_has_a_file():
    public = [getattr(pc, name) for name in pc.__all__ if name[0].isupper()]
    estimators = {each for each in public if issubclass(each, BaseEstimator) and hasattr(each, "fit")}
    estimators.remove(pc.ClassifierDecoder)  # it holds another library's estimator, and can't be saved
    assert estimators <= {type(pc.load(path)) for path in FILES}
