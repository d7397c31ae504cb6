import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from popcode.core.parallel import even_tiles, run_tiles


@given(st.integers(0, 300), st.integers(1, 40), st.integers(1, 40), st.integers(1, 7))
def test_every_row_is_done_once_and_in_order(n_rows, least, most, n_threads):
    def rows(start, stop):
        time.sleep(0)  # lets another thread in
        return range(start, stop)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("popcode.core.parallel.n_threads", lambda: n_threads)
        tiles = run_tiles(rows, n_rows, even_tiles(n_rows, least, most))
    assert [row for tile in tiles for row in tile] == list(range(n_rows))
    assert all(len(tile) <= most for tile in tiles)


@pytest.mark.parametrize("failing", [0, 5, 9])
def test_an_error_in_any_thread_is_raised_once_all_work_has_stopped(failing):
    running = set()

    def work(start, _):
        if start == failing:
            raise KeyError(start)
        running.add(start)
        time.sleep(0.002)
        running.remove(start)

    with pytest.raises(KeyError):
        run_tiles(work, 10, 1)
    assert not running
    assert run_tiles(lambda start, _: run_tiles(lambda inner, _: start + inner, 2, 1), 2, 1) == [
        [0, 1],
        [1, 2],
    ]
