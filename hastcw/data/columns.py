"""Which columns of a table of samples hold what: as `--columns` says, or else by their headings."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from shlex import quote
from typing import Self, TypeAlias

from hastcw.data.layout import split_named
from hastcw.data.samples import SPLIT_CALLED
from hastcw.errors import HastcwError, listing, plural
from hastcw.formats.table import MISSING, Table
from hastcw.graph.names import fold, words
from hastcw.terminal import say

ColumnSpecs: TypeAlias = str | Sequence[str] | Mapping[str, str | int | Sequence[str] | None]
"""`["path=id", "label=rust", "label=miner"]`, or `{"path": "id", "label": ["rust", "miner"]}`."""

HEADINGS = {
    "path": ("path", "paths", "image path", "file path", "file name", "file", "image"),
    "text": ("text", "texts", "sentence"),
    "label": ("label", "labels", "class", "class name", "category"),
    "split": ("split", "subset", "set"),
    "group": ("group", "groups"),
}
NO_LABEL = MISSING - {"None"} | {"n/a"}
"""`None` is too often a real class."""

_ROLES = ("path", "text", "label", "labels", "split", "group", "keep", "x", "ignore", "id", "names")
_YES, _NO = {"1", "1.0", "1,0", "true", "yes"}, {"0", "0.0", "0,0", "false", "no"}
_LIKE_SPLIT = re.compile(r"\b(splits?|k?folds?|cv|subset|partition)(\b|\d)")
_ID = r" ?(u?id|no|nr|number|code)"
_EVIDENT_GROUP = re.compile(rf"(.* )?((patient|participant|donor|specimen)({_ID})?|(subject|individual|lesion){_ID})")
_POSSIBLE_GROUP = re.compile(rf"(.* )?(subject|individual|lesion|plant|animal|site|plot|video)({_ID})?|group{_ID}")
"""Each of these may as well name a kind of thing, as `plant` does above `Tomato`."""


@dataclass(frozen=True)
class Columns:
    """The names that the user gave for each role. An empty list, from `split=none`, turns the role off."""

    names: Mapping[str, Sequence[str]]
    features: Sequence[str] | None = None
    """Those of the model that is to answer, if it knows their names."""
    origin: str | None = None
    """The matrix of an AnnData that it learned from."""
    named_by: str | None = None
    """The column of `var` that named its genes."""

    @classmethod
    def of(cls, specs: ColumnSpecs | Self | None) -> Self:
        if isinstance(specs, Columns):
            return cls(specs.names, specs.features, specs.origin, specs.named_by)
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
            if role in names and role in ("path", "text", "split", "group", "id", "names"):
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

    def by_heading(self, table: Table) -> Self:
        """With each column called just as the table calls it."""
        names = {role: [table.header[at] for at in self.named(role, table)] for role in self.names if role != "keep"}
        kept = [table.header[at] for name in self.keep if (at := table.column(name)) is not None]
        return replace(self, names=names | {"keep": [*self.keep, *kept]})

    def places(
        self, table: Table, inputs: str | None = "path", labelled: bool | None = True, whole: Table | None = None
    ) -> dict[str, list[int]]:
        """The columns of each role: those that were named, or else those that the table itself shows to have it.

        `inputs` is the role that holds them, if one column does. Labels are needed, ignored with splits and groups, or
        with None optional. A message shows the `whole` table, if this is a part of one.
        """
        found = {role: self.named(role, table) for role in ("label", "labels", "split", "group")}
        if inputs:
            found[inputs] = self.named(inputs, table) or _headed(table, inputs)
        if not found["label"] and not found["labels"] and labelled is not False:
            headed = _headed(table, "label")
            found["labels" if headed == [table.column("labels")] else "label"] = headed
        if (inputs and not found[inputs]) or (labelled and not (found["label"] or found["labels"])) or not table.rows:
            holds = f"It has {plural(len(table.rows), 'row')}, and these columns:\n{(whole or table).preview()}\n"
            if not labelled:
                needed = (
                    f"a column `{inputs}`. {holds}Give --columns {inputs}=NAME." if inputs else "a row for each sample."
                )
                raise HastcwError(f"{table.source} needs {needed}")
            raise HastcwError(
                f"{table.source} is not a table of images, texts or measurements: it needs a row for each sample, and "
                f"a header with the column `label` beside `path`, `text` or columns of numbers. {holds}Name other "
                "columns with --columns label=NAME, and path=NAME or text=NAME. Repeat label= for columns of 0 and 1."
            )
        if labelled is False:
            return found
        for role, find in ("split", _find_split), ("group", _find_group):
            if role not in self.names:
                taken = set().union(*found.values())
                free = [at for at in range(len(table.header)) if at not in taken and any(table.cells(at))]
                found[role] = [at for at in _headed(table, role) if at in free] or find(table, free)
        return found

    def labels(self, table: Table, places: Mapping[str, list[int]]) -> dict[str, list[list[str] | None]]:
        """Each row's labels from each column, by its heading. None where a 0 or a 1 is left out."""
        found = {}
        for at in (*places["label"], *places["labels"]):
            heading, cells = table.header[at], table.cells(at)
            values = {cell.casefold() for cell in cells if cell not in NO_LABEL} - {""}
            parts = {part.strip() for cell in cells if "|" in cell for part in cell.split("|")} - {""}
            as_list = f"--columns {quote(f'labels={heading}')}"
            if values <= _YES | _NO and fold(heading) not in map(fold, HEADINGS["label"]):
                blank: list[str] | None = None if values & _NO else []  # a column may have only its ones filled in
                meaning = {value: [heading] if value in _YES else [] for value in values}
                found[heading] = [meaning.get(cell.casefold(), blank) for cell in cells]
            elif at in places["labels"] or parts.intersection(cells):
                found[heading] = [cell.split("|") for cell in cells]
            elif parts and "label" not in self.names:
                raise HastcwError(
                    f"{table.source}: a | in the column {heading!r} may join several labels, or be part of one. "
                    f"Give {as_list} for several, or --columns {quote(f'label={heading}')} for one."
                )
            elif values and all(map(is_number, values)) and len(places["label"] + places["labels"]) > 1:
                raise HastcwError(
                    f"{table.source}: the column {heading!r} holds {listing(sorted(values))}. For its heading to be "
                    f"the label, write only 0 and 1 in it. For the numbers to be labels, give {as_list}."
                )
            else:
                found[heading] = [[cell] for cell in cells]
        return found


