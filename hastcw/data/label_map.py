"""The label map: which concept each class label means."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from hastcw.data.folders import class_folders, class_labels
from hastcw.errors import HastcwError, listing, refuse, warn
from hastcw.formats.table import read_table
from hastcw.graph.matching import GUESS

Labels = str | os.PathLike[str] | Mapping[str, str]


def read_label_map(labels: Labels) -> dict[str, str]:
    """From a table with the columns `label` and `concept`. Images, in folders or listed, give their classes as is."""
    if isinstance(labels, Mapping):
        return {str(label): str(concept) for label, concept in labels.items()}
    path = Path(labels).expanduser()
    if path.is_dir():
        return {label: label for label in class_labels(class_folders(path)).values()}
    if not path.exists():
        raise HastcwError(f"The label map {path} does not exist.")

    table = read_table(path, expected=["label", "concept", "path"])
    label, concept, note = table.column("label", "labels"), table.column("concept", "concepts"), table.column("note")
    if concept is None and table.column("path") is not None:
        concept = label
    if label is None or concept is None or not table.rows:
        raise HastcwError(
            f"{path} is not a label map: it needs a header with the columns `label` and `concept`, and a row for "
            f"each class. It has the columns {listing(map(repr, table.header))} and {len(table.rows):,} rows."
        )
    mapped: dict[str, str] = {}
    faults = []
    for line, cells in table.rows:
        key, value = (re.sub(r"^'(?=[=+\-@])", "", cells[column]) for column in (label, concept))
        if not key:
            faults.append(f"line {line} has no label")
        elif mapped.setdefault(key, value) != value:
            faults.append(f"line {line} maps {key!r} to {value!r}, but an earlier one maps it to {mapped[key]!r}")
    refuse(f"{path} is not a label map", faults, "Give each label one row.")
    if note is not None and (guesses := [cells[label] for _, cells in table.rows if cells[note].startswith(GUESS)]):
        warn(f"{path} still marks these labels as guesses: {listing(guesses)}. Check each, then clear its note.")
    return mapped
