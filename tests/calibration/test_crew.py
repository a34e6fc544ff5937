import threading
import time
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from calibration.crew import in_turn, share, split


@given(st.integers(0, 12), st.integers(1, 5))
def test_every_job_runs_once_and_results_keep_their_order(count, threads):
    ran = []
    jobs = [lambda number=number: ran.append(number) or -number for number in range(count)]
    assert share(jobs, threads) == [-number for number in range(count)]
    assert sorted(ran) == list(range(count))


def test_jobs_really_run_at_once_even_within_a_job():
    meeting = threading.Barrier(4, timeout=20)
    inner = partial(share, [meeting.wait] * 2, 2)
    assert {place for pair in share([inner] * 2, 2) for place in pair} == {0, 1, 2, 3}


@pytest.mark.parametrize("caller_fails", [True, False])
def test_a_failure_is_raised_only_when_no_job_is_left_running(caller_fails):
    meeting, caller, finished = threading.Barrier(2, timeout=20), threading.current_thread(), []

    def job():
        meeting.wait()
        if (threading.current_thread() is caller) == caller_fails:
            raise KeyError
        time.sleep(0.05)
        finished.append(True)

    with pytest.raises(KeyError):
        share([job, job], 2)
    assert finished


def test_items_come_back_in_order_and_no_tool_is_used_twice_at_once():
    def work(tool, item):
        assert tool.acquire(blocking=False)
        time.sleep(0.003 * (item % 3))
        tool.release()
        return item

    assert list(in_turn(work, [threading.Lock() for _ in range(3)], range(20))) == list(range(20))


@given(st.integers(1, 50), st.integers(1, 60))
def test_parts_cover_everything_evenly(count, parts):
    pieces = [range(count)[part] for part in split(count, parts)]
    assert [number for piece in pieces for number in piece] == list(range(count))
    assert max(map(len, pieces)) - 1 <= min(map(len, pieces)) > 0
