"""One input through the model: what each axis adds to the decision, and where in a photo each axis is on."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hastcw.data.decoding import Picture
from hastcw.data.reading import read_inputs
from hastcw.errors import HastcwError
from hastcw.explain.photos import opened
from hastcw.explain.study import Study
from hastcw.metrics.decisions import Beliefs
from hastcw.models.backbones.backbone import Backbone, token_map
from hastcw.models.networks import Converted, Head, Headed, Outputs

_PATH_MAPS = 3
_PATCHES = 6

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
    learner, inputs = model.learner, _batch(study, given)
    outputs, output = _traced(study, inputs, given if isinstance(given, int) else None)
    beliefs = Beliefs.of((outputs.logits / learner.temperature).detach().cpu().numpy(), study.run.tree)
    (answer,), probabilities = beliefs.likeliest(), beliefs.of_classes[0]
    z, terms = outputs.z[0].detach().cpu().numpy(), learner.evidence(outputs)
    evidence = None if terms is None else terms[0].detach().cpu().numpy()

    if evidence is None:
        runner_up, (lead, shares) = None, _first_order(study, outputs.logits[0], output, answer)
    else:
        others = () if learner.several_labels else beliefs.classes[np.argsort(-beliefs.logits[0], kind="stable")[1:2]]
        own, other = (evidence * np.isin(study.axes, study.over(labels)) for labels in (answer, others))
        runner_up, lead, shares = next(map(int, others), None), float((own - other).sum()), own - other

    path = [above for above in study.over(answer) if above in study.column]
    mapped = path[-_PATH_MAPS:] if concepts is None else concepts
    columns, maps = [study.column[concept] for concept in mapped], []
    if isinstance(model, Headed):
        maps = _through_head(model, inputs, columns)
    elif isinstance(model, Converted):
        maps = list(
            learner.gain(_as_map(_channels_first(study, output)).movedim(0, -1)).detach().movedim(-1, 0)[columns]
        )
    return Attribution(
        predicted=answer,
        probability=float(beliefs.of_concepts[0, list(answer)].min() if answer else 1 - probabilities.max()),
        z=z,
        evidence=evidence,
        runner_up=runner_up,
        lead=lead,
        shares=shares,
        exact=isinstance(learner, Head),
        maps={concept: found.cpu().numpy() for concept, found in zip(mapped, maps, strict=False)},
    )


def _batch(study: Study, given: Input) -> Tensor:
    """What the model takes. A test row's features were not kept, so any stand in for them."""
    model = study.run.model
    if isinstance(model, Head):
        if not isinstance(given, np.ndarray):
            return model.centre[None]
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


def _traced(study: Study, inputs: Tensor, row: int | None) -> tuple[Outputs, Tensor]:
    """The model's outputs as a function of the concept layer's, which for a test row are those that the run stored."""
    seen: list[Tensor] = []

    def cut(_: nn.Module, __: object, output: Tensor) -> Tensor:
        if row is not None:
            gain = study.run.latents.gain
            output = output.new_tensor(study.z[[row]] / (1 if gain is None else gain))
        seen.append(output.detach().requires_grad_())
        return seen[-1].clone()  # the next module may work in place

    with _deepest_layer(study).register_forward_hook(cut):
        return study.run.model(inputs), seen[-1]


def _first_order(study: Study, logits: Tensor, output: Tensor, answer: Sequence[int]) -> tuple[float, np.ndarray]:
    """A free classifier's lead, and each channel's activation times that lead's gradient."""
    if study.run.model.learner.several_labels:
        lead = logits[np.flatnonzero(np.isin(study.tree.positions(study.run.tree.axes), study.over(answer)))].sum()
    else:
        lead = logits.max() - logits.mean()  # adding to all logits decides nothing
    products = _channels_first(study, output * torch.autograd.grad(lead, output)[0])
    return float(lead.detach()), products.reshape(len(products), -1).sum(1).cpu().numpy()


def _channels_first(study: Study, output: Tensor) -> Tensor:
    return output.detach().movedim(getattr(_deepest_layer(study), "channel_dim", 1), 1)[0]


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
