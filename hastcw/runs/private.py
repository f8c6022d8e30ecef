"""What only the data's owner may know of a run: its samples, and where they lie. It is kept in their cache.

A run folder is sent on, so it holds neither. Without these files a run still answers, and only lacks `--nearest`, the
baseline in `compare`, `update`, and the knowledge of which samples it learned from.
"""

import os
import re
from contextlib import suppress
from dataclasses import fields
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any
from zipfile import BadZipFile

import numpy as np
from pydantic import BaseModel, ValidationError

from hastcw.data.cache import cache_path
from hastcw.errors import warn
from hastcw.model.training_data import TrainingData
from hastcw.outputs import replacing


class Places(BaseModel):
    images: Path | None = None
    sources: list[Path] = []
    ontology: list[Path] = []


def save_private(key: object, places: Places, data: TrainingData | None) -> None:
    """`key` is a run's checksums."""
    stem = cache_path("runs", key)
    try:
        stem.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with replacing(stem.with_suffix(".json")) as scratch:
            scratch.write_text(places.model_dump_json(), encoding="utf-8")
        if data:
            with replacing(stem.with_suffix(".npz")) as scratch:
                arrays = {field.name: getattr(data, field.name) for field in fields(data)}
                np.savez(scratch, allow_pickle=False, **{name: one for name, one in arrays.items() if one is not None})
    except OSError as fault:
        warn(f"The run is saved, but --nearest and update will not work: {stem.parent}: {fault.strerror}.")


def load_places(key: object) -> Places:
    with suppress(OSError, ValidationError):
        return Places.model_validate_json(cache_path("runs", key).with_suffix(".json").read_bytes())
    return Places()


def load_training_data(key: object) -> TrainingData | None:
    with suppress(OSError, BadZipFile), np.load(cache_path("runs", key).with_suffix(".npz")) as saved:
        return TrainingData(**saved)
    return None


def without_paths(stored: Any) -> Any:
    """JSON in which each absolute path is cut down to its last name.

    >>> without_paths({"weights": "/home/ana/w.pt", "backbone": "hf:/home/ana/vit", "hub": "hf:google/vit"})
    {'weights': 'w.pt', 'backbone': 'hf:vit', 'hub': 'hf:google/vit'}
    """
    if isinstance(stored, dict):
        return {key: without_paths(value) for key, value in stored.items()}
    if not isinstance(stored, str):
        return stored
    prefix, path = re.split(r"(?i)(?<=^hf:)|(?<=^local-dir:)|^(?!hf:|local-dir:)", stored, maxsplit=1)
    is_absolute = PurePosixPath(path).is_absolute() or PureWindowsPath(path).is_absolute()
    return prefix + PureWindowsPath(path).name if is_absolute else stored


def nearby(path: Path, folder: Path) -> Path | None:
    """The way from the folder to the path, if they lie so near each other that it cannot name a user."""
    with suppress(ValueError, RuntimeError):  # on another drive, or with no home folder
        shared = Path(os.path.commonpath([path.resolve(), folder.resolve()]))
        if shared not in Path.home().parents and len(shared.parts) > 2:
            return Path(os.path.relpath(path.resolve(), folder.resolve()))
    return None
