"""Files that hastcw writes: checked before the work, written whole or not at all, and safe in a spreadsheet."""

import csv
import io
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from hastcw.errors import HastcwError

RUN_RECORD = "run.json"
RUN_TREE = "tree.json"
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def output_file(path: str | Path, suffixes: Collection[str], inputs: Iterable[Path | None] = ()) -> Path:
    """The path, unless it is of another kind, or writing to it would destroy an input or damage a run."""
    path = Path(path).expanduser()
    record = path.parent / RUN_RECORD
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise HastcwError(f"{path} must name a file that ends in {' or '.join(suffixes)}.")
    if path.exists() and any(one and one.exists() and one.samefile(path) for one in inputs):
        raise HastcwError(f"{path} is being read, and inputs are never overwritten. Give another name.")
    if record.is_file() and (path == record or f'"{path.name}"' in record.read_text("utf-8", "replace")):
        raise HastcwError(f"{path} is part of the run in that folder, which would be damaged. Give another name.")
    return path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path, with the same suffix, that takes the place of `path` once the block has written it.

    After a kill or a full disk, whatever was at `path` is still there.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    try:
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def csv_text(rows: Iterable[Mapping[str, object]], header: Iterable[str] = ()) -> str:
    """A header of the rows' keys, then the rows. Text is quoted, and gets an apostrophe if it begins like a formula."""
    table = list(rows)
    columns = list(dict.fromkeys([*header, *(key for row in table for key in row)]))
    text = io.StringIO()
    lines: list[Sequence[object]] = [columns, *([row.get(key) for key in columns] for row in table)]
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_inert, line) for line in lines)
    return text.getvalue()


def write_csv(path: str | Path, rows: Iterable[Mapping[str, object]], header: Iterable[str] = ()) -> None:
    """Write `csv_text`, whole or not at all, with the byte-order mark by which Excel knows UTF-8."""
    with replacing(Path(path)) as scratch:
        scratch.write_text(csv_text(rows, header), encoding="utf-8-sig", newline="")


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS) else cell
