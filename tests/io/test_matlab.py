import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.io import savemat

import popcode as pc
from popcode.io import read_arrays, read_recording, read_samples

with warnings.catch_warnings(action="ignore"):  # of a pandas option that it sets
    import matio

pytestmark = pytest.mark.usefixtures("here")

RNG = np.random.default_rng(0)
SIDE = np.array(["left", "right"] * 10)
COUNTS = RNG.poisson(3, (20, 4))


def write(variables, version, path="a.mat"):
    savemat(path, variables) if version == "scipy" else matio.save_to_mat(path, variables, version=version)
    return path


@pytest.fixture(params=["scipy", "v7.3"])
def save(request):
    return lambda **variables: write(variables, request.param)


@pytest.fixture(params=["v7", "v7.3"])
def save_objects(request):
    return lambda **variables: write(variables, request.param)


def cell(items, shape=None):
    """A cell array that MATLAB's ``c(:)`` would list in this order."""
    cells = np.empty(len(items), dtype=object)
    for at, item in enumerate(items):
        cells[at] = str(item) if isinstance(item, str) else np.asarray(item)
    return cells.reshape(shape or (1, -1), order="F")


def struct(shape, **fields):
    array = np.empty(shape, dtype=[(name, object) for name in fields])
    for name, items in fields.items():
        array[name] = cell(items, shape)
    return array


def times(n_spikes):
    return np.sort(RNG.random(n_spikes))


def trains(spikes):
    return {unit: spikes.times(unit).tolist() for unit in spikes.units.tolist()}


@settings(max_examples=12)
@given(seed=st.integers(0, 999), version=st.sampled_from(["scipy", "v7", "v7.3"]))
def test_random_cells_give_back_every_unit_trial_and_time(tmp_path_factory, seed, version):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("mat") / "a.mat"
    n_units, n_trials = rng.integers(2, 5), rng.integers(5, 9)
    written = [np.sort(rng.random(size)) for size in [9, *rng.choice([0, 1, 9], n_units * n_trials - 1)]]
    ids, y = rng.choice(99, n_units, replace=False) * 1.0, rng.permutation(n_trials) * 1.0
    write({"spikes": cell(written, (n_units, n_trials)), "unit_ids": ids, "y": y}, version, path)
    recording = read_recording(path)
    assert (recording.spikes.units.tolist(), recording.table()["y"].tolist()) == (ids.tolist(), y.tolist())
    for at, unit in enumerate(recording.spikes.units):
        expected = [
            own + zero
            for own, zero in zip(written[at::n_units], recording.table()["start_time"], strict=True)
        ]
        np.testing.assert_allclose(recording.spikes.times(unit), np.concatenate(expected))


def test_each_element_of_a_struct_array_is_a_trial(save):
    rasters = RNG.integers(0, 2, (800, 3, 5)).astype(float)
    path = save(trial=struct((100, 8), spikes=rasters, angle=np.repeat(45.0 * np.arange(8), 100)))
    samples = read_samples(path, "angle")
    np.testing.assert_array_equal(samples.X, rasters.sum(axis=2))
    assert samples.y.tolist() == np.repeat(45 * np.arange(8), 100).tolist()
    assert read_arrays(path)["trial.column"].tolist() == np.repeat(np.arange(1, 9), 100).tolist()


def test_trials_of_unequal_length_keep_their_durations(save):
    lengths = RNG.integers(50, 90, 20)
    rasters = [RNG.integers(0, 2, (4, length)) for length in lengths]
    path = save(trial=struct((10, 2), spikes=rasters, handPos=[own[:3] / 2 for own in rasters]))
    samples = read_samples(path, "column")
    np.testing.assert_array_equal(samples.X, [own.sum(axis=1) for own in rasters])
    np.testing.assert_allclose(samples.duration, lengths / 1000)
    early = read_samples(path, "column", window=(0, 0.05))
    np.testing.assert_array_equal(early.X, [own[:, :50].sum(axis=1) for own in rasters])
    assert early.duration == 0.05


