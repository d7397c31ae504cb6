import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from popcode.kernels.windows import count_in_windows, mean_in_windows


def windows(rng, are_bins):
    starts = np.arange(-1, 11, 0.25) if are_bins else rng.uniform(-1, 11, 40)
    return starts, starts + (0.25 if are_bins else rng.uniform(0, 1, 40))


@given(st.integers(0, 999), st.booleans())
def test_counts_are_the_spikes_from_each_start_to_before_its_stop(seed, are_bins):
    rng = np.random.default_rng(seed)
    trains = [np.sort(rng.integers(0, 80, size) / 8) for size in (0, 1, 50, 5000)]
    starts, stops = windows(rng, are_bins)
    counts = np.zeros((len(starts), 4), np.int32)
    count_in_windows(np.concatenate(trains), np.cumsum([0, *map(len, trains)]), starts, stops, counts)
    expected = [((starts[:, None] <= times) & (times < stops[:, None])).sum(axis=1) for times in trains]
    np.testing.assert_array_equal(counts.T, expected)


@given(st.integers(0, 999), st.booleans())
def test_means_skip_nan_and_empty_windows_are_interpolated(seed, are_bins):
    rng = np.random.default_rng(seed)
    times, values = np.sort(rng.uniform(0, 10, 40)), rng.random((40, 3))
    values[rng.random(40) < 0.3, 0] = np.nan
    starts, stops = windows(rng, are_bins)
    means = np.empty((len(starts), 3))
    mean_in_windows(times, values, starts, stops, 0.4, means)
    for start, stop, mean in zip(starts, stops, means, strict=True):
        inside, after = (start <= times) & (times < stop), times.searchsorted(start)
        if inside.any():
            expected = np.ma.masked_invalid(values[inside]).mean(axis=0).filled(np.nan)
        elif 0 < after < 40 and times[after] - times[after - 1] <= 0.4:
            expected = [np.interp((start + stop) / 2, times, column) for column in values.T]
        else:
            expected = np.nan
        np.testing.assert_allclose(mean, expected)
