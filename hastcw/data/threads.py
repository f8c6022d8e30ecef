"""Work done ahead in threads. Pillow and hashlib release the GIL, and threads are safe in any script or notebook."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_WORKERS = min(8, os.cpu_count() or 1)


def map_ahead(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map`, in order, with a few results kept ready. `Executor.map` would run on until memory is full."""
    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(_WORKERS, thread_name_prefix="hastcw-images") as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > _WORKERS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
