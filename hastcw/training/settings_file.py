"""Reading the file that `--config` names."""

import json
import re
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from hastcw.errors import HastcwError, refuse
from hastcw.formats.text import read_text


def read_settings(path: Path) -> dict[str, Any]:
    """The settings in a TOML, YAML or JSON file. `image-size` and `Image Size` both mean `image_size`."""
    text = read_text(path)
    try:
        pairs = _pairs(text, path.suffix.lower())
    except (ValueError, yaml.YAMLError, RecursionError) as fault:
        raise HastcwError(f"{path} cannot be read as settings: {fault}") from None
    if not isinstance(pairs, tuple):
        raise HastcwError(f"{path} should hold one setting a line, such as `epochs: 20` (in TOML, `epochs = 20`).")
    names = [re.sub(r"[- ]", "_", str(name).lower()) for name, _ in pairs]
    refuse(f"{path} is unclear", [f"it sets {name!r} twice" for name, times in Counter(names).items() if times > 1])
    return {name: value for name, (_, value) in zip(names, pairs, strict=True)}


class _PairLoader(yaml.SafeLoader):
    """A dict would hide a repeated key."""


_PairLoader.add_constructor("tag:yaml.org,2002:map", lambda loader, node: tuple(loader.construct_pairs(node, True)))


def _pairs(text: str, suffix: str) -> object:
    if suffix == ".toml":
        return tuple(tomllib.loads(text).items())
    return json.loads(text, object_pairs_hook=tuple) if suffix == ".json" else yaml.load(text, _PairLoader) or ()
