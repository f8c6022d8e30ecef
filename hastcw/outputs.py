"""The one check on a file that a command is about to write, made before the work and not after it."""

from collections.abc import Collection, Iterable
from pathlib import Path

from hastcw.errors import HastcwError

RUN_RECORD = "run.json"
RUN_TREE = "tree.json"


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
