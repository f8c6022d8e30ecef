"""What is kept from run to run, such as which images can be read. Any of it may be deleted between runs."""

import atexit
import hashlib
import json
import os
import re
import shutil
import tempfile
import warnings
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from platformdirs import user_cache_path

from hastcw.data.decoding import map_ahead, open_image
from hastcw.data.duplicates import SIGNATURE_SIDE, signature
from hastcw.data.tones import Survey, Tones, common_tones
from hastcw.errors import HastcwError, refuse, warn
from hastcw.outputs import replacing
from hastcw.terminal import track

# Raise it when a change to decoding or to `signature` makes the stored signatures wrong.
_SIGNATURE_VERSION = 2
_DEFAULT_GB = "10"
_KINDS = {"features/*": 0, "checked": 0, "baselines": 1, "tables": 1, "runs": 2}
"""The folders that are trimmed, in turn. A run's private files cannot be made again without training it."""
_OUR_NAMES = re.compile(r"\.?[0-9a-f]{32,64}(\.\d+\.partial)?\.(json|npz|safetensors)")
_used: set[Path] = set()


def cache_path(kind: str, *identity: object) -> Path:
    """A place in the cache that is the same whenever `identity`, which JSON must be able to hold, is the same."""
    root = _root(os.environ.get("HASTCW_CACHE"), os.environ.get("HASTCW_CACHE_GB") or _DEFAULT_GB)
    note_use(path := root / kind / hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32])
    return path


def note_use(path: Path) -> None:
    """This process's trimming spares the file, whatever its suffix."""
    _used.add(path.with_suffix(""))


def trim(root: Path, limit: float) -> None:
    """Delete the least recently used of our files until they take no more than so many bytes."""
    size, unused = 0, []
    for kind, turn in _KINDS.items():
        for file in root.glob(f"{kind}/*"):
            with suppress(OSError):  # Another process may be trimming too.
                if _OUR_NAMES.fullmatch(file.name) and file.resolve() == file:
                    size += (status := file.stat()).st_size
                    if file.with_suffix("") in _used:
                        os.utime(file)
                    else:
                        unused.append((turn, status.st_mtime, status.st_size, file))
    for *_, freed, file in sorted(unused):
        if size > limit:
            size -= freed
            with suppress(OSError):
                file.unlink()


@cache
def _root(chosen: str | None, gigabytes: str) -> Path:
    """A folder that is ours alone, and private, since it holds the names of files. It is trimmed on exit."""
    if not re.fullmatch(r"\d*\.?\d+", gigabytes):
        raise HastcwError(f"HASTCW_CACHE_GB is {gigabytes!r}. Set it to a number of gigabytes, such as {_DEFAULT_GB}.")
    try:
        root = (Path(chosen, "hastcw-cache") if chosen else user_cache_path("hastcw")).expanduser().resolve()
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
    except (OSError, RuntimeError):  # With no home folder, or none that can be written, it lasts for one process.
        root = Path(tempfile.mkdtemp(prefix="hastcw-"))
        atexit.register(shutil.rmtree, root, ignore_errors=True)
        if chosen:
            warn(f"HASTCW_CACHE is {chosen}, where no folder can be made, so nothing is kept for the next run.")
    with suppress(OSError):
        root.chmod(0o700)
    atexit.register(trim, root, float(gigabytes) * 1e9)
    return root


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


def image_digests(paths: Iterable[Path], *, remember: bool = True) -> tuple[dict[Path, str], list[str]]:
    """The SHA-256 of each image that decodes to its last pixel, and a line on what is wrong with each other one."""
    sound, faults = _examined(paths, remember)
    return {path: digest for path, (digest, _, _) in sound.items()}, faults


def image_signatures(paths: Sequence[Path]) -> np.ndarray:
    """The signatures (images, width) of images that can be read."""
    sound, faults = _examined(paths)
    refuse("Some images cannot be read", faults)
    return np.stack([np.frombuffer(b64decode(sound[path][1]), "<f2") for path in paths])


def image_tones(paths: Iterable[Path]) -> Tones:
    """The one scale for those of the images that can be read."""
    return common_tones(ranges for _, _, ranges in _examined(paths)[0].values())


def _examined(paths: Iterable[Path], remember: bool = True) -> tuple[dict[Path, list[Any]], list[str]]:
    """Each sound image's digest, signature and ranges. Only a file that has changed since the last time is opened."""
    stamps = {path: file_stamp(path) for path in paths}
    remembered = {folder: _recall(folder) if remember else {} for folder in {path.parent for path in stamps}}
    sound = {}
    for path, stamp in stamps.items():
        match remembered[path.parent].get(path.name):
            case [then, *findings] if then == stamp:
                sound[path] = findings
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
    for folder in {path.parent for path in unseen if remember}:
        # A cache that cannot be written costs only time.
        with suppress(OSError), replacing(_digests_file(folder)) as scratch:
            scratch.write_text(json.dumps(remembered[folder]), encoding="utf-8")
    return sound, faults


def _examine(path: Path) -> list[Any] | HastcwError:
    try:
        image = open_image(path, SIGNATURE_SIDE, survey := Survey())
    except HastcwError as fault:
        return fault
    return [file_digest(path), b64encode(signature(image).tobytes()).decode(), survey.ranges]


def _digests_file(folder: Path) -> Path:
    return cache_path("checked", _SIGNATURE_VERSION, str(folder.absolute())).with_suffix(".json")


def _recall(folder: Path) -> dict[str, list[Any]]:
    """The stamp and the findings of each of a folder's readable images, by its name."""
    try:
        return json.loads(_digests_file(folder).read_bytes())
    except (OSError, ValueError):
        return {}
