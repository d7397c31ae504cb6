import numpy as np
import pytest

import popcode as pc


@pytest.mark.parametrize("seed", range(5))
def test_windows_hold_the_spikes_between_their_edges_with_their_own_marks(seed):
    rng = np.random.default_rng(seed)
    times, electrodes = rng.uniform(0, 10, 300), rng.choice(["b", "a", "c"], 300)
    marked = pc.MarkedSpikes(times, electrodes, np.c_[np.arange(300), times])
    starts = rng.uniform(-1, 11, 40)
    X = marked.windows(starts, starts + rng.uniform(0.01, 2, 40))[rng.integers(40, size=25)]
    rows, columns, spikes = X.spikes()
    numbers = marked.marks[spikes, 0].astype(int)
    expected = np.nonzero((times >= X.starts[:, None]) & (times < X.stops[:, None]))
    assert sorted(zip(rows, numbers, strict=True)) == list(zip(*expected, strict=True))
    assert (marked.units[columns] == electrodes[numbers]).all()
    assert X.counts().sum(axis=1).tolist() == np.bincount(rows, minlength=25).tolist()
    earlier = (times < X.stops[:, None, None]) & (electrodes == marked.units[:, None])
    np.testing.assert_allclose(
        X.silences(), X.starts[:, None] - np.where(earlier, times, times.min()).max(axis=2)
    )
    np.testing.assert_allclose(X.duration, X.stops - X.starts)


def test_selecting_and_saving_keep_marks_and_observed_times(tmp_path):
    marked = pc.MarkedSpikes([3, 1, 2, 0.3], [5, 8, 8, 2], [[1], [2], [3], [4]], observed={8: [[0, 1.5]]})
    pc.save(marked.select([2, 8]), tmp_path / "marks.h5")
    loaded = pc.load(tmp_path / "marks.h5")
    assert (loaded.electrodes.tolist(), loaded.marks.ravel().tolist()) == ([2, 8, 8], [4, 2, 3])
    X = loaded.windows([3 * 0.1, 1.3], [1.3, 2.3])
    assert (X.duration, X.recorded().tolist()) == (1, [[True, True], [True, False]])
    assert X.spikes()[2].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("marks", "message"),
    [
        ([[1, 2], [1, 2], [1, 2, 3]], "mixed widths: 2 features on electrode 5, and 3 on electrode 8"),
        ([[1, np.nan], [1, np.nan], [1, 2]], "mixed widths: 1 features on electrode 5, and 2 on electrode 8"),
        ([[1, 2], [1, np.inf], [1, 2]], "spike 2, on electrode 5"),
        ([[1, 2], [1, 2]], "a row for each of the 3 spikes"),
        (np.ones((3, 4, 2)), r"shape \(3, 4, 2\)"),
    ],
)
def test_bad_marks(marks, message):
    with pytest.raises(ValueError, match=message):
        pc.MarkedSpikes([0, 1, 2], [5, 5, 8], marks)


def test_bad_times():
    with pytest.raises(ValueError, match="spike 2's"):
        pc.MarkedSpikes([0, np.nan], [1, 1], [[1], [2]])
    with pytest.raises(ValueError, match="2 spike times, but 1 electrode labels"):
        pc.MarkedSpikes([0, 1], [1], [[1], [2]])
    with pytest.raises(ValueError, match="must have a length"):
        pc.MarkedSpikes([0], [1], [[1]]).windows([1], [1])
