"""The features behind a table of answers that cannot hold its inputs, such as arrays. They stay in the user's cache."""

import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from hastcw.data.cache import cache_path
from hastcw.encoders.encoder import Encoder
from hastcw.errors import HastcwError, warn
from hastcw.outputs import replacing

_KEY = re.compile(r"k([0-9a-f]{12})r(\d{1,9})")
"""The digest of a table's inputs, and a row. No spreadsheet takes it for a number."""


def keep_features(features: np.ndarray, digests: np.ndarray, encoder: Encoder) -> list[str]:
    """A key for each row. The `digests` are those of the inputs."""
    digest = hashlib.sha256(digests.tobytes()).hexdigest()[:12]
    file = _file(digest, encoder)
    try:
        with replacing(file) as scratch:
            save_file({"features": features, "digests": digests[:, None].view(np.uint8)}, scratch)
    except (OSError, SafetensorError):
        warn(f"{file.parent} cannot be written, so `update` will not find the features of this table.")
    return [f"k{digest}r{row}" for row in range(len(features))]


def kept_features(keys: Sequence[str], encoder: Encoder) -> tuple[np.ndarray, np.ndarray]:
    """And the digests."""
    if not keys:
        return np.empty(0), np.empty(0)
    found = [_KEY.fullmatch(key.lower()) for key in keys]
    if None in found:
        raise HastcwError(f"{keys[found.index(None)]!r} is no `feature_key`. Leave that column as it was written.")
    places = [(key[1], int(key[2])) for key in found if key]
    try:
        files = {digest: safe_open(_file(digest, encoder), "numpy") for digest in {digest for digest, _ in places}}
        features, digests = (
            np.vstack([files[digest].get_slice(name)[row : row + 1] for digest, row in places])
            for name in ("features", "digests")
        )
    except (OSError, SafetensorError):
        raise HastcwError(
            "The table's features are not in this machine's cache, or another run made them. Run `predict --csv` on "
            "the same inputs with this run, into any file, and then update from your own table."
        ) from None
    return features, digests.view(f"S{digests.shape[1]}").ravel()


def _file(digest: str, encoder: Encoder) -> Path:
    """An updated run has the encoder of the one that it came from."""
    made_by = hashlib.sha256(json.dumps([encoder.fingerprint, encoder.names]).encode())
    for _, array in sorted(encoder.arrays().items()):
        made_by.update(array.tobytes())
    return cache_path("tables", digest, made_by.hexdigest()).with_suffix(".safetensors")
