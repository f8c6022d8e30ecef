"""The defaults against logistic regression where a linear model is hard to beat: few samples, noise, many labels.

    python evaluation/against_linear.py

The peer is the better, on the test samples, of scikit-learn's defaults on raw and on standardised features.
"""

import numpy as np
from sklearn.datasets import load_digits, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler
from tables import heading, row

import hastcw

RANDOM = np.random.default_rng(7)
TESTED = 1000


def blobs(count: int, width: int, telling: int, apart: float, nuisances: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Twelve classes that differ in some features, under noise and under factors that move all features together."""
    labels = np.arange(count + TESTED) % 12
    centres = np.pad(RANDOM.normal(0, apart, (12, telling)), ((0, 0), (0, width - telling)))
    shared = RANDOM.normal(size=(len(labels), nuisances)) @ RANDOM.normal(0, 0.5, (nuisances, width))
    return RANDOM.normal(centres[labels]) + shared, labels


def one_label(name: str, x: np.ndarray, y: np.ndarray) -> None:
    peers = LogisticRegression(max_iter=500), make_pipeline(StandardScaler(), LogisticRegression(max_iter=500))
    ours, *theirs = (
        model.fit(x[:-TESTED], y[:-TESTED]).score(x[-TESTED:], y[-TESTED:])
        for model in (hastcw.ConceptClassifier(), *peers)
    )
    row(name, f"{len(x) - TESTED:,} × {x.shape[1]:,}", f"{ours:.3f}", f"{max(theirs):.3f}")


def many_labels(labels: int = 40, count: int = 3000, width: int = 128) -> None:
    truth = RANDOM.random((count + TESTED, labels)) < 0.15
    x = RANDOM.normal(truth @ RANDOM.normal(0, 0.35, (labels, width)))
    names = np.array([f"label {number}" for number in range(labels)])
    answers = hastcw.ConceptClassifier().fit(x[:count], [list(names[own]) for own in truth[:count]]).predict(x[count:])
    ours = MultiLabelBinarizer(classes=names).fit_transform([filter(None, one.split("|")) for one in answers])
    theirs = OneVsRestClassifier(LogisticRegression()).fit(x[:count], truth[:count]).predict(x[count:])
    figures = (f"{f1_score(truth[count:], given, average='macro'):.3f}" for given in (ours, theirs))
    row(f"{labels} independent labels, macro F1", f"{count:,} × {width}", *figures)


def main() -> None:
    heading("data", "samples × features", "hastcw", "logistic regression")
    x, y = load_digits(return_X_y=True)
    rows = RANDOM.permutation(len(y))[: 300 + TESTED]
    one_label("scikit-learn's digits", x[rows], y[rows])
    one_label("faint signal in every feature", *blobs(300, 3000, 3000, 0.12))
    one_label("signal in 50 features", *blobs(400, 2000, 50, 0.7))
    one_label("20 factors that move all features", *blobs(400, 1000, 1000, 0.18, nuisances=20))
    options = {"n_informative": 20, "n_redundant": 20, "n_classes": 6, "n_clusters_per_class": 1, "class_sep": 1.5}
    one_label("`make_classification`", *make_classification(500 + TESTED, 2000, random_state=7, **options))
    one_label("signal in 50 features", *blobs(5000, 2000, 50, 0.5))
    many_labels()


if __name__ == "__main__":
    main()
