"""What is kept from run to run, such as which images can be read. Any of it may be deleted between runs."""

import hashlib
import json
import os
import warnings
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image
from platformdirs import user_cache_path

from hastcw.data.decoding import map_ahead, open_image
from hastcw.data.duplicates import SIGNATURE_SIDE, signature
from hastcw.errors import HastcwError, refuse
from hastcw.outputs import replacing
from hastcw.terminal import track

# Raise it when a change to decoding or to `signature` makes the stored signatures wrong.
_SIGNATURE_VERSION = 1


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


def image_digests(paths: Iterable[Path]) -> tuple[dict[Path, str], list[str]]:
    """The SHA-256 of each image that decodes to its last pixel, and a line on what is wrong with each other one."""
    sound, faults = _examined(paths)
    return {path: digest for path, (digest, _) in sound.items()}, faults


def image_signatures(paths: Sequence[Path]) -> np.ndarray:
    """The signatures (images, width) of images that can be read."""
    sound, faults = _examined(paths)
    refuse("Some images cannot be read", faults)
    return np.stack([np.frombuffer(b64decode(sound[path][1]), "<f2") for path in paths])


def _examined(paths: Iterable[Path]) -> tuple[dict[Path, list[str]], list[str]]:
    """Each sound image's digest and signature. Only a file that has changed since the last time is opened."""
    stamps = {path: file_stamp(path) for path in paths}
    remembered = {folder: _recall(folder) for folder in {path.parent for path in stamps}}
    sound = {}
    for path, stamp in stamps.items():
        match remembered[path.parent].get(path.name):
            case [then, digest, marks] if then == stamp:
                sound[path] = [digest, marks]
    unseen = [path for path in stamps if path not in sound]
    if not unseen:
        return sound, []

    faults = []
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        verdicts = track(map_ahead(_examine, unseen), "Checking images", len(unseen))
        for path, verdict in zip(unseen, verdicts, strict=True):
            if isinstance(verdict, HastcwError):
                faults.append(str(verdict))
            else:
                sound[path] = verdict
                remembered[path.parent][path.name] = [stamps[path], *verdict]
    for folder in {path.parent for path in unseen}:
        # A cache that cannot be written costs only time.
        with suppress(OSError), replacing(_digests_file(folder)) as scratch:
            scratch.write_text(json.dumps(remembered[folder]), encoding="utf-8")
    return sound, faults


def _examine(path: Path) -> list[str] | HastcwError:
    try:
        image = open_image(path, short_side=SIGNATURE_SIDE)
    except HastcwError as fault:
        return fault
    return [file_digest(path), b64encode(signature(image).tobytes()).decode()]


def _digests_file(folder: Path) -> Path:
    return cache_path("checked", _SIGNATURE_VERSION, str(folder.absolute())).with_suffix(".json")


def _recall(folder: Path) -> dict[str, list[str]]:
    """The stamp, the digest and the signature of each of a folder's readable images, by its name."""
    try:
        return json.loads(_digests_file(folder).read_bytes())
    except (OSError, ValueError):
        return {}
