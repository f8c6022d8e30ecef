"""What each column of a hierarchy's table means: as `--tree-columns` says, or else by its one sensible reading."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NoReturn

from hastcw.errors import HastcwError, listing
from hastcw.formats import headings
from hastcw.formats.headings import headed, is_code, is_detail, is_grouping, plain, rank, ranked
from hastcw.formats.paths import path_separator
from hastcw.formats.table import MISSING, Table, bare_number, is_number

OPTION = "--tree-columns"
ROLES = ("id", "name", "parent", "children", "path", "code", "synonyms", "description")
REPEATABLE = ("parent", "children", "synonyms")
LINKING = ("parent", "children", "code")


@dataclass(frozen=True)
class Layout:
    """Columns by their places: the levels from the top down, and those that have each role."""

    levels: Sequence[int] = ()
    roles: dict[str, list[int]] = field(default_factory=dict)

    @property
    def places(self) -> set[int]:
        return set(self.levels).union(*self.roles.values())

    def one(self, role: str) -> int | None:
        return next(iter(self.roles.get(role, ())), None)

    def every(self, role: str) -> list[int]:
        return self.roles.get(role, [])

    def cell(self, role: str, cells: Sequence[str]) -> str:
        """A row's cell for a role, which is empty if no column has that."""
        return cells[self.roles[role][0]] if self.roles.get(role) else ""

    def option(self, table: Table) -> str:
        """The option that asks for this layout."""
        titles = [t if t and table.header.count(t) == 1 else str(place + 1) for place, t in enumerate(table.header)]
        roles = (f"{role}={titles[place]}" for role in ROLES for place in self.every(role))
        return shlex.join([OPTION, *(titles[place] for place in self.levels), *roles])


def split_specs(columns: Iterable[str]) -> list[tuple[str, str]]:
    """Each role, which is empty for a level, with its column.

    >>> split_specs(["Genus", "ID = taxon id"])
    [('', 'Genus'), ('id', 'taxon id')]
    """
    specs = []
    for text in columns:
        role, equals, column = (part.strip() for part in text.partition("="))
        if equals and role.lower() not in ROLES:
            raise HastcwError(f"{OPTION} has no role {role!r}. The roles are {listing(ROLES)}.")
        specs.append((role.lower(), column) if equals else ("", role))
    return specs


def given_layout(table: Table, columns: Sequence[str]) -> Layout:
    """The layout that the user asked for. Roles that were left out are found by their headings."""
    roles: dict[str, list[int]] = {}
    for role, column in split_specs(columns):
        roles.setdefault(role, []).append(table.place(column, OPTION))
    levels = roles.pop("", [])
    shapes = [bool(levels), "path" in roles, any(role in roles for role in LINKING)]
    if sum(shapes) > 1 or any(len(places) > 1 for role, places in roles.items() if role not in REPEATABLE):
        raise HastcwError(f"{OPTION} takes levels, or path=, or parent= and children=, with one id= and one name=.")
    if levels or "path" in roles:
        return Layout(levels, roles)
    if not any(shapes):
        roles |= _links(table) or refuse_layout(table, "has no column that is known to hold parents or children")
    return completed(table, roles)


def guessed_layout(table: Table) -> Layout:
    """The one sensible reading. If there are several or none, the error shows the columns."""
    links = _links(table)
    if not links and None not in (table.column("label"), table.column("concept")):
        raise HastcwError(f"{table.source} is a label map. Give it as --labels, and the hierarchy as the source.")
    if links:
        return completed(table, links)
    group = _group(table)
    if group is not None:
        parents = _values(table, group)
        found = max((_found(table, group, place) for place in range(len(table.header))), key=len)
        if found and len(parents - found) <= 1:
            return completed(table, {"parent": [group]})
        if found:
            doubt = f"has {min(found)!r} under {table.header[group]!r}, which may hold parents or be an upper level"
            refuse_layout(table, doubt)
    return _paths(table) or _pairs(table) or _levels(table, group)


