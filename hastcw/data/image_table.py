"""Photos listed in a table, with their labels and perhaps their splits and groups."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from hastcw.data.cleaning import known_labels
from hastcw.data.columns import HEADINGS, Columns, find_splits, labels_in, point_out, splits_in
from hastcw.data.decoding import IMAGE_SUFFIXES
from hastcw.data.files import find_images
from hastcw.data.layout import places, split_named
from hastcw.data.samples import SPLIT_CALLED, UNLABELLED, Samples, caseless, label_set
from hastcw.errors import HastcwError, listing, refuse, warn
from hastcw.formats.table import Table, read_table, rows_in
from hastcw.formats.text import read_text
from hastcw.graph.names import words
from hastcw.outputs import note_inputs
from hastcw.terminal import say

_MOST_FAULTS = 20
_TOTALS = ("total", "totals", "grand total", "sum")


class _Row(NamedTuple):
    path: Path
    labels: tuple[str, ...]
    split: str
    """Empty if the table does not say."""
    group: str
    blank: bool
    """Whether the label is left out. Only zeros, or a blank list of labels, say "none of these"."""


def read_image_tables(sources: Sequence[Path], root: Path, columns: Columns) -> Samples:
    """The images of each split, each once. A row with no split has its folder's, or its table's, or else `train`."""
    rows = []
    for source in sources:
        table_split = split_named(source.stem) if len(sources) > 1 else None
        rows += [row._replace(split=row.split or table_split or "") for row in _rows(source, columns)]
    labels, unlabelled = known_labels([row.labels for row in rows], [row.blank for row in rows], columns.keep)
    rows = [
        row._replace(labels=labels[at], split=UNLABELLED if unlabelled[at] else row.split)
        for at, row in enumerate(rows)
    ]
    if not all(row.split for row in rows) and not columns.ignores("split"):
        rows = _split_as_folders(rows, root)
    splits: dict[str, dict[Path, _Row]] = defaultdict(dict)
    for row in rows:
        splits[row.split or "train"][row.path] = row
    once = [row._replace(split=split) for split, part in splits.items() for row in part.values()]
    return replace(Samples.of_files([row[:3] for row in once], root), groups=tuple(row.group for row in once))


def listed_images(source: Path) -> list[Path]:
    """The image of each row, for a table that need have no labels."""
    table = _table(source, Columns({}))
    if (at := table.column(*HEADINGS["path"])) is None:
        raise HastcwError(f"{source} has no column `path`, only {listing(map(repr, table.header))}. Rename one.")
    finder = _Finder(source, table.cells(at))
    found = {line: finder.find(row[at], ()) for line, row in table.rows if row[at]}
    unclear = [f"line {line} may mean {listing(paths, 3)}" for line, paths in found.items() if len(paths) > 1]
    refuse(f"{source} has faulty rows", unclear[:_MOST_FAULTS], "Write each path with its folder.")
    return [paths[0] for paths in found.values()]


def gives_labels(source: Path) -> bool:
    """Whether this is a table of images by its headings alone."""
    note_inputs(source)  # here, where a refusal is not taken for a no
    try:
        table = _table(source, Columns({}))
    except HastcwError:
        return False
    return None not in (table.column(*HEADINGS["path"]), table.column(*HEADINGS["label"]))


def _table(source: Path, columns: Columns) -> Table:
    """A table whose first row names an image has no header. Of two such columns, the other is the label."""
    named = [name for names in columns.names.values() for name in names]
    table = read_table(source, expected=[*HEADINGS["path"], *HEADINGS["label"], *named])
    if table.rows and words(table.rows[-1][1][0]) in _TOTALS and all(map(_is_number, table.rows[-1][1][1:])):
        table = replace(table, rows=table.rows[:-1])
    paths = [at for at, cell in enumerate(table.header) if Path(cell).suffix.lower() in IMAGE_SUFFIXES]
    if "".join(columns.names.get("path", ())).isdecimal():
        [at] = columns.named("path", table)
        paths = [at] if _exists(_Finder(source, ()).find(table.header[at], ())[0]) else paths
    if not paths:
        return table
    table = Table.headerless(source, rows_in(read_text(source), source))
    if len(paths) == 1 and len(table.header) <= 2:
        return replace(table, header=["path" if at in paths else "label" for at in range(len(table.header))])
    return table


def _rows(source: Path, columns: Columns) -> list[_Row]:
    table = _table(source, columns)
    path_at, split_at, group_at = (columns.place(role, table) for role in ("path", "split", "group"))
    single, several = columns.named("label", table), columns.named("labels", table)
    if not single and not several and (at := table.column(*HEADINGS["label"])) is not None:
        (several if at == table.column("labels") else single).append(at)
    if path_at is None or not (single or several) or not table.rows:
        raise HastcwError(
            f"{source} is not a table of images: it needs a header with the columns `path` and `label`, and a row "
            f"for each image. It has {len(table.rows):,} rows, and these columns:\n{table.preview()}\n"
            "Name other columns with --columns path=NAME label=NAME. Repeat label= for each column of 0 and 1."
        )
    # A column that the user gave one role does not also take another by its heading.
    taken = {at for role in ("path", "label", "labels", "split", "group") for at in columns.named(role, table)}
    if "group" not in columns.names and group_at in taken:
        group_at = None
    if split_at is not None and (
        not any(table.cells(split_at)) or ("split" not in columns.names and split_at in taken)
    ):
        split_at = None
    unused = [at for at in range(len(table.header)) if at not in (path_at, split_at, group_at, *single, *several)]
    if split_at is None and "split" not in columns.names:
        split_at = find_splits(table, unused)
    lacking = [role for role, at in [("split", split_at), ("group", group_at)] if at is None]
    point_out(table, set(unused) - {split_at}, [role for role in lacking if not columns.ignores(role)])

    labels = {at: labels_in(table, at, several=at in several) for at in (*single, *several)}
    _warn_of_numbers(table, labels)
    splits = None if split_at is None else splits_in(table, split_at)
    finder = _Finder(source, table.cells(path_at))
    rows, faults = [], []
    first_seen: dict[Path, tuple[int, _Row]] = {}
    for number, (line, row) in enumerate(table.rows):
        parts = {table.header[at]: own[number] for at, own in labels.items()}
        own = label_set(label for part in parts.values() for label in part or ())
        written, split = row[path_at], splits[number] if splits else ""
        blank = not own and not several and all(parts.values())
        needed = {"path": written, "label": not blank or len(parts) == 1, "split": split or not splits or blank}
        needed |= {f"0 or 1 for {name!r}": "" for name in parts if parts[name] is None}
        if lacking := [name for name, cell in needed.items() if not cell]:
            faults.append(f"line {line} has no {' and no '.join(lacking)}")
            continue
        known = SPLIT_CALLED.get(words(split), "")
        if split and not known:
            faults.append(f"line {line} has the split {split!r}, which is not train, val or test")
        path, *others = finder.find(written, [known or split_named(source.stem) or "", *own])
        if others:
            faults.append(f"line {line}: {written!r} may be {listing([path, *others], 3)}; write its folder too")
        rows.append(_Row(path, own, known, "" if group_at is None else row[group_at], blank))
        earlier_line, earlier = first_seen.setdefault(path, (line, rows[-1]))
        if earlier.labels != own:
            now, then = "|".join(own), "|".join(earlier.labels)
            faults.append(f"line {line} labels {written} {now!r}, but line {earlier_line} labels it {then!r}")
        elif earlier.group != rows[-1].group:
            faults.append(f"line {line} puts {written} in another group than line {earlier_line} does")
    if len(faults) > _MOST_FAULTS:
        faults[_MOST_FAULTS:] = [f"and {len(faults) - _MOST_FAULTS:,} more"]
    remedy = "Give each image one row, with every cell filled. Join several labels by | in a column `labels`."
    refuse(f"{source} has faulty rows", faults, remedy + " --columns split=none ignores the splits." * bool(splits))
    if not any(map(_exists, first_seen)):
        raise HastcwError(
            f"{source}: none of its images exists. The first would be {next(iter(first_seen))}.\n"
            "Write each path in full, or from the folder that the table is in."
        )
    return rows


def _split_as_folders(rows: list[_Row], root: Path) -> list[_Row]:
    """Paths such as `train/1.jpg` and `test/2.jpg` give the splits, if all of them do."""
    parents = {row.path.parent: None for row in rows if row.split != UNLABELLED}
    folders = {
        parent: (parent.relative_to(root) if parent.is_relative_to(root) else parent).parts for parent in parents
    }
    found = places(folders.values())
    if len({place.split for place in found.values()}) > 1 and len(found) == len(set(folders.values())):
        say(f"{root}: the images' folders give the splits. --columns split=none ignores them.")
        return [row._replace(split=row.split or found[folders[row.path.parent]].split) for row in rows]
    names = dict.fromkeys(name for folder in folders.values() for name in folder)
    shared = set(names).intersection(*folders.values())
    if passed := [name for name in names if name not in shared and split_named(name) in ("val", "test")]:
        warn(f"{root}: these folders look like splits, and are not used: {listing(passed)}. Add a column `split`.")
    return rows


def _warn_of_numbers(table: Table, labels: dict[int, list[list[str] | None]]) -> None:
    """Beside other columns, a grade of 2 or a doubtful -1 would be a label that no longer says of what."""
    for at, parts in labels.items() if len(labels) > 1 else ():
        names = sorted({label for part in parts for label in part or () if label and label != table.header[at]})
        if names and all(map(_is_number, names)):
            warn(
                f"{table.source}: the column {table.header[at]!r} is not just 0 and 1, so its values are labels: "
                f"{listing(names)}. For its heading to be the label, write only 0 and 1 in it."
            )


def _exists(path: Path) -> bool:
    """`Path.is_file` raises if the name is too long, as a cell of the wrong column may be."""
    return os.path.isfile(path)  # noqa: PTH113


def _is_number(cell: str) -> bool:
    """Or blank."""
    return not cell.strip("0123456789.,-")


class _Finder:
    """Finds the file that a cell means: where it says, or else by its name anywhere below the table."""

    def __init__(self, source: Path, written: Sequence[str]) -> None:
        self._folder = source.parent
        # Where other rows are right as written, a missing file is missing: its namesake may be a mask or a thumbnail.
        self._as_written = any(_exists(self._direct(cell)) for cell in written if cell)

    def find(self, written: str, hints: Sequence[str]) -> list[Path]:
        """Several files if the row's split and labels, the `hints`, cannot tell them apart."""
        direct = self._direct(written)
        if _exists(direct):
            return [direct]
        parts = Path(caseless(written.replace("\\", "/"))).parts
        found = self._endings.get(parts) or self._endings.get(Path(written.removesuffix(".0")).parts, [])
        if self._as_written and direct.suffix.lower() in IMAGE_SUFFIXES:
            found = [path for path in found if len(path.relative_to(self._folder).parts) == len(parts)]
        found = [path for path in found if direct.name in (path.name, path.stem)] or found
        for hint in map(caseless, hints if len(found) > 1 else ()):
            above = {path: path.parent.relative_to(self._folder).parts for path in found}
            found = [p for p in found if any(hint in (caseless(name), split_named(name)) for name in above[p])] or found
        return found or [direct]

    def _direct(self, written: str) -> Path:
        return self._folder / written.replace("\\", "/").replace("\0", "")

    @cached_property
    def _endings(self) -> dict[tuple[str, ...], list[Path]]:
        """The images below the table by each ending of their paths, with and without the extension."""
        endings = defaultdict(list)
        for path in find_images(self._folder):
            *folders, name = map(caseless, path.relative_to(self._folder).parts)
            for start in range(len(folders) + 1):
                for last in name, caseless(path.stem):
                    endings[*folders[start:], last].append(path)
        return endings
