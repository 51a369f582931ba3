"""A parallel map over batches whose size follows the measured throughput."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from time import perf_counter

from topicseg.runtime.parallel import map_in_parallel

_TARGET_SECONDS = 0.02


def map_in_batches[Item, Result](
    function: Callable[[list[Item]], list[Result]],
    items: Iterable[Item],
    get_size: Callable[[Item], int],
    max_size: int,
    jobs: int | None = None,
) -> Iterator[Result]:
    """Yield the results of `function` for consecutive batches of `items`, in order.

    The first batch has one item. Later ones double in size until they take 20 ms, so a slow
    `function` gets one item at a time, and its work is still spread over the processes.

    Args:
        function: Maps a batch to its results. It runs under `map_in_parallel`, as does `jobs`.
        items: The inputs, which are consumed lazily.
        get_size: Returns the positive size of an item, in any unit.
        max_size: The total size at which a batch ends, at the latest. A larger item is alone.
    """
    target_size = 0.0

    def iter_batches() -> Iterator[tuple[list[Item], int]]:
        batch: list[Item] = []
        size = 0
        for item in items:
            if (item_size := get_size(item)) > max_size and batch:
                yield batch, size
                batch, size = [], 0
            batch.append(item)
            size += item_size
            if size >= target_size:
                yield batch, size
                batch, size = [], 0
        if batch:
            yield batch, size

    for results, next_size in map_in_parallel(partial(_run_batch, function), iter_batches(), jobs):
        target_size = min(next_size, max_size)
        yield from results


def _run_batch[Item, Result](
    function: Callable[[list[Item]], list[Result]], sized_batch: tuple[list[Item], int]
) -> tuple[list[Result], float]:
    """Return the results for a batch, and the size that the next batch should have."""
    (batch, size), start_time = sized_batch, perf_counter()
    results = function(batch)
    return results, size * _TARGET_SECONDS / max(perf_counter() - start_time, _TARGET_SECONDS / 2)
