"""An image set kept as a table of path, label and optional split."""

from dataclasses import replace
from pathlib import Path

from hastcw.data.samples import SPLIT_CALLED, Samples, label_set
from hastcw.errors import HastcwError, listing, refuse, warn
from hastcw.formats.table import read_table

_PATH = ("path", "paths", "image path", "file path", "file name", "file", "image")
_LABEL = ("label", "labels", "class", "class name", "category")
_SPLIT = ("split", "subset", "set")
_MOST_FAULTS = 20


def read_image_table(source: Path) -> Samples:
    """The images of each split, each once. With no splits, all are `train`."""
    table = read_table(source, expected=[*_PATH, *_LABEL])
    path_at, label_at, split_at = table.column(*_PATH), table.column(*_LABEL), table.column(*_SPLIT)
    if path_at is None or label_at is None or not table.rows:
        raise HastcwError(
            f"{source} is not a table of images: it needs a header with the columns `path` and `label`, and a row "
            f"for each image. It has the columns {listing(map(repr, table.header))} and {len(table.rows):,} rows."
        )
    if split_at is not None and not any(cells[split_at] for _, cells in table.rows):
        split_at = None

    several, group_at = label_at == table.column("labels"), table.column("group", "groups")
    splits: dict[str, dict[Path, tuple[str, ...]]] = {}
    first_seen: dict[Path, tuple[int, tuple[str, ...]]] = {}
    group_of = {}
    faults = []
    for line, cells in table.rows:
        written, label = cells[path_at], label_set(cells[label_at].split("|") if several else [cells[label_at]])
        split = "train" if split_at is None else cells[split_at]
        needed = {"path": written, "label": label or several, "split": split}
        if lacking := [name for name, cell in needed.items() if not cell]:
            faults.append(f"line {line} has no {' and no '.join(lacking)}")
            continue
        path = source.parent / written.replace("\\", "/")
        earlier_line, earlier_label = first_seen.setdefault(path, (line, label))
        group_of[path] = "" if group_at is None else cells[group_at]
        if earlier_label != label:
            now, then = "|".join(label), "|".join(earlier_label)
            faults.append(f"line {line} labels {written} {now!r}, but line {earlier_line} labels it {then!r}")
        if split.casefold() in SPLIT_CALLED:
            splits.setdefault(SPLIT_CALLED[split.casefold()], {})[path] = label
        else:
            faults.append(f"line {line} has the split {split!r}, which is not train, val or test")
    if len(faults) > _MOST_FAULTS:
        faults[_MOST_FAULTS:] = [f"and {len(faults) - _MOST_FAULTS:,} more"]
    refuse(f"{source} has faulty rows", faults, "Give each image one row, with every cell filled.")

    if not any(path.is_file() for path in first_seen):
        raise HastcwError(
            f"{source}: none of its images exists. The first would be {next(iter(first_seen))}.\n"
            "Write each path in full, or from the folder that the table is in."
        )
    _warn_of_spellings(source, {label for _, labels in first_seen.values() for label in labels})
    rows = [(path, label, split) for split, labels in splits.items() for path, label in labels.items()]
    return replace(Samples.of_files(rows, source.parent), groups=tuple(group_of[path] for path, _, _ in rows))


def _warn_of_spellings(source: Path, labels: set[str]) -> None:
    """`a` and `A` may be two classes of letters, or one class typed twice."""
    spellings: dict[str, list[str]] = {}
    for label in sorted(labels):
        spellings.setdefault(label.casefold(), []).append(label)
    if alike := [" and ".join(map(repr, group)) for group in spellings.values() if len(group) > 1]:
        warn(f"{source}: these labels differ only in letter case. Spell them alike if they are one: {listing(alike)}")
