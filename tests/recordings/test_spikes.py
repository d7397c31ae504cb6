import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import popcode as pc
from popcode.recordings import time_bins
from popcode.recordings.windows import subtract


@pytest.mark.parametrize("offset", [0, -50, 40 * 3600])
def test_a_spike_on_an_edge_is_in_the_bin_that_starts_there(offset):
    spikes = pc.Spikes({0: offset + np.arange(1000) / 10})
    starts = offset + np.arange(1000) * 0.1
    assert (spikes.count(starts, starts + 0.1) == 1).all()
    assert (spikes.count(starts[::-3], starts[::-3] + 0.1) == 1).all()
    assert (spikes.bin(0.1).to_numpy() == np.ones((1000, 1))).all()


@given(st.integers(0, 10**6), st.sampled_from(["bins", "short last bin", "gaps", "any"]))
def test_counts_equal_those_in_whole_clock_ticks(seed, layout):
    rng = np.random.default_rng(seed)
    ticks = [rng.integers(-100, 3000, rng.choice([0, 1, 50, 9000])) for _ in range(3)]
    width = rng.integers(2, 200)
    starts = np.arange(-50, 2500, width)
    stops = starts + width - (layout == "gaps")
    stops[-1] -= layout == "short last bin"
    if layout == "any":
        starts = rng.integers(-200, 3100, 40)
        stops = starts + rng.integers(0, 900, 40)
    expected = [((own >= starts[:, None]) & (own < stops[:, None])).sum(axis=1) for own in ticks]
    spikes = pc.Spikes({unit: own / 1000 for unit, own in enumerate(ticks)})
    np.testing.assert_array_equal(spikes.count(starts * 0.001, stops * 0.001), np.transpose(expected))


def test_many_tiles_equal_a_histogram():
    rng = np.random.default_rng(0)
    trains = dict(enumerate(rng.uniform(0, 100, (300, 500))))
    edges = np.arange(2001) * 0.05
    expected = [np.histogram(train, edges)[0] for train in trains.values()]
    np.testing.assert_array_equal(pc.Spikes(trains).count(edges[:-1], edges[1:]).T, expected)


def test_only_whole_bins_are_made():
    assert pc.Spikes({0: [0.5, 4.5]}).bin(2, 0, 5)[0].to_dict() == {0: 1, 2: 0}
    assert len(time_bins(0, 0.3, 0.1)[0]) == 3


def test_ids_are_not_row_numbers_and_empty_units_stay(tmp_path):
    pc.save(pc.Spikes({6: [0.1], 191: [], 206: [0.4, 0.2]}, observed={6: [[0, 1]]}), tmp_path / "spikes.h5")
    spikes = pc.load(tmp_path / "spikes.h5")
    assert spikes.units.tolist() == [6, 191, 206]
    assert (spikes.times(191).tolist(), spikes.times(206).tolist()) == ([], [0.2, 0.4])
    assert spikes.span == (0.1, 0.4)
    with pytest.raises(ValueError, match="no unit 1"):
        spikes.times(1)


def test_not_recorded_is_not_silent():
    spikes = pc.Spikes({0: [0.5, 1.5], 1: [3.5]}, observed={0: [[1, 2], [0, 1]]})
    np.testing.assert_array_equal(
        spikes.count(range(4), range(1, 5)).T, [[1, 1, np.nan, np.nan], [0, 0, 0, 1]]
    )
    np.testing.assert_array_equal(spikes.count([0.5, 1.5], [1.6, 2.5])[:, 0], [2, np.nan])


def test_gaps_are_taken_out_of_intervals():
    assert subtract([[0, 5], [7, np.inf]], [[1, 2], [4, 8]]).tolist() == [[0, 1], [2, 4], [8, np.inf]]
    assert subtract([[0, 5]], [[0, 5]]).size == 0


def test_units_are_selected_by_label_and_by_quality():
    spikes = pc.Spikes({"a1": [1], "a2": [2], "b1": [3]}, info={"group": ["good", "mua", "good"]})
    assert spikes.select("a*").units.tolist() == ["a1", "a2"]
    assert spikes.select(group="Good").times("b1").tolist() == [3]
    with pytest.raises(ValueError, match="Did you mean 'good'"):
        spikes.select(group="god")


def test_pynapple_both_ways():
    nap = pytest.importorskip("pynapple")
    rng = np.random.default_rng(0)
    trains = {9: rng.uniform(0, 10, 80), 2: rng.uniform(0, 10, 50)}
    group = pc.Spikes(
        trains, observed=dict.fromkeys(trains, (0, 10)), info={"area": ["V1", "M1"]}
    ).to_pynapple()
    assert isinstance(group, nap.TsGroup)
    spikes = pc.Spikes.from_pynapple(group)
    assert spikes.info["area"].to_dict() == {2: "M1", 9: "V1"}
    np.testing.assert_array_equal(spikes.bin(0.5, 0, 10), group.count(0.5).values)
    assert np.isnan(spikes.count(10, 11)).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pc.Spikes({}), "at least one unit"),
        (lambda: pc.Spikes({0: [1, np.nan, 2]}), "must be finite"),
        (lambda: pc.Spikes.from_events([1, 2], [0]), "2 spike times, but 1 unit"),
        (lambda: pc.Spikes({0: [1]}).count([1], [0]), "stop before it starts"),
        (lambda: pc.Spikes({0: [1]}).count([1, 2], [3]), "one length"),
        (lambda: pc.Spikes({0: [1]}).count([np.nan], [3]), "finite"),
        (lambda: pc.Spikes({0: [1]}).bin(0), "above 0"),
        (lambda: pc.Spikes({0: [0, 1e9]}).bin(0.001), "over the limit"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(("times", "is_shared"), [([1.0, 2, 0, 3], True), ([1.0, 2, 3, 0], False)])
def test_sorted_slices_of_one_array_need_no_copy(times, is_shared):
    whole = np.array(times)
    trains = dict(enumerate(np.split(whole, [2, 2])))
    spikes = pc.Spikes(trains, copy=False)
    assert (spikes.spike_times.tolist(), np.shares_memory(spikes.spike_times, whole)) == (
        [1, 2, 0, 3],
        is_shared,
    )
    assert not np.shares_memory(pc.Spikes(trains).spike_times, whole)
    assert pc.Spikes(dict(reversed(trains.items())), copy=False).spike_times.tolist() == [0, 3, 1, 2]
