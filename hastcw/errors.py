"""What hastcw raises and warns when the input, not the program, is at fault."""

import warnings
from collections.abc import Iterable, Sequence

from hastcw.terminal import printable_lines


class HastcwError(ValueError):
    """A fault that the user can mend. The message names the place, the cause and the remedy."""

    def __str__(self) -> str:
        return printable_lines(super().__str__())  # it may quote a file's name, and end in a terminal


class HastcwWarning(UserWarning):
    """The work went on, but perhaps not as the user meant it."""


def warn(message: str) -> None:
    warnings.warn(printable_lines(message), HastcwWarning, stacklevel=3)


def refuse(heading: str, faults: Sequence[str], remedy: str = "") -> None:
    """Raise one error that lists every fault, or do nothing if there is none."""
    if faults:
        raise HastcwError("\n".join([f"{heading}:", *(f"  - {fault}" for fault in faults), remedy]).rstrip())


def listing(items: Iterable[object], most: int = 8) -> str:
    """The first few items, and how many more there are.

    >>> listing(range(5), most=3)
    '0, 1, 2 and 2 more'
    """
    words = [str(item) for item in items]
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")


def plural(count: int, noun: str) -> str:
    """The count with its noun.

    >>> plural(1, "row"), plural(1200, "row"), plural(2, "class")
    ('1 row', '1,200 rows', '2 classes')
    """
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}es" if noun.endswith("s") else f"{count:,} {noun}s"
