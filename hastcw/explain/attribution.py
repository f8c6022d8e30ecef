"""One input through the model: what each axis adds to the decision, and where in a photo each axis is on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hastcw.data.decoding import Picture
from hastcw.data.samples import Samples
from hastcw.encoders.backbones.backbone import Backbone, token_map
from hastcw.errors import HastcwError
from hastcw.explain.study import Study
from hastcw.labels import label_space
from hastcw.labels.predictions import Answer, Predictions
from hastcw.training.networks import Converted, Head, Headed, Outputs

_PATH_MAPS = 3
_PATCHES = 6
_BATCH = 512

Input = Picture | np.ndarray | int
"""A photo, a row of features, or the number of a held-out sample that is no photo."""


@dataclass(frozen=True)
class Attribution:
    """For the deepest concept layer, of C channels."""

    predicted: tuple[int, ...]
    """The labels of the answer."""
    probability: float
    """Of the least probable of them, or that there is none."""
    z: np.ndarray
    """(C,)"""
    evidence: np.ndarray | None
    """(axes,) The terms of the logits, unless a free classifier decides."""
    runner_up: int | None
    """The next likeliest class, where evidence decides between single labels."""
    lead: float
    """The answer's logit less the runner-up's, or else less the mean logit. With several labels, its logits' sum."""
    shares: np.ndarray
    """What each channel adds to the lead: its evidence for or against, or else activation times gradient."""
    exact: bool = True
    """Whether the shares are exact, as in a head, or only first-order."""
    maps: dict[int, np.ndarray] = field(default_factory=dict)
    """By concept, (h, w): the axis at each place, in the units of `z`."""


def one_input(study: Study, given: Any) -> Input:
    """From anything that `predict` takes, or from the number of a held-out sample."""
    if isinstance(given, Integral):
        row = study.find_row(given)
        return study.file(row) if study.has_photos else row
    samples = study.run.fitted.encoder.read(given)
    if len(samples) > 1:
        raise HastcwError(f"One {study.noun} is explained at a time, and {len(samples):,} were given. Choose one.")
    return seen_as(study, samples)[0]


def seen_as(study: Study, samples: Samples) -> list[Any]:
    """Photos as they are, and other inputs as their features."""
    return list(samples.each if study.has_photos else study.run.fitted.encoder.encode(samples, cached=False)[:])


@torch.enable_grad()
def attribute(study: Study, given: Input, concepts: Sequence[int] | None = None) -> Attribution:
    """The maps are those of `concepts`, or else of the answer's most specific concepts. Only a photo has any."""
    if isinstance(given, int):
        return next(replay(study, [given]))[0]
    model = study.run.model if study.has_photos else study.run.model.learner
    inputs, head = _batch(study, given), study.run.fitted.head
    if head.keeps_evidence:
        features = model.backbone(inputs) if isinstance(model, Headed) else inputs
        predictions = next(head.infer(features.detach().cpu().numpy()))
        (seen,) = _by_evidence(predictions, predictions.likeliest())
    else:
        outputs, output = _traced(study, model, inputs)
        seen = _by_network(study, outputs, output)[1][0]

    path = [above for above in study.over(seen.predicted) if above in study.column]
    mapped = path[-_PATH_MAPS:] if concepts is None else concepts
    columns, maps = [study.column[concept] for concept in mapped], []
    if isinstance(model, Headed):
        maps = _through_head(model, inputs, columns)
    elif isinstance(model, Converted):
        places = _as_map(_channels_first(study, output)[0]).movedim(0, -1)
        maps = list(model.gain(places).detach().movedim(-1, 0)[columns])
    return replace(seen, maps={concept: found.cpu().numpy() for concept, found in zip(mapped, maps, strict=False)})


@torch.enable_grad()
def replay(study: Study, rows: Sequence[int] | None = None) -> Iterator[tuple[Attribution, float, np.ndarray]]:
    """A head's stored answers to these held-out samples, or to all.

    With each come the probability of the sample's labels, and (concepts,) that of each concept.

    Their features were not kept. For a network any stand in, and the stored latents replace the concept layer's output.
    """
    latents, space = study.run.latents, label_space(study.run.tree)
    rows, stored_evidence = range(len(study.ids)) if rows is None else rows, _stored_evidence(study)
    for start in range(0, len(rows), _BATCH):
        batch = list(rows[start : start + _BATCH])
        answers, labels = (
            [tuple(study.labels_of(one)) for one in classes[batch]] for classes in (study.predicted, study.labels)
        )
        if stored_evidence is not None:
            evidence = stored_evidence[batch]
            predictions = space.predictions(space.logits(evidence), z=study.z[batch], evidence=evidence)
            decisions = _by_evidence(predictions, answers)
        else:
            head, stored = study.run.model.learner, study.z[batch] / (1 if latents.gain is None else latents.gain)
            outputs, output = _traced(study, head, head.centre.expand(len(batch), -1), stored)
            predictions, decisions = _by_network(study, outputs, output, answers)
        of_labels = predictions.set_probabilities(labels).tolist()
        yield from zip(decisions, of_labels, predictions.concept_probabilities, strict=True)


def _stored_evidence(study: Study) -> np.ndarray | None:
    run = study.run
    if run.latents.evidence is not None or not run.config.is_solved:
        return run.latents.evidence
    if run.training_data is None:
        raise HastcwError(
            "The held-out samples' evidence would reveal their features, so it stays on the machine that trained it."
        )
    return run.training_data.evidence


