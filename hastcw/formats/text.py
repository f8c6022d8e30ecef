"""The text of a file that a person wrote."""

from pathlib import Path

from hastcw.errors import HastcwError

MOST_BYTES = 10**9


def read_text(path: Path) -> str:
    if (size := path.stat().st_size) > MOST_BYTES:
        raise HastcwError(f"{path} is too large: {size / 1e9:.1f} GB, and the limit for YAML or a table is 1 GB.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as fault:
        line = fault.object.count(b"\n", 0, fault.start) + 1
        raise HastcwError(f"{path}, line {line}: this is not UTF-8 text. Save the file again as UTF-8.") from None
    if text.lstrip()[:14].lower().startswith(("<!doctype html", "<html")):
        raise HastcwError(f"{path} is a web page (HTML). Download the raw file instead.")
    return text
