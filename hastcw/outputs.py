"""Files that hastcw writes: checked before the work, written whole or not at all, and safe in a spreadsheet."""

import csv
import io
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from hastcw.errors import HastcwError

RUN_RECORD = "run.json"
RUN_TREE = "tree.json"
RUN_LOCK = ".training.lock"
RUN_CHECKPOINT = "checkpoint.safetensors"
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


@dataclass
class _Ledger:
    """The existing files that a command reads and those that it will replace, each by its `_identity`."""

    inputs: dict[object, Path] = field(default_factory=dict)
    outputs: dict[object, Path] = field(default_factory=dict)


_ledger: ContextVar[_Ledger | None] = ContextVar("ledger", default=None)


@contextmanager
def sparing_inputs() -> Iterator[None]:
    """Inside the block no file may be both an input and an output. Whichever is noted second is refused."""
    token = _ledger.set(_ledger.get() or _Ledger())
    try:
        yield
    finally:
        _ledger.reset(token)


def note_inputs(*paths: Path) -> None:
    """Every reader of a user's file calls this first."""
    if ledger := _ledger.get():
        _note(paths, ledger.inputs, ledger.outputs)


def note_outputs(*paths: Path) -> None:
    """`replacing` calls this. Call it sooner too, to be refused before the work and not after it."""
    if ledger := _ledger.get():
        _note(paths, ledger.outputs, ledger.inputs)


def noted_inputs() -> list[Path]:
    return [path.absolute() for path in (_ledger.get() or _Ledger()).inputs.values()]


def _note(paths: Iterable[Path], own: dict[object, Path], opposite: Mapping[object, Path]) -> None:
    for path in paths:
        if identity := _identity(path):
            own[identity] = path
            if identity in opposite:
                raise HastcwError(
                    f"{path} is being read, or the run was made from it, and inputs are never overwritten. "
                    "Save the output elsewhere."
                )


def _identity(path: Path) -> tuple[int, int, int] | None:
    """The same under any spelling or link. The time tells a file from a deleted one whose inode it took."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_mtime_ns


def output_file(path: str | Path, suffixes: Collection[str], *, overwrite: bool = True) -> Path:
    """The path, unless it is of another kind, or writing to it would destroy an input, a run or another file."""
    path = Path(path).expanduser()
    record = path.parent / RUN_RECORD
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise HastcwError(f"{path} must name a file that ends in {' or '.join(suffixes)}.")
    if record.is_file() and (path == record or f'"{path.name}"' in record.read_text("utf-8", "replace")):
        raise HastcwError(f"{path} is part of the run in that folder, which would be damaged. Give another name.")
    note_outputs(path)
    if path.exists() and not overwrite:
        raise HastcwError(f"{path} exists. Give another name, or replace it with --overwrite.")
    return path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path, with the same suffix, that takes the place of `path` once the block has written it.

    After a kill or a full disk, whatever was at `path` is still there. An OSError names `path`, not the scratch.
    """
    note_outputs(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    try:
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as fault:
        if fault.filename is None or str(fault.filename) == str(scratch):
            raise OSError(fault.errno, fault.strerror or str(fault), str(path)) from None
        raise
    finally:
        with suppress(OSError):  # which would hide the first fault
            scratch.unlink()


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
