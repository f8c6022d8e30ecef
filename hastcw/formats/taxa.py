"""Checklists in Darwin Core (https://dwc.tdwg.org/terms/#taxon) or ColDP, whose rows are names, not all of taxa."""

import re
from collections import defaultdict
from dataclasses import replace

from hastcw.formats import headings
from hastcw.formats.headings import headed, plain, ranked
from hastcw.formats.table import MISSING, Table, bare_number

Usage = dict[str, str]
"""One row's cell for each of `FIELDS`."""

FIELDS = {
    "id": ("taxon id", "id", "taxon key", "key"),
    "name": headings.NAME,
    "full name": ("scientific name",),
    "parent": headings.PARENT,
    "parent name": ("parent name usage",),
    "accepted id": ("accepted name usage id", "accepted id", "accepted key", "accepted taxon key"),
    "accepted name": ("accepted name usage", "accepted scientific name", "accepted name"),
    "status": ("taxonomic status", "status"),
    "author": ("scientific name authorship", "authorship"),
}
ABOUT_NAMES = ("accepted id", "accepted name", "status", "author")

_NO_TAXON = re.compile(r"(?i)synonym|misapplied|bare.?name|invalid|(?:un|not.?)accepted")
_AUTHORS = re.compile(r" [(A-Z].*")


def accepted_taxa(table: Table) -> Table:
    """A checklist's taxa, named without their authors, and with the other rows as synonyms. Other tables stay."""
    places = {field: at for field, names in FIELDS.items() if (at := headed(table, *names)) is not None}
    has_synonyms = "status" in places and "synonym" in table.cells(places["status"])
    if not has_synonyms and places.keys().isdisjoint(["full name", "accepted id", "accepted name"]):
        return table
    is_linked = "parent" in places and any(table.cells(places["parent"]))
    is_coldp = is_linked and plain(table.header[places["parent"]]) in ("parent id", "parent")
    usages = {line: _usage(places, cells, is_coldp) for line, cells in table.rows}
    taxa = {line: usage for line, usage in usages.items() if _is_taxon(usage)}
    lines = defaultdict(list)
    for line, usage in taxa.items():
        for key in _keys(usage):
            lines[key].append(line)

    def find(text: str) -> list[int]:
        found = lines.get(text) or lines.get(bare_number(text)) or lines.get(_AUTHORS.sub("", text), [])
        return found if len(found) == 1 else []

    synonyms: dict[int, list[str]] = defaultdict(list)
    for line, usage in (pair for pair in usages.items() if pair[0] not in taxa):
        if "misapplied" in usage["status"].lower():  # another taxon's name
            continue
        pointer = usage["accepted id"] or usage["accepted name"]
        accepted = [at for text in pointer.split("|") for at in find(text.strip())]
        for at in accepted:
            synonyms[at] += filter(None, [usage["name"], usage["id"] if is_linked else ""])
        if accepted:
            lines.update({key: accepted for key in _keys(usage) if key not in lines})
        elif pointer and not is_linked:
            taxa[line] = usage  # all that the list has of its taxon

    ranks = [place for _, place in reversed(ranked(table.header))]
    used = {places[field] for field in ABOUT_NAMES if field in places}
    rows = []
    for line, given in (row for row in table.rows if row[0] in taxa):
        usage, cells = taxa[line], ["" if place in used else cell for place, cell in enumerate(given)]
        if "name" in places:
            cells[places["name"]] = usage["name"]
        # Only a taxon that states no parent is placed by its ranks.
        above = [usage["parent"]] if usage["parent"] else [usage["parent name"], *(given[place] for place in ranks)]
        if is_linked and (parent := next((usages[at] for text in above for at in find(text) if at != line), None)):
            cells[places["parent"]] = parent["id"] or parent["name"]
        rows.append((line, cells))
    header = ["" if place in used else title for place, title in enumerate(table.header)]
    return replace(table, header=header, rows=rows, synonyms=synonyms)


def _usage(places: dict[str, int], cells: list[str], is_coldp: bool) -> Usage:
    usage = dict.fromkeys(FIELDS, "") | {field: cells[at] for field, at in places.items() if cells[at] not in MISSING}
    usage["name"] = usage["name"].removesuffix(f" {usage['author']}")
    if is_coldp and _NO_TAXON.search(usage["status"]):  # whereas Darwin Core gives a synonym its genus as the parent
        usage["accepted id"] = usage["accepted id"] or usage["parent"]
    return usage


def _keys(usage: Usage) -> set[str]:
    """All that another row may call this one."""
    names = usage["name"], usage["full name"], f"{usage['name']} {usage['author']}".strip()
    return {usage["id"], bare_number(usage["id"]), *names} - {""}


def _is_taxon(usage: Usage) -> bool:
    accepted = usage["accepted id"] or usage["accepted name"]
    is_itself = not _keys(usage).isdisjoint([accepted, bare_number(accepted), _AUTHORS.sub("", accepted)])
    return not _NO_TAXON.search(usage["status"]) and (is_itself or not accepted)
