import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from popcode.core.folds import assign_folds
from popcode.core.runs import run_starts
from popcode.core.sweeps import is_sorted


def test_rows_fall_in_contiguous_blocks():
    np.testing.assert_array_equal(assign_folds(10, 5), np.repeat(range(5), 2))


def test_sorted_classes_reach_every_fold():
    np.testing.assert_array_equal(
        assign_folds(20, 5, strata=np.repeat(["a", "b"], 10)), np.tile(np.repeat(range(5), 2), 2)
    )


@given(st.lists(st.integers(0, 12), min_size=1, max_size=80), st.integers(2, 6))
def test_a_group_is_never_split(groups, n_folds):
    groups = np.array(groups)
    folds = assign_folds(len(groups), n_folds, strata=groups % 2, groups=groups)
    assert folds.min() >= 0 and folds.max() < n_folds
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))


def test_a_group_that_comes_back_starts_a_new_run():
    np.testing.assert_array_equal(run_starts(["a", "a", "b", "a"], 4), [0, 2, 3])


def test_sorted_trials_are_told_from_a_time_series():
    path = np.sin(np.arange(200) / 9)[:, None]
    assert not is_sorted(path, [None])
    assert is_sorted(np.sort(path, axis=0), [None])
    assert is_sorted(np.repeat([3.0, 1, 4, 2], 50)[:, None], [None])


def test_one_sweep_is_sorted_despite_jitter_and_wrapping():
    sweep = (np.linspace(90, 450, 200) + np.random.default_rng(0).normal(0, 5, 200))[:, None]
    assert is_sorted(sweep, [None]) and is_sorted(sweep % 360, [360])
    assert not is_sorted(sweep % 60, [60])


@given(st.lists(st.sampled_from([1.0, 2.0, np.nan]), min_size=1, max_size=30), st.integers(1, 8))
def test_runs_are_found_across_blocks(groups, block):
    expected = [at for at in range(len(groups)) if not at or str(groups[at]) != str(groups[at - 1])]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("popcode.core.runs._BLOCK_ROWS", block)
        assert run_starts(np.array(groups), len(groups)).tolist() == expected
