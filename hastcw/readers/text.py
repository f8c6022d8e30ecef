"""The text of a file that a person wrote."""

from pathlib import Path

from hastcw.errors import HastcwError


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as fault:
        line = fault.object.count(b"\n", 0, fault.start) + 1
        raise HastcwError(f"{path}, line {line}: this is not UTF-8 text. Save the file again as UTF-8.") from None
    if text.lstrip()[:14].lower().startswith(("<!doctype html", "<html")):
        raise HastcwError(f"{path} is a web page (HTML). Download the raw file instead.")
    return text
