"""Figures of a run, the explanation of one photo, and the HTML report.

Each figure is an Altair chart: it shows in a notebook, and `chart.save("map.svg")` writes SVG, PNG or PDF.
"""

from hastcw.explain.curves import training_curves
from hastcw.explain.distances import tree_distances
from hastcw.explain.explanation import Explanation, one_photo
from hastcw.explain.galleries import top_photos, worst_mistakes
from hastcw.explain.matrices import axis_correlations, confusions
from hastcw.explain.scatter import concept_plane, latent_map
from hastcw.explain.tables import save_tables
from hastcw.explain.tanglegram import implied_tree
from hastcw.explain.trees import activation_tree, score_tree

__all__ = [
    "Explanation",
    "activation_tree",
    "axis_correlations",
    "concept_plane",
    "confusions",
    "implied_tree",
    "latent_map",
    "one_photo",
    "save_tables",
    "score_tree",
    "top_photos",
    "training_curves",
    "tree_distances",
    "worst_mistakes",
]