def splits_in(table: Table, at: int) -> list[str]:
    """Each row's split as written. A column such as `is_valid` or `is_train` says yes or no to its heading."""
    cells, split = table.cells(at), split_named(table.header[at])
    if not split or not set(map(str.casefold, cells)) <= _YES | _NO:
        return cells
    other = "test" if split == "train" else "train"
    return [split if cell.casefold() in _YES else other for cell in cells]


def names_groups(heading: str) -> bool:
    """Whether a heading such as `patient_id` leaves no doubt that its samples belong together."""
    return bool(_EVIDENT_GROUP.fullmatch(words(heading)))


def may_have_role(heading: str) -> bool:
    """Whether a column of whole numbers may by its heading hold labels, splits or groups."""
    headings = (*HEADINGS["label"], *HEADINGS["split"], *HEADINGS["group"])
    patterns = _LIKE_SPLIT.search, _EVIDENT_GROUP.fullmatch, _POSSIBLE_GROUP.fullmatch
    return (
        bool(split_named(heading)) or fold(heading) in map(fold, headings) or any(p(words(heading)) for p in patterns)
    )


def is_number(cell: str) -> bool:
    """Or blank."""
    return not cell.strip("0123456789.,-")


def _headed(table: Table, role: str) -> list[int]:
    at = table.column(*HEADINGS[role])
    return [] if at is None else [at]


def _find_split(table: Table, free: Sequence[int]) -> list[int]:
    evident, possible = [], []
    for at in free:
        values = set(splits_in(table, at))
        splits = {SPLIT_CALLED.get(value.casefold()) for value in values} - {None}
        if len(splits) > 1 and "train" in splits and all(cell.casefold() in SPLIT_CALLED for cell in table.cells(at)):
            evident.append(at)
        like_split = len(splits) > 1 or all(map(split_named, values)) or _LIKE_SPLIT.search(words(table.header[at]))
        if like_split and len(values) > 1:
            possible.append(at)
    return _chosen(table, "split", evident, possible, " To keep each fold whole, add group=NAME to that.")


def _find_group(table: Table, free: Sequence[int]) -> list[int]:
    evident = [at for at in free if names_groups(table.header[at]) and len(set(table.cells(at))) > 1]
    alike = [at for at in free if _POSSIBLE_GROUP.fullmatch(words(table.header[at]))]
    return _chosen(table, "group", evident, [at for at in alike if 1 < len(set(table.cells(at))) < len(table.rows)])


def _chosen(table: Table, role: str, evident: list[int], possible: list[int], advice: str = "") -> list[int]:
    """The one column that evidently has the role. In doubt the user chooses, since scores that ignore it flatter."""
    headings = [table.header[at] for at in evident or possible]
    if len(evident) == 1:
        say(f"{table.source}: the column {headings[0]!r} gives the {role}s. --columns {role}=none ignores it.")
    elif headings:
        choices = " or ".join(f"--columns {quote(f'{role}={heading}')}" for heading in headings)
        raise HastcwError(
            f"{table.source}: {listing(map(repr, headings))} may give the {role}s. Give {choices} to use it, or "
            f"--columns {role}=none.{advice}"
        )
    return evident
