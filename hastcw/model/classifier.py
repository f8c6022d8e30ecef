"""The one fitted model, as a scikit-learn estimator. `train` makes it, `audit` cross-validates it, a run holds it."""

from __future__ import annotations

import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted, validate_data

from hastcw.data.arrays import aligned, are_texts, as_array, feature_names, label_sets, read_arrays
from hastcw.data.cells import KEY, add_to_cells, are_cells, check_room, read_cells
from hastcw.data.columns import Columns
from hastcw.data.measurements import warn_of_ids
from hastcw.data.trees import Sources, all_labels
from hastcw.encoders.encoder import ArrayEncoder
from hastcw.errors import HastcwError, listing, refuse
from hastcw.graph.concept_graph import Concept
from hastcw.graph.parents import Parents
from hastcw.graph.tree import JOINER, ConceptTree
from hastcw.labels.costs import Costs
from hastcw.labels.predictions import Predictions
from hastcw.metrics.latents import Latents
from hastcw.model.answers import Prediction, answer_samples
from hastcw.model.dataset import Dataset, matched_tree
from hastcw.model.embedding import embed_data
from hastcw.model.fitted import Fitted
from hastcw.model.fitting import fit
from hastcw.model.loading import new_encoder
from hastcw.model.question import Question
from hastcw.terminal import silence
from hastcw.training.config import Config
from hastcw.training.methods import MethodName

if TYPE_CHECKING:
    from hastcw.data.columns import ColumnSpecs


