"""What a model says an image is, as a path down the tree."""

from dataclasses import dataclass

import numpy as np
import torch

from hastcw.data.samples import Samples
from hastcw.errors import HastcwError
from hastcw.graph.relations import TOP
from hastcw.graph.tree import ConceptTree
from hastcw.metrics import decisions
from hastcw.models.networks import ConceptModel
from hastcw.terminal import printable, track
from hastcw.training.config import Config
from hastcw.training.feeds import PixelFeed

CANDIDATES = 3


@dataclass(frozen=True)
class Step:
    """A concept, and the probability that the image's class is that concept or lies below it."""

    id: str
    name: str
    probability: float

    def __str__(self) -> str:
        return f"{printable(self.name)} {self.probability:.2f}"


@dataclass(frozen=True)
class Prediction:
    image: str
    predicted: str | None
    """The id of the answer, which ends the path. None if not even a root is sure enough."""
    name: str | None
    probability: float | None
    path: tuple[Step, ...]
    candidates: tuple[Step, ...]
    """The likeliest classes, each with the probability of that class alone."""

    def __str__(self) -> str:
        """The path, and the candidates too if it does not end in the first of them."""
        path = " > ".join(map(str, self.path)) or "unsure"
        return path if self.predicted == self.candidates[0].id else f"{path}  ({', '.join(map(str, self.candidates))})"


def predict(
    model: ConceptModel,
    tree: ConceptTree,
    config: Config,
    samples: Samples,
    confidence: float | None,
    least_cost: bool,
) -> list[Prediction]:
    if confidence is not None and least_cost:
        raise HastcwError("Give either --confidence or --least-cost, not both.")
    if confidence is not None:
        decisions.check_confidence(confidence)
    batches = PixelFeed(samples, model.backbone, config).over()
    with torch.no_grad():
        logits = [model(inputs).logits for inputs, _ in (track(batches, "Predicting") if len(batches) > 1 else batches)]
    probabilities = model.learner.probabilities(torch.cat(logits).cpu().double()).numpy()

    classes = tree.positions(tree.classes)
    if confidence is not None:
        answers = decisions.deepest_sure(probabilities, tree, confidence)
    else:
        answers = decisions.least_cost(probabilities, tree) if least_cost else classes[probabilities.argmax(1)]
    masses = decisions.concept_probabilities(probabilities, tree)

    def prediction(file: str, answer: int, of_classes: np.ndarray, of_concepts: np.ndarray) -> Prediction:
        line = [] if answer == TOP else tree.positions(above.id for above in tree.lineage(tree.ids[answer]))
        path = tuple(Step(tree.ids[at], tree.names[at], float(of_concepts[at])) for at in line)
        likeliest = np.argsort(-of_classes, kind="stable")[:CANDIDATES]
        candidates = tuple(Step(tree.ids[classes[c]], tree.names[classes[c]], float(of_classes[c])) for c in likeliest)
        if not path:
            return Prediction(file, None, None, None, path, candidates)
        return Prediction(file, path[-1].id, path[-1].name, path[-1].probability, path, candidates)

    return [prediction(*row) for row in zip(samples.ids, answers, probabilities, masses, strict=True)]
