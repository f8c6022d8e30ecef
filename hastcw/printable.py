"""Names from users' files, made safe for a terminal."""

import re

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    r"""The text with a space for each character that could move the cursor, start a line or turn the text round.

    >>> printable("Fuji\x1b[2J")
    'Fuji [2J'
    """
    return _CONTROLS.sub(" ", text)