def completed(table: Table, given: dict[str, list[int]]) -> Layout:
    """A table of links, with the roles that are not given filled in."""
    roles = dict(given)

    def fill(role: str, place: int | None) -> None:
        if role not in roles and place is not None and all(place not in roles.get(link, ()) for link in LINKING):
            roles[role] = [place]

    if "code" in roles:
        roles.setdefault("id", roles["code"])
    if "children" in roles and "parent" not in roles and headed(table, *headings.ID, *headings.NAME) is None:
        fill("id", headed(table, "parent"))
    links = (cell for role in LINKING for place in given.get(role, ()) for cell in table.cells(place)[:100])
    if "name" in given and not all(map(_looks_like_code, links)):
        fill("id", given["name"][0])
    fill("name", headed(table, *headings.NAME))
    if "id" not in roles:
        fill("id", _id_column(table, roles))
    if "id" not in roles:
        refuse_layout(table, "has a column of parents or children, but none is called child, id or name")
    if "code" in roles or all(map(_looks_like_code, table.cells(roles["id"][0])[:100])):
        named = (place for place, title in enumerate(table.header) if re.fullmatch(r"(?!parent).* name", plain(title)))
        fill("name", headed(table, *headings.TITLE))
        fill("name", next((place for place in named if place not in roles["id"]), None))
    if "id" not in given and _has_other_numbering(table, roles):
        roles["id"] = roles["name"]
        del roles["parent"]
        fill("parent", headed(table, "parent name"))
    fill("synonyms", headed(table, *headings.SYNONYMS))
    fill("description", headed(table, *headings.DESCRIPTION))
    if roles.get("name") == roles["id"]:
        del roles["name"]
    return Layout((), roles)


def refuse_layout(table: Table, doubt: str, likely: Layout | None = None) -> NoReturn:
    remedy = f"Say how to read it with {OPTION}, which takes"
    if likely:
        remedy = f"If that is meant, give {likely.option(table)}. The option takes"
    raise HastcwError(
        f"{table.source} {doubt}. Its columns are:\n{table.preview()}\n{remedy} the levels from the top down "
        "(`family genus species`), or roles (`id=1 parent=2 name=3`), by heading or by number."
    )


def link_cells(table: Table, place: int) -> list[str]:
    """A column of parents or children. iNaturalist and Rails give the ids of all ancestors, the parent last."""
    cells = table.cells(place)
    return [cell.rpartition("/")[2] for cell in cells] if table.header[place] == "ancestry" else cells


def _links(table: Table) -> dict[str, list[int]]:
    """The column that surely holds parents, or else children."""
    parent, children = headed(table, *headings.PARENT), headed(table, *headings.CHILDREN)
    ranks = [place for _, place in ranked(table.header)]
    if children is not None and (parent is None or headed(table, *headings.ID, *headings.NAME) is None):
        return {"children": [children]}
    if parent is None or (len(ranks) > 1 and not any(table.cells(parent))):
        return {}
    if parent in ranks and len(ranks) > 2:  # `superclass` is a rank too
        is_level = not any(_found(table, parent, place) for place in ranks)
    else:
        is_level = headed(table, "grandparent") is not None or None not in map(table.column, ("class", "subclass"))
    return {} if is_level and not plain(table.header[parent]).endswith("id") else {"parent": [parent]}


def _group(table: Table) -> int | None:
    if headed(table, "grandparent") is not None:
        return None
    worded = (place for place, title in enumerate(table.header) if "parent" in plain(title).split())
    return next(worded, headed(table, *headings.GROUP))


def _id_column(table: Table, roles: dict[str, list[int]]) -> int | None:
    """The column that is headed like ids, unless the links plainly point to another."""
    links = [place for role in LINKING for place in roles.get(role, ())]
    others = [place for place, title in enumerate(table.header) if place not in links and "parent" not in plain(title)]
    usual = headed(table, *headings.ID)
    usual = next(iter([usual] if usual in others else roles.get("name") or others[: len(table.header) == 2]), None)
    values = _values(table, links[0])
    reached = set().union(*(_found(table, links[0], p) for p in (usual, *roles.get("name", ())) if p is not None))
    if reached == values:
        return usual
    fewest = 0 if usual is None else len(set(table.cells(usual)))
    rivals = {place: _found(table, links[0], place) for place in others if len(set(table.cells(place))) >= fewest}
    best = max(rivals, key=lambda place: len(rivals[place]), default=None)
    if best is None or len(rivals[best]) <= len(reached):
        return usual
    if reached or len(values - rivals[best]) > 1:
        doubt = f"has {table.header[links[0]]!r}, which may point to {table.header[best]!r}"
        refuse_layout(table, doubt, Layout((), roles | {"id": [best]}))
    return best


def _looks_like_code(cell: str) -> bool:
    return not cell or cell in MISSING or bool(re.fullmatch(r"\S*[\d:]\S*", cell))


