"""A finished run. Opening and scoring one imports no torch."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hastcw.errors import HastcwError, listing, warn
from hastcw.graph.tree import ConceptTree
from hastcw.metrics.latents import Latents
from hastcw.runs import folder as files

if TYPE_CHECKING:
    from hastcw.data.columns import ColumnSpecs
    from hastcw.labels.costs import Costs
    from hastcw.metrics.scores import Scores
    from hastcw.runs.limits import Limits
    from hastcw.runs.prediction import Prediction
    from hastcw.training.feeds import Feeder
    from hastcw.training.networks import ConceptModel


def load(folder: str | Path, *, device: str | None = None) -> Run:
    """Open a run folder. One that is damaged, unfinished or of a newer format is refused."""
    folder = Path(folder).expanduser()
    return Run(folder, files.read_record(folder), device)


class Run:
    """A trained model with its tree, its settings and its latents on the test split. Each is read on first use."""

    def __init__(self, folder: Path, record: files.Record, device: str | None = None) -> None:
        self.folder, self.record, self._device = folder, record, device
        self.name = folder.resolve().name
        self.config, self.history = record.config, record.history

    def __repr__(self) -> str:
        return f"<Run {self.folder}: {self.config.method} on {self.config.backbone or 'arrays'}>"

    @cached_property
    def tree(self) -> ConceptTree:
        return ConceptTree.from_json((self.folder / files.TREE).read_bytes())

    @cached_property
    def latents(self) -> Latents:
        """Of the test split, which training and the choice of epoch never saw."""
        return Latents.load(self.folder / files.LATENTS)

    @cached_property
    def activations(self) -> dict[str, np.ndarray]:
        """For each concept layer, deepest last, the test split's activations (samples, axes) on `tree.axes`."""
        shallower = {}
        if files.SHALLOWER in self.record.files:
            with np.load(self.folder / files.SHALLOWER) as saved:
                shallower = dict(saved)
        deepest = next((name for name in self.config.layers if name not in shallower), "head")
        return shallower | {deepest: self.latents.z[:, : len(self.tree.axes)]}

    @cached_property
    def model(self) -> ConceptModel:
        """The torch module, in evaluation mode: images or rows of features → (logits, z, activations by layer)."""
        from safetensors.torch import load_file

        from hastcw.training.assembly import saved_model
        from hastcw.training.processes import choose_device

        device, weights = choose_device(self._device), load_file(self.folder / files.WEIGHTS)
        return saved_model(self.record.backbone, self.tree, self.record.method, self.config, weights).to(device)

    @cached_property
    def _limits(self) -> Limits | None:
        from hastcw.runs.limits import Limits

        return Limits.load(self.folder / files.LIMITS) if files.LIMITS in self.record.files else None

    def _fed(self) -> tuple[ConceptModel, Feeder]:
        """The trained part of the model, and what makes its batches."""
        from hastcw.training.assembly import trained_part
        from hastcw.training.feeds import Feeder

        backbone, device = getattr(self.model, "backbone", None), self.model.learner.temperature.device
        return trained_part(self.model, self.config), Feeder(backbone, self.config, device)

    def score(self, *, under: str | Iterable[str] = ()) -> Scores:
        """Every figure of `hastcw.score`, on the test split."""
        return self.latents.score(self.tree, under=under)

    def embed(self, images: Any, *, columns: ColumnSpecs | None = None, skip_unreadable: bool = False) -> Latents:
        """The latents of every sample of data such as `train` takes. Arrays need no labels.

        Classes are named as in training, and those that the run skipped are left out. A new class keeps its own name.
        """
        from hastcw.data.reading import read_labelled, readable
        from hastcw.runs.embedding import embed

        found = read_labelled(images, self.record.nesting, columns=columns)
        ids = self._concepts_of(found.label_names)
        if not (kept := found.only(ids)):
            raise HastcwError("The data holds only classes that the run skipped.")
        kept, (model, feeder) = readable(kept, skip_unreadable), self._fed()
        truth = [[ids[label] for label in own] for own in kept.labels]
        limits = self._limits if self.record.sizes["val"] else None  # else these may be what it was calibrated on
        return embed(model, feeder.feed(kept), self.tree, kept, truth, limits)[0]

    def _concepts_of(self, classes: Collection[str]) -> dict[str, str]:
        if skipped := [label for label in classes if label in self.record.skipped]:
            warn(f"These classes are left out, because the run skipped them: {listing(skipped)}.")
        if coarse := [label for label in classes if label in self.tree.coarse_labels]:
            warn(f"These labels are left out, because they are coarse and cannot be scored: {listing(coarse)}.")
        found = {
            label: [self.tree.labels[label]] if label in self.tree.labels else self.tree.meanings(label)
            for label in classes
            if label not in skipped + coarse
        }
        if new := [repr(label) for label, ids in found.items() if len(ids) != 1]:
            warn(f"The run's tree has no single concept for these classes, so they keep their names: {listing(new)}.")
        return {label: ids[0] if len(ids) == 1 else label for label, ids in found.items()}

    def predict(
        self,
        images: Any,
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
            images: Image files, folders, PIL images or pixel arrays. For a run on arrays, x or an `.npz` file.
            confidence: Stop at the deepest concept that is at least so probable.
            least_cost: Choose the answer that is expected to cost least. With True a mistake costs its severity.
                `{"disease": 10}` makes missing a disease cost ten, and `{("disease", "healthy"): 10}` calling it
                healthy. Other mistakes then cost one.
            guarantee: Stop at the most specific concept that keeps this share of the answers true.
            given, given_not: Concepts that every input is known to fall under, or known not to.
            evidence: Give each concept's evidence, whose sums are the logits.
            nearest: Name so many of the most similar training samples.
            skip_unreadable: Leave out the images that cannot be read, instead of stopping.
        """
        from hastcw.data.reading import read_inputs
        from hastcw.runs.prediction import predict
        from hastcw.runs.question import Question

        if evidence and self.record.method.classifier != "evidence":
            raise HastcwError(
                f"The run in {self.folder} decides with a free classifier, so its answers are no sum of evidence.\n"
                "See an estimate with --explain, or train with the default method and `dimensions`, and no --layers."
            )
        if self._limits is None:
            remedy = "Train it again to add that."
            if guarantee is not None or nearest:
                raise HastcwError(f"The run holds nothing of its training data, which this needs. {remedy}")
            warn(f"This run cannot tell when an input is unlike its training data. {remedy}")
        question = Question.of(self.tree, self._limits, confidence, least_cost, guarantee, given, given_not)
        samples = read_inputs(images, features=self.record.backbone is None, skip_unreadable=skip_unreadable)
        return predict(self.model, self.config, samples, question, self._limits, evidence=evidence, nearest=nearest)

    def export(self, path: str | Path) -> None:
        """Save the model as ONNX (`.onnx`) or as a `torch.export` program (`.pt2`), which need no hastcw to run."""
        from hastcw.runs.export import export

        export(self.model, self.tree, path)
