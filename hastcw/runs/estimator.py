"""The model that `train` makes of arrays, as a scikit-learn estimator."""

from collections.abc import Collection, Iterator
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted, validate_data

from hastcw.data.arrays import as_features, label_sets
from hastcw.data.trees import Sources, all_labels, tree_for_classes
from hastcw.errors import HastcwError
from hastcw.graph.concept_graph import Concept
from hastcw.graph.parents import Parents
from hastcw.graph.tree import JOINER, ConceptTree
from hastcw.labels.predictions import Predictions
from hastcw.nn.distributed import single_process
from hastcw.training.coarse import narrowed_labels
from hastcw.training.config import Config
from hastcw.training.feeds import FeatureFeed
from hastcw.training.inference import Inferred, infer
from hastcw.training.loop import fit_head
from hastcw.training.methods import MethodName
from hastcw.training.processes import choose_device


class ConceptClassifier(ClassifierMixin, TransformerMixin, BaseEstimator):
    """A classifier that decides through the concepts of a tree, and a transformer to latents whose axes they are.

    A sample may have several labels, as a list or joined by `|`. `predict` then gives joined labels, `predict_proba`
    the probability of each label by itself, and `score` the share of samples whose whole set is right.

    Args:
        tree: A ConceptTree, or sources as `load_tree` takes them. With None the classes are all roots.
        parents: As in `load_tree`.
        method, epochs, batch_size, learning_rate, weight_decay, dropout: As in docs/training.md. None is the default.
        settings: A dict of any others from that page.
        device: Where to train. The fitted model is on the CPU.

    Attributes:
        classes_: The labels, sorted. Coarse ones are not among them.
        tree_: The tree, pruned to them. `tree_.axes` are the concepts of the first columns of `transform`.
        model_: The torch module.

    >>> x, y = [[0, 1], [0, 2], [3, 0], [4, 0]], ["leek", "leek", "pear", "pear"]
    >>> ConceptClassifier(epochs=10).fit(x, y).predict([[5, 0]]).tolist()
    ['pear']
    """

    def __init__(
        self,
        tree: Sources | None = None,
        *,
        parents: Parents | None = None,
        method: MethodName = "tree",
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        weight_decay: float | None = None,
        dropout: float | None = None,
        settings: dict[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        device: str | None = None,
    ) -> None:
        self.tree = tree
        self.parents = parents
        self.method = method
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.dropout = dropout
        self.settings = settings
        self.random_state = random_state
        self.device = device

    def fit(self, X: Any, y: Any) -> Self:
        if _has_several_labels(y):
            X, sets = validate_data(self, X, accept_sparse="csr"), label_sets(y)
            check_consistent_length(X, sets)
            self.classes_ = np.array(sorted(set().union(*sets)))
            names = self.classes_.tolist()
        else:
            X, y = validate_data(self, X, y, accept_sparse="csr")
            check_classification_targets(y)
            self.classes_, columns = np.unique(y, return_inverse=True)
            names = [own[0] for own in label_sets([[label] for label in self.classes_.tolist()])]
            sets = tuple((names[column],) for column in columns)
        if len(set(sets)) < 2:
            raise HastcwError("The samples are all of one class. A classifier needs at least two.")

        source = ConceptTree(Concept(name, name) for name in names) if self.tree is None else self.tree
        config, features = self._config(), as_features(X)
        tree = tree_for_classes(source, names, config.coarse_labels, parents=self.parents)
        ids = all_labels(tree)
        truth = [[ids[name] for name in own] for own in sets]
        self.tree_ = tree.with_combinations(truth)
        self.classes_ = self.classes_[[name in tree.labels for name in names]]
        self._columns = np.array([tree.classes.index(tree.labels[name]) for name in names if name in tree.labels])
        labels, device = self.tree_.index(truth), choose_device(self.device)
        if tree.coarse_labels:
            labels = narrowed_labels(features, labels, self.tree_)
        with single_process():
            head = fit_head(features, labels, self.tree_, config, device)
        # In float32 a sample's last digits would depend on the batch that it came in.
        self.model_ = head.cpu().double()
        return self

    def predict(self, X: Any) -> np.ndarray:
        beliefs = [batch.beliefs for batch in self._infer(X)]
        if not self.tree_.combinations:
            return self.classes_[self._probabilities(beliefs).argmax(1)]
        label_of = dict(zip(self.tree_.positions(self.tree_.classes)[self._columns], self.classes_, strict=True))
        answers = (answer for some in beliefs for answer in some.likeliest())
        return np.array([JOINER.join(sorted(label_of[at] for at in own if at in label_of)) for own in answers])

    def predict_proba(self, X: Any) -> np.ndarray:
        """(samples, classes) In the order of `classes_`."""
        return self._probabilities([batch.beliefs for batch in self._infer(X)])

    def transform(self, X: Any) -> np.ndarray:
        """(samples, d) The latents z."""
        return np.concatenate([batch.z for batch in self._infer(X)])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the samples whose labels are all right."""
        check_is_fitted(self)
        if self.tree_.combinations or _has_several_labels(y):
            pairs = zip(label_sets(self.predict(X)), label_sets(y), strict=True)
            return float(np.average([ours == theirs for ours, theirs in pairs], weights=sample_weight))
        return super().score(X, y, sample_weight)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The name of each axis's concept, and then `unnamed0`, `unnamed1`..."""
        check_is_fitted(self)
        _check_feature_names_in(self, input_features, generate_names=False)
        names = [self.tree_.class_names[at] for at in self.tree_.positions(self.model_.named_axes)]
        unnamed = len(self.model_.concepts.get_buffer("running_mean")) - len(names)
        return np.array([*names, *(f"unnamed{number}" for number in range(unnamed))], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _config(self) -> Config:
        own = {name: value for name, value in self.get_params().items() if name in Config.model_fields}
        state = self.random_state
        seed = state if isinstance(state, int | np.integer) else check_random_state(state).randint(2**31)
        given = {name: value for name, value in own.items() if value is not None}
        return Config.of({"seed": int(seed)} | given | (self.settings or {})).for_arrays()

    def _infer(self, X: Any) -> Iterator[Inferred]:
        check_is_fitted(self)
        features = as_features(validate_data(self, X, accept_sparse="csr", reset=False))
        batches = FeatureFeed([features], torch.device("cpu")).over()
        with single_process():
            yield from infer(self.model_, ((inputs.double(), labels) for inputs, labels in batches), self.tree_)

    def _probabilities(self, beliefs: list[Predictions]) -> np.ndarray:
        """Labels that mean one concept share its probability."""
        of_classes = np.concatenate([some.of_classes for some in beliefs])
        return of_classes[:, self._columns] / np.bincount(self._columns)[self._columns]


def _has_several_labels(y: Any) -> bool:
    """A matrix of numbers is left to scikit-learn, which refuses it."""
    if y is None or (hasattr(y, "shape") and np.asarray(y).dtype.kind not in "OSU"):
        return False
    rows = y if isinstance(y, list | tuple) else np.atleast_1d(np.asarray(y)).tolist()
    return any(row == "" or JOINER in row if isinstance(row, str) else _is_set(row) for row in rows)


def _is_set(row: Any) -> bool:
    return isinstance(row, Collection) and not isinstance(row, bytes)