def _has_other_numbering(table: Table, roles: dict[str, list[int]]) -> bool:
    """Whether the parents are numbered apart from the rows, as their names show: group 3 is not class 3."""
    parent_name = headed(table, "parent name")
    if parent_name is None or "name" not in roles or roles.get("parent", [parent_name]) == [parent_name]:
        return False
    names = dict(zip(table.cells(roles["id"][0]), table.cells(roles["name"][0]), strict=True))
    stated = {(bare_number(cells[roles["parent"][0]]), cells[parent_name]) for _, cells in table.rows}
    agree = {names[id_] == name for id_, name in stated if name and id_ in names}
    if len(agree) > 1:
        doubt = "gives some parents another name than their ids have. The ids may be right"
        refuse_layout(table, doubt, Layout((), roles))
    return True not in agree and any(name for _, name in stated)


def _values(table: Table, place: int) -> set[str]:
    """The ids or names that a column holds."""
    parts = {part.strip() for cell in set(link_cells(table, place)) for part in cell.split("|")}
    return set(map(bare_number, parts - MISSING - {""}))


def _found(table: Table, place: int, target: int) -> set[str]:
    """The values of one column that are found in another. A name counts only if it is on a row of its own there."""
    if place == target:
        return set()
    rows = (cells for _, cells in table.rows if cells[place] != cells[target] or is_number(cells[place]))
    return _values(table, place).intersection(map(bare_number, {cells[target] for cells in rows}))


def _paths(table: Table) -> Layout | None:
    """A column of `A > B > C`, and perhaps one of ids."""
    width = len(table.header)
    marks = (">", "→", "»", "::") + ((";",) if width <= 3 else ()) + (("/",) if width == 1 else ())
    texts = [place for place in range(width) if headed(table, *headings.SYNONYMS, *headings.DESCRIPTION) != place]
    found = [(place, mark) for place in texts if (mark := path_separator(table.cells(place)[:1000])) and mark in marks]
    if len(found) != 1:
        return None
    ((place, mark),) = found
    layout = Layout((), {"path": [place]})
    starts = [cell.partition(mark)[0].strip() for cell in table.cells(place) if cell]
    if width > 1 and (not all(starts) or len(set(starts)) > len(starts) / 2):  # paths begin alike, and lists do not
        refuse_layout(table, f"has {mark!r} in {table.header[place]!r}, which may hold paths", layout)
    if place > 0 and len(set(table.cells(0))) == len(table.rows):
        layout.roles["id"] = [0]
    return layout


def _pairs(table: Table) -> Layout | None:
    """Two columns that share values are edges. They run the one way in which they form a tree."""
    if len(table.header) != 2:
        return None
    pairs = {(a, b) for _, (a, b) in table.rows if a and b and a != b and MISSING.isdisjoint((a, b))}
    sides = [{pair[0] for pair in pairs}, {pair[1] for pair in pairs}]
    if not (both := sides[0] & sides[1]):
        return None
    for parent, child in (0, 1), (1, 0):
        if len(sides[child]) == len(pairs) > len(sides[parent]):
            return Layout((), {"id": [child], "parent": [parent]})
    refuse_layout(table, f"has {min(both)!r} in both columns, like an edge list, but does not say which is the parent")


def _levels(table: Table, group: int | None) -> Layout:
    """The columns from left to right, but for details and for the codes of other columns."""
    titled = [place for place, title in enumerate(table.header) if title and not _is_detail(table, place)]
    levels = [place for place in titled if not is_code(table.header[place]) and not _is_numbering(table, place)]
    ranks = [at for place in levels if (at := rank(table.header[place])) is not None]
    if len(ranks) > 1 and any(headings.RANKS[at] in headings.CORE_RANKS for at in ranks):
        layout = _taxonomy(table, levels)
    else:
        codes = [place for place in titled if place not in levels and _is_level_of_codes(table, place, levels)]
        levels = sorted(levels + codes) if len(levels + codes) > 1 else [p for p in titled if p != table.column("id")]
        layout = Layout(sorted(levels, key=lambda place: place != group) if len(levels) == 2 else levels)
    if doubt := _doubt(table, layout.levels):
        refuse_layout(table, *doubt)
    return layout


