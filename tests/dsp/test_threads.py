import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtbss.dsp.threads import in_parallel, slices, sum_over_tiles, thread_count


@given(st.integers(0, 5000))
def test_slices_cover_everything_once(count):
    assert [i for part in slices(count) for i in range(count)[part]] == list(range(count))


def test_omp_num_threads_sets_how_many_run_at_once(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    barrier = threading.Barrier(3, timeout=20)
    assert sorted(in_parallel(lambda _: barrier.wait(), range(3))) == [0, 1, 2]
    monkeypatch.setenv("OMP_NUM_THREADS", "many")
    assert thread_count() >= 1


def test_tasks_may_share_out_work_of_their_own_and_their_errors_reach_the_caller(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert in_parallel(lambda n: sum(in_parallel(abs, range(n))), range(40)) == [n * (n - 1) // 2 for n in range(40)]
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda n: 1 / n, range(-20, 20))


def test_sums_do_not_depend_on_the_thread_count(monkeypatch):
    values = np.random.default_rng(0).normal(size=(999, 2000)).astype(np.float32)

    def add(part, gain, sums):
        sums += gain * part.sum(0)

    results = []
    for threads in "1", "2", "7":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.append(sum_over_tiles(add, (values,), 2, shape=(2000,)))
    assert (np.array(results) == results[0]).all()
    np.testing.assert_allclose(results[0], 2 * values.sum(0), atol=1e-3)
