"""Format 2: what it holds, what it leaves out, and what it refuses."""

import re
import runpy
import shutil
from copy import deepcopy
from pathlib import Path

import h5py
import numpy as np
import pytest

import popcode as pc
from popcode.io.models import load_settings

FOLDER = Path(__file__).with_name("version_1")
OLD_FILES = sorted(FOLDER.glob("**/*.h5"))
LINE = pc.Line(-30, 30, 15)


def data_sets(path):
    found = {}
    with h5py.File(path) as file:
        file["model"].visititems(
            lambda _, node: found.update({node.name: node[()]} if hasattr(node, "shape") else {})
        )
    return found


def trials(n_rows, n_neurons=8, seed=0):
    rng = np.random.default_rng(seed)
    y, population = (
        rng.uniform(-30, 30, n_rows),
        pc.Population(pc.GaussianTuning.tile(LINE, n_neurons, baseline=9)),
    )
    return population.sample(y, gain=rng.gamma(8, 1 / 8, n_rows), random_state=seed).astype(float), y


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.h5"


def reloaded(model, path, **options):
    pc.save(model, path, **options)
    return pc.load(path)


@pytest.mark.parametrize("old", OLD_FILES, ids=lambda path: path.stem)
def test_a_migrated_model_is_saved_again_under_public_names(old, path):
    model, check = pc.load(old), load_settings(old)
    again = reloaded(model, path)
    assert repr(again) == repr(model)
    if "method" in check:
        np.testing.assert_array_equal(
            *(getattr(each, check["method"])(check["argument"]) for each in (again, model))
        )
    if "batch" in check:
        assert np.isfinite(again.partial_fit(*check["batch"]).log_likelihood(check["argument"])).any()
    manual = (Path(__file__).parents[2] / "docs/reference/saved-models.md").read_text("utf-8")
    words = {word for code in re.findall(r"`([^`\n]+)`", manual) for word in re.findall(r"\w+", code)}
    with h5py.File(path) as file:
        nodes = [file["model"]]
        file["model"].visititems(lambda _, node: nodes.append(node))
        assert {node.attrs["type"] for node in nodes if node.attrs["type"][0].isupper()} - {"KFold"} <= words
        parents = [node for node in nodes if node.attrs["type"] == "group" or node.attrs["type"][0].isupper()]
        assert {
            name for node in parents for name in node if name.endswith("_") or node.attrs["type"] == "group"
        } <= words


@pytest.mark.parametrize("n_neurons", [8, 40])
@pytest.mark.parametrize("wrap", [lambda decoder: decoder, pc.SequenceDecoder], ids=["alone", "sequence"])
def test_no_training_row_is_stored_unless_asked_for(wrap, n_neurons, path):
    X, y = trials(30, n_neurons)
    decoder = wrap(pc.ContinuousDecoder(pc.Line(-30, 30, 3), cv=10)).fit(X, y)
    for keep_rows in False, True:
        pc.save(decoder, path, keep_rows=keep_rows)
        tables = [each for each in data_sets(path).values() if np.ndim(each) == 2]
        vectors = np.vstack(
            [each for table in tables for each in (table, table.T) if each.shape[1] == n_neurons]
        )
        rows = np.vstack([X, X - X.min(axis=0)])  # the sums of a fold's single row would be the latter
        assert np.isclose(vectors[:, None], rows).all(axis=2).any() == keep_rows


@pytest.mark.parametrize(
    "noise", ["poisson", "gaussian", "negative_binomial", "correlated", pc.GaussianNoise(4)]
)
def test_without_rows_fixed_settings_go_on_to_what_one_fit_gives(noise, path):
    X, y = trials(600)
    decoder = pc.ContinuousDecoder(LINE, noise, smoothing=5, calibrate=False)
    resumed = reloaded(decoder.fit(X[:200], y[:200]), path).partial_fit(X[200:400], y[200:400])
    resumed = reloaded(resumed, path, keep_rows=True).partial_fit(X[400:], y[400:])
    np.testing.assert_allclose(
        resumed.posterior(X).probability, decoder.fit(X, y).posterior(X).probability, atol=1e-9
    )