class ConceptClassifier(ClassifierMixin, TransformerMixin, BaseEstimator):
    """A classifier that decides through the concepts of a tree, and a transformer to latents whose axes they are.

    X is rows of features, a data frame, an AnnData or texts. `fit` calibrates out of fold, and then learns from every
    sample. A blank label marks an unlabelled one.

    A sample may have several labels, as a list or joined by `|`. `predict` then gives joined labels, `predict_proba`
    the probability of each label by itself, and `score` the share of samples whose whole set is right.

    Args:
        tree: A ConceptTree, or sources as `load_tree` takes them. With None the classes are all roots.
        parents: As in `load_tree`.
        classes, backbone, method, epochs, batch_size, learning_rate, weight_decay, dropout: As in docs/training.md.
            None is the default.
        settings: A dict of any others from that page.
        device: Where a network is trained. The fitted model is on the CPU.

    Attributes:
        classes_: The labels, sorted. Coarse ones are not among them.
        tree_: The tree, pruned to them. `tree_.axes` are the concepts of the first columns of `transform`.
        model_: The torch module.
        held_out_: The `Latents` of the samples, each by a model that had not learned from it.

    >>> x, y = [[0, 1], [0, 2], [3, 0], [4, 0]], ["leek", "leek", "pear", "pear"]
    >>> ConceptClassifier().fit(x, y).predict([[5, 0]]).tolist()
    ['pear']
    """

    def __init__(
        self,
        tree: Sources | None = None,
        *,
        parents: Parents | None = None,
        classes: Literal["labelled", "all"] | None = None,
        backbone: str | None = None,
        method: MethodName | None = None,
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
        self.classes = classes
        self.backbone = backbone
        self.method = method
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.dropout = dropout
        self.settings = settings
        self.random_state = random_state
        self.device = device

    @classmethod
    def of(cls, fitted: Fitted) -> Self:
        """Around parts that are fitted already."""
        settings = fitted.summary.config.model_dump()
        own = {name: settings.pop(name) for name in cls._get_param_names() if name in settings}
        model = cls(fitted.tree, random_state=settings.pop("seed"), settings=settings, **own)
        model._adopt(fitted, {label: label for label in sorted(fitted.tree.labels)})
        if isinstance(encoder := fitted.encoder, ArrayEncoder):
            model.n_features_in_ = encoder.width
            if encoder.names:
                model.feature_names_in_ = np.array(encoder.names, dtype=object)
        return model

    def fit(self, X: Any, y: Any, groups: Any = None, *, concept_ids: Any = None, concept_x: Any = None) -> Self:
        """Samples of one of the `groups`, such as a patient, stay in one fold.

        Beside rows of features, `concept_x` may hold the texts of the `concept_ids`, as the same encoder embeds them.
        """
        if hasattr(X, "iloc") and X.shape[1:] == (1,) and are_texts(X.iloc[:, 0]):
            X = X.iloc[:, 0]
        columns = aligned(X.obs if are_cells(X) else X, labels=y, groups=groups)
        cells = read_cells(X, Columns({}), False) if are_cells(X) else None
        if cells:
            X, self.n_features_in_ = cells.rows, cells.width
            columns |= {"ids": cells.ids, "feature_names": cells.feature_names}
        elif not are_texts(X):
            options = {"skip_check_array": True} if feature_names(X) else {"accept_sparse": "csr"}
            X = validate_data(self, _as_numbers(X), None if y is None else "no_validation", **options)
        if hasattr(X, "select_dtypes"):
            warn_of_ids(X)
        classes = _classes(columns["labels"])
        check_consistent_length(cells.ids if cells else X, columns["labels"])
        samples = read_arrays({"x": X, "concept_ids": concept_ids, "concept_x": concept_x} | columns)
        samples = replace(samples, origin=cells.origin) if cells else samples
        config = self._config().for_inputs(samples.kind)
        if len({*samples.split("train").labels}) < 2 and config.classes != "all":
            raise HastcwError("The samples are all of one class. A classifier needs at least two.")
        flat = (Concept(name, name) for name in sorted(samples.label_names))
        tree = matched_tree(
            samples, ConceptTree(flat) if self.tree is None else self.tree, config, {"parents": self.parents}
        )
        with silence():
            encoder, config = new_encoder(samples, config, self.device)
            fitted = fit(Dataset.of(samples, tree), encoder, config, self.device)
        if not classes or tree.labels.keys() - classes.keys():
            classes = _like(classes or {}, tree.labels)
        self._adopt(fitted, classes)
        return self

    @property
    def tree_(self) -> ConceptTree:
        return self.fitted_.tree

    @property
    def model_(self) -> Any:
        return self.fitted_.module()

    @property
    def held_out_(self) -> Latents | None:
        return self.fitted_.latents

    def predict(self, X: Any) -> np.ndarray:
        batches = self._infer(X)
        if not self.fitted_.head.space.multi_label:
            return self.classes_[np.concatenate([self._probabilities(batch).argmax(1) for batch in batches])]
        label_of = dict(zip(self.fitted_.head.space.classes[self._columns], self.classes_, strict=True))
        answers = (one for batch in batches for one in batch.likeliest())
        return np.array([JOINER.join(sorted(label_of[at] for at in one if at in label_of)) for one in answers])

    def predict_proba(self, X: Any) -> np.ndarray:
        """(samples, classes) Calibrated, in the order of `classes_`."""
        return np.concatenate([self._probabilities(batch) for batch in self._infer(X)])

    def transform(self, X: Any) -> np.ndarray:
        """(samples, d) The latents z."""
        return np.concatenate([batch.z for batch in self._infer(X)])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the labelled samples whose labels are all right. Naming a label's ancestor adds nothing."""
        columns = aligned(X.obs if are_cells(X) else X, y=y, sample_weight=sample_weight)
        predicted, ids = label_sets(self.predict(X)), all_labels(self.tree_)
        truth = read_arrays({"x": np.zeros((len(predicted), 1)), "labels": columns["y"]})

        def meaning(labels: tuple[str, ...]) -> object:
            return self.tree_.concepts_in(JOINER.join(ids.get(label, label) for label in labels)) or labels

        pairs = zip(predicted, truth.labels, strict=True)
        weights = np.equal(truth.splits, "train") * (
            1 if sample_weight is None else np.asarray(columns["sample_weight"])
        )
        return float(
            np.average([ours == theirs or meaning(ours) == meaning(theirs) for ours, theirs in pairs], weights=weights)
        )

    def answer(
        self,
        inputs: Any,
        *,
        confidence: float | None = None,
        least_cost: bool | Costs = False,
        guarantee: float | None = None,
        given: str | Iterable[str] = (),
        given_not: str | Iterable[str] = (),
        evidence: bool = False,
        nearest: int = 0,
        skip_unreadable: bool = False,
    ) -> list[Prediction]:
        """For each input, the likeliest answer with the path down to it, and how familiar the input is.

        Args:
            inputs: x, a data frame or an AnnData, or a file of one; texts or a table; or image files, folders,
                PIL images or pixel arrays.
            confidence: Stop at the deepest concept that is at least so probable.
            least_cost: Choose the answer that is expected to cost least. With True a mistake costs its severity.
                `{"disease": 10}` makes missing a disease cost ten, and `{("disease", "healthy"): 10}` calling it
                healthy. Other mistakes then cost one.
            guarantee: Stop at the most specific concept that keeps this share of the answers true.
            given, given_not: Concepts that every input is known to fall under, or known not to.
            evidence: Give each concept's evidence, whose sums are the logits, and that of features with names.
            nearest: Name so many of the most similar training samples.
            skip_unreadable: Leave out the images that cannot be read, instead of stopping.
        """
        check_is_fitted(self)
        question = Question.of(self.fitted_, confidence, least_cost, guarantee, given, given_not, evidence, nearest)
        return answer_samples(self.fitted_, self.fitted_.encoder.read(inputs, skip_unreadable), question)

    def annotate(self, data: Any, *, key: str = KEY, columns: ColumnSpecs | None = None, **options: Any) -> Any:
        """The answers as a data frame, with the index of the data. The options are those of `answer`.

        An AnnData also gets its columns in `obs`, as `hastcw_name` and so on, and the latents in `obsm["X_hastcw"]`.
        `key` replaces `hastcw` in those names.
        """
        from hastcw.model.frames import answer_frame

        check_is_fitted(self)
        model, skip_unreadable = self.fitted_, options.pop("skip_unreadable", False)
        if hasattr(data, "obsm"):
            check_room(data, key)
        question = Question.of(model, **options)
        answers, z = answer_frame(model, model.encoder.read(data, skip_unreadable, columns), question, data)
        if hasattr(data, "obsm"):
            add_to_cells(data, key, answers, z, model.head.axis_names)
        return answers

    def feature_evidence(self, data: Any, concept: str | None = None, *, columns: ColumnSpecs | None = None) -> Any:
        """A data frame of inputs × features, and a baseline. A row adds up to the concept's or answer's evidence."""
        from hastcw.model.frames import evidence_frame

        check_is_fitted(self)
        return evidence_frame(self.fitted_, self.fitted_.encoder.read(data, columns=columns), concept, data)

    def markers(self, concept: str) -> Any:
        """A data frame of the features that part the concept from its brothers, the most telling first."""
        from hastcw.model.frames import marker_frame

        check_is_fitted(self)
        return marker_frame(self.fitted_, concept)

    def embed(self, data: Any, *, columns: ColumnSpecs | None = None, skip_unreadable: bool = False) -> Latents:
        """The latents of every sample of data such as `train` takes, ready to be scored. Arrays need no labels.

        Classes are named as in training, and those that it skipped are left out. A new class keeps its own name.
        """
        check_is_fitted(self)
        return embed_data(self.fitted_, data, columns, skip_unreadable)

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write a run folder, which every command takes. `hastcw.load(folder).classifier` is this model again."""
        from hastcw.runs.folder import save_model

        check_is_fitted(self)
        save_model(self.fitted_, Path(folder).expanduser(), overwrite=overwrite)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The name of each axis's concept, and then `unnamed0`, `unnamed1`..."""
        check_is_fitted(self)
        _check_feature_names_in(self, input_features, generate_names=False)
        return np.array(self.fitted_.head.axis_names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Without the training samples and their place, since pickles are sent on."""
        state = dict(super().__getstate__())
        if fitted := state.get("fitted_"):
            state["fitted_"] = replace(
                fitted, training_data=None, latents=fitted.portable_latents()[0], root=None, ontology=()
            )
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "model_" in state:  # pickled when the estimator held a bare network
            from hastcw.model.network import fitted_network

            state["fitted_"] = fitted_network(state.pop("model_"), state.pop("tree_"))
        super().__setstate__(state)

    def _adopt(self, fitted: Fitted, classes: dict[str, Any]) -> None:
        """`classes` has the user's own value for each label's text."""
        tree, column = fitted.tree, {id_: column for column, id_ in enumerate(fitted.tree.classes)}
        labels = [label for label in classes if label in tree.labels]
        self.fitted_, self.classes_ = fitted, np.array([classes[label] for label in labels])
        self._columns = np.array([column[tree.labels[label]] for label in labels])

    def _config(self) -> Config:
        given = {name: value for name, value in self.get_params().items() if name in Config.model_fields}
        state, settings = (
            self.random_state,
            {name: value for name, value in (self.settings or {}).items() if value is not None},
        )
        if state != 0:
            given["seed"] = int(
                state if isinstance(state, int | np.integer) else check_random_state(state).randint(2**31)
            )
        given = {name: value for name, value in given.items() if value is not None}
        twice = [
            f"{name} is {given[name]!r} and {settings[name]!r}"
            for name in given
            if settings.get(name, given[name]) != given[name]
        ]
        refuse(
            "These are given both as a parameter and in `settings`", twice, "Give each once. The seed is random_state."
        )
        return Config.of(given | settings)

    def _infer(self, X: Any) -> Iterator[Predictions]:
        check_is_fitted(self)
        if isinstance(encoder := self.fitted_.encoder, ArrayEncoder) and not (feature_names(X) or are_cells(X)):
            X = validate_data(self, _as_numbers(X), accept_sparse="csr", reset=False)
        return self.fitted_.infer(encoder.read(X))

    def _probabilities(self, predictions: Predictions) -> np.ndarray:
        """Labels that mean one concept share its probability."""
        return predictions.class_probabilities[:, self._columns] / np.bincount(self._columns)[self._columns]


def _as_numbers(X: Any) -> Any:
    """scikit-learn cannot read a tensor that has gradients, lies on a GPU or is in half precision."""
    return as_array(X, "X") if hasattr(X, "detach") else X


def _classes(y: Any) -> dict[str, Any] | None:
    """For single labels, the user's value for each one's text, in order. They are checked as scikit-learn does."""
    rows = y if isinstance(y, list | tuple) else np.atleast_1d(np.asarray(y)).tolist()
    is_column = getattr(y, "shape", ())[1:] == (1,)
    if not is_column and any(JOINER in row if isinstance(row, str) else _is_set(row) for row in rows):
        return None
    y = column_or_1d(y, warn=True)
    if (
        not (known := [label for label in y.tolist() if str(label) not in ("", "None", "nan", "<NA>")])
        and y.dtype.kind != "f"
    ):
        return None
    y = check_array(np.array(known) if 0 < len(known) < len(y) else y, ensure_2d=False, dtype=None, input_name="y")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # one label a class is ordinary here
        check_classification_targets(y)
    values = np.unique(y)
    return {texts[0]: value for texts, value in zip(label_sets(values), values, strict=True) if texts}


def _like(classes: dict[str, Any], labels: Collection[str]) -> dict[str, Any]:
    """A value for each of the labels, in order. Beside `classes` that are numbers, they must be numbers too."""
    if not classes or isinstance(example := next(iter(classes.values())), str):
        return {label: label for label in sorted(labels)}
    if others := [repr(label) for label in labels if label not in classes and not re.fullmatch(r"-?\d+", label)]:
        raise HastcwError(f"The labels are numbers, and these classes are not: {listing(others)}. Give y as strings.")
    number = int if isinstance(example, np.integer) else float
    return dict(
        sorted(
            ((label, classes[label] if label in classes else number(label)) for label in labels),
            key=lambda pair: pair[1],
        )
    )


def _is_set(row: Any) -> bool:
    return isinstance(row, Collection) and not isinstance(row, bytes)
