"""The task: what a sample may be labelled with, and how logits become probabilities and answers."""

from hastcw.graph.tree import ConceptTree
from hastcw.labels.multi import MultiLabel
from hastcw.labels.single import SingleLabel
from hastcw.labels.space import LabelSpace


def label_space(tree: ConceptTree) -> LabelSpace:
    """Multi-label if training had a sample with several labels or with none."""
    return MultiLabel(tree) if tree.combinations else SingleLabel(tree)
