"""`single_process` for code that may have no use for torch, which is slow to import."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def alone() -> Iterator[None]:
    """Share nothing with other processes inside the block. None can have been joined unless torch is loaded."""
    if "torch" not in sys.modules:
        yield
        return
    from hastcw.nn.distributed import single_process

    with single_process():
        yield
