import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

from popcode.core.parallel import run_tiles, single_threaded_blas


@given(st.integers(0, 300), st.integers(1, 40), st.integers(1, 7))
def test_every_row_is_done_once_and_in_order(n_rows, most, n_threads):
    def rows(start, stop):
        time.sleep(0)  # lets another thread in
        return range(start, stop)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("popcode.core.parallel.n_threads", lambda: n_threads)
        tiles = run_tiles(rows, n_rows, most)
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


def test_blas_gets_its_threads_back_when_the_first_caller_leaves_first():
    first_is_in, second_is_in, first_is_out = (threading.Event() for _ in range(3))

    def first():
        with single_threaded_blas():
            first_is_in.set()
            second_is_in.wait()
        first_is_out.set()

    def second():
        first_is_in.wait()
        with single_threaded_blas():
            second_is_in.set()
            first_is_out.wait()

    before = [each["num_threads"] for each in threadpool_info()]
    with ThreadPoolExecutor(2) as pool:
        for call in [pool.submit(first), pool.submit(second)]:
            call.result()
        assert [each["num_threads"] for each in threadpool_info()] == before


def test_a_users_own_limit_on_blas_still_works_after_ours():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(run_tiles, lambda *_: None, 4, 1).result()
        with threadpool_limits(1):
            assert {each["num_threads"] for each in threadpool_info()} == {1}
