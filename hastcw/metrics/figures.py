"""Every figure's title, meaning and better direction: the one list that tables and reports draw on."""

from dataclasses import dataclass
from typing import Literal

CORE = (
    "top1",
    "mistake_severity",
    "cpcc",
    "brother_cousin",
    "parent_uncle",
    "axis_auc",
    "axis_auc_brothers",
    "axis_correlation",
)
RANKS = (1, 5, 20)
"""The k of hierarchical distance at k."""
LEVEL = "accuracy_level_"
"""With a depth after it, the key of the accuracy at that level."""


@dataclass(frozen=True)
class Figure:
    """How to present one score. `better` is None for a check, which puts another figure in perspective."""

    key: str
    group: str
    title: str
    better: Literal["higher", "lower"] | None
    meaning: str


_GROUPS: dict[str, list[tuple[str, str, Literal["higher", "lower"] | None, str]]] = {
    "Predictions": [
        ("top1", "Top-1 accuracy", "higher", "Share of images given their own class"),
        ("mistake_severity", "Mistake severity", "lower", "Levels up to where a mistake meets the true class"),
        ("hierarchical_precision", "Hier. precision", "higher", "Share of the predicted path that is true"),
        ("hierarchical_recall", "Hier. recall", "higher", "Share of the true path that is predicted"),
        ("hierarchical_f1", "Hier. F1", "higher", "Harmonic mean of path precision and recall"),
        *(
            (
                f"hierarchical_distance_at_{k}",
                f"Hier. distance@{k}",
                "lower",
                f"Mean severity of the {k} likeliest classes; the right one counts 0"
                if k > 1
                else "Mean severity of all predictions; a right one counts 0",
            )
            for k in RANKS
        ),
    ],
    "Distances": [
        ("cpcc", "CPCC", "higher", "Correlation of class distances with tree distances"),
        ("brother_cousin", "Brother < cousin", "higher", "How often a brother's image is nearer than a cousin's"),
        ("parent_uncle", "Parent < uncle", "higher", "How often a concept is nearer its parent than an uncle"),
        ("distortion", "Distortion", "lower", "Relative gap between class and tree distances"),
        ("dendrogram_purity", "Dendrogram purity", "higher", "How well clustering keeps each class together"),
    ],
    "Axes": [
        ("axis_auc", "Axis AUC", "higher", "How well an axis picks out its concept's images"),
        ("axis_auc_brothers", "Axis AUC, brothers", "higher", "How well an axis tells its concept from its brothers"),
        ("axis_correlation", "Axis correlation", "lower", "Mean absolute correlation of two concept axes"),
    ],
    "Checks": [
        ("cpcc_before_gain", "CPCC before gain", None, "What CPCC would be without the axes' gains"),
        ("top1_without_axes", "Top-1 without axes", None, "Accuracy with the concept axes zeroed"),
        ("reliance", "Reliance", "higher", "Accuracy lost when the concept axes are zeroed"),
    ],
}
FIGURES = {row[0]: Figure(row[0], group, *row[1:]) for group, rows in _GROUPS.items() for row in rows}
"""By key, in the order to show them. The levels, which depend on the tree, come from `describe`."""


def describe(key: str) -> Figure:
    """The figure with this key, which may be a level's."""
    if key.startswith(LEVEL):
        depth = key.removeprefix(LEVEL)
        return Figure(
            key, "Levels", f"Level {depth} accuracy", "higher", f"Share of images right down to depth {depth}"
        )
    return FIGURES[key]
