import numpy as np
import pandas as pd
import pytest
from scipy.stats import circmean

import popcode as pc
from popcode.recordings import Recording, Samples, Signal, unstable_units

SPIKES = pc.Spikes({4: np.arange(0, 100, 0.25), 8: [0.0, 99.9]})
TRIALS = pd.DataFrame(
    {
        "start_time": [20.0, 10.0, 30.0, 40.0],
        "stop_time": [22.0, 11.0, 33.0, 41.0],
        "go": [20.5, 10.5, np.nan, 40.5],
        "side": ["left", "right", "left", "right"],
        "correct": [True, True, True, False],
    }
)


def test_trials_come_in_order_of_time_each_with_its_duration():
    samples = Recording(SPIKES, {"trials": TRIALS}).by_trial("Side", where={"correct": "true"})
    assert samples.y.tolist() == ["right", "left", "left"]
    assert (samples.X[4].tolist(), samples.duration.tolist()) == ([4, 8, 12], [1, 2, 3])


def test_trials_without_the_event_are_left_out_and_counted():
    samples = Recording(SPIKES, {"blocks": TRIALS}).by_trial("side", window=(-0.5, 1), align="go")
    assert (samples.starts.tolist(), samples.duration) == ([10, 20, 40], 1.5)
    assert "Left out 1 trials" in " ".join(samples.notes)


def test_bins_of_a_trial_are_one_group():
    samples = Recording(SPIKES, {"trials": TRIALS}).by_time(0.9, "side")
    assert samples.groups.tolist() == [0, 1, 1, 2, 2, 2, 3]
    assert "Left out 0.7 s" in " ".join(samples.notes)


def test_lost_tracking_is_left_out_counted_and_ends_the_run():
    times = np.arange(0, 100.01, 0.02)
    position = Signal(times, np.where((times >= 30) & (times < 70), np.nan, times))
    samples = Recording(SPIKES, signals={"behavior/position": position}).by_time(1, "position")
    np.testing.assert_allclose(samples.y, np.r_[0:30, 70:99] + 0.49)
    assert "Left out 40 of 99 rows" in " ".join(samples.notes)
    assert samples.groups.tolist() == [0] * 30 + [1] * 29


@pytest.mark.parametrize("times", [[1500, 2500], np.arange(1, 3000), np.arange(1, 3000) / 1e6])
def test_spikes_in_the_wrong_unit_of_time_are_refused(times):
    trials = pd.DataFrame({"start": [0, 1, 2], "stop": [1, 2, 3], "side": ["l", "r", "l"]})
    with pytest.raises(ValueError, match="spikes miss the trials"):
        Recording(pc.Spikes({0: times}), {"trials": trials}).by_trial("side")


def test_trials_after_the_last_spike_are_not_decoded_as_silence():
    trials = TRIALS.assign(start_time=[20.0, 10, 30, 400])
    samples = Recording(SPIKES, {"trials": trials}).by_trial("side", window=(0, 1))
    assert len(samples.X) == 3
    assert "nothing was recorded" in " ".join(samples.notes)


def test_angles_average_as_angles():
    angles = np.random.default_rng(0).normal(0, 40, (20, 10)) % 360
    means = Signal(np.arange(200) / 10, angles.ravel(), period=360).average(range(20), range(1, 21))
    np.testing.assert_allclose(means, circmean(angles, 360, axis=1))


def test_short_windows_are_interpolated_but_gaps_are_not():
    signal = Signal([0, 1, 2, 3, 10], [[0, 0], [2, 4], [4, 8], [6, 12], [20, 40]])
    means = signal.average([0.2, 5, -2, 11], [0.3, 6, -1, 12])
    np.testing.assert_allclose(means[0], [0.5, 1])
    assert np.isnan(means[1:]).all()


def test_pynapple_objects_go_in_and_come_out():
    nap = pytest.importorskip("pynapple")
    trials = nap.IntervalSet([10, 20], [11, 22], metadata={"side": ["left", "right"]})
    speed = nap.Tsd(np.arange(0, 100, 0.1), np.arange(1000.0))
    recording = Recording(SPIKES.to_pynapple(), {"trials": trials}, {"speed": speed})
    assert recording.by_trial("side").X[4].tolist() == [4, 8]
    assert recording.by_trial("speed").y.tolist() == [104.5, 209.5]
    assert recording.by_time(1, "speed").to_pynapple().t[:2].tolist() == [0.5, 1.5]


def test_unstable_units_are_named_and_tuning_is_not_taken_for_drift():
    rng = np.random.default_rng(0)
    rates = np.full((400, 40), 4.0)
    rates[:100, 0], rates[300:, 1], rates[:, 2] = 0, 0, np.geomspace(1, 12, 400)
    counts = rng.poisson(rates).astype(float)
    counts[200:, 3] = np.nan
    assert unstable_units(counts) == {0: "appears", 1: "vanishes", 2: "drifts"}
    sorted_labels = np.repeat([0, 1], 200)
    assert unstable_units(rng.poisson(5 * sorted_labels)[:, None], sorted_labels) == {}


@pytest.mark.parametrize(
    ("y", "period", "kind"),
    [
        (["a", "b"] * 9, None, "classes"),
        ([0, 22.5] * 9, None, "classes"),
        ([0, 22.5] * 9, 360, "continuous"),
        (range(18), None, "continuous"),
        ([[0, 1], [1, 0]] * 9, None, "continuous"),
    ],
)
def test_the_kind_of_a_target(y, period, kind):
    assert Samples(np.ones((18, 1)), y=np.array(y), period=period).kind() == kind


def test_a_change_of_state_within_a_bin_makes_no_new_class():
    times = np.arange(2000) / 100
    state = Signal(times, (times + 0.03) // 2 % 2)
    samples = Recording(pc.Spikes({1: times}), signals={"state": state}).by_time(0.1, "state")
    assert (set(samples.y), len(samples.y)) == ({0, 1}, 199 - 9)


def test_averages_in_windows_of_any_order_equal_plain_means():
    rng = np.random.default_rng(0)
    times, values, starts = rng.uniform(0, 50, 2000), rng.random((2000, 2)), rng.uniform(0, 48, 200)
    stops = starts + rng.uniform(0.5, 2, 200)
    expected = [values[(times >= a) & (times < b)].mean(axis=0) for a, b in zip(starts, stops, strict=True)]
    np.testing.assert_allclose(Signal(times, values).average(starts, stops), expected)


def test_each_run_is_an_epoch_in_pynapple():
    pytest.importorskip("pynapple")
    frame = Recording(SPIKES, {"trials": TRIALS[:2]}).by_time(0.5, "side").to_pynapple()
    assert (frame.time_support.values.tolist(), len(frame)) == ([[10, 11], [20, 22]], 6)


def test_counts_and_spike_times_are_not_taken_for_each_other():
    with pytest.raises(ValueError, match=r"Expected Spikes, .* but got ndarray"):
        Recording(np.ones((4, 2)))
    with pytest.raises(ValueError, match="holds spike times"):
        pc.DiscreteDecoder().fit(SPIKES, ["l", "r"])
