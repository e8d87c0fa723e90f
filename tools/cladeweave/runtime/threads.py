"""Maps a function over many items in a thread pool."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched

from cladeweave.errors import parameter_formatter
from cladeweave.runtime.progress import track_progress

_MAX_BATCH_SIZE = 16
_MIN_BATCHES_PER_THREAD = 32
_BUFFERED_BATCHES_PER_THREAD = 8


def map_in_threads[T, R](
    function: Callable[[T], R], items: Sequence[T], threads: int, label: str | None = None
) -> Iterator[R]:
    """Yield `function(item)` for each item, in order. Few results are buffered, so memory stays bounded.

    Args:
        function: Runs in parallel only while it releases the GIL.
        items: The arguments.
        threads: The number of threads. With 1, the calling thread does the work.
        label: The label of the progress display, or None for no display.
    """
    results = map(function, items) if threads == 1 else _map_in_pool(function, items, threads)
    return iter(track_progress(results, label, len(items)))


def _map_in_pool[T, R](function: Callable[[T], R], items: Sequence[T], threads: int) -> Iterator[R]:
    def process_batch(batch: Sequence[T]) -> list[R]:
        return [function(item) for item in batch]

    batch_size = max(1, min(_MAX_BATCH_SIZE, len(items) // (_MIN_BATCHES_PER_THREAD * threads)))
    batches = batched(items, batch_size, strict=False)
    # A thread does not inherit context variables, and a worker's errors must name parameters as the caller's do.
    pool = ThreadPoolExecutor(threads, initializer=parameter_formatter.set, initargs=(parameter_formatter.get(),))
    try:
        for results in pool.map(process_batch, batches, buffersize=_BUFFERED_BATCHES_PER_THREAD * threads):
            yield from results
    finally:
        pool.shutdown(cancel_futures=True)
