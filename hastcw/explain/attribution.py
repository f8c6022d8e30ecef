"""One input through the model: what each axis adds to the decision, and where in a photo each axis is on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hastcw.data.decoding import Picture
from hastcw.data.reading import read_inputs
from hastcw.encoders.backbones.backbone import Backbone, token_map
from hastcw.errors import HastcwError
from hastcw.explain.photos import opened
from hastcw.explain.study import Study
from hastcw.labels.predictions import Answer, Predictions
from hastcw.training.networks import Converted, Head, Headed, Outputs

_PATH_MAPS = 3
_PATCHES = 6
_BATCH = 512

Input = Picture | np.ndarray | int
"""A photo, a row of features, or the number of a row in the test split of a run on arrays."""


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
    exact: bool
    """Whether the shares are exact, as in a head, or only first-order."""
    maps: dict[int, np.ndarray]
    """By concept, (h, w): the axis at each place, in the units of `z`."""


def one_input(study: Study, given: Any) -> Input:
    """From anything that `predict` takes, or from the number of a test sample."""
    if isinstance(given, Integral):
        row = study.find_row(given)
        return study.file(row) if study.has_photos else row
    samples = read_inputs(given, features=not study.has_photos)
    if len(samples) > 1:
        raise HastcwError(f"One {study.noun} is explained at a time, and {len(samples):,} were given. Choose one.")
    return samples.inputs[0]


@torch.enable_grad()
def attribute(study: Study, given: Input, concepts: Sequence[int] | None = None) -> Attribution:
    """The maps are those of `concepts`, or else of the answer's most specific concepts. Only a photo has any."""
    model = study.run.model
    if isinstance(given, int):
        return next(replay(study, [given]))[0]
    learner, inputs = model.learner, _batch(study, given)
    outputs, output = _traced(study, model, inputs)
    beliefs = _beliefs(study, outputs)
    (seen,) = _decisions(study, outputs, output, beliefs, beliefs.likeliest())

    path = [above for above in study.over(seen.predicted) if above in study.column]
    mapped = path[-_PATH_MAPS:] if concepts is None else concepts
    columns, maps = [study.column[concept] for concept in mapped], []
    if isinstance(model, Headed):
        maps = _through_head(model, inputs, columns)
    elif isinstance(model, Converted):
        maps = list(
            learner.gain(_as_map(_channels_first(study, output)[0]).movedim(0, -1)).detach().movedim(-1, 0)[columns]
        )
    return replace(seen, maps={concept: found.cpu().numpy() for concept, found in zip(mapped, maps, strict=False)})


@torch.enable_grad()
def replay(study: Study, rows: Sequence[int] | None = None) -> Iterator[tuple[Attribution, float]]:
    """A head's stored answers to these test samples, or to all, each with the probability of the sample's own labels.

    Their features were not kept, so any stand in for them, and the stored latents replace the concept layer's output.
    """
    head, gain = study.run.model.learner, study.run.latents.gain
    assert isinstance(head, Head)
    rows = range(len(study.ids)) if rows is None else rows
    for start in range(0, len(rows), _BATCH):
        batch = list(rows[start : start + _BATCH])
        stored = study.z[batch] / (1 if gain is None else gain)
        outputs, output = _traced(study, head, head.centre.expand(len(batch), -1), stored)
        beliefs = _beliefs(study, outputs)
        answers, labels = (
            [tuple(study.labels_of(one)) for one in classes[batch]] for classes in (study.predicted, study.labels)
        )
        decisions = _decisions(study, outputs, output, beliefs, answers)
        yield from zip(decisions, beliefs.of_answers(labels).tolist(), strict=True)


def _beliefs(study: Study, outputs: Outputs) -> Predictions:
    return Predictions.of((outputs.logits / study.run.model.learner.temperature).detach().cpu().numpy(), study.run.tree)


def _decisions(
    study: Study, outputs: Outputs, output: Tensor, beliefs: Predictions, answers: Sequence[Answer]
) -> Iterator[Attribution]:
    """For each sample of a batch, without maps."""
    learner = study.run.model.learner
    z, terms = outputs.z.detach().cpu().numpy(), learner.evidence(outputs)
    evidence, runners_up = None if terms is None else terms.detach().cpu().numpy(), [()] * len(answers)
    columns = slice(len(study.tree) - len(study.run.tree.axes), None)
    own = beliefs.asserted(answers)[:, columns]
    if evidence is None:
        leads, shares = _first_order(study, outputs.logits, output, own)
    else:
        if not learner.several_labels:
            best_two = beliefs.classes[np.argsort(-beliefs.logits, kind="stable")[:, :2]].tolist()
            runners_up = [
                tuple(at for at in two if at not in one)[:1] for two, one in zip(best_two, answers, strict=True)
            ]
        shares = evidence * own - evidence * beliefs.asserted(runners_up)[:, columns]
        leads = shares.sum(1)
    for row, answer in enumerate(answers):
        yield Attribution(
            predicted=answer,
            probability=float(
                beliefs.of_concepts[row, list(answer)].min() if answer else 1 - beliefs.of_classes[row].max()
            ),
            z=z[row],
            evidence=None if evidence is None else evidence[row],
            runner_up=next(iter(runners_up[row]), None),
            lead=float(leads[row]),
            shares=shares[row],
            exact=isinstance(learner, Head),
            maps={},
        )


def _batch(study: Study, given: Picture | np.ndarray) -> Tensor:
    """What the model takes."""
    model = study.run.model
    if isinstance(model, Head):
        assert isinstance(given, np.ndarray)
        if len(given) != len(model.centre):
            raise HastcwError(f"This row has {len(given):,} features, and the run takes {len(model.centre):,}.")
        return model.centre.new_tensor(given[None])
    assert isinstance(given, Picture)
    preprocessing = model.backbone.preprocessing
    pixels = np.array(preprocessing.square(opened(given, preprocessing.short_side)))
    return preprocessing.normalise(pixels[None]).to(model.learner.temperature.device)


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
    z = model.learner(features.requires_grad_()).z[0]
    slopes = [torch.autograd.grad(z[column], features, retain_graph=True)[0][0] for column in columns]
    return [
        z[c].detach() + torch.einsum("c,chw->hw", slope, departures) for c, slope in zip(columns, slopes, strict=True)
    ]


def _by_covering(backbone: Backbone, image: Tensor) -> Tensor:
    """What covering each patch takes from the features, for a backbone that has more layers after its last map."""
    patch = torch.arange(image.shape[-1], device=image.device) * _PATCHES // image.shape[-1]
    numbers = patch[:, None] * _PATCHES + patch
    covered = torch.cat([backbone(image * (numbers != number)) for number in range(_PATCHES**2)])
    return (_PATCHES**2 * (backbone(image) - covered)).T.unflatten(1, (_PATCHES, _PATCHES))