def _taxonomy(table: Table, levels: list[int]) -> Layout:
    """The columns in their own order if that makes sense, or else just the ranks and the name below them."""
    found = {place: headings.RANKS[at] for at, place in ranked(table.header) if place in levels}
    ranks = list(found)
    top, bottom = found[ranks[0]], found[ranks[-1]]
    name, epithet = headed(table, *headings.NAME), headed(table, "specific epithet")
    aliases = [place for place in [headed(table, *headings.SYNONYMS)] if place is not None]
    leaf = [] if name is None else [name]
    if not bottom.endswith("species"):
        leaf = leaf or ([] if epithet is None else [epithet])
    elif leaf and all(cell.islower() and " " not in cell for cell in table.cells(ranks[-1]) if cell):
        epithet = ranks.pop()
    elif leaf and not _divides(table, ranks, leaf[0]):
        aliases.append(leaf.pop())
    levels = [place for place in levels if place not in aliases and (name is None or place != epithet)]

    sure = [place for place in ranks if plain(table.header[place]) != "class"]  # that may be the model's class
    is_ordered = sure == sorted(sure) and (name not in levels or name == levels[-1])
    if not is_ordered or (top in ("domain", "kingdom") and levels[0] != ranks[0]) or _doubt(table, levels):
        is_whole = leaf or bottom.endswith("species") or not any(_divides(table, ranks, place) for place in levels)
        levels = ranks + leaf if is_whole else levels
    return Layout(levels, {"synonyms": aliases} if aliases else {})


def _is_detail(table: Table, place: int) -> bool:
    title, cells = table.header[place], [cell for cell in table.cells(place) if cell]
    is_depth = plain(title) == "level" and all(map(is_number, cells))
    are_links = bool(cells) and all("://" in cell for cell in cells)
    return is_depth or are_links or (is_detail(title) and not is_code(title))


def _is_numbering(table: Table, place: int) -> bool:
    """Whether the column gives each row of names a number. In a table of numbers alone, those are the names."""
    cells = table.cells(place)
    has_names = any(cell and not is_number(cell) for _, row in table.rows[:100] for cell in row)
    return has_names and len(set(cells)) == len(cells) > 1 and all(map(is_number, cells))


def _is_level_of_codes(table: Table, place: int, levels: Sequence[int]) -> bool:
    """Whether a column of codes is a level of its own. It is not if it numbers the rows, or the names beside it."""
    if re.search(r"^id$|image|photo|file", plain(table.header[place])) or not levels:
        return False
    if place > levels[-1]:
        return _divides(table, levels, place)
    named = (
        not _divides(table, [place], level) and not _divides(table, levels[: depth + 1], place)
        for depth, level in enumerate(levels)
    )
    return len(set(table.cells(place))) < len(table.rows) and not any(named)


def _divides(table: Table, levels: Sequence[int], place: int) -> bool:
    """Whether a column tells rows apart that the levels do not."""
    rows = {(tuple(cells[level] for level in levels), cells[place]) for _, cells in table.rows}
    return len(rows) > len({path for path, _ in rows})


def _doubt(table: Table, levels: Sequence[int]) -> tuple[str, Layout | None] | None:
    """Why reading these columns as levels would give another tree than was meant, and what may have been."""
    columns = {place: ["" if cell in MISSING else cell for cell in table.cells(place)] for place in levels}
    distinct = {place: len(set(cells) - {""}) for place, cells in columns.items()}
    if len(levels) < 2 or not any(distinct.values()):
        return "has fewer than two levels, or cells that are not separated by commas, semicolons or tabs", None
    for id_ in (place for place in range(len(table.header)) if len(set(table.cells(place))) == len(table.rows) > 2):
        for parent in levels:
            if 2 * len(_found(table, parent, id_)) >= distinct[parent] > 0:
                names = [p for p in levels if p not in (id_, parent) and not is_number(columns[p][-1])]
                likely = Layout((), {"id": [id_], "parent": [parent], "name": names[:1]})
                return "seems to hold ids and their parents, but no heading says so", likely
    for upper, lower in pairwise(levels):
        pairs = {(a, b) for a, b in zip(columns[upper], columns[lower], strict=True) if a and b and a != b}
        left, right = len({a for a, _ in pairs}), len({b for _, b in pairs})
        if left == len(pairs) > right or (pairs and len(pairs) <= 1.2 * left and 2 * right <= left):
            doubt = f"has the column {table.header[upper]!r} to the left of a more general one, or one that is no level"
            return doubt, Layout(sorted(levels, key=distinct.__getitem__))
    if distinct[levels[0]] == len(table.rows) > 2 and not is_grouping(table.header[levels[0]]):
        return "has no column that groups its rows, as in a list of ids and names, or has groups of one", Layout(levels)
    return None