def _by_evidence(predictions: Predictions, answers: Sequence[Answer]) -> list[Attribution]:
    """For each sample of a batch, without maps."""
    assert predictions.evidence is not None
    rivals = [predictions.runner_up(row, answer) for row, answer in enumerate(answers)]
    against = predictions.asserted([() if rival is None else (rival,) for rival in rivals])
    shares = (
        predictions.evidence * (predictions.asserted(answers).astype(int) - against)[:, predictions.space.first_axis :]
    )
    columns = answers, predictions.probabilities(answers).tolist(), predictions.z, predictions.evidence, rivals
    return list(map(Attribution, *columns, shares.sum(1).tolist(), shares))


def _by_network(
    study: Study, outputs: Outputs, output: Tensor, answers: Sequence[Answer] | None = None
) -> tuple[Predictions, list[Attribution]]:
    """From a trained network's outputs, which depend on its concept layer's `output`."""
    learner = study.run.model.learner
    evidence = learner.evidence(outputs)
    predictions = study.run.fitted.head.space.predictions(
        (outputs.logits / learner.temperature).detach().cpu().numpy(),
        z=outputs.z.detach().cpu().numpy(),
        evidence=None if evidence is None else evidence.detach().cpu().numpy(),
    )
    answers = answers or predictions.likeliest()
    if evidence is not None:
        return predictions, _by_evidence(predictions, answers)
    asserted = predictions.asserted(answers)[:, predictions.space.first_axis :]
    leads, shares = _first_order(study, outputs.logits, output, asserted)
    rows = zip(answers, predictions.probabilities(answers).tolist(), predictions.z, leads.tolist(), shares, strict=True)
    return predictions, [
        Attribution(answer, probability, z, None, None, lead, share, exact=isinstance(learner, Head))
        for answer, probability, z, lead, share in rows
    ]


def _batch(study: Study, given: Picture | np.ndarray) -> Tensor:
    """What the model takes."""
    model = study.run.model
    if isinstance(given, np.ndarray):
        return model.learner.centre.new_tensor(given[None])
    preprocessing = model.backbone.preprocessing
    return preprocessing.normalise(np.array(preprocessing.view(given))[None]).to(model.learner.temperature.device)


def _deepest_layer(study: Study) -> nn.Module:
    learner = study.run.model.learner
    return learner.concept_layer([*learner.axes][-1])


def _traced(study: Study, model: nn.Module, inputs: Tensor, stored: np.ndarray | None = None) -> tuple[Outputs, Tensor]:
    """The model's outputs as a function of the concept layer's, or of those that are `stored` in their place."""
    seen: list[Tensor] = []

    def cut(_: nn.Module, __: object, output: Tensor) -> Tensor:
        seen.append((output.detach() if stored is None else output.new_tensor(stored)).requires_grad_())
        return seen[-1].clone()  # the next module may work in place

    with _deepest_layer(study).register_forward_hook(cut):
        return model(inputs), seen[-1]


def _first_order(study: Study, logits: Tensor, output: Tensor, asserted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A free classifier's leads (N,), and each channel's activation times its lead's gradient (N, C)."""
    if study.run.model.learner.several_labels:
        leads = (logits * logits.new_tensor(asserted)).sum(1)
    else:
        leads = logits.max(1).values - logits.mean(1)  # adding to all logits decides nothing
    products = _channels_first(study, output * torch.autograd.grad(leads.sum(), output)[0])
    return leads.detach().cpu().numpy(), products.reshape(*products.shape[:2], -1).sum(2).cpu().numpy()


def _channels_first(study: Study, output: Tensor) -> Tensor:
    return output.detach().movedim(getattr(_deepest_layer(study), "channel_dim", 1), 1)


def _as_map(activation: Tensor) -> Tensor:
    """(C, h, w) from a map, from a transformer's tokens (C, T), or from a layer that has no places (C,)."""
    return activation if activation.dim() == 3 else token_map(activation.reshape(len(activation), -1).T[None])[0]


def _through_head(model: Headed, image: Tensor, columns: list[int]) -> list[Tensor]:
    """To first order, what each axis would be if the whole photo were like one place: a class activation map."""
    with torch.no_grad():
        features, places = model.backbone(image), model.backbone.feature_map(image)[0]
        if len(places) != features.shape[1]:
            places = _by_covering(model.backbone, image)
    departures = places - places.mean((1, 2), keepdim=True)
    strengths = model.learner.strengths(features.requires_grad_(), columns)
    slopes = [torch.autograd.grad(strength, features, retain_graph=True)[0][0] for strength in strengths]
    return [
        strength.detach() + torch.einsum("c,chw->hw", slope, departures)
        for strength, slope in zip(strengths, slopes, strict=True)
    ]


def _by_covering(backbone: Backbone, image: Tensor) -> Tensor:
    """What covering each patch takes from the features, for a backbone that has more layers after its last map."""
    size = image.shape[2:]
    down, across = (round(_PATCHES * length / min(size)) for length in size)
    numbers = F.interpolate(torch.arange(down * across).to(image).view(1, 1, down, across), size)
    covered = torch.cat([backbone(image * (numbers != number)) for number in range(down * across)])
    return (down * across * (backbone(image) - covered)).T.unflatten(1, (down, across))
