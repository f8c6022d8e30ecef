"""The options that shape a tree, which `tree`, `train` and `score` share."""

from dataclasses import dataclass, field
from pathlib import Path

from cyclopts import Parameter


@Parameter(name="*")
@dataclass(kw_only=True)
class TreeOptions:
    """Each field is the argument of the same name to `load_tree`, so `**asdict(options)` passes them on."""

    labels: Path | None = None
    """A label map: a CSV file with the columns label and concept. Only the labels in it match."""
    root: str | None = None
    """Use only this concept and those below it."""
    pin: list[str] = field(default_factory=list)
    """CONCEPT=PARENT: choose among a concept's several parents."""
    reason: bool = False
    """Add the edges that the HermiT reasoner infers. Needs Java."""
    skip_unmatched: bool = False
    """Leave out, with a warning, the labels that match no single concept."""
