"""Files that hastcw writes: checked before the work, written whole or not at all, and safe in a spreadsheet."""

import csv
import errno
import io
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from hastcw.errors import HastcwError

RUN_RECORD = "run.json"
RUN_TREE = "tree.json"
RUN_LOCK = ".training.lock"
RUN_CHECKPOINT = "checkpoint.safetensors"
_FORMULA = re.compile(r"(?!-[\d.,]*\d(?:[eE][-+]?\d+)?%?\Z)'*\s*[-=+@＝＋－＠]")
"""A negative number is none. Text that looks guarded already is guarded again, so that `unguarded` gives it back."""

_ledger: ContextVar[dict[object, tuple[Path, str]]] = ContextVar("ledger")
"""The existing files that a command reads or will replace, by their `_identity`, each as an `input` or an `output`."""


@contextmanager
def sparing_inputs() -> Iterator[None]:
    """Inside the block no file may be both an input and an output. Whichever is noted second is refused."""
    token = _ledger.set(_ledger.get({}))
    try:
        yield
    finally:
        _ledger.reset(token)


def note_inputs(*paths: Path) -> None:
    """Every reader of a user's file calls this first."""
    for path in paths:
        _note(path, "input")


def note_outputs(*paths: Path, overwrite: bool = True) -> None:
    """Refuse the files that may not be replaced. `replacing` calls this. Call it before the work too."""
    for path in filter(Path.exists, paths):
        _note(path, "output")
        # The mode is looked at too, since root may write to anything.
        if not (path.is_file() and path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
            raise PermissionError(errno.EACCES, "It is read-only, or no regular file. Give another name.", str(path))
        if not overwrite:
            raise HastcwError(f"{path} exists. Give another name, or replace it with --overwrite.")


def noted_inputs() -> list[Path]:
    return [path.absolute() for path, role in _ledger.get({}).values() if role == "input"]


def _note(path: Path, role: str) -> None:
    identity = _identity(path)
    if identity and _ledger.get({}).setdefault(identity, (path, role))[1] != role:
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
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise HastcwError(f"{path} must name a file that ends in {' or '.join(suffixes)}.")
    for file in path, Path(os.path.realpath(path)):
        record = file.with_name(RUN_RECORD)
        if record.is_file() and (file == record or f'"{file.name}"' in record.read_text("utf-8", "replace")):
            raise HastcwError(f"{file} is part of the run in that folder, which would be damaged. Give another name.")
    note_outputs(path, overwrite=overwrite)
    return path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path, with the same suffix, that takes the place of `path` once the block has written it.

    After a kill or a full disk, whatever was at `path` is still there. An OSError names `path`, not the scratch.
    A link is written through, and a file that is replaced keeps its mode.
    """
    note_outputs(path)
    target = Path(os.path.realpath(path))  # `resolve` raises a RuntimeError at a loop of links
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    try:
        scratch.unlink(missing_ok=True)  # which a killed process with this id may have left
        if target.exists():
            scratch.touch(mode=0o600, exist_ok=False)
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        if target.exists():
            _copy_permissions(target.stat(), scratch)
        scratch.replace(target)
    except OSError as fault:
        if fault.filename is None or str(fault.filename) == str(scratch):
            raise OSError(fault.errno, fault.strerror or str(fault), str(path)) from None
        raise
    finally:
        with suppress(OSError):  # which would hide the first fault
            scratch.unlink()


def _copy_permissions(old: os.stat_result, new: Path) -> None:
    """The mode, and the owner and group where that is allowed. Another group gets none of the old one's rights."""
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(new, -1, old.st_gid)
            os.chown(new, old.st_uid, -1)
    new.chmod(old.st_mode & (0o777 if new.stat().st_gid == old.st_gid else 0o707))


def csv_text(rows: Iterable[Mapping[str, object]], header: Iterable[str] = ()) -> str:
    """A header of the rows' keys, then the rows."""
    table = list(rows)
    columns = list(dict.fromkeys([*header, *(key for row in table for key in row)]))
    return csv_lines([columns, *([row.get(key) for key in columns] for row in table)])


def csv_lines(lines: Iterable[Iterable[object]]) -> str:
    """Text is quoted, and gets an apostrophe if it begins like a formula."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_inert, line) for line in lines)
    return text.getvalue()


def write_csv(path: str | Path, rows: Iterable[Mapping[str, object]], header: Iterable[str] = ()) -> None:
    """Write `csv_text`, whole or not at all, with the byte-order mark by which Excel knows UTF-8."""
    with replacing(Path(path)) as scratch:
        scratch.write_text(csv_text(rows, header), encoding="utf-8-sig", newline="")


def unguarded(cell: str) -> str:
    """A cell of `csv_lines` as it was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
