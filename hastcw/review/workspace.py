"""The folder that holds a review: the inputs, and every decision. What it shows has reached the disk first."""

import hashlib
import json
import re
import sqlite3
from collections.abc import Mapping
from pathlib import Path
from threading import RLock
from typing import Any, NamedTuple

from hastcw.errors import HastcwError
from hastcw.outputs import replacing

DATABASE = "review.sqlite"
FORMAT = 1
_INPUTS = ".inputs"
"""Hidden, so that a workspace among the training photos adds none to them."""
# The exclusive lock keeps a second server out, and the system drops it if this one is killed.
_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS rows (row INTEGER PRIMARY KEY, fields TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS decisions (id INTEGER PRIMARY KEY AUTOINCREMENT, row INTEGER NOT NULL, label TEXT NOT NULL);
COMMIT;
"""


class Row(NamedTuple):
    title: str
    """The text, the photo's name, or else the row's id."""
    cells: list[str]
    """Under the first so many of the workspace's headings."""
    problem: str = ""
    file: str = ""
    """Where in the workspace its photo is."""
    group: str = ""
    label: str = ""
    """That it came with, if that means a concept."""
    written: str = ""
    """That label as it was written."""


class Decision(NamedTuple):
    id: int
    row: int
    label: str
    """Empty for a row that was skipped."""


class Workspace:
    """Whoever reads or changes it holds `lock`."""

    def __init__(self, folder: Path, takes: str) -> None:
        if folder.exists() and not (folder / DATABASE).is_file() and (folder.is_file() or any(folder.iterdir())):
            raise HastcwError(f"{folder} holds something other than a review. Give another --workspace.")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder, self.lock = folder, RLock()
        self.version = self.rows_version = 0
        """They grow with any change, and with any change to the rows."""
        self._database = sqlite3.connect(folder / DATABASE, timeout=0, check_same_thread=False)
        try:
            self._load(takes)
        except BaseException:
            self.close()
            raise

    def _load(self, takes: str) -> None:
        try:
            self._database.executescript(_SCHEMA)
            settings, rows, decisions = (
                self._database.execute(f"SELECT * FROM {table} ORDER BY rowid").fetchall()
                for table in ("settings", "rows", "decisions")
            )
        except sqlite3.DatabaseError as fault:
            if fault.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise HastcwError(
                    f"Another `hastcw serve` has {self.folder} open. Use its page, or give another --workspace."
                ) from None
            raise HastcwError(
                f"{self.folder / DATABASE} cannot be opened: {fault}. Restore it, or give another --workspace."
            ) from None
        self.settings: dict[str, Any] = {name: json.loads(value) for name, value in settings}
        if not self.settings:
            self.set(format=FORMAT, takes=takes, header=[], heading=None, tables=[], accept=None)
        if self.settings["format"] > FORMAT:
            raise HastcwError(f"{self.folder} was written by a newer hastcw. Upgrade it.")
        if self.settings["takes"] != takes:
            raise HastcwError(
                f"{self.folder} holds {self.settings['takes']}, and this run takes {takes}. Give another --workspace."
            )
        self.rows = [self._checked(Row(*json.loads(fields))) for _, fields in rows]
        self.decisions = [*map(Decision._make, decisions)]
        self._replay()

    def _checked(self, row: Row) -> Row:
        is_lost = row.file and not (self.folder / row.file).is_file()
        return row._replace(file="", problem="This photo has been deleted. Add it again.") if is_lost else row

    def close(self) -> None:
        self._database.close()

    def set(self, **settings: Any) -> None:
        self.save_rows({}, **settings)

    def save_rows(self, rows: Mapping[int, Row], **settings: Any) -> None:
        """All or nothing. New rows take the next numbers, in order."""
        with self._database:
            for table, values in ("rows", rows), ("settings", settings):
                pairs = ((key, json.dumps(value)) for key, value in values.items())
                self._database.executemany(f"REPLACE INTO {table} VALUES (?, ?)", pairs)
        self.settings |= settings
        self.version += 1
        if rows:
            for number, row in rows.items():
                self.rows[number : number + 1] = [row]
            self.rows_version += 1
            self._replay()

    def decide(self, row: int, label: str) -> None:
        with self._database:
            saved = self._database.execute("INSERT INTO decisions (row, label) VALUES (?, ?)", (row, label))
        assert saved.lastrowid
        self.decisions.append(Decision(saved.lastrowid, row, label))
        self._apply(self.decisions[-1])
        self.version += 1

    def undo(self) -> Decision:
        """Take the last decision back."""
        with self._database:
            self._database.execute("DELETE FROM decisions WHERE id = ?", (self.decisions[-1].id,))
        undone = self.decisions.pop()
        self._replay()
        self.version += 1
        return undone

    def keep_file(self, name: str, content: bytes) -> str:
        """Save an upload under its own last name, in a folder that is named for its content, and say where."""
        last_name = re.sub(r'[\x00-\x1f<>:"|?*]', "_", re.split(r"[/\\]", name)[-1]).strip(". ")[-50:]
        file = f"{_INPUTS}/{hashlib.sha256(content).hexdigest()[:16]}/{last_name or 'unnamed'}"
        with replacing(self.folder / file) as scratch:
            scratch.write_bytes(content)
        return file

    def without_places(self, message: str) -> str:
        """With each upload called by its name, as the user knows it."""
        return re.sub(re.escape(str(self.folder / _INPUTS)) + r".\w{16}.", "", message)

    def _replay(self) -> None:
        self.unreadable = [number for number, row in enumerate(self.rows) if row.problem]
        self.labels = {number: row.label for number, row in enumerate(self.rows) if row.label}
        self.latest: dict[int, int] = {}
        """By row, the id of its last decision."""
        for decision in self.decisions:
            self._apply(decision)

    def _apply(self, decision: Decision) -> None:
        self.latest[decision.row] = decision.id
        if decision.label:
            self.labels[decision.row] = decision.label
