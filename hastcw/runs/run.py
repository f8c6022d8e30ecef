"""A finished run: a saved model with its held-out answers. Opening and scoring one imports no torch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors.numpy import load_file

from hastcw.data.cache import file_digest
from hastcw.errors import HastcwError, listing, plural
from hastcw.graph.tree import ConceptTree
from hastcw.metrics.experiments import UNTESTED, Experiments
from hastcw.metrics.latents import Latents
from hastcw.runs import folder as files
from hastcw.runs import private, versions

if TYPE_CHECKING:
    from hastcw.data.columns import ColumnSpecs
    from hastcw.metrics.scores import Scores
    from hastcw.model.answer_table import AnswerTable
    from hastcw.model.answers import Prediction
    from hastcw.model.classifier import ConceptClassifier
    from hastcw.model.fitted import Fitted
    from hastcw.model.training_data import TrainingData


def load(folder: str | Path, *, device: str | None = None) -> Run:
    """Open a run folder. One that is damaged, unfinished or of a newer format is refused."""
    folder = Path(folder).expanduser()
    return Run(folder, files.read_record(folder), device)


class Run:
    """A fitted model with its tree, its settings and its latents on held-out samples. Each is read on first use."""

    def __init__(self, folder: Path, record: files.Record, device: str | None = None) -> None:
        self.folder, self.record, self.device = folder, record, device
        self.name = folder.resolve().name
        self.config, self.history = record.config, record.history

    def __repr__(self) -> str:
        return f"<Run {self.folder}: {self.config.method} on {self.config.backbone or 'arrays'}>"

    @cached_property
    def tree(self) -> ConceptTree:
        with self._reading(files.TREE) as path:
            return ConceptTree.from_json(path.read_bytes())

    @cached_property
    def latents(self) -> Latents:
        """Of the test split, or else of samples by models that had not learned from them."""
        with self._reading(files.LATENTS) as path:
            latents = Latents.load(path)
        if self.record.images is None or latents.paths is None:
            return latents
        return replace(latents, paths=np.array([str(self.record.images / path) for path in latents.paths]))

    @cached_property
    def activations(self) -> dict[str, np.ndarray]:
        """For each concept layer, deepest last, the held-out samples' activations (samples, axes) on `tree.axes`."""
        shallower = self._arrays(files.SHALLOWER)
        deepest = next((name for name in self.config.layers if name not in shallower), "head")
        return shallower | {deepest: self.latents.z[:, : len(self.tree.axes)]}

    @cached_property
    def training_data(self) -> TrainingData | None:
        """The samples' features, if the run was trained on this machine and the cache still holds them."""
        return private.load_training_data(self.record.files) or versions.training_data(
            self._arrays(versions.CALIBRATION_2)
        )

    @cached_property
    def fitted(self) -> Fitted:
        """The parts that answering needs."""
        from hastcw.model.calibration import Calibration
        from hastcw.model.loading import load_model

        with self._reading(files.WEIGHTS) as path:
            weights = load_file(path)
        model = load_model(
            self.record, self.record.backbone, self.record.feature_names, self.tree, weights, self.device
        )
        if arrays := self._arrays(files.CALIBRATION) or versions.calibration(self._arrays(versions.CALIBRATION_2)):
            model.calibration = Calibration.of_arrays(arrays)
        return model

    @cached_property
    def classifier(self) -> ConceptClassifier:
        """The whole model, as a scikit-learn estimator."""
        from hastcw.model.classifier import ConceptClassifier

        held_out = {"latents": self.latents, "shallower": self._arrays(files.SHALLOWER), "root": self.record.images}
        return ConceptClassifier.of(replace(self.fitted, training_data=self.training_data, **held_out))  # type: ignore[arg-type]

    @cached_property
    def model(self) -> Any:
        """The torch module, in evaluation mode: images or features → (logits, z, activations by layer)."""
        from hastcw.training.processes import choose_device

        return self.fitted.module().to(choose_device(self.device))

    def score(
        self, tree: ConceptTree | None = None, *, under: str | Iterable[str] = (), skip_unmatched: bool = False
    ) -> Scores:
        """Every metric of `hastcw.score`, on the held-out samples. With another `tree`, against that one."""
        tree = self.tree if tree is None else tree
        is_own = tree.concepts == self.tree.concepts and tree.keeps_all_parents == self.tree.keeps_all_parents
        experiments = self.record.experiments if is_own else Experiments()
        if experiments.support == UNTESTED and not self.config.trains_backbone and (data := self.training_data):
            experiments = replace(experiments, support=data.support(self.tree, tree, self.config.seed))
        trained = self.config.method != "plain"
        options = {"under": under, "skip_unmatched": skip_unmatched, "experiments": experiments}
        return self.noted(self.held_out.score(tree, trained_on_tree=trained, **options))

    @property
    def held_out(self) -> Latents:
        """`latents`, for a job that needs some."""
        if not len(self.latents.z):
            raise HastcwError(
                f"The run in {self.folder} had no labelled samples to hold out, so it has no scores. To score it, run "
                "`hastcw embed` on labelled samples and `hastcw score` on the result, or train with a test split."
            )
        return self.latents

    def noted(self, scores: Scores) -> Scores:
        """With a note on the classes that had no samples to learn from or to score, if there are any."""
        lacks = {
            "had no training samples": [self.tree[id_].name for id_ in self.record.unseen],
            "could not be held out, and the scores leave them out": self.record.unscored,
        }
        if notes := [f"{plural(len(some), 'class')} {lack}: {listing(some)}" for lack, some in lacks.items() if some]:
            scores.notes["classes"] = ". ".join(notes)
        return scores

    def embed(self, images: Any, *, columns: ColumnSpecs | None = None, skip_unreadable: bool = False) -> Latents:
        """As `ConceptClassifier.embed`: the latents of every sample of data such as `train` takes."""
        return self.classifier.embed(images, columns=columns, skip_unreadable=skip_unreadable)

    def predict(
        self, images: Any, *, columns: ColumnSpecs | None = None, skip_unreadable: bool = False, **options: Any
    ) -> list[Prediction]:
        """For each input, the likeliest answer with the path down to it, and how familiar the input is.

        The options are those of `ConceptClassifier.answer`: `confidence`, `least_cost`, `guarantee`, `given`,
        `given_not`, `evidence` and `nearest`.
        """
        from hastcw.model.answers import answer_samples
        from hastcw.model.question import Question

        question = Question.of(model := self._asked(options), **options)
        return answer_samples(model, model.encoder.read(images, skip_unreadable, columns), question)

    def table(
        self,
        inputs: Any,
        *,
        accept: float | None = None,
        check: int | None = None,
        columns: ColumnSpecs | None = None,
        **options: Any,
    ) -> AnswerTable:
        """The user's own table with the answers in it, and a rank for reviewing each row. `predict --csv` saves it.

        Args:
            inputs: As for `predict`, or an earlier table, whose labels are kept. One that cannot be read keeps its row.
            accept: Mark as many answers as can be taken unchecked while this share of those is right.
            check: Draw so many rows for `hastcw.accuracy`, from the accepted ones if there are any. With `accept`,
                100 by default.
            options: Those of `predict`.
        """
        from hastcw.model.answer_table import answer_table

        return answer_table(self._asked(options), inputs, columns, accept, check, **options)

    def annotate(self, data: Any, **options: Any) -> Any:
        """As `ConceptClassifier.annotate`: the answers as a data frame, which an AnnData also gets in `obs`."""
        return self.classifier.annotate(data, **options)

    def feature_evidence(self, data: Any, concept: str | None = None, *, columns: ColumnSpecs | None = None) -> Any:
        """As `ConceptClassifier.feature_evidence`: what each feature adds to each input's evidence."""
        return self.classifier.feature_evidence(data, concept, columns=columns)

    def markers(self, concept: str) -> Any:
        """As `ConceptClassifier.markers`: the features that part a concept from its brothers."""
        return self.classifier.markers(concept)

    def export(self, path: str | Path) -> None:
        """Save the model as ONNX (`.onnx`) or as a `torch.export` program (`.pt2`), which need no hastcw to run."""
        from hastcw.runs.export import export

        export(self.model, self.tree, self.record.feature_names, path)

    def _asked(self, options: dict[str, Any]) -> Fitted:
        return replace(self.fitted, training_data=self.training_data) if options.get("nearest") else self.fitted

    def _arrays(self, name: str) -> dict[str, np.ndarray]:
        if name not in self.record.files:
            return {}
        with self._reading(name) as path, np.load(path) as saved:
            return dict(saved)

    @contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        """The folder may have been trained over since it was opened, and parts of two models must not be mixed."""
        try:
            yield self.folder / name
        finally:
            if not (self.folder / name).is_file() or file_digest(self.folder / name) != self.record.files[name]:
                raise HastcwError(
                    f"The run in {self.folder} has been replaced or changed since it was opened. Load it again."
                )
