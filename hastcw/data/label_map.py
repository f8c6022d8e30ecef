"""The label map: which concept each class label means."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from hastcw.errors import HastcwError, listing, refuse
from hastcw.formats.table import read_table
from hastcw.graph.matching import GUESS

Labels = str | os.PathLike[str] | Mapping[str, str]


def read_label_map(labels: Labels) -> dict[str, str]:
    """From a table with the columns `label` and `concept`. A data set gives its labels as they are."""
    if isinstance(labels, Mapping):
        return {str(label): str(concept) for label, concept in labels.items()}
    path = Path(labels).expanduser()
    if not path.exists():
        raise HastcwError(f"The label map {path} does not exist.")
    if path.is_dir() or path.suffix.lower() in (".npz", ".h5ad"):
        return _of_data(path)

    table = read_table(path, expected=["label", "concept", "path"])
    label, concept, note = table.column("label", "labels"), table.column("concept", "concepts"), table.column("note")
    if label is None or concept is None or not table.rows:
        try:
            return _of_data(path)
        except HastcwError as fault:
            raise HastcwError(
                f"{path} is not a label map: it needs a header with the columns `label` and `concept`, and a row for "
                f"each class. It has the columns {listing(map(repr, table.header))} and {len(table.rows):,} rows.\n"
                f"Nor can it be read as a table of samples: {fault}"
            ) from None
    mapped: dict[str, str] = {}
    faults = []
    for line, cells in table.rows:
        key, value = (re.sub(r"^'(?=[=+\-@])", "", cells[column]) for column in (label, concept))
        if not key:
            faults.append(f"line {line} has no label")
        elif mapped.setdefault(key, value) != value:
            faults.append(f"line {line} maps {key!r} to {value!r}, but an earlier one maps it to {mapped[key]!r}")
    refuse(f"{path} is not a label map", faults, "Give each label one row.")
    if guesses := [cells[label] for _, cells in table.rows if note is not None and cells[note].startswith(GUESS)]:
        raise HastcwError(
            f"{path} still marks these labels as guesses: {listing(guesses, 100)}. Check the concept of each, and "
            "clear its note. Or delete its row, and give --skip-unmatched."
        )
    return mapped


def _of_data(path: Path) -> dict[str, str]:
    """The labels that training would see."""
    from hastcw.data.reading import read_unsplit  # numpy and Pillow, which a tree alone is spared

    return {label: label for label in read_unsplit(path, columns=["group=none"]).label_names}
