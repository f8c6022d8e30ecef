"""The text of a file that a person wrote."""

import re
import unicodedata
from pathlib import Path

from hastcw.errors import HastcwError
from hastcw.formats import workbook
from hastcw.outputs import note_inputs

MOST_BYTES = 10**9


def read_text(path: Path) -> str:
    note_inputs(path)
    if (size := path.stat().st_size) > MOST_BYTES:
        raise HastcwError(f"{path} is too large: {size / 1e9:.1f} GB, and the limit for a text file is 1 GB.")
    if path.suffix.lower() == workbook.SUFFIX:
        return workbook.sheet_text(path)
    with path.open("rb") as file:
        if file.read(4).startswith((b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf\x11\xe0")):
            raise HastcwError(f"{path} is an archive or a workbook. Unpack it, or save the sheet as .xlsx or CSV.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as fault:
        line = fault.object.count(b"\n", 0, fault.start) + 1
        raise HastcwError(f"{path}, line {line}: this is not UTF-8 text. Save the file again as UTF-8.") from None
    if "\0" in text:  # with which a database pads its fields
        text = re.sub(r"(?<!\0)\0++(?![^\W_])", "", text)
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise HastcwError(f"{path}, line {line}: this has a NUL inside a word. Save the file again as UTF-8.")
    if text.lstrip()[:14].lower().startswith(("<!doctype html", "<html")):
        raise HastcwError(f"{path} is a web page (HTML). Download the raw file instead.")
    return text


def clean_name(text: str) -> str:
    """The text without padding, with plain spaces and in one Unicode form, so that names which look the same are."""
    return unicodedata.normalize("NFC", text.replace("\xa0", " ").strip().strip("\0\u200b\u2060\ufeff "))


def unfenced(text: str) -> str:
    r"""What a Markdown fence holds, if the text has one. Each line keeps its number.

    >>> unfenced("Here it is:\n```csv\nchild,parent\n```\nEnjoy!")
    '\n\nchild,parent\n'
    """
    parts = re.split(r"(?m)^```[^`\n]*$", text) if "```" in text else []
    if len(parts) < 2:
        return text
    if len(parts) == 2:  # half a fence was copied
        return "".join(parts)
    return "".join(part if place % 2 else "\n" * part.count("\n") for place, part in enumerate(parts[:-1]))


def well_formed(json_text: str) -> str:
    r"""JSON with a replacement character for each escape that is half of a character, as no file could hold that.

    >>> well_formed(r'"\ud83c \ud83c\udf50"')
    '"� \\ud83c\\udf50"'
    """
    whole_or_half = r"(?i)(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w"
    return re.sub(whole_or_half, lambda escape: escape[1] or "\ufffd", json_text)
