"""From sources of any kind to one concept tree, and from that to a file."""

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

import networkx as nx

from hastcw.data.folders import read_folders
from hastcw.data.label_map import Labels, read_label_map
from hastcw.errors import HastcwError
from hastcw.formats.networkx_graph import read_networkx
from hastcw.formats.ontology import owl_text, read_owlready2
from hastcw.formats.readers import read_file
from hastcw.formats.yaml_tree import yaml_text
from hastcw.graph.concept_graph import ConceptGraph, merged
from hastcw.graph.matching import Match, check_matches, found, match_labels, suggested_map
from hastcw.graph.parents import Parents, as_graph, narrowed, whole_tree, with_parents
from hastcw.graph.pruning import pruned, pruned_with_coarse_labels, with_leaves_as_classes
from hastcw.graph.tree import ConceptTree
from hastcw.outputs import RUN_RECORD, RUN_TREE, output_file, replacing, write_csv

Source: TypeAlias = str | os.PathLike[str] | ConceptTree | ConceptGraph | nx.Graph
Sources: TypeAlias = Source | Sequence[Source]
Pins: TypeAlias = Mapping[str, str] | Iterable[str]
Columns: TypeAlias = Mapping[str, str | int] | Iterable[str | int]

WRITERS = {".yaml": yaml_text, ".yml": yaml_text, ".owl": owl_text, ".rdf": owl_text, ".json": None}
"""JSON is the tree's own text, not that of its graph."""


def load_tree(
    *sources: Sources,
    root: str | None = None,
    keep: Iterable[str] | None = None,
    labels: Labels | None = None,
    pin: Pins | None = None,
    parents: Parents | None = None,
    tree_columns: Columns | None = None,
    reason: bool = False,
    skip_unmatched: bool = False,
) -> ConceptTree:
    """Read a concept tree. With none of `root`, `keep` and `labels`, nothing is pruned.

    Wherever a concept is asked for, give its id, its name or a synonym, in any case and with any separators.

    Args:
        sources: Ontologies, tables, YAML, JSON, Newick, outlines, folders of images, networkx graphs or owlready2
            ontologies, merged by concept id.
        root: Take only this concept and those below it.
        keep: Prune the tree to these concepts and the ancestors at which they part. They stay in it when it is
            pruned again for a set of labels, as in training.
        labels: Prune it to the classes of a label map: a CSV file, a `{label: concept}` mapping, or a folder of
            images whose classes are named for their concepts.
        pin: `{concept: parent}`: the one parent that counts, for a concept with several.
        parents: "all" keeps every parent of a concept, and "one" chooses. By default all count, but a saved tree
            stays as it was saved.
        tree_columns: How to read a table or records: the levels from the top down, `["family", "genus"]`, or roles,
            `{"id": "Code", "parent": 2}` or `["id=Code", "parent=2"]`. A column goes by heading, or by number from 1.
        reason: Add the edges that the HermiT reasoner infers. It needs Java.
        skip_unmatched: Leave out, with a warning, the labels and kept names that match no single concept.
    """
    return tree_for_classes(
        _flat(sources),
        None,
        root=root,
        keep=keep,
        labels=labels,
        pin=pin,
        parents=parents,
        tree_columns=tree_columns,
        reason=reason,
        skip_unmatched=skip_unmatched,
    )


def tree_for_classes(
    sources: Sources,
    classes: Iterable[str] | None,
    coarse: bool = False,
    unseen: Literal["kept", "leaves"] | None = None,
    *,
    root: str | None = None,
    keep: Iterable[str] | None = None,
    labels: Labels | None = None,
    pin: Pins | None = None,
    parents: Parents | None = None,
    tree_columns: Columns | None = None,
    reason: bool = False,
    skip_unmatched: bool = False,
) -> ConceptTree:
    """`load_tree` for a data set's labels, or else for those of the label map. Each gets a concept of its own.

    If labels may be `coarse`, those above other labels become `coarse_labels`. The `unseen` concepts become classes
    though they have no label: every leaf, or the kept ones that have nothing below them once the tree is pruned.
    """
    label_map = None if labels is None else read_label_map(labels)
    classes = label_map if classes is None else classes
    names = [keep] if isinstance(keep, str) else list(keep or ())
    tree = narrowed(with_parents(read_sources([sources], tree_columns, reason=reason), parents), root, pin)
    if unseen == "leaves":
        tree = tree.but(kept=tree.kept.union(id_ for id_ in tree.ids if not tree.children_of(id_)))
    if classes is not None or names or unseen:
        of_labels = match_labels(tree, list(dict.fromkeys(map(str, classes or ()))), label_map)
        of_names = [Match(name, name, tree.meanings(name)) for name in names]
        remedy = _remedy([sources], labels, names if classes is None else (), _specs(tree_columns))
        if of_labels or of_names or not (unseen and tree.kept):
            check_matches(tree, [*of_labels, *of_names], skip_unmatched, remedy)
        if classes is not None and not found(of_labels):
            check_matches(tree, of_labels, False, remedy)
        if classes is None and tree.kept and not unseen:
            tree = tree.but(kept=())
        prune = pruned_with_coarse_labels if coarse else pruned
        tree = prune(tree, found(of_labels), found(of_names).values())
    return with_leaves_as_classes(tree) if unseen else tree


