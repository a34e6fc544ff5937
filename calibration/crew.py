"""Sharing work between threads. numpy, OpenCV and LiteRT run without the global lock."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import cycle
from typing import Any, TypeVar

One = TypeVar("One")
Other = TypeVar("Other")
Tool = TypeVar("Tool")

# Idle threads are kept, since a piece is shared out many times, often for under a millisecond.
_HELPERS = ThreadPoolExecutor(32, thread_name_prefix="crew")


def share(jobs: Sequence[Callable[[], One]], threads: int) -> list[One]:
    """Each job's result. The caller is one of the `threads`; each takes the next job when free."""
    results: list[Any] = [None] * len(jobs)
    waiting = enumerate(jobs)

    def work() -> None:
        for index, job in waiting:
            results[index] = job()

    helpers = [_HELPERS.submit(work) for _ in range(min(threads, len(jobs)) - 1)]
    try:
        work()
    finally:  # No job may outlive the call, since each writes to the caller's arrays.
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return results


def both(one: Callable[[], One], other: Callable[[], Other], threads: int) -> tuple[One, Other]:
    """`share` for two jobs with different kinds of result."""
    results: Any = share([one, other], threads)
    return results[0], results[1]


def in_turn(
    work: Callable[[Tool, One], Other], tools: Sequence[Tool], items: Iterable[One]
) -> Iterator[Other]:
    """`work(tool, item)` for each item, in order. Each tool has a thread, and one item in hand."""
    pending: deque[Future[Other]] = deque()
    with ThreadPoolExecutor(len(tools)) as pool:
        for tool, item in zip(cycle(tools), items):
            # The oldest item is the one that has this tool.
            done = [pending.popleft().result()] if len(pending) == len(tools) else []
            pending.append(pool.submit(work, tool, item))
            yield from done
        while pending:
            yield pending.popleft().result()


def split(count: int, parts: int) -> list[slice]:
    """Up to `parts` slices of nearly equal length that cover `range(count)`; none is empty."""
    parts = min(parts, count)
    return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]
