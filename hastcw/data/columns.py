"""Which columns of a table of photos hold what: as `--columns` says, or else by their headings."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from shlex import quote
from typing import Self, TypeAlias

from hastcw.data.layout import split_named
from hastcw.data.samples import SPLIT_CALLED
from hastcw.errors import HastcwError, listing, warn
from hastcw.formats.table import MISSING, Table
from hastcw.graph.names import fold, words
from hastcw.terminal import say

ColumnSpecs: TypeAlias = str | Sequence[str] | Mapping[str, str | int | Sequence[str] | None]
"""`["path=id", "label=rust", "label=miner"]`, or `{"path": "id", "label": ["rust", "miner"]}`."""

HEADINGS = {
    "path": ("path", "paths", "image path", "file path", "file name", "file", "image"),
    "label": ("label", "labels", "class", "class name", "category"),
    "split": ("split", "subset", "set"),
    "group": ("group", "groups"),
}
NO_LABEL = MISSING - {"None"} | {"n/a"}
"""`None` is too often a real class."""

_MOST_FOLDS = 20
_ROLES = ("path", "label", "labels", "split", "group", "keep")
_TRUTH = dict.fromkeys(["1", "1.0", "1,0", "true", "yes"], True) | dict.fromkeys(
    ["0", "0.0", "0,0", "false", "no"], False
)
_LIKE_SPLIT = re.compile(r"\b(splits?|k?folds?|cv|subset|partition|data ?set|usage|phase)(\b|\d)")
_LIKE_GROUP = re.compile(r"\b(group|patient|subject|specimen|individual|plant|animal|lesion|site|plot|video)(id)?\b")


@dataclass(frozen=True)
class Columns:
    """The names that the user gave for each role. An empty list, from `split=none`, turns the role off."""

    names: Mapping[str, Sequence[str]]

    @classmethod
    def of(cls, specs: ColumnSpecs | None) -> Self:
        if isinstance(specs, Mapping):
            each = {role: names if isinstance(names, list | tuple) else [names] for role, names in specs.items()}
            specs = [f"{role}={name}" for role, names in each.items() for name in names]
        names: dict[str, list[str]] = {}
        for spec in [specs] if isinstance(specs, str) else specs or ():
            role, equals, name = (part.strip() for part in str(spec).partition("="))
            role = role.lower().replace("groups", "group")
            is_off = role in ("split", "group") and name.lower() in ("", "none")
            if role not in _ROLES or not equals or not (name or is_off):
                raise HastcwError(f"--columns takes ROLE=NAME, not {spec!r}. The roles are {listing(_ROLES)}.")
            if role in names and role in ("path", "split", "group"):
                raise HastcwError(f"--columns gives {role}= twice. Name one column for it.")
            names.setdefault(role, []).extend([] if is_off else [name])
        return cls(names)

    def ignores(self, role: str) -> bool:
        return self.names.get(role) == []

    @property
    def keep(self) -> Sequence[str]:
        """The values such as `NA` that are real names here."""
        return self.names.get("keep", ())

    @property
    def need_table(self) -> bool:
        return any(names for role, names in self.names.items() if role != "keep")

    def named(self, role: str, table: Table) -> list[int]:
        """The places of the columns that were named for this role, by heading or by number from 1."""
        return [table.place(name, "--columns") for name in self.names.get(role, ())]

    def place(self, role: str, table: Table) -> int | None:
        if role in self.names:
            return next(iter(self.named(role, table)), None)
        return table.column(*HEADINGS[role])


def labels_in(table: Table, at: int, *, several: bool) -> list[list[str] | None]:
    """Each row's labels from one column. None where a cell that should say something is blank."""
    heading, written = table.header[at], table.cells(at)
    values = {cell.casefold() for cell in written if cell not in NO_LABEL} - {""}
    if values <= _TRUTH.keys() and fold(heading) not in map(fold, HEADINGS["label"]):
        # A column may have only its ones filled in.
        blank: list[str] | None = [] if all(_TRUTH[value] for value in values) else None
        return [[heading] * _TRUTH[cell.casefold()] if cell.casefold() in _TRUTH else blank for cell in written]
    joined = {cell for cell in written if "|" in cell}
    alone = set(written)
    if several or any(part.strip() in alone for cell in joined for part in cell.split("|") if part):
        return [cell.split("|") for cell in written]
    if joined:
        warn(
            f"{table.source}: a label such as {min(joined)!r} is taken whole. If it is several, give "
            f"--columns {quote(f'labels={heading}')}."
        )
    return [[cell] for cell in written]


def splits_in(table: Table, at: int) -> list[str]:
    """Each row's split as written. A column such as `is_valid` or `is_train` says yes or no to its heading."""
    written, split = table.cells(at), split_named(table.header[at])
    if not split or not all(cell.casefold() in _TRUTH for cell in written):
        return written
    return [split if _TRUTH[cell.casefold()] else "test" if split == "train" else "train" for cell in written]


def find_splits(table: Table, unused: Iterable[int]) -> int | None:
    """The one column, whatever its heading, that holds only the names of splits."""
    named = {at: {SPLIT_CALLED.get(cell.casefold()) for cell in table.cells(at)} for at in unused}
    fitting = [at for at, splits in named.items() if "train" in splits and None not in splits and len(splits) > 1]
    if len(fitting) != 1:
        return None
    say(f"{table.source}: the column {table.header[fitting[0]]!r} gives the splits. --columns split=none ignores it.")
    return fitting[0]


def point_out(table: Table, unused: Iterable[int], roles: Sequence[str]) -> None:
    """Name the columns that look like one of these roles, since scores that ignore them are too good."""
    for at in unused:
        heading, values = table.header[at], set(table.cells(at))
        if not 1 < len(values) < len(table.rows):
            continue
        like_split = _LIKE_SPLIT.search(words(heading)) or any(map(split_named, [heading, *values]))
        if "split" in roles and like_split and len(values) <= _MOST_FOLDS:
            readable = all(name.casefold() in SPLIT_CALLED for name in splits_in(table, at))
            advice = "To use it" if readable else "Write train, val or test in it, or to keep each of its parts whole"
            spec = quote(f"{'split' if readable else 'group'}={heading}")
            doubt = f"the column {heading!r} looks like a split, and is not used"
            warn(f"{table.source}: {doubt}. {advice}, give --columns {spec}.")
        elif "group" in roles and _LIKE_GROUP.search(words(heading)):
            say(f"{table.source}: to keep each {heading!r} in one split, give --columns {quote(f'group={heading}')}.")
