"""Uploads as rows of a workspace, and those rows as a `Sheet`. No cell of a table ever names a file to open."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

from hastcw.data.columns import HEADINGS, NO_LABEL, Columns
from hastcw.data.decoding import IMAGE_SUFFIXES, open_image
from hastcw.data.image_table import TABLE_SUFFIXES
from hastcw.data.samples import Samples, Texts, caseless
from hastcw.data.sheet import Sheet, as_written, groups_in, labels_in, read_sheet, sheet_of, table_in
from hastcw.errors import HastcwError, listing, warn
from hastcw.formats.table import Table
from hastcw.review.concepts import Concepts
from hastcw.review.workspace import Row, Workspace
from hastcw.runs.run import Run

MOST_BYTES, MOST_ROWS = 100_000_000, 100_000
_NOT_ADDED = "This photo has not been added."


class ColumnNeeded(Exception):
    """No heading says which column of a table holds the inputs."""

    def __init__(self, table: Table) -> None:
        self.columns = [
            {"heading": heading, "examples": [cells[at][:80] for _, cells in table.rows[:3]]}
            for at, heading in enumerate(table.header)
        ]


class Inputs:
    def __init__(self, workspace: Workspace, run: Run, concepts: Concepts) -> None:
        self._workspace, self._concepts, self._encoder = workspace, concepts, run.fitted.encoder
        self._takes, self._role = run.record.takes, "path" if run.record.takes == "photos" else "text"
        self.tones = None if self._encoder.backbone is None else self._encoder.backbone.preprocessing.tones

    def add_texts(self, texts: Sequence[str]) -> None:
        self._check_takes("texts")
        if not (rows := [Row(text, [text]) for text in map(str.strip, texts) if text]):
            raise HastcwError("There is no text to add. Type one on each line.")
        with self._workspace.lock:
            self._add(rows, [self._workspace.settings["heading"] or "text"], 0)

    def add_photo(self, name: str, content: bytes) -> None:
        """One that cannot be read keeps its row."""
        self._check_takes("photos")
        workspace, problem = self._workspace, ""
        with workspace.lock:
            file = workspace.keep_file(name, content)
        try:
            open_image(workspace.folder / file, 64, self.tones)
        except HastcwError as fault:
            cause = str(fault).partition(f"{Path(file).name}: ")[2] or str(fault)
            problem = f"{cause[0].upper()}{cause[1:]}."
        with workspace.lock:
            named = {number: row for number, row in self._namesakes(name) if row.file in ("", file)}
            if any(row.file and _parts(row.title) == _parts(name) for row in named.values()):
                raise HastcwError(f"{name} was added before.")
            waiting = {number: row for number, row in named.items() if not row.file}
            if len({row.title for row in waiting.values()}) == 1:
                workspace.save_rows({at: row._replace(file=file, problem=problem) for at, row in waiting.items()})
            else:
                self._add([Row(name, [name], problem, file)], [workspace.settings["heading"] or "path"], 0)

    def add_table(self, name: str, content: bytes, column: int | None) -> None:
        """`column` is the place of the texts, or of the photos' names."""
        if not name.lower().endswith(TABLE_SUFFIXES):
            raise HastcwError(f"{name} is no table. Save it as .xlsx or .csv, and add that.")
        with self._new_table(name, content) as file:
            table = as_written(table_in(self._workspace.folder / file, self._takes, self._encoder.columns(None)))
            if not table.rows:
                raise HastcwError(f"{name} has no rows below its header.")
            self._check_room(len(table.rows))
            column = self._column(table, column)
            rows = self._rows(table, column)
            with self._workspace.lock:
                self._add(rows, table.header, column, tables=[*self._workspace.settings["tables"], file])

    def sheet(self, numbers: Sequence[int] | None = None) -> Sheet:
        """Of these rows, or of all. It has no labels."""
        with self._workspace.lock:
            every, settings = self._workspace.rows, self._workspace.settings.copy()
            rows = every[:] if numbers is None else [every[number] for number in numbers]
        header, folder = settings["header"], self._workspace.folder
        inputs = [str(folder / row.file) if row.file else row.title for row in rows]
        ids = [one for one, row in zip(inputs, rows, strict=True) if not row.problem]
        if self._takes == "arrays":
            samples = self._measurements(settings["tables"]).samples
        else:
            samples = Samples.to_predict(Texts(ids) if self._takes == "texts" else tuple(map(Path, ids)), ids)
        return Sheet(
            header,
            [row.cells + [""] * (len(header) - len(row.cells)) for row in rows],
            inputs,
            [row.problem for row in rows],
            [""] * len(rows),
            [row.group for row in rows],
            samples,
            paths=settings["heading"] if self._takes == "photos" else None,
        )

    def _measurements(self, files: Sequence[str]) -> Sheet:
        """Their numbers are read from the files each time, since how to read one depends on the whole table."""
        return read_sheet([self._workspace.folder / file for file in files], "arrays", self._encoder.columns(None))

    @contextmanager
    def _new_table(self, name: str, content: bytes) -> Iterator[str]:
        """The file is kept only if its rows are."""
        workspace = self._workspace
        with workspace.lock:
            if (file := workspace.keep_file(name, content)) in workspace.settings["tables"]:
                raise HastcwError(f"{name} was added before.")
        try:
            yield file
        finally:
            if file not in workspace.settings["tables"]:
                (workspace.folder / file).unlink()

    def _column(self, table: Table, chosen: int | None) -> int | None:
        if self._takes == "arrays":
            return None
        if (column := table.column(*HEADINGS[self._role]) if chosen is None else chosen) not in range(
            len(table.header)
        ):
            raise ColumnNeeded(table)
        return column

    def _rows(self, table: Table, column: int | None) -> list[Row]:
        if column is None:
            sheet = sheet_of(table, "arrays", self._encoder.columns(None))
            self._encoder.conformed(sheet.samples)
            if earlier := self._workspace.settings["tables"]:
                self._measurements(earlier[:1]).followed_by(sheet)
            titles, problems = sheet.inputs, sheet.problems
        else:
            titles = [cell.strip() for cell in table.cells(column)]
            if self._takes == "photos":
                problems = [_NOT_ADDED if title else "The row names no photo." for title in titles]
            else:
                problems = ["" if title else "There is no text." for title in titles]
        written, groups = labels_in(table, Columns({})), groups_in(table, Columns({}))
        meaning = {label: self._meaning(label) for label in set(written)}
        if unknown := sorted(label for label in meaning if label and label not in NO_LABEL and not meaning[label]):
            warn(f"Some labels are not in the ontology, so their rows stay in the queue: {listing(unknown, 5)}.")
        return [
            Row(titles[at], cells, problems[at], "", groups[at], meaning[written[at]], written[at])
            for at, (_, cells) in enumerate(table.rows)
        ]

    def _meaning(self, label: str) -> str:
        try:
            is_blank = not label or label in NO_LABEL
            return "" if is_blank else self._concepts.label(*self._concepts.read(label, keeps_zeros=False))
        except HastcwError:
            return ""

    def _add(self, rows: list[Row], header: list[str], column: int | None, **settings: Any) -> None:
        """Under the workspace's headings and any new ones. The first upload's column of inputs gets every row's."""
        workspace = self._workspace
        self._check_room(len(rows))
        places = {key: at for at, key in enumerate(_counted(workspace.settings["header"]))}
        own = [places.setdefault(key, len(places)) for key in _counted(header)]
        heading = workspace.settings["heading"]
        if heading is None and column is not None:
            heading = header[column]
        taken, saved, end = self._loose_photos(rows), {}, len(workspace.rows)
        for at, row in enumerate(rows):
            cells = [""] * len(places)
            for place, cell in zip(own, row.cells, strict=True):
                cells[place] = cell
            if column is not None and not cells[places[heading, 0]]:
                cells[places[heading, 0]] = row.title
            if (number := taken.get(at)) is not None:
                row = row._replace(file=workspace.rows[number].file, problem=workspace.rows[number].problem)
            if number is None or number in saved:
                number, end = end, end + 1
            saved[number] = row._replace(cells=cells)
        workspace.save_rows(saved, header=[heading for heading, _ in places], heading=heading, **settings)

    def _loose_photos(self, rows: list[Row]) -> dict[int, int]:
        """For each of a table's rows that names a photo which came by itself, that photo's row. Doubt matches none."""
        if not any(row.problem == _NOT_ADDED for row in rows):
            return {}
        loose = defaultdict(list)
        for number, row in enumerate(self._workspace.rows):
            if row.file and sum(map(bool, row.cells)) == 1:
                loose[_stem(row.title)].append((number, row.title))
        found = {
            title: [number for number, name in loose[_stem(title)] if _may_be_same(title, name)]
            for title in {row.title for row in rows if row.title}
        }
        claims = Counter(number for numbers in found.values() for number in numbers)
        sure = {title: numbers[0] for title, numbers in found.items() if [claims[one] for one in numbers] == [1]}
        return {at: sure[row.title] for at, row in enumerate(rows) if row.title in sure}

    def _namesakes(self, name: str) -> Iterator[tuple[int, Row]]:
        stem = _stem(name)
        for number, row in enumerate(self._workspace.rows):
            if _stem(row.title) == stem and _may_be_same(row.title, name):
                yield number, row

    def _check_takes(self, kind: str) -> None:
        if self._takes != kind:
            raise HastcwError(f"This model does not take {kind}.")

    def _check_room(self, more: int) -> None:
        if (total := len(self._workspace.rows) + more) > MOST_ROWS:
            raise HastcwError(
                f"That would make {total:,} rows, and a review holds {MOST_ROWS:,}. The others need a new workspace."
            )


def _counted(header: Sequence[str]) -> list[tuple[str, int]]:
    """Each heading, and how often it came before."""
    turns: dict[str, Iterator[int]] = defaultdict(count)
    return [(heading, next(turns[heading])) for heading in header]


def _parts(name: str) -> list[str]:
    return re.split(r"[/\\]+", caseless(name))


@lru_cache(MOST_ROWS)
def _stem(name: str) -> str:
    last = PurePosixPath(_parts(name)[-1])
    return last.stem if last.suffix in IMAGE_SUFFIXES else last.name


def _may_be_same(one: str, other: str) -> bool:
    """For names with the same stem: either may leave out its first folders, and its extension."""
    (*folders, last), (*other_folders, other_last) = _parts(one), _parts(other)
    pairs = zip(reversed(folders), reversed(other_folders), strict=False)
    return all(a == b for a, b in pairs) and (last == other_last or _stem(one) in (last, other_last))
