"""Photos listed in a table, with their labels and perhaps their splits and groups."""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from hastcw.data.cleaning import known_labels
from hastcw.data.columns import HEADINGS, Columns, is_number, splits_in
from hastcw.data.decoding import IMAGE_SUFFIXES
from hastcw.data.files import find_images
from hastcw.data.layout import places, split_named
from hastcw.data.samples import SPLIT_CALLED, UNLABELLED, UNLABELLED_TEST, Samples, caseless, label_set
from hastcw.errors import HastcwError, listing, refuse
from hastcw.formats.table import Table, read_table, rows_in
from hastcw.formats.text import read_text, well_formed
from hastcw.graph.names import words
from hastcw.terminal import say

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".xlsx")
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
    first_seen: dict[Path, tuple[str, _Row]] = {}
    for source in sources:
        table_split = split_named(source.stem) if len(sources) > 1 else None
        rows += [row._replace(split=row.split or table_split or "") for row in _rows(source, columns, first_seen)]
    labels, unlabelled = known_labels([row.labels for row in rows], [row.blank for row in rows], columns.keep)
    for at, row in enumerate(rows):
        if unlabelled[at]:
            splits = [row.split] if row.split else map(split_named, _folders(row.path.parent, root))
            row = row._replace(split=UNLABELLED_TEST if "test" in splits else UNLABELLED)
        rows[at] = row._replace(labels=labels[at])
    if not all(row.split for row in rows) and not columns.ignores("split"):
        rows = _split_as_folders(rows, root)
    once = dict.fromkeys(row._replace(split=row.split or "train", blank=False) for row in rows)
    return replace(Samples.of_files([row[:3] for row in once], root), groups=tuple(row.group for row in once))


def listed_images(source: Path, columns: Columns) -> list[Path]:
    """The image of each row, for a table that need have no labels."""
    table = table_of_images(source, columns).without_problems()
    (at,) = columns.places(table, labelled=False)["path"]
    table = replace(table, rows=[(line, cells) for line, cells in table.rows if cells[at]])
    paths, faults = found_images(table, at)
    unclear = [f"line {line} {fault}" for (line, _), fault in zip(table.rows, faults, strict=True) if fault]
    refuse(f"{source} has faulty rows", unclear[:_MOST_FAULTS], "Write each path with its folder.")
    return paths


def found_images(table: Table, at: int) -> tuple[list[Path], list[str]]:
    """The file that each cell of a column names, and what is wrong with the cell, if anything is."""
    finder = _Finder(table.source, cells := table.cells(at))
    found = [finder.find(cell, ()) if cell else [] for cell in cells]
    faults = [f"may mean {listing(paths, 3)}" if paths[1:] else "" if paths else "names no photo" for paths in found]
    return [paths[0] if paths else Path() for paths in found], faults


def gives_labels(source: Path) -> bool:
    """Whether this is a table of images by its headings alone."""
    table = table_of_images(source, Columns({}))
    return None not in (table.column(*HEADINGS["path"]), table.column(*HEADINGS["label"]))


def table_of_images(source: Path, columns: Columns) -> Table:
    """A table whose first row names an image has no header. Of two such columns, the other is the label."""
    if source.suffix.lower() == ".jsonl":
        return json_lines(source)
    named = [name for names in columns.names.values() for name in names]
    table = read_table(source, expected=[*HEADINGS["path"], *HEADINGS["label"], *named])
    if table.rows and words(table.rows[-1][1][0]) in _TOTALS and all(map(is_number, table.rows[-1][1][1:])):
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


def json_lines(source: Path) -> Table:
    """A row for each line's object. A list is joined by `|`, and makes `labels` of the key that gives the label."""
    records = {}
    for line, text in enumerate(well_formed(read_text(source)).split("\n"), 1):
        with suppress(ValueError, RecursionError):
            records[line] = json.loads(text, parse_int=str, parse_float=str, parse_constant=str)
        if text.strip() and not isinstance(records.get(line), dict):
            raise HastcwError(f"{source}, line {line}: this is not a JSON object. Give each sample one, on one line.")

    def cell(value: object) -> str:
        if isinstance(value, list):
            return "|".join(map(str, value))
        return "" if value is None else str(value).strip()

    keys = list({key: None for record in records.values() for key in record})
    table = Table(source, [*keys], [(line, [cell(one.get(key)) for key in keys]) for line, one in records.items()])
    at = table.column(*HEADINGS["label"])
    if at is not None and any(isinstance(record.get(keys[at]), list) for record in records.values()):
        table.header[at] = "labels"
    return table


