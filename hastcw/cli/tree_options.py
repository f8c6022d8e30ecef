"""The options that shape a tree, which every command that reads one shares."""

from dataclasses import dataclass, field
from pathlib import Path

from cyclopts import Parameter

from hastcw.graph.parents import Parents


@Parameter(name="*", group="Shaping the tree")
@dataclass(kw_only=True)
class TreeOptions:
    """Each field is the argument of the same name to `load_tree`, so `**asdict(options)` passes them on."""

    tree_columns: list[str] = field(default_factory=list)
    """How to read a table or records: its levels from the top down, or roles such as id=1 parent=2 name=Title."""
    labels: Path | None = None
    """Prune the tree to the classes of a data set, or of a label map: a CSV file with the columns label and concept."""
    root: str | None = None
    """Use only this concept and those below it."""
    keep: list[str] = field(default_factory=list)
    """Prune the tree to these concepts and the ancestors at which they part. In train, a leaf becomes a class."""
    parents: Parents | None = None
    """Keep all of a concept's parents, or choose one. By default all, unless the tree was saved with one."""
    pin: list[str] = field(default_factory=list)
    """CONCEPT=PARENT: keep just this one of a concept's several parents."""
    reason: bool = False
    """Add the edges that the HermiT reasoner infers. Needs Java."""
    skip_unmatched: bool = False
    """Leave out, with a warning, the labels that match no single concept."""
