"""Every score, declared once. Scoring, the tables and the report all draw on this list."""

from functools import partial
from math import inf

from hastcw.metrics import axes, centroids, dendrogram, predictions, triples
from hastcw.metrics.scores import Figure

# fmt: off
FIGURES = {figure.key: figure for figure in [
    Figure("top1", "Predictions", "Top-1 accuracy", "higher", "Share of images given their own class",
           predictions.top1, core=True, heading="Top-1", bounds=(0, 1), chance="own"),
    Figure("mistake_severity", "Predictions", "Mistake severity", "lower",
           "Levels up to where a mistake meets the true class",
           predictions.mistake_severity, core=True, heading="Mist.\nsever.", bounds=(1, inf), chance="shuffled"),
    Figure("hierarchical_precision", "Predictions", "Hier. precision", "higher",
           "Share of the predicted path that is true",
           partial(predictions.hierarchical_f, recall_weight=0), chance="shuffled"),
    Figure("hierarchical_recall", "Predictions", "Hier. recall", "higher", "Share of the true path that is predicted",
           partial(predictions.hierarchical_f, recall_weight=1), chance="shuffled"),
    Figure("hierarchical_f1", "Predictions", "Hier. F1", "higher", "Harmonic mean of path precision and recall",
           partial(predictions.hierarchical_f, recall_weight=0.5), chance="shuffled"),
    *(Figure(f"hierarchical_distance_at_{k}", "Predictions", f"Hier. distance@{k}", "lower",
             f"Mean severity of {f'the {k} likeliest classes' if k > 1 else 'all predictions'}; a right one counts 0",
             partial(predictions.hierarchical_distance, k=k), chance="shuffled") for k in (1, 5, 20)),

    Figure("cpcc", "Distances", "CPCC", "higher", "Correlation of class distances with tree distances",
           centroids.cpcc, core=True, heading="CPCC", bounds=(-1, 1), chance="shuffled"),
    Figure("brother_cousin", "Distances", "Brother < cousin", "higher",
           "How often a brother's image is nearer than a cousin's",
           triples.brother_cousin, core=True, heading="Bro.<\ncous.", bounds=(0, 1), chance="shuffled"),
    Figure("parent_uncle", "Distances", "Parent < uncle", "higher",
           "How often a concept is nearer its parent than an uncle",
           centroids.parent_uncle, core=True, heading="Par.<\nuncle", chance="shuffled"),
    Figure("distortion", "Distances", "Distortion", "lower", "Relative gap between class and tree distances",
           centroids.distortion, chance="shuffled"),
    Figure("dendrogram_purity", "Distances", "Dendrogram purity", "higher",
           "How well clustering keeps each class together", dendrogram.dendrogram_purity, chance="own"),

    Figure("axis_auc", "Axes", "Axis AUC", "higher", "How well an axis picks out its concept's images",
           axes.axis_auc, core=True, heading="Axis\nAUC", bounds=(0, 1), chance="shuffled"),
    Figure("axis_auc_brothers", "Axes", "Axis AUC, brothers", "higher",
           "How well an axis tells its concept from its brothers", partial(axes.axis_auc, among_brothers=True),
           core=True, heading="AUC,\nbros", bounds=(0, 1), chance="shuffled"),
    Figure("axis_correlation", "Axes", "Axis correlation", "lower", "Mean absolute correlation of two concept axes",
           axes.axis_correlation, core=True, heading="Axis\ncorr."),

    Figure("cpcc_before_gain", "Checks", "CPCC before gain", None, "What CPCC would be without the axes' gains",
           centroids.cpcc_before_gain),
    Figure("top1_without_axes", "Checks", "Top-1 without axes", None, "Accuracy with the concept axes zeroed",
           predictions.top1_without_axes),
    Figure("reliance", "Checks", "Reliance", "higher", "Accuracy lost when the concept axes are zeroed",
           predictions.reliance),

    Figure("accuracy_level_{}", "Levels", "Level {} accuracy", "higher", "Share of images right down to depth {}",
           predictions.level_accuracies),
]}
"""By key, in the order to show them."""
# fmt: on
CORE = tuple(key for key, figure in FIGURES.items() if figure.core)