def all_labels(tree: ConceptTree) -> dict[str, str]:
    """The concept of each label that samples may have, exact or coarse."""
    return {**tree.labels, **tree.coarse_labels}


def save_tree(tree: ConceptTree, path: str | Path) -> None:
    """Write the tree as YAML, OWL or JSON, as the name's ending says. `load_tree` reads each back."""
    path = output_file(path, WRITERS)
    write = WRITERS[path.suffix.lower()]
    with replacing(path) as scratch:
        scratch.write_text(write(as_graph(tree)) if write else tree.to_json(), encoding="utf-8")


def save_label_map(tree: ConceptTree, labels: Labels | None, names: Sequence[str], path: Path) -> str:
    """Write a map for the labels and names, with guesses for those that do not match, and say how many do."""
    label_map = {name: name for name in names} | ({} if labels is None else read_label_map(labels))
    if not label_map:
        raise HastcwError(f"{path} would be a label map, so say which labels: give --labels IMAGES or --keep NAME...")
    matches = match_labels(tree, list(label_map), label_map)
    write_csv(path, suggested_map(tree, matches))
    sure = len(found(matches))
    return f"Wrote {path}: {sure} of {len(matches)} labels match. Check the rows with a note, then give it as --labels."


def read_sources(sources: Iterable[Sources], columns: Columns | None = None, *, reason: bool = False) -> ConceptTree:
    """Every concept of the sources. The faults of all of them are reported together."""
    parts, faults = [], []
    for source in _flat(sources):
        try:
            parts.append(_read(source, _specs(columns), reason))
        except HastcwError as fault:
            faults.append(str(fault))
    if faults or not parts:
        raise HastcwError("\n".join(faults) or "Give a source: an ontology, a YAML or CSV file, or a folder of images.")
    if len(parts) == 1 and isinstance(parts[0], ConceptTree):
        return parts[0]
    return whole_tree(merged([as_graph(part) if isinstance(part, ConceptTree) else part for part in parts]))


def _specs(columns: Columns | None) -> list[str]:
    if isinstance(columns, Mapping):
        return [f"{role}={column}" for role, column in columns.items()]
    return [columns] if isinstance(columns, str) else list(map(str, columns or ()))


def _flat(sources: Iterable[Sources]) -> list[Any]:
    return [one for source in sources for one in (source if isinstance(source, list | tuple) else [source])]


def _read(source: Any, columns: Sequence[str], reason: bool) -> ConceptGraph | ConceptTree:
    if isinstance(source, ConceptGraph | ConceptTree):
        return source
    if isinstance(source, nx.Graph):
        return read_networkx(source)
    if hasattr(source, "annotation_properties"):  # owlready2 is slow to import, and whoever gives one has done so
        return read_owlready2(source, reason=reason)
    if not isinstance(source, str | os.PathLike):
        raise HastcwError(
            f"A source is a path, a networkx graph or an owlready2 ontology, not a {type(source).__name__}."
        )
    path = Path(source).expanduser()
    if (path / RUN_RECORD).is_file():
        path /= RUN_TREE
    if path.is_dir():
        return read_folders(path)
    if not path.exists():
        advice = "Download it first, as hastcw reads only local files" if "://" in str(source) else "Check the path"
        raise HastcwError(f"{source} does not exist. {advice}.")
    return read_file(path, columns, reason=reason)


def _remedy(sources: Iterable[Sources], labels: Labels | None, keep: Sequence[str], columns: Sequence[str]) -> str:
    """How to get a label map with suggestions, as a command to copy."""
    files = [os.fspath(source) if isinstance(source, str | os.PathLike) else "SOURCE" for source in _flat(sources)]
    given = os.fspath(labels) if isinstance(labels, str | os.PathLike) else "IMAGES"
    wanted = ["--keep", *keep] if keep and labels is None else ["--labels", given]
    wanted += ["--tree-columns", *columns] if columns else []
    return (
        "Leave them out with --skip-unmatched, or write a label map with suggestions, edit it, and give it as --labels:"
        f"\n  {shlex.join(['hastcw', 'tree', *files, *wanted, '--out', 'suggested.csv'])}"
    )
