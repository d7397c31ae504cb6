import numpy as np
import pandas as pd
import pytest

import popcode as pc
from popcode.recordings import Recording, Traces

TRIALS = pd.DataFrame({"go": [9.0, 3.0, np.nan, 6.0, 12.0], "side": ["r", "l", "l", None, "l"]})


@pytest.mark.parametrize(("step", "starts"), [(None, [-0.3, 0, 0.3]), (0.2, [-0.3, -0.1, 0.1, 0.3])])
def test_bins_hold_each_trials_counts_in_the_order_of_time(step, starts):
    trains = dict(enumerate(np.random.default_rng(0).uniform(0, 14, (3, 400))))
    recording = Recording(pc.Spikes(trains), {"trials": TRIALS})
    bins = recording.by_trial_and_time(0.3, "side", align="go", window=(-0.3, 0.65), step=step)
    expected = [
        [
            [((go + start <= times) & (times < go + start + 0.3)).sum() for start in starts]
            for times in trains.values()
        ]
        for go in (3, 9, 12)
    ]
    np.testing.assert_array_equal(bins.X, expected)
    np.testing.assert_allclose(bins.centers, np.add(starts, 0.15))
    assert (bins.y.tolist(), bins.rows.tolist(), bins.duration) == (["l", "r", "l"], [1, 0, 4], 0.3)


def test_traces_are_averaged_less_their_baseline():
    times = np.arange(140) / 10 + 0.05
    recording = Recording(Traces(times, np.c_[times, 2 * times]), {"trials": TRIALS})
    bins = recording.by_trial_and_time(0.5, "side", align="go", window=(0, 1), baseline=(-1, 0))
    np.testing.assert_allclose(bins.X, np.tile([[0.75, 1.25], [1.5, 2.5]], (3, 1, 1)), rtol=1e-5)


def test_a_bin_wider_than_the_window_is_refused():
    with pytest.raises(ValueError, match="No bin of 2 s fits"):
        Recording(pc.Spikes({0: [3.0, 9]}), {"trials": TRIALS}).by_trial_and_time(
            2, align="go", window=(0, 1)
        )


@pytest.mark.parametrize("clock", [0, 1e7, 1.6e9])
def test_bins_and_counts_do_not_depend_on_where_the_clock_starts(clock):
    go = np.arange(1, 200) * 1.137
    on_edges = (go[:, None] + [0, 0.1, 0.2, 0.3]).ravel()
    spikes = pc.Spikes({"on": clock + on_edges, "before": clock + (on_edges - 1e-5)})
    recording = Recording(spikes, {"trials": pd.DataFrame({"start_time": clock + go})})
    np.testing.assert_array_equal(recording.by_trial_and_time(0.1, window=(0, 0.3)).X, np.ones((199, 2, 3)))
    samples = recording.by_time(0.1, window=(0, 0.3))
    np.testing.assert_array_equal(samples.X, np.ones((3 * 199, 2)))
    assert samples.duration == 0.1
