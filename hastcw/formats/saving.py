"""Save a tree or a suggested label map, in the format that the file's extension names."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from hastcw.data.label_map import Labels, read_label_map
from hastcw.errors import HastcwError
from hastcw.formats.writing import owl_text, yaml_text
from hastcw.graph.matching import match_labels, suggested_map
from hastcw.graph.tree import ConceptTree
from hastcw.outputs import output_file, replacing

WRITERS = {".yaml": yaml_text, ".yml": yaml_text, ".owl": owl_text, ".rdf": owl_text, ".json": ConceptTree.to_json}


def check_target(path: Path, inputs: Iterable[Path | None]) -> None:
    """Refuse an unknown format, and a file that a person may have worked on: an input, or any label map."""
    if output_file(path, [*WRITERS, ".csv"], inputs).exists() and path.suffix.lower() == ".csv":
        raise HastcwError(f"{path} exists, and label maps are never overwritten. Give another name.")


def save_tree(tree: ConceptTree, path: str | Path) -> None:
    """Write the tree as YAML, OWL or JSON, as the name's ending says. `load_tree` reads each back."""
    path = output_file(path, WRITERS)
    with replacing(path) as scratch:
        scratch.write_text(WRITERS[path.suffix.lower()](tree), encoding="utf-8")


def save_label_map(tree: ConceptTree, labels: Labels | None, names: Sequence[str], path: Path) -> str:
    """Write a map for the labels and names, with guesses for those that do not match, and say how many do."""
    label_map = {name: name for name in names} | ({} if labels is None else read_label_map(labels))
    if not label_map:
        raise HastcwError(f"{path} would be a label map, so say which labels: give --labels IMAGES or --keep NAME...")
    matches = match_labels(tree, list(label_map), label_map)
    with replacing(path) as scratch:
        scratch.write_text(suggested_map(tree, matches), encoding="utf-8-sig")  # the mark tells Excel that it is UTF-8
    sure = sum(len(match.found) == 1 for match in matches)
    return f"Wrote {path}: {sure} of {len(matches)} labels match. Check the rows with a note, then give it as --labels."
