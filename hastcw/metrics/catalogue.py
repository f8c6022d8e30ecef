"""Every score, declared once. Scoring, the tables and the report all draw on this list."""

from functools import partial
from math import inf

import numpy as np

from hastcw.metrics import axes, centroids, dendrogram, detection, experiments, predictions, retrieval, triples, under
from hastcw.metrics.estimate import Estimate, share
from hastcw.metrics.guarantees import by_guarantee
from hastcw.metrics.scores import Metric

# fmt: off
METRICS = {metric.key: metric for metric in [
    Metric("support", "Ontology", "Support", "higher",
           "Share of the differences between classes that the ontology explains",
           experiments.support, bounds=(0, 1), chance="estimate"),
    Metric("top1_without_tree", "Ontology", "Top-1 with no tree", None,
           "Accuracy of the same model with flat classes, in cross-validation",
           partial(experiments.measurement, key="top1_without_tree")),
    Metric("top1_gain", "Ontology", "Gain from the tree", "higher", "What the tree adds to that, on the same samples",
           partial(experiments.measurement, key="top1_gain"), bounds=(-1, 1)),

    Metric("top1", "Predictions", "Top-1 accuracy", "higher", "Share of samples given just their own label or labels",
           predictions.top1, core=True, heading="Top-1", bounds=(0, 1), chance="estimate"),
    Metric("mistake_severity", "Predictions", "Mistake severity", "lower",
           "Levels up to where a mistake meets the true class",
           predictions.mistake_severity, core=True, heading="Mist.\nsever.", bounds=(1, inf), chance="shuffled"),
    Metric("hierarchical_precision", "Predictions", "Hier. precision", "higher",
           "Share of the predicted path that is true",
           partial(predictions.hierarchical_f, recall_weight=0), chance="shuffled"),
    Metric("hierarchical_recall", "Predictions", "Hier. recall", "higher", "Share of the true path that is predicted",
           partial(predictions.hierarchical_f, recall_weight=1), chance="shuffled"),
    Metric("hierarchical_f1", "Predictions", "Hier. F1", "higher", "Harmonic mean of path precision and recall",
           partial(predictions.hierarchical_f, recall_weight=0.5), chance="shuffled"),
    *(Metric(f"hierarchical_distance_at_{k}", "Predictions", f"Hier. distance@{k}", "lower",
             f"Mean severity of {f'the {k} likeliest classes' if k > 1 else 'all predictions'}; a right one counts 0",
             partial(predictions.hierarchical_distance, k=k), chance="shuffled") for k in (1, 5, 20)),
    Metric("macro_f1", "Predictions", "Macro F1", "higher", "Mean over the labelled concepts of each one's F1",
           detection.f1, bounds=(0, 1), chance="estimate"),
    Metric("micro_f1", "Predictions", "Micro F1", "higher", "F1 of all the labelled concepts together",
           partial(detection.f1, micro=True), bounds=(0, 1), chance="estimate"),
    Metric("mean_average_precision", "Predictions", "Mean avg. precision", "higher",
           "How well each labelled concept's samples are ranked first",
           detection.mean_average_precision, chance="estimate"),

    Metric("cpcc", "Distances", "CPCC", "higher", "Correlation of class distances with tree distances",
           centroids.cpcc, core=True, heading="CPCC", bounds=(-1, 1), chance="untrained"),
    Metric("brother_cousin", "Distances", "Sibling < cousin", "higher",
           "How often a sibling's sample is nearer than a cousin's",
           triples.brother_cousin, core=True, heading="Sib.<\ncous.", bounds=(0, 1), chance="untrained"),
    Metric("parent_uncle", "Distances", "Parent < uncle", "higher",
           "How often a concept is nearer its parent than an uncle",
           centroids.parent_uncle, core=True, heading="Par.<\nuncle", chance="untrained"),
    Metric("r_precision", "Distances", "R-precision", "higher", "Share of a sample's nearest latents in its own class",
           retrieval.r_precision, heading="R-\nprec.", chance="estimate"),
    Metric("distortion", "Distances", "Distortion", "lower", "Relative gap between class and tree distances",
           centroids.distortion, chance="untrained"),
    Metric("dendrogram_purity", "Distances", "Dendrogram purity", "higher",
           "How well clustering keeps each class together", dendrogram.dendrogram_purity, chance="estimate"),

    Metric("axis_auc", "Axes", "Axis AUC", "higher", "How well an axis picks out its concept's samples",
           axes.axis_auc, core=True, heading="Axis\nAUC", bounds=(0, 1), chance="untrained"),
    Metric("axis_auc_brothers", "Axes", "Axis AUC, siblings", "higher",
           "How well an axis tells its concept from its siblings", partial(axes.axis_auc, among_brothers=True),
           core=True, heading="AUC,\nsibs", bounds=(0, 1), chance="untrained"),
    Metric("axis_correlation", "Axes", "Axis correlation", "lower", "Mean absolute correlation of two concept axes",
           axes.axis_correlation, core=True, heading="Axis\ncorr."),

    Metric("cpcc_before_gain", "Checks", "CPCC before gain", None, "What CPCC would be without the axes' gains",
           centroids.cpcc_before_gain),
    Metric("top1_without_axes", "Checks", "Top-1 without axes", None, "Accuracy with the concept axes zeroed",
           lambda labels, predicted_without_axes: share(labels == predicted_without_axes)),
    Metric("reliance", "Checks", "Reliance", "higher", "Accuracy lost when the concept axes are zeroed",
           predictions.reliance),
    Metric("unfamiliar", "Checks", "Unfamiliar", None, "Share of samples flagged as unlike the training data",
           lambda unfamiliar: share(unfamiliar != 0)),
    Metric("familiarity", "Checks", "Familiarity", None, "How like the training data the median sample is",
           lambda familiarity: Estimate(np.median(familiarity))),

    *(Metric(key, "New kinds", title, better, meaning, partial(experiments.measurement, key=key))  # type: ignore[arg-type]
      for key, title, better, meaning in [
        ("novelty_auc", "Novelty AUC", "higher", "How well novelty picks out classes that were left out of training"),
        ("novelty_recall", "New kinds flagged", "higher", "Share of their samples that are called a new kind"),
        ("novelty_false_alarms", "False alarms", "lower", "Share of the known classes' samples that are called so"),
        ("novelty_parent", "Right parent", "higher", "Share of the left-out samples that are given their own parent"),
    ]),

    Metric("accuracy_level_{}", "Levels", "Level {} accuracy", "higher", "Share of samples right down to depth {}",
           predictions.level_accuracies, heading="Right down to it"),
    Metric("accuracy_given_level_{}", "Levels", "Accuracy given level {}", "higher",
           "Top-1 accuracy when the true concept at depth {} is given",
           predictions.accuracies_given, heading="Top-1, if it is given"),

    Metric("top1_{}", "Classes", "Top-1, {}", "higher", "Accuracy by whether a class had training samples: {}",
           predictions.seen_and_unseen, heading="Top-1"),

    Metric("top1_under_{}", "Top concepts", "Top-1 under {}", "higher", "Share of samples with all right under {}",
           partial(under.in_each_part, measure=predictions.top1), heading="All right under it"),
    Metric("macro_f1_under_{}", "Top concepts", "Macro F1 under {}", "higher", "Macro F1 of the concepts under {}",
           partial(under.in_each_part, measure=detection.f1), heading="Macro F1"),

    Metric("guarantee_{}_true", "Guarantees", "True at {}", "higher",
           "Share of answers that are true or empty, with a guarantee of {}",
           partial(by_guarantee, outcome="true"), heading="True or empty", bounds=(0, 1)),
    Metric("guarantee_{}_answered", "Guarantees", "Answered at {}", "higher",
           "Share of samples that get an answer, with a guarantee of {}",
           partial(by_guarantee, outcome="answered"), heading="Answered"),
    Metric("guarantee_{}_true_if_answered", "Guarantees", "True if answered at {}", "higher",
           "Share of the answered samples whose answer is true, with a guarantee of {}",
           partial(by_guarantee, outcome="true_if_answered"), heading="True of those", bounds=(0, 1)),
    Metric("guarantee_{}_class", "Guarantees", "Names a class at {}", "higher",
           "Share of answers that name a class, with a guarantee of {}",
           partial(by_guarantee, outcome="class"), heading="Name a class"),
    Metric("guarantee_{}_no_answer", "Guarantees", "No answer at {}", "lower",
           "Share of samples with no answer, with a guarantee of {}",
           partial(by_guarantee, outcome="no_answer"), heading="No answer"),
]}
"""By key, in the order to show them."""
# fmt: on
CORE = tuple(key for key, metric in METRICS.items() if metric.core)
COMPARED = (*CORE, "r_precision")
"""What `compare` shows."""
