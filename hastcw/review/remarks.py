"""Warnings, for the page in place of the terminal. `warnings.catch_warnings` would take every thread's."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from hastcw.errors import HastcwWarning

_collected: ContextVar[list[str]] = ContextVar("collected")


@contextmanager
def collectable_warnings() -> Iterator[None]:
    """Inside the block, any thread may use `collected_warnings`."""

    def show(message: Warning | str, *others: Any, **named: Any) -> None:
        if isinstance(message, HastcwWarning) and (collected := _collected.get(None)) is not None:
            collected.append(str(message))
        else:
            show_as_before(message, *others, **named)

    with warnings.catch_warnings(action="always", category=HastcwWarning):
        show_as_before, warnings.showwarning = warnings.showwarning, show
        yield


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Those of this thread."""
    collected: list[str] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)
