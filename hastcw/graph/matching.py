"""Match the class labels of an image set to concepts, and suggest a label map for those that do not match."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from hastcw.errors import HastcwError, listing, refuse, warn
from hastcw.graph.names import fold
from hastcw.graph.tree import ConceptTree

GUESS = "GUESS"
"""How the note starts in a suggested row that nobody has checked."""
MOST_SUGGESTED = 10
_MOST_RANKED, _MOST_SHOWN, _MOST_KIN = 30, 5, 100


@dataclass(frozen=True)
class Match:
    """What one class label was found to mean."""

    label: str
    asked: str
    """What was looked up: the label, or its entry in the label map. Empty if the map gives it no concept."""
    found: Sequence[str]
    """The ids that it may mean. The label is matched if there is just one."""


def match_labels(tree: ConceptTree, classes: Sequence[str], label_map: Mapping[str, str] | None) -> list[Match]:
    """Look up each class in the tree. With a label map, only the labels in it match, in any case."""
    if label_map is None:
        entries = {label: label for label in classes}
    else:
        folded: dict[str, str] = {}
        for label, concept in label_map.items():
            folded[fold(label)] = concept if folded.get(fold(label), concept) == concept else ""
        entries = {label: label_map.get(label, folded.get(fold(label), "")) for label in classes}
    find = tree.meanings if label_map is None else tree.lookup.find
    doubtful = tree.lookup.lost_zeros([*entries.values(), *(label_map or {}).values()])
    return [
        Match(label, entry, doubtful.get(entry) or find(entry) if entry else []) for label, entry in entries.items()
    ]


def found(matches: Sequence[Match]) -> dict[str, str]:
    """The concept id of each label that means just one."""
    return {match.label: match.found[0] for match in matches if len(match.found) == 1}


def check_matches(tree: ConceptTree, matches: Sequence[Match], skip_unmatched: bool, remedy: str) -> None:
    """Refuse the labels that mean no concept or several, or warn that they are left out."""
    if not matches:
        raise HastcwError("There are no class labels to match to the tree.")
    if failed := [match for match in matches if len(match.found) != 1]:
        count, faults = f"{len(failed):,} of {len(matches):,} labels", _faults(tree, failed)
        if not (skip_unmatched and found(matches)):
            refuse(f"No single concept matches {count}", faults, remedy)
        warn("\n  - ".join([f"Leaving out {count}:", *faults]))


def suggested_map(tree: ConceptTree, matches: Sequence[Match]) -> Iterator[dict[str, str]]:
    """The rows of a label map to edit: the matches, and the best guess for each other label, marked as one."""
    from hastcw.graph.guessing import among_kin

    fits = [_fits(tree, match) for match in matches]
    places = [(number, max(fit, key=fit.__getitem__)) for number, fit in enumerate(fits) if fit]
    places = places[:: 1 + len(places) // _MOST_KIN]
    for number, (match, fit) in enumerate(zip(matches, fits, strict=True)):
        kin = [id_ for other, id_ in places if other != number]
        ids = among_kin(fit, kin, tree.all_parents) if len(fit) > 1 else [*fit]
        concept, name = (tree.lookup.short_id(ids[0]), tree[ids[0]].name) if ids else ("", "")
        doubt = "; or ".join([GUESS, *map(tree.lookup.show, ids[1:_MOST_SHOWN])]) if ids else "nothing like it"
        yield {"label": match.label, "concept": concept, "name": name, "note": "" if len(match.found) == 1 else doubt}


def _fits(tree: ConceptTree, match: Match) -> dict[str, float]:
    """Of the concepts that share a synonym, one that is also named so is the likeliest."""
    asked = match.asked or match.label
    named = {id_: float(fold(asked) in fold(tree[id_].name)) for id_ in match.found}
    return named or tree.lookup.near(asked, _MOST_RANKED)


def _faults(tree: ConceptTree, failed: Sequence[Match]) -> list[str]:
    unmapped, asked = [match.label for match in failed if not match.asked], [match for match in failed if match.asked]
    faults = [
        ("" if match.asked == match.label else f"{match.label!r}: ") + tree.lookup.fault(match.asked, match.found)
        for match in asked[:MOST_SUGGESTED]
    ]
    if rest := [match.label for match in asked[MOST_SUGGESTED:]]:
        faults.append(f"and likewise {listing(map(repr, rest), 100)}")
    if unmapped:
        faults.append(f"the label map gives no concept for {listing(map(repr, unmapped), 100)}")
    return faults
