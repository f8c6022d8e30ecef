"""Where work is kept from run to run. Anything there may be deleted at any time between runs."""

import hashlib
import json
import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_path(kind: str, *identity: object) -> Path:
    """A place in the cache that is the same whenever `identity`, which JSON must be able to hold, is the same."""
    root = Path(os.environ.get("HASTCW_CACHE") or user_cache_path("hastcw")).expanduser()
    return root / kind / hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_stamp(path: Path) -> str:
    """Changes when the file does. Copying tools can put the modification time back, but not the change time."""
    try:
        status = path.stat()
    except OSError:
        return "missing"
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