def test_each_element_of_a_struct_array_is_a_unit(save):
    written = [times(size) for size in range(1, 7)]
    path = save(unit=struct((3, 2), spike_times=written, area=["CA1", "V1"] * 3))
    recording = read_recording(path)
    assert trains(recording.spikes) == {at: own.tolist() for at, own in enumerate(written)}
    assert recording.select("V1").spikes.units.tolist() == [1, 3, 5]


@pytest.mark.parametrize("name", ["X", "spikes"])
@pytest.mark.parametrize("labels", [np.arange(20.0), np.arange(20.0).reshape(10, 2, order="F")])
def test_cells_are_in_matlabs_order(save, name, labels):
    samples = read_samples(save(**{name: cell(COUNTS, (10, 2))}, y=labels))
    np.testing.assert_array_equal(samples.X, COUNTS)
    assert samples.y.tolist() == list(range(20))


@pytest.mark.parametrize("layout", ["units × trials", "trials × units", "nested", "struct of trials"])
def test_cells_of_units_and_trials(save, layout):
    by_trial = [[times(count) for count in row] for row in COUNTS[:, :3]]
    grid = cell([own for row in by_trial for own in row], (3, 20))
    variables = {
        "units × trials": {"spikes": grid, "side": cell(SIDE)},
        "trials × units": {"spikes": grid.T.copy(), "side": cell(SIDE)},
        "nested": {"spikes": cell([cell(row) for row in grid]), "side": cell(SIDE)},
        "struct of trials": {"trial": struct((1, 20), spikes=[cell(row) for row in by_trial], side=SIDE)},
    }[layout]
    samples = read_samples(save(**variables), "side")
    np.testing.assert_array_equal(samples.X, COUNTS[:, :3])
    assert samples.y.tolist() == SIDE.tolist()


def test_cells_with_no_labels_are_a_question(save):
    path = save(spikes=cell([times(count + 1) for count in COUNTS[:, :3].ravel()], (3, 20)))
    with pytest.raises(ValueError, match=r"3 × 20 cells.*--axes neurons,trials"):
        pc.read_spikes(path)
    recording = read_recording(path, axes="neurons,trials")
    assert (len(recording.spikes), len(recording.table())) == (3, 20)
    assert len(pc.read_spikes(path, axes="neurons")) == 60


def test_a_cell_for_each_trial_of_one_unit(save):
    samples = read_samples(
        save(spike_times=cell([times(n) for n in COUNTS[:, 0]], (10, 2)), y=cell(SIDE)), "y"
    )
    assert (samples.X[0].tolist(), samples.y.tolist()) == (COUNTS[:, 0].tolist(), SIDE.tolist())


@pytest.mark.parametrize("is_metrics", [False, True])
def test_cell_explorers_ids_and_areas(save, is_metrics):
    facts = {"UID": [1.0, 2.0, 3.0], "cluID": [7.0, 9.0, 12.0], "brainRegion": cell(["CA1", "CA3", "CA1"])}
    spikes = {"times": cell([times(3), times(4), times(5)]), "ts": cell([[1], [2, 3], [4]])}
    path = save(cell_metrics=facts | {"spikes": spikes}) if is_metrics else save(spikes=facts | spikes)
    assert pc.read_spikes(path).areas.to_dict() == {1: "CA1", 2: "CA3", 3: "CA1"}


def test_spike_times_beside_a_position_and_its_clock(save, run):
    t = np.arange(0.005, 60, 0.01)
    X = 50 + 50 * np.sin(t)
    first, second = t[X > 90][::3], t[X < 10][::3]
    path = save(spiketimes=first, spiketimes2=second, X=X, t=t, notes="rat 3")
    samples = read_samples(path, "X", bin_width=0.5)
    assert (samples.neurons, "Not used: 'notes'." in samples.notes) == (["spiketimes", "spiketimes2"], True)
    np.testing.assert_allclose(samples.y, 50 + 50 * np.sin(samples.starts + 0.25), atol=1.1)
    assert run(f"inspect {path} --json")["n_spikes"] == len(first) + len(second)


