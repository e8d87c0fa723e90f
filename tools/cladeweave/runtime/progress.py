"""Lets the caller show the progress of long loops. The library itself never prints."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any

type ProgressWrapper = Callable[[Iterable[Any], str, int], Iterable[Any]]

# Takes the items, a label and the item count, and yields the same items, as tqdm does.
progress_wrapper: ContextVar[ProgressWrapper | None] = ContextVar("progress_wrapper", default=None)


def track_progress[T](items: Iterable[T], label: str | None, total: int) -> Iterable[T]:
    """Return `items`, wrapped in the caller's progress display if there is one.

    Args:
        items: The items of the loop.
        label: What the loop does, or None for a loop too short to show.
        total: The number of items.
    """
    wrapper = progress_wrapper.get()
    return wrapper(items, label, total) if wrapper and label else items