def _rows(source: Path, columns: Columns, first_seen: dict[Path, tuple[str, _Row]]) -> list[_Row]:
    """`first_seen` has each image's first row in any of a set's tables, which the others may not contradict."""
    table = table_of_images(source, columns).without_problems()
    roles = columns.places(table)
    paths, by_column = table.cells(roles["path"][0]), columns.labels(table, roles)
    splits = splits_in(table, roles["split"][0]) if roles["split"] else [""] * len(paths)
    groups = table.cells(roles["group"][0]) if roles["group"] else [""] * len(paths)
    finder, has_splits = _Finder(source, paths), any(splits)
    rows, faults = [], []
    for number, (line, _) in enumerate(table.rows):
        parts = {heading: column[number] for heading, column in by_column.items()}
        labels = label_set(label for part in parts.values() for label in part or ())
        written, split = paths[number], splits[number]
        blank = not labels and not roles["labels"] and all(parts.values())
        given = {"path": written, "label": not blank or len(parts) == 1, "split": split or blank or not has_splits}
        given |= {f"0 or 1 for {heading!r}": part is not None for heading, part in parts.items()}
        if lacking := [name for name, is_given in given.items() if not is_given]:
            faults.append(f"line {line} has no {' and no '.join(lacking)}")
            continue
        known = SPLIT_CALLED.get(words(split), "")
        if split and not known and not blank:
            faults.append(f"line {line} has the split {split!r}, which is not train, val or test")
        path, *others = finder.find(written, [known or split_named(source.stem) or "", *labels])
        if others:
            faults.append(f"line {line}: {written!r} may be {listing([path, *others], 3)}; write its folder too")
        rows.append(_Row(path, labels, known, groups[number], blank))
        where, earlier = first_seen.setdefault(path, (f"line {line} of {source.name}", rows[-1]))
        if earlier.labels != labels:
            now, then = "|".join(labels), "|".join(earlier.labels)
            faults.append(f"line {line} labels {written} {now!r}, but {where} labels it {then!r}")
        elif earlier.group != groups[number]:
            faults.append(f"line {line} puts {written} in another group than {where} does")
    if len(faults) > _MOST_FAULTS:
        faults[_MOST_FAULTS:] = [f"and {len(faults) - _MOST_FAULTS:,} more"]
    remedy = "Give each image one row, with every cell filled. Join several labels by | in a column `labels`."
    if has_splits:
        remedy += " --columns split=none ignores the splits."
    refuse(f"{source} has faulty rows", faults, remedy)
    if not any(_exists(row.path) for row in rows):
        raise HastcwError(
            f"{source}: none of its images exists. The first would be {rows[0].path}.\n"
            "Write each path in full, or from the folder that the table is in."
        )
    return rows


def _split_as_folders(rows: list[_Row], root: Path) -> list[_Row]:
    """Paths such as `train/1.jpg` and `test/2.jpg` give the splits, if all of them do."""
    labelled = [row for row in rows if row.split not in (UNLABELLED, UNLABELLED_TEST)]
    folders = {parent: _folders(parent, root) for parent in dict.fromkeys(row.path.parent for row in labelled)}
    found = places(folders.values())
    if len({place.split for place in found.values()}) > 1 and len(found) == len(set(folders.values())):
        say(f"{root}: the images' folders give the splits. --columns split=none ignores them.")
        return [row._replace(split=row.split or found[folders[row.path.parent]].split) for row in rows]
    names = set().union(*folders.values())
    no_splits = names.intersection(*folders.values()).union(*(row.labels for row in rows))
    held_out = [name for name in sorted(names - no_splits) if split_named(name) in ("val", "test")]
    if held_out and not any(row.split for row in labelled):
        raise HastcwError(
            f"{root}: {listing(held_out)} may be held out, but not every image's folder gives a split. "
            "Add a column `split`, or ignore the folders with --columns split=none."
        )
    return rows


def _folders(folder: Path, root: Path) -> tuple[str, ...]:
    return (folder.relative_to(root) if folder.is_relative_to(root) else folder).parts


def _exists(path: Path) -> bool:
    """`Path.is_file` raises if the name is too long, as a cell of the wrong column may be."""
    return os.path.isfile(path)  # noqa: PTH113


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
            fitting = [path for path in found if any(hint in (caseless(n), split_named(n)) for n in above[path])]
            found = fitting or found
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