@pytest.mark.parametrize(("n_neurons", "share_missing"), [(8, 0), (8, 0.05), (200, 0)])
@pytest.mark.parametrize("classes", [False, True])
def test_without_rows_the_calibration_stays_as_it_was(classes, n_neurons, share_missing, path):
    X, y = trials(1500, n_neurons)
    X[np.random.default_rng(0).random(X.shape) < share_missing] = np.nan
    y = np.digitize(y, [-10, 10]) if classes else y
    first = (pc.DiscreteDecoder(cv=3) if classes else pc.ContinuousDecoder(LINE, cv=3)).fit(X[:100], y[:100])
    unchanged = reloaded(first, path).partial_fit(X[:1], y[:1], sample_weight=[1e-9])
    np.testing.assert_allclose(*(np.diff(each.log_likelihood(X)) for each in (unchanged, first)), 0.05, 0.05)
    resumed, with_rows = (
        each.partial_fit(X[100:1000], y[100:1000]) for each in (pc.load(path), deepcopy(first))
    )
    assert resumed.noise_weights_ == first.noise_weights_ != with_rows.noise_weights_
    assert (
        np.abs(resumed.rates_ - with_rows.rates_).mean() < np.abs(first.rates_ - with_rows.rates_).mean() / 2
    )
    assert resumed.score(X[1000:], y[1000:]) > with_rows.score(X[1000:], y[1000:]) - 0.03


@pytest.mark.parametrize("change", [{"noise": "gaussian"}, {"calibrate": False}])
def test_without_rows_other_settings_are_refused(change, path):
    X, y = trials(100)
    with pytest.raises(ValueError, match="keep_rows=True"):
        reloaded(pc.DiscreteDecoder().fit(X, y > 0), path).set_params(**change).partial_fit(X, y > 0)


@pytest.fixture(scope="module")
def examples():
    return runpy.run_path(str(FOLDER / "make.py"))["examples"]()


@pytest.mark.parametrize(
    "name", ["discrete", "known_tuning", "random_walk", "kalman", "linear", "population_vector"]
)
def test_an_array_that_is_cut_short_is_refused_or_harmless(name, examples, path):
    model, method, argument = examples[name]
    pc.save(model, whole := path.with_name("whole.h5"))
    arrays = {name: each for name, each in data_sets(whole).items() if np.ndim(each)}
    n_refused = 0
    for place, array in arrays.items():
        for axis in np.flatnonzero(np.array(array.shape) > 1):
            with h5py.File(shutil.copyfile(whole, path), "r+") as file:
                labels, dtype = dict(file[place].attrs), file[place].dtype
                del file[place]
                file.create_dataset(place, data=np.delete(array, -1, axis), dtype=dtype).attrs.update(labels)
            try:
                loaded = pc.load(path)
            except ValueError:
                n_refused += 1
            else:
                np.testing.assert_array_equal(
                    getattr(loaded, method)(argument), getattr(model, method)(argument)
                )
    assert n_refused >= 4


def test_a_version_1_file_is_checked_too(path):
    with h5py.File(shutil.copyfile(FOLDER / "kalman.h5", path), "r+") as file:
        limits = file["model/readout_"].pop("limits")[:1]
        file["model/readout_"].create_dataset("limits", data=limits).attrs["type"] = "array"
    with pytest.raises(ValueError, match=r"readout_/limits has the shape \(1, 2\)"):
        pc.load(path)


def test_posteriors_and_pseudo_populations_come_back(path):
    X, y = trials(40)
    posterior = pc.ContinuousDecoder(LINE).fit(X, y).posterior(X)
    np.testing.assert_array_equal(reloaded(posterior, path).log_likelihood, posterior.log_likelihood)
    gaussian = pc.KalmanDecoder().fit(X, y).posterior(X)
    np.testing.assert_array_equal(reloaded(gaussian, path).log_density(y), gaussian.log_density(y))
    pseudo = pc.PseudoPopulation([(X, y > 0), (X[:30, :2], y[:30] > 0)])
    np.testing.assert_array_equal(reloaded(pseudo, path).sample()[0], pseudo.sample()[0])
