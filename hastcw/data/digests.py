"""Which image files can be read, and a digest of each one's content, remembered until the file changes."""

import json
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from PIL import Image

from hastcw.data.cache import cache_path, file_digest, file_stamp
from hastcw.data.decoding import open_image
from hastcw.data.threads import map_ahead
from hastcw.errors import HastcwError
from hastcw.outputs import replacing
from hastcw.terminal import track

# One folder's readable images: the file's name, to its stamp and its digest.
Record = dict[str, list[str]]


def image_digests(paths: Iterable[Path]) -> tuple[dict[Path, str], list[str]]:
    """The SHA-256 of each image that decodes to its last pixel, and a line on what is wrong with each other one."""
    stamps = {path: file_stamp(path) for path in paths}
    records = {folder: _recall(folder) for folder in {path.parent for path in stamps}}
    digests = {}
    for path, stamp in stamps.items():
        match records[path.parent].get(path.name):
            case [then, digest] if then == stamp:
                digests[path] = digest
    unseen = [path for path in stamps if path not in digests]
    if not unseen:
        return digests, []

    faults = []
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        verdicts = track(map_ahead(_examine, unseen), "Checking images", len(unseen))
        for path, verdict in zip(unseen, verdicts, strict=True):
            if isinstance(verdict, HastcwError):
                faults.append(str(verdict))
            else:
                digests[path] = verdict
                records[path.parent][path.name] = [stamps[path], verdict]
    for folder in {path.parent for path in unseen}:
        # A cache that cannot be written costs only time.
        with suppress(OSError), replacing(_record_file(folder)) as scratch:
            scratch.write_text(json.dumps(records[folder]), encoding="utf-8")
    return digests, faults


def _examine(path: Path) -> str | HastcwError:
    try:
        open_image(path, short_side=1)
    except HastcwError as fault:
        return fault
    return file_digest(path)


def _record_file(folder: Path) -> Path:
    return cache_path("checked", str(folder.absolute())).with_suffix(".json")


def _recall(folder: Path) -> Record:
    try:
        return json.loads(_record_file(folder).read_bytes())
    except (OSError, ValueError):
        return {}
