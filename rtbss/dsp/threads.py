"""Run a kernel on every core, by giving each a slice of the tiles.

The slices depend on the size of the data alone, and sums are taken in their order, so a result is the same to
the bit whatever the number of threads.
"""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import islice, pairwise
from operator import call
from typing import Any

import numpy as np

from rtbss.dsp.tiles import zeros

_SLICES = 16
_TASK_BYTES = 1 << 19  # on less data, calling a kernel costs a good part of running it
WIDE = 16  # tiles in a slice whose task has a large fixed cost: many NumPy calls, or a sum over the lanes


def thread_count() -> int:
    """OMP_NUM_THREADS if it is set, else the cores that this process may use."""
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0]
    if asked.isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """The caller is one of the `threads`. `process` is only a key: a forked child inherits a pool with no threads."""
    return ThreadPoolExecutor(threads - 1, "rtbss")


def together(*tasks: Callable[[], Any]) -> list[Any]:
    """What each task returns. The caller's thread runs the first, and then any that no other thread has begun.

    So a task may share out work of its own: it never waits for a thread that is busy elsewhere.
    """
    threads = thread_count()
    if threads == 1 or len(tasks) < 2:
        return list(map(call, tasks))
    waiting, results = deque(list(enumerate(tasks))[1:]), {}

    def work() -> None:
        while True:
            try:
                number, task = waiting.popleft()
            except IndexError:
                return
            results[number] = task()

    helpers = [_pool(threads, os.getpid()).submit(work) for _ in range(min(threads, len(tasks)) - 1)]
    try:
        results[0] = tasks[0]()
        work()
    finally:
        waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results.pop(number) for number in range(len(tasks))]  # a cancelled helper lingers, and must hold nothing


def in_parallel[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order."""
    return together(*(partial(function, item) for item in items))


def in_batches[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """As `in_parallel`, with only a few items in memory. They are fetched by the caller's thread."""
    items = iter(items)
    while batch := list(islice(items, 4 * thread_count())):
        yield from in_parallel(function, batch)


def slices(count: int, least: int = 1) -> list[slice]:
    """Cut `count` items into even parts of `least` or more: a power of two of them, to suit the cores."""
    parts = 2 ** int(math.log2(max(1, min(count // least, _SLICES))))
    return [slice(*ends) for ends in pairwise(count * part // parts for part in range(parts + 1))]


def _worthwhile(tiles: np.ndarray, least: int = 1) -> list[slice]:
    return slices(len(tiles), max(least, _TASK_BYTES // max(tiles[:1].nbytes, 1)))


def over_tiles(kernel: Callable[..., Any], tiled: Sequence[np.ndarray], *shared: Any, least: int = 1) -> list[Any]:
    """Call `kernel(*tiled, *shared)` on slices of the first axis of each of `tiled`, and list what it returns."""
    parts = _worthwhile(tiled[0], least)
    return together(*(partial(kernel, *[array[part] for array in tiled], *shared) for part in parts))


def sum_over_tiles(
    kernel: Callable[..., Any], tiled: Sequence[np.ndarray], *shared: Any, shape: Sequence[int]
) -> np.ndarray:
    """As `over_tiles`, with one more, last argument: zeros of `shape` for the kernel to add to. Returns their sum."""
    parts = _worthwhile(tiled[0])
    sums = zeros(len(parts), *shape)
    pairs = zip(parts, sums, strict=True)
    together(*(partial(kernel, *[array[part] for array in tiled], *shared, own) for part, own in pairs))
    return sums.sum(0, out=zeros(*shape))
