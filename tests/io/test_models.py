import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

import popcode as pc
from popcode.io.models import load_settings

SPACE = pc.Line(0, 1, 5) * pc.Circle(360, 8)


def round_trip(value, path):
    pc.save(SPACE, path, settings={"value": value})
    return load_settings(path)["value"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.h5"


@pytest.fixture
def saved(path):
    rng = np.random.default_rng(0)
    pc.save(pc.LinearDecoder().fit(rng.poisson(3, (200, 40)), rng.normal(size=(200, 2))), path)
    return path


text = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=4)
plain_data = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | text,
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(text | st.integers(), inner),
    max_leaves=6,
)


@given(plain_data)
def test_plain_data_comes_back_with_its_types(tmp_path_factory, value):
    assert repr(round_trip(value, tmp_path_factory.getbasetemp() / "plain.h5")) == repr(value)


@pytest.mark.parametrize(
    "value",
    [
        np.asfortranarray(np.arange(6.0).reshape(2, 3)),
        np.array([True, False]),
        np.zeros((0, 3), dtype=np.float32),
        np.array(2.5),
        np.float32(0.1),
        np.array(["links", "rechts ü"]),
        np.array([], dtype=str),
        np.array([b"left", b"right"]),
        np.array([7, "a/b", None, b"c", ("x", 1)], dtype=object),
        [-1, 2**63],
        slice(0, 50),
        range(3, 9, 2),
        KFold(3, shuffle=True, random_state=1),
        SPACE,
    ],
    ids=repr,
)
def test_arrays_and_arguments_come_back_the_same(value, path):
    loaded = round_trip(value, path)
    assert type(loaded) is type(value)
    assert repr(loaded) == repr(value)
    assert np.isfortran(np.asarray(loaded)) == np.isfortran(np.asarray(value))


def test_tables_come_back_the_same(path):
    table = pd.DataFrame({"unit": ["a", "b"], 7: [0.5, np.nan]}, index=pd.Index([6, 191], name="id"))
    pd.testing.assert_frame_equal(round_trip(table, path), table)
    stacked = table.set_index("unit", append=True)[7]
    pd.testing.assert_series_equal(round_trip(stacked, path), stacked)


@pytest.mark.parametrize("generator", [np.random.default_rng(3), np.random.RandomState(3)])
def test_a_random_generator_goes_on_where_it_was(generator, path):
    assert round_trip(generator, path).random() == generator.random()


def test_caches_are_not_saved(path):
    space = pc.Line(0, 1, 5)
    assert space.points[1] == 0.25
    pc.save(space, path)
    with h5py.File(path) as file:
        assert list(file["model"]) == ["low", "high", "n"]


def test_only_our_own_classes_are_saved_and_a_refusal_keeps_the_old_file(saved):
    class LinearDecoder(pc.LinearDecoder):
        pass

    before = saved.read_bytes()
    for foreign in (Ridge(), make_pipeline(pc.LinearDecoder()), LinearDecoder(), "model.h5"):
        with pytest.raises(ValueError, match="popcode's own"):
            pc.save(foreign, saved)
    with pytest.raises(ValueError, match=r"Cannot save /settings/.*function"):
        pc.save(SPACE, saved, settings={"f": round_trip})
    with pytest.raises(ValueError, match="would replace the input"):
        pc.save(SPACE, saved, inputs=[saved])
    assert saved.read_bytes() == before


@pytest.mark.parametrize("name", ["os.system", "Path", "partial", "Ridge", "save", "ThreadPoolExecutor"])
def test_a_file_that_names_another_class_is_refused(saved, name):
    with h5py.File(saved, "r+") as file:
        file["model"].attrs["type"] = name
    with pytest.raises(ValueError, match=r"model\.h5.*not one of popcode's"):
        pc.load(saved)


def newer_version(file):
    file.attrs["format_version"] = 3


def other_data(file):
    del file.attrs["format"]


def lost_member(file):
    del file["model/n_features_in_"]


def link_out(file):
    lost_member(file)
    file["model/n_features_in_"] = h5py.ExternalLink("other.h5", "/x")


def huge_array(file):
    lost_member(file)
    file.create_dataset("model/n_features_in_", (10**6, 10**6), "f8", chunks=(9, 9)).attrs["type"] = "array"


def loop(file):
    lost_member(file)
    file["model/n_features_in_"] = file["model"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (newer_version, "format version 3.*Upgrade"),
        (other_data, "holds other data"),
        (lost_member, "members"),
        (link_out, "is a link"),
        (huge_array, "not all in the file"),
        (loop, "is a link"),
    ],
)
def test_a_changed_file_is_refused_with_its_cause(saved, change, cause):
    with h5py.File(saved, "r+") as file:
        change(file)
    with pytest.raises(ValueError, match=rf"model\.h5.*{cause}"):
        pc.load(saved)


def test_damage_is_noticed(path):
    tuning = pc.GaussianTuning(np.arange(50.0), 1, 10)
    pc.save(tuning, path)
    whole = path.read_bytes()
    flipped = bytearray(whole)
    flipped[whole.index(np.arange(50.0).tobytes()) + 100] ^= 1
    for damaged in (flipped, whole[: len(whole) // 2], b"", b"unit,time\n"):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"model\.h5 as a saved model"):
            pc.load(path)
    with pytest.raises(FileNotFoundError, match="no file"):
        pc.load(path.with_name("other.h5"))
