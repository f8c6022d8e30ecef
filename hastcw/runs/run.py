"""A finished run. Opening and scoring one imports no torch."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hastcw.errors import HastcwError, listing, warn
from hastcw.graph.tree import ConceptTree
from hastcw.metrics.latents import Latents
from hastcw.runs import folder as files

if TYPE_CHECKING:
    from hastcw.metrics.scores import Scores
    from hastcw.models.networks import ConceptModel
    from hastcw.runs.prediction import Prediction

Images = str | Path | Iterable[str | Path]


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
        return f"<Run {self.folder}: {self.config.method} on {self.config.backbone}>"

    @cached_property
    def tree(self) -> ConceptTree:
        return ConceptTree.from_json((self.folder / files.TREE).read_bytes())

    @cached_property
    def latents(self) -> Latents:
        """Of the test split, which training and the choice of epoch never saw."""
        return Latents.load(self.folder / files.LATENTS)

    @cached_property
    def activations(self) -> dict[str, np.ndarray]:
        """For each concept layer, deepest last, the test images' activations (images, axes) on `tree.axes`."""
        shallower = {}
        if files.SHALLOWER in self.record.files:
            with np.load(self.folder / files.SHALLOWER) as saved:
                shallower = dict(saved)
        deepest = next((name for name in self.config.layers if name not in shallower), "head")
        return shallower | {deepest: self.latents.z[:, : len(self.tree.axes)]}

    @cached_property
    def model(self) -> ConceptModel:
        """The torch module, in evaluation mode: images (N, 3, size, size) → (logits, z, activations by layer)."""
        from safetensors.torch import load_file

        from hastcw.training.assembly import saved_model
        from hastcw.training.processes import choose_device

        device, weights = choose_device(self._device), load_file(self.folder / files.WEIGHTS)
        return saved_model(self.record.backbone, self.tree, self.record.method, self.config, weights).to(device)

    def score(self) -> Scores:
        """Every figure of `hastcw.score`, on the test split."""
        return self.latents.score(self.tree)

    def embed(self, images: str | Path, *, skip_unreadable: bool = False) -> Latents:
        """The latents of every image in a folder or a CSV.

        Classes are named as in training, and those that the run skipped are left out. A new class keeps its own name.
        """
        from hastcw.data.reading import read_labelled, readable
        from hastcw.training.feeds import Feeder
        from hastcw.training.inference import embed

        found = read_labelled(images, self.record.nesting)
        ids = self._concepts_of(found.label_names)
        if not ids:
            raise HastcwError(f"{images} holds only classes that the run skipped.")
        kept = readable(found.only(ids), skip_unreadable)
        feed, truth = Feeder(self.model.backbone, self.config).feed(kept), [ids[label] for (label,) in kept.labels]
        return embed(self.model.learner, feed, self.tree, truth, kept.ids)[0]

    def _concepts_of(self, classes: Collection[str]) -> dict[str, str]:
        if skipped := [label for label in classes if label in self.record.skipped]:
            warn(f"These classes are left out, because the run skipped them: {listing(skipped)}.")
        found = {
            label: [self.tree.labels[label]] if label in self.tree.labels else self.tree.meanings(label)
            for label in classes
            if label not in skipped
        }
        if new := [repr(label) for label, ids in found.items() if len(ids) != 1]:
            warn(f"The run's tree has no single concept for these classes, so they keep their names: {listing(new)}.")
        return {label: ids[0] if len(ids) == 1 else label for label, ids in found.items()}

    def predict(
        self,
        images: Images,
        *,
        confidence: float | None = None,
        least_cost: bool = False,
        skip_unreadable: bool = False,
    ) -> list[Prediction]:
        """For each image file, or each image under a folder, the path from the top to the likeliest class.

        Args:
            confidence: Stop at the deepest concept that is at least so probable.
            least_cost: Choose the class with the least expected mistake severity.
            skip_unreadable: Leave out the images that cannot be read, instead of stopping.
        """
        from hastcw.data.reading import read_inputs
        from hastcw.runs.prediction import predict

        samples = read_inputs(images, features=False, skip_unreadable=skip_unreadable)
        return predict(self.model, self.tree, self.config, samples, confidence, least_cost)

    def export(self, path: str | Path) -> None:
        """Save the model as ONNX (`.onnx`) or as a `torch.export` program (`.pt2`), which need no hastcw to run."""
        from hastcw.runs.export import export

        export(self.model, self.tree, path)