def test_spike_times_beside_a_struct_of_trials(save):
    trials = {"start_time": 2.0 * np.arange(20), "side": cell(SIDE)}
    written = [np.repeat(trials["start_time"] + 0.5, counts) + 0.0 for counts in COUNTS.T + 1]
    samples = read_samples(save(spikes=cell(written), trials=trials), "side", window=(0, 1))
    np.testing.assert_array_equal(samples.X, COUNTS + 1)


def test_wave_clus(save):
    sorted_spikes = np.array([[1, 500.0], [0, 600.0], [2, 1250.0], [1, 2000.0]])
    path = save(cluster_class=sorted_spikes, spikes=RNG.normal(size=(4, 64)), par={"sr": 30000.0})
    assert trains(pc.read_spikes(path)) == {1: [0.5, 2.0], 2: [1.25]}


def test_a_sparse_matrix(save):
    np.testing.assert_array_equal(
        read_samples(save(X=sparse.csc_array(COUNTS * 1.0), y=cell(SIDE))).X, COUNTS
    )


def test_an_empty_label_is_missing(save):
    path = save(
        trial=struct((1, 20), counts=COUNTS, choice=[[], *([1.0, 2.0] * 10)[1:]], side=["", *SIDE[1:]])
    )
    for target in ("choice", "side"):
        np.testing.assert_array_equal(read_samples(path, target).X, COUNTS[1:])


def test_a_table_is_read_as_any_other(save_objects, run):
    table = (
        pd.DataFrame(COUNTS * 1.0)
        .add_prefix("unit_")
        .assign(trial=np.arange(20.0), side=pd.Categorical(SIDE))
    )
    samples = read_samples(save_objects(T=table), "side")
    np.testing.assert_array_equal(samples.X, COUNTS)
    assert (samples.y.tolist(), samples.left_out) == (SIDE.tolist(), {"trial": "counts the rows"})
    assert run("inspect a.mat --json")["suggestion"] == "popcode decode a.mat --target side"


@pytest.mark.parametrize("kind", ["categorical", "string", "table"])
def test_labels_in_matlabs_own_types(save_objects, kind):
    labels = {
        "categorical": {"side": pd.Categorical(SIDE)},
        "string": {"side": SIDE.astype(np.dtypes.StringDType())},
        "table": {"trials": pd.DataFrame({"side": pd.Categorical(SIDE), "rt": RNG.random(20)})},
    }[kind]
    samples = read_samples(save_objects(X=COUNTS * 1.0, **labels), "side")
    assert (samples.X.shape, samples.y.tolist()) == ((20, 4), SIDE.tolist())


def test_doubles_that_are_counts_are_found_among_other_matrices(save):
    path = save(binned=COUNTS * 1.0, kinematics=RNG.normal(size=(20, 4)), side=cell(SIDE))
    samples = read_samples(path, "side")
    np.testing.assert_array_equal(samples.X, COUNTS)
    assert "Not used: 'kinematics'." in samples.notes


@pytest.mark.parametrize("padding", [np.nan, 0])
def test_a_padded_matrix_of_spike_times_is_no_matrix_of_counts(save, padding):
    padded = np.array([[0.5, 0.7, 0.9], [0.1, padding, padding], [0.2, 0.3, padding], [0.1, 0.6, 0.8]])
    for stored in (padded, padded.T):
        expected = {0: [0.5, 0.7, 0.9], 1: [0.1], 2: [0.2, 0.3], 3: [0.1, 0.6, 0.8]}
        assert trains(pc.read_spikes(save(spike_times=stored))) == expected
